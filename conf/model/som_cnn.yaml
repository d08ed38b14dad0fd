# @package _global_
sees: maps
model:
  _target_: secml_suite.studies.pue.models.CoreCnn
  side: ${som.side}
  width: 32
  dropout: 0.2
