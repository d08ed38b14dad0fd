# @package _global_
defaults:
  - compact_none
  - _self_

defense:
  steps: ${by_scale:1,2,4}
train:
  epochs: ${by_scale:1,${with_file:20,3},${with_file:120,30}}
  averaging: 0.03
