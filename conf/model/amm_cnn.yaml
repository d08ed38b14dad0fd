_target_: secml_suite.studies.cvqkd.models.AmmCnn
width: 8
kernel: 1 # or 3
attention: true # squeeze-and-excitation
