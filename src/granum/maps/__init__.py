"""Fuzzy c-means, and the fuzzy self-organising map that adds a smoothness penalty to it."""
