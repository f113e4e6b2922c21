"""The steps between a query and its answer that are the same for every model."""
