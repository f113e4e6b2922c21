"""Where work runs: how many threads it may use here, and the workers that it can be sent to."""
