# @package _global_
defaults:
  - compact_none
  - _self_

defense:
  noise_scale: 0.75
  consistency: 5.0
train:
  epochs: ${by_scale:1,${with_file:12,2},40}
attack:
  certificate_draws: ${by_scale:16,1000,10000}
