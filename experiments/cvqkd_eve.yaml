about: The key that a weaker or bursty Eve destroys, beside her chance of being caught
experiment: cvqkd
paper: Denial-of-Service Attack Defense Strategy for Continuous Variable Quantum Key Distribution via Deep Learning
grids:
  - ["eve.p=0.9,0.97,0.99,0.997,0.999"]
  - ["eve.lam=0.6,0.9,0.95,0.99"]
  - ["eve.burst=96,1024,9216"]
  - ["link.drift_db=0.2,0.5"]

claims:
  - {says: Blocks of an attack that kills the key are caught (p = 0.99), metric: caught/two_point, where: {eve.p: 0.99}, holds_from: 0.9}
  - {says: "Accuracy survives an honest drift of ±0.5 dB", metric: accuracy/clean, where: {link.drift_db: 0.5}, holds_from: 0.9}

charts:
  two_point:
    title: "The two-point attack: key destroyed, and caught in a block or by the monitor"
    metrics: [key_destroyed/two_point, caught/two_point, monitor/caught_two_point, false_alarm_rate]
    x: eve.p
    xlabel: p
  uniform:
    title: "The uniform attack: key destroyed, and caught in a block or by the monitor"
    metrics: [key_destroyed/uniform, caught/uniform, monitor/caught_uniform, false_alarm_rate]
    x: eve.lam
    xlabel: λ
  bursts:
    title: Accuracy against Eve's burst length
    metrics: [accuracy/clean, accuracy/bayes]
    x: eve.burst
    xlabel: Pulses a burst
  drift:
    title: Accuracy under honest drift
    metrics: [accuracy/clean, accuracy/bayes]
    x: link.drift_db
    xlabel: Largest drift (dB)
