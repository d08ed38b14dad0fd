# @package _global_
# What the two-train experiments share. An agent sees epochs × steps × games transitions.
learning:
  rule: ??? # from Q to the policy: proportional (the paper's eq. 2), softmax, greedy, or minimax on minimax-Q
  temperature: 0.1 # of softmax
  seeds: ${by_scale:2,10,30} # independent agents that train together
  epochs: ${by_scale:3,100,300}
  steps: 10 # of play in an epoch
  games: ??? # played side by side
  exploration: 1.0 # the chance of a random action in play
  first_rate: 1.0 # the Bellman update's rate is first_rate / (1 + decay · visits)
  decay: 0.1
  first_q: 0.0
