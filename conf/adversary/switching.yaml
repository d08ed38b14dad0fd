# @package _global_
adversary: # random for the first half of the training, then a mimic
  name: switching
  leak: 0.0
learning:
  decay: 0.01 # so that the first half is forgotten
