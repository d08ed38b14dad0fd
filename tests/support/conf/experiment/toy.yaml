# @package _global_
_target_: toy_study.study
epochs: 3
shift: 1.0
fault: none
label: blob
path: null
attack:
  budget: 0.5
