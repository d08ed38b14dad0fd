name: network
parameters: null # null is as many as the multiplexed circuit has angles
optimizer: adam # or sgd
rate: 0.05
loss: cross_entropy # or squared
steps: 10 # gradient steps after each epoch of play
final_steps: ${by_scale:3,2000,6000} # further ones after the last, at a falling rate
