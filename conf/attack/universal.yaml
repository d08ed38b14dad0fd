name: universal
budgets: [0.1, 0.178, 0.316, 0.562, 1.0] # PSRs from -20 to 0 dB
