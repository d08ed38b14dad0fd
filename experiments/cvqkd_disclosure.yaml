about: How accuracy and the monitor's delay depend on the share that Alice discloses
experiment: cvqkd
paper: Denial-of-Service Attack Defense Strategy for Continuous Variable Quantum Key Distribution via Deep Learning
grids:
  - ["link.disclosed=0,0.03,0.1,0.3,1"]

claims:
  - {says: "AMM-CNN at 30 km, from Bob's data alone", metric: accuracy/clean, where: {link.disclosed: 0}, paper: 0.987, holds_from: 0.98}

charts:
  disclosure:
    title: Accuracy against disclosure
    metrics: [accuracy/clean, accuracy/bayes]
    x: link.disclosed
    xlabel: Share of pulses disclosed
  disclosure_delay:
    title: The monitor's mean delay, in pulses
    metrics: [monitor/delay_two_point, monitor/delay_uniform]
    x: link.disclosed
    xlabel: Share of pulses disclosed
