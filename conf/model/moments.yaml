_target_: secml_suite.studies.cvqkd.models.OnStatistics
statistics: moments
hidden: 0 # logistic regression
