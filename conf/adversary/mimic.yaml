name: mimic
leak: 0.0
