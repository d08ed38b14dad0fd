# @package _global_
# Primary-user emulation: SOMs at the edge and a CNN at the core, with feedback and prevention.
defaults:
  - /classifier
  - /defense: none
  - _self_
  - /model: som_cnn
  - /attack: none
  - optional /recipe/pue: ${defense}

_target_: secml_suite.studies.pue.study.study

network:
  snr_db: 0.0 # the median from a primary to the sensors of its cell
  load: 0.75 # the primaries' mean duty; each is within 0.15 of it
  cell_radius_m: 500.0
  path_loss_exponent: 3.5
  shadowing_db: 6.0
  shadowing_distance_m: 100.0 # of its correlation between transmitters
  rician_k: 4.0
  fading: slot # drawn anew for each slot, or for each claim
  link_jitter_db: 3.0 # these three are drawn for each claim
  power_jitter_db: 1.5
  noise_jitter_db: 1.0
  interferer_activity: 0.3 # of a co-channel primary in the farthest cell
  mini_slots: 32 # of the control channel, for which a cell's reports contend
  control_channel_free: 0.95
  channels: 2 # over which the assignment cost is averaged

attacker:
  level: mimic # naive, power, mimic, collude, near or identical
  share: 0.2 # of the secondary users

data:
  path: null # a folder of POWDER's files or a CSV of reports; null is the simulator
  enrolment: 0.3334 # with a path: the first share of each transmitter's claims, which is trusted
  controlled_claims: ${by_scale:200,8000,40000} # with a path: made from the trusted ones, to train on
  train_topologies: ${by_scale:2,72,400}
  validation_topologies: ${by_scale:2,36,100}
  test_topologies: ${by_scale:2,36,200}
  train_claims: 4 # of each attacker and of its victim
  test_claims: ${by_scale:3,10,10} # likewise, also in validation
  seed: 0 # of the simulator; apart from `seed`, so that all seeds meet the same topologies

labels: null # how many training claims have a label; null is all
false_alarm_rate: 0.05 # at most, by a threshold from the validation claims
quarantine_rate: 0.02 # the share of true primaries that may be quarantined

som:
  side: 10
  steps: ${by_scale:100,3000,10000}
  labels: 20 # that name the two clusters

drift: # with either of these, the feedback loop runs
  level: null # the attackers' level afterwards
  shadowing_db: 0.0 # how far each link moves from its enrolment

feedback:
  labels: 100 # questions to the expert, in all
  rounds: 2
  epochs: ${by_scale:1,2,2} # of each update
  learning_rate: 0.002
  expert: honest # or poisoned: calls every claim normal
  expert_error: 0.0
  most_training_error: 0.3 # the paper's gate
  most_detection_lost: 0.05 # on the trusted holdout

train:
  epochs: ${by_scale:1,12,20}
  learning_rate: 0.005
  weight_decay: 0.1
  precision: float32

attack:
  norm: linf
  budgets: [0, 0.1, 0.25, 0.5, 1.0] # in deviations of each number on true claims
