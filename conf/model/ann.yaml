_target_: secml_suite.studies.cvqkd.models.OnStatistics
statistics: mao # or moments
hidden: 15
