name: adversarial
norm: l2
budget: 0.1 # in the unit of attack.budgets
steps: ${by_scale:1,3,8}
loss: cross_entropy # or trades
clean_share: 0.5 # of the loss; the rest is on the attacked examples
