# @package _global_
# Modulation recognition under attack, with three defences.
defaults:
  - /classifier
  - /model: vtcnn2
  - /representation: iq
  - /defense: none
  - _self_
  - /attack: audit
  - optional /recipe/modulation: ${model}_${defense}

_target_: secml_suite.studies.modulation.study.study

# ${with_file:a,b} is a for recordings and b for the simulator, where a quick run spends its steps on clear frames.
data:
  path: null # a labelled file or a folder of recordings; null is the simulator
  test_path: null # test on this file instead, matching classes by name
  test_split: false # use only the last 30% of test_path
  frame_length: null # for recordings without frames; null is their annotations' one length, or else 128
  exclude: [] # classes to leave out
  train_frames: ${by_scale:2,${with_file:90,24},null} # of each class and SNR; null is all of a file, or 600 simulated
  test_frames: ${by_scale:1,45,null} # likewise, or 300 simulated
  simulated_frames: ${by_scale:0,${with_file:0,430},0} # further training frames from the simulator, of each class at each of these SNRs:
  simulated_snrs_db: [6, 10, 14, 18]
  seed: 0 # of the simulator; apart from `seed`, so that all seeds meet the same test frames

high_snr_db: 10 # the headline figures count frames from this SNR up
augment: ${by_scale:[],${with_file:[],[rotate,reverse]},[]} # any of rotate and reverse

train:
  epochs: ${by_scale:1,${with_file:5,4},60}
  batch_size: ${by_scale:64,64,128}
  learning_rate: ${by_scale:0.003,0.003,0.001}
  weight_decay: 0.1

attack:
  budgets: [0, 0.025, 0.05, 0.1, 0.2] # shares of each frame's RMS: 0.1 is a PSR of -20 dB
  paper_step: 0.0165 # our reading of the paper's "step", in L-infinity
  universal_steps: ${by_scale:2,60,600}
