"""Denial of service on continuous-variable quantum key distribution. Variances are in shot-noise units."""
