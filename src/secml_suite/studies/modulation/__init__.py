"""Modulation recognition under attack."""
