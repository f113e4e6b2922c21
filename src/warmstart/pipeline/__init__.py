"""The one path from a query to its answer: resolve, limit, score, rank and explain."""
