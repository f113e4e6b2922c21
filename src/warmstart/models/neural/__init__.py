"""Models that are trained with torch, which the `neural` extra installs.

In each model's folder, `model.py` holds the options and the scoring, and `network.py` holds what is trained. Only a fit
imports the network, so a saved model is loaded and served without torch. PT-GNN alone needs its network to answer.
"""
