"""The feature index holds everything that the ranker precomputes from a dataset."""
