# @package _global_
sees: states
model:
  _target_: secml_suite.studies.pue.models.CoreCnn
  side: 0 # no maps
  width: 32
  dropout: 0.2
