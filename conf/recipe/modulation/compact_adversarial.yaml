# @package _global_
defaults:
  - compact_none
  - _self_

defense:
  steps: ${by_scale:1,2,3}
train:
  epochs: ${by_scale:1,${with_file:18,3},${with_file:60,30}}
  averaging: 0.03
