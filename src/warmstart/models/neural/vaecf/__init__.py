"""Mult-VAE (Liang et al., WWW 2018): a variational autoencoder of a user's row, with a multinomial likelihood.

The input has unit length and the target is the raw row. Scoring decodes the posterior's mean, without noise. The
weight of the KL term rises over a set number of epochs, since the paper's 200,000 steps never pass on small data.
"""
