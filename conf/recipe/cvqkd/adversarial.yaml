# @package _global_
defense:
  budget: 0.01
