# @package _global_
sees: spectrum
model:
  _target_: secml_suite.studies.pue.models.Rule
  statistic: spectrum
