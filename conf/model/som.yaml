# @package _global_
sees: maps
model:
  _target_: secml_suite.studies.pue.models.Rule
  statistic: verdict
  side: ${som.side}
