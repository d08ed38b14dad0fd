name: layered
layers: 4
encoding: amplitude # or basis
shots: null # of each measurement in training; null is exact
noise: 0.0 # the chance of depolarising after each gate
device: default.qubit
optimizer: adam # or sgd
rate: 0.1
loss: cross_entropy # or squared
steps: 0 # gradient steps after each epoch of play
final_steps: ${by_scale:2,200,1000} # further ones after the last, at a falling rate
