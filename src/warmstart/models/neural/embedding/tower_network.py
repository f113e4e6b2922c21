import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.embedding.tower import Tower
from warmstart.training.factors import Factors
from warmstart.training.layers import Perceptron
from warmstart.training.operators import to_numpy


class TowerFactors(Factors):
    """`encode` gives the users' and the items' parts of the first layer, and `perceptron` is the rest."""

    perceptron: Perceptron

    def through_tower(self, users: Tensor, items: Tensor) -> Tensor:
        """Score each user's part with each of a row of items' parts."""
        scores: Tensor = self.perceptron((users[:, None] + items).flatten(0, 1))
        return scores.view(items.shape[:2])

    @torch.no_grad()
    def vectors(self) -> tuple[Array, Array]:
        """Nothing here is a dot product, so the items' vectors are zero."""
        users, items = super().vectors()
        return users, np.zeros_like(items)

    @torch.no_grad()
    def tower(self) -> Tower:
        return Tower(np.array(to_numpy(self.encode()[1])), [layer.arrays() for layer in self.perceptron.layers])
