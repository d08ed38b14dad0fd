# @package _global_
# The paper's two trains: one qubit learns to choose between loop and bypass.
defaults:
  - /learning
  - _self_
  - /agent: one_qubit
  - /adversary: mimic

_target_: secml_suite.studies.two_train.paper.study

world:
  p: 0.9 # the chance that a mimic follows onto the loop
  q: 0.9 # and onto the bypass
  gamma: 0.9
  loop_reward: 4.0
  bypass_reward: 2.0
  grid: null # 11 also trains an 11 × 11 grid of (p, q)

learning:
  rule: proportional
  games: 1000
