"""The default model: user-kNN and latent factors generate candidates, and a learning-to-rank model orders them."""
