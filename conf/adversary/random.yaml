name: random
leak: 0.0
