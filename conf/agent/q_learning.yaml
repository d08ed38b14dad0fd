# @package _global_
agent:
  name: q_learning
learning:
  rule: greedy
