"""Kernels are compiled loops over plain arrays, and each is tested against a NumPy reference."""
