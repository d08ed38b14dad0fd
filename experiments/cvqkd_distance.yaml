about: The AMM-CNN and the ANN from 20 to 55 km, beside the Bayes limit
experiment: cvqkd
paper: Denial-of-Service Attack Defense Strategy for Continuous Variable Quantum Key Distribution via Deep Learning
grids:
  - ["model=amm_cnn,ann", "link.distance_km=20,25,30,35,40,45,50,55"]

# The paper does not say what its models see. Ours see a tenth of Alice's values; cvqkd_disclosure has none.
claims:
  - {says: AMM-CNN at 30 km, metric: accuracy/clean, paper: 0.987, holds_from: 0.98}
  - {says: AMM-CNN at 55 km, metric: accuracy/clean, where: &far {link.distance_km: 55}, paper: 0.713, holds_from: 0.7125}
  - {says: ANN at 30 km, metric: accuracy/clean, where: &ann {model: ann}, paper: 0.916, holds_from: 0.9}
  - {says: ANN at 55 km, metric: accuracy/clean, where: &far_ann {model: ann, link.distance_km: 55}, paper: 0.617, holds_from: 0.6}
  - {says: The AMM-CNN beats the ANN at 30 km, metric: accuracy/clean, minus: *ann, paper: 0.071, holds_from: 0}
  - {says: The AMM-CNN beats the ANN at 55 km, metric: accuracy/clean, where: *far, minus: *far_ann, paper: 0.096, holds_from: 0}

charts:
  distance:
    title: Accuracy against distance
    metrics: [accuracy/clean, accuracy/bayes]
    x: link.distance_km
    xlabel: Distance (km)
    by: model
