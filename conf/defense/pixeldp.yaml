name: pixeldp
noise: gaussian # gaussian certifies L2, laplace L1
layer: input # input, or first: after the first layer, whose sensitivity is held to 1
noise_scale: 0.5 # sigma, or Laplace's b, in units of the scaled input
design_radius: null # replaces noise_scale with the noise that is (epsilon, delta)-private within this radius
epsilon: 1.0
delta: 0.05
consistency: 0.0 # weight of a loss that makes draws agree, for larger radii; doubles the cost of training
draws: ${by_scale:3,16,256} # votes in each prediction
