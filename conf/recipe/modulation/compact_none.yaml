# @package _global_
# ${with_file:a,b} is a for recordings, which are few, and b for the simulator.
augment: [rotate, reverse]
data:
  train_frames: ${by_scale:2,120,null}
  simulated_frames: ${by_scale:1,${with_file:100,1400},${with_file:100,3000}}
  simulated_snrs_db: [12, 18, 24, 30, 40, 50]
train:
  epochs: ${by_scale:1,${with_file:16,5},40}
  batch_size: ${by_scale:128,128,256}
  learning_rate: ${by_scale:0.01,0.01,0.005}
  weight_decay: 0.05
