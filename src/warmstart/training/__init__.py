"""This is the trainer with its parts. `run`, `checkpoints`, `validation`, `progress` and `graphs` need no torch."""
