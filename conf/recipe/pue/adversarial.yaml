# @package _global_
defense:
  norm: linf
  budget: 0.25
