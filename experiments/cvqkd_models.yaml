about: What the attention, the image's layout and the network itself add
experiment: cvqkd
paper: Denial-of-Service Attack Defense Strategy for Continuous Variable Quantum Key Distribution via Deep Learning
grids:
  - ["model=amm_cnn,ann,moments"]
  - [model=ann, model.statistics=moments]
  - [model.attention=false]
  - [model.kernel=3]

claims:
  - {says: Attention helps, metric: accuracy/clean, minus: &plain {model.attention: false}, holds_from: 0}
  - {says: "The image's layout helps: 3×3 kernels beat 1×1", metric: accuracy/clean, where: &wide {model.kernel: 3}, minus: {}, holds_from: 0}
  - says: The AMM-CNN beats an ANN that has fuller moments
    metric: accuracy/clean
    minus: &fuller {model: ann, model.statistics: moments}
    paper: 0.071
    holds_from: 0

charts:
  models:
    title: Block classifiers at 30 km
    metrics: [accuracy/clean, accuracy/bayes]
    among: [{}, *plain, *wide, {model: moments}, *fuller, {model: ann}]
