name: universal
psr_db: [-20, -15, -10, -5, 0]
