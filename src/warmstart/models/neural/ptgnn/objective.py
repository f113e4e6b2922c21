"""A batch of episodes becomes a loss, with a REINFORCE term where a sampler prunes the trees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.trees import SampledTrees

ROLLOUTS = 3


class Episodes(NamedTuple):
    forest: SampledTrees
    """Where an episode has several trees, all first trees come before all second ones."""
    losses: Callable[[Tensor], Tensor]
    """It maps the roots' vectors to one loss per episode."""


class EpisodeLoss(torch.nn.Module):
    """Minimising it trains whichever of the network's parts, and of `others`, are not frozen."""

    def __init__(
        self, network: PTGNNNetwork, encode: Callable[[SampledTrees], Tensor], *others: torch.nn.Module
    ) -> None:
        super().__init__()
        self.network, self.others, self._encode = network, torch.nn.ModuleList(others), encode

    def forward(self, episodes: Episodes) -> Tensor:
        return episodes.losses(self._encode(episodes.forest)).mean()


class ReinforceLoss(EpisodeLoss):
    def __init__(self, network: PTGNNNetwork, rng: np.random.Generator, *others: torch.nn.Module) -> None:
        super().__init__(network, network.encode, *others)
        self._rng = rng

    def forward(self, episodes: Episodes) -> Tensor:
        rollouts = self.network.rollouts(episodes.forest, ROLLOUTS, self._rng)
        first, *rest = (episodes.forest.pruned(rollout.kept) for rollout in rollouts)
        # One rollout is an unbiased sample for the encoder; the others serve only the sampler's baseline.
        loss = episodes.losses(self._encode(first))
        with torch.no_grad():
            losses = torch.stack([loss, *(episodes.losses(self._encode(forest)) for forest in rest)])
        log_probs = torch.stack([rollout.log_prob.view(-1, len(loss)).sum(dim=0) for rollout in rollouts])
        # The reward is the loss that pruning saves. The unpruned loss cancels against the baseline.
        return loss.mean() + ((losses - losses.mean(dim=0)) * log_probs).mean()


def objective(network: PTGNNNetwork, rng: np.random.Generator, *others: torch.nn.Module) -> EpisodeLoss:
    """Return the loss of the whole network."""
    if network.sampler is None:
        return EpisodeLoss(network, network.encode, *others)
    return ReinforceLoss(network, rng, *others)
