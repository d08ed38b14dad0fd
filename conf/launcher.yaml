# Hydra's own settings for a sweep. The jobs are composed and checked before the launcher starts.
defaults:
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: none

hydra:
  output_subdir: null
  job:
    name: secml
    chdir: false
  sweep:
    subdir: .
