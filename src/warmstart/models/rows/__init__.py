"""What models share that score from a row of items, and so need nothing learned per user."""
