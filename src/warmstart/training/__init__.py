"""The trainer and its parts. Only `run` and `validation` can be imported without torch."""
