"""Candidate generation finds the neighbours of a query, weighs them, and retrieves their items."""
