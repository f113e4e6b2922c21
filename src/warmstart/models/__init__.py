"""Models fit and score; everything about IDs, filters and files is shared code above them."""
