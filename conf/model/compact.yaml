_target_: secml_suite.studies.modulation.compact.Compact
width: 64
filters: 6
