# @package _global_
# What every neural classifier shares. An experiment includes this, then changes what it needs.
train:
  epochs: ???
  batch_size: 128
  optimizer: adam # adam or sgd
  learning_rate: 0.001 # the peak
  weight_decay: 0.0
  averaging: 0.0 # keep a running average of the weights over about this share of the run
  keep: best # the weights of the best epoch on the validation split, or of the last
  precision: auto # auto: bfloat16 where the hardware has it; or float32

attack:
  norm: l2 # l2 or linf
  budgets: ???
  psr_db: null # a list in dB, instead of budgets
  attacks: [pgd, apgd, apgd_targeted, square] # what attack=audit runs
  examples: ${by_scale:16,256,4000}
  certificate_draws: ${by_scale:16,400,10000}
  effort:
    pgd_steps: ${by_scale:3,20,20}
    apgd_steps: ${by_scale:2,20,100}
    targets: ${by_scale:1,2,9}
    target_steps: ${by_scale:2,10,50}
    queries: ${by_scale:4,40,1000}
    draws: ${by_scale:2,4,8} # of a random model, averaged in each gradient
    votes: ${by_scale:3,8,64} # of a random model, to pick the most harmful input
