"""Compiled loops over plain arrays, each tested against a NumPy reference."""
