about: Accuracy from 1,000 to 5,000 training blocks of each class
experiment: cvqkd
paper: Denial-of-Service Attack Defense Strategy for Continuous Variable Quantum Key Distribution via Deep Learning
grids:
  - ["model=amm_cnn,ann", "data.train_blocks=1000,2000,3000,4000,5000"]

claims:
  - says: With 1,000 blocks the AMM-CNN is far ahead of the ANN
    metric: accuracy/clean
    where: &few {data.train_blocks: 1000}
    minus: {model: ann, data.train_blocks: 1000}
    holds_from: 0.05
  - {says: "5,000 blocks beat 1,000", metric: accuracy/clean, where: {data.train_blocks: 5000}, minus: *few, holds_from: 0}

charts:
  blocks:
    title: Accuracy against the training set's size
    metrics: [accuracy/clean, accuracy/bayes]
    x: data.train_blocks
    xlabel: Training blocks of each class
    by: model
  training:
    title: Validation accuracy in training, on 1,000 blocks
    figure: training_validation_accuracy
    series: train
    among: [*few, {model: ann, data.train_blocks: 1000}]
