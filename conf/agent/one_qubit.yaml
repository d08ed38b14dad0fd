name: one_qubit
shots: null # of each measurement in training; null is exact
noise: 0.0 # the chance of depolarising after each gate
device: default.qubit
optimizer: sgd # or adam
rate: 0.4
loss: squared # or cross_entropy
steps: 10 # gradient steps after each epoch of play
final_steps: 0 # further ones after the last, at a falling rate
