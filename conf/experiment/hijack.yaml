# @package _global_
# The velocity hijack: a circuit decides from noisy alarms when to fall back.
defaults:
  - /learning
  - _self_
  - /agent: multiplexed

_target_: secml_suite.studies.two_train.study.hijack

world:
  alpha: 0.05 # at age a, the attack changes the speed by alpha · exp(beta · a)
  beta: 0.3
  gap: 3.0
  least_gap: 1.0 # a gap of this or less is a violation
  ticks: 18
  launch_chance: 0.05 # at the start of each tick
  sensor_noise: 0.25
  alarm_threshold: 0.3
  fallback_reward: 0.3 # for each remaining tick; going on earns 1
  violation_reward: -50.0
  memory: 4 # alarm bits that the agent sees

adversary: {name: random, leak: 0.0} # the hijacker has no choices

learning:
  rule: greedy
  games: 1000
  exploration: 0.1
  first_q: 18.0 # optimistic, so that every tick is reached
