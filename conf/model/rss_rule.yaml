# @package _global_
sees: states
model:
  _target_: secml_suite.studies.pue.models.Rule
  statistic: spread
