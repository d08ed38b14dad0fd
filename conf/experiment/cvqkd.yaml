# @package _global_
# Denial of service on CV-QKD: block classifiers beside the Bayes limit, and a live monitor.
defaults:
  - /classifier
  - /model: amm_cnn
  - /defense: none
  - _self_
  - /attack: none
  - optional /recipe/cvqkd: ${defense}

_target_: secml_suite.studies.cvqkd.study.study

link: # variances are in shot-noise units
  distance_km: 30.0
  loss_db_per_km: 0.2
  disclosed: 0.1 # the share of pulses whose x Alice reveals
  modulation_variance: 10.0
  excess_noise: 0.1 # at the channel's input
  efficiency: 0.7
  electronic_noise: 0.01
  oscillator_jitter: 0.01 # the deviation of its relative intensity
  reconciliation: 0.95
  detection: homodyne # or heterodyne
  drift_db: 0.0 # each block's honest loss is off by up to this, either way

eve:
  p: 0.9 # two-point: the chance that she lets a pulse through
  lam: 0.8 # uniform: λ, the lowest share of the transmittance
  burst: 1 # pulses for which she holds each draw

data:
  side: ${by_scale:16,96,96} # a block is side × side pulses
  train_blocks: ${by_scale:32,6000,10000} # of each class
  validation_blocks: ${by_scale:8,300,500}
  test_blocks: ${by_scale:16,1000,10000}
  seed: 0 # of the simulator; apart from `seed`, so that all seeds meet the same blocks

monitor:
  false_alarm_rate: 1.0e-8 # a pulse
  tolerance_db: 0.0 # an honest change of loss within this does not raise that rate
  trusted_pulses: ${by_scale:50000,1000000,1000000}
  calibrations: ${by_scale:2,10,40} # each is followed by 10 trials of each attack
  patience: ${by_scale:20000,500000,1000000} # pulses after which a trial gives up
  checked_rate: 1.0e-4 # a stated rate that is high enough to check by counting

train:
  epochs: ${ceil_div:${by_scale:32,12000,60000},${data.train_blocks}} # as much training with few blocks as with many
  batch_size: ${by_scale:32,32,64}
  learning_rate: 0.03
  keep: last # late epochs differ by less than the validation split can tell
  precision: float32

attack:
  budgets: [0, 0.003, 0.01, 0.03] # shares of y's RMS: 0.01 is a PSR of -40 dB
  examples: ${by_scale:6,48,600}
  certificate_draws: ${by_scale:16,400,1000}
