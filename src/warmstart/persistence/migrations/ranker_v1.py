"""The ranker's arrays in a model file of version 1."""

from warmstart.arrays import Arrays


def renamed(arrays: Arrays) -> Arrays:
    """All of a file's arrays, with the ranker's under their present names."""
    return arrays
