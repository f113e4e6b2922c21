"""Reading tables, the dataset, ID maps, splits and synthetic data."""
