# @package _global_
sees: states
model:
  _target_: secml_suite.studies.pue.models.EdgeFfn
  width: 32
  dropout: 0.2
