# @package _global_
agent:
  name: minimax_q
learning:
  rule: minimax
