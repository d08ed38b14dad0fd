name: insider
leak: 0.8 # the chance that the worst adversary is told the action
