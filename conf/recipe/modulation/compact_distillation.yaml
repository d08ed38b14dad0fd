# @package _global_
defaults:
  - compact_none
