# @package _global_
# The full railway: a circuit against an adversary who can take over train 2.
defaults:
  - /learning
  - _self_
  - /agent: multiplexed
  - /adversary: random

_target_: secml_suite.studies.two_train.study.railway

world:
  kappa: 0.3 # the chance that the adversary's choice takes effect
  gamma: 0.95
  match: 0.9 # the chance that a mimic copies the agent's action

learning:
  rule: minimax
  games: 10000
  decay: 0.01
