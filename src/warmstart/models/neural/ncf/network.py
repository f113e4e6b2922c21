import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.tower import Tower
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.models.neural.ncf.model import NCFConfig
from warmstart.training.factors import Factors
from warmstart.training.layers import Dense, Perceptron
from warmstart.training.operators import gather
from warmstart.training.sampling import PairBatch


class GMFBranch(Factors):
    """Generalised factorisation: h . (p * q) + b."""

    def __init__(self, current: FitPass, config: NCFConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.01, "product"), "bce", config.l2)
        self.output = torch.nn.Parameter(torch.ones(config.dim))
        self.bias = torch.nn.Parameter(torch.zeros(1))

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.users * self.output, self.items

    def scores(self, batch: PairBatch) -> Tensor:
        return super().scores(batch) + self.bias


class MLPBranch(TowerFactors):
    def __init__(self, current: FitPass, config: NCFConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.01, "perceptron"), "bce", config.l2)
        rng = current.rng("layers")
        self.of_users, self.of_items = Dense(config.dim, config.dim, rng), Dense(config.dim, config.dim, rng)
        widths = [max(1, config.dim >> layer) for layer in range(config.layers)]
        self.perceptron = Perceptron([*widths, 1], rng, config.dropout)

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.of_users(self.users), self.of_items(self.items)

    def scores(self, batch: PairBatch) -> Tensor:
        users, items = self.encode()
        return self.through_tower(gather(users, batch.users), gather(items, batch.items))


class NeuMF(TowerFactors):
    """Takes the branches over, and starts at the mean of their logits."""

    def __init__(self, product: GMFBranch, perceptron: MLPBranch) -> None:
        torch.nn.Module.__init__(self)
        self.product, self.deep = product, perceptron
        with torch.no_grad():
            for weights in (product.output, product.bias, *perceptron.perceptron.layers[-1].parameters()):
                weights.div_(2)

    def scores(self, batch: PairBatch) -> Tensor:
        return self.product.scores(batch) + self.deep.scores(batch)

    def loss(self, scores: Tensor, batch: PairBatch) -> Tensor:
        return self.product.loss(scores, batch) + self.deep.penalty(batch)

    def vectors(self) -> tuple[Array, Array]:
        users, items = map(np.hstack, zip(self.product.vectors(), self.deep.vectors(), strict=True))
        return users, items

    def tower(self) -> Tower:
        tower = self.deep.tower()
        tower.layers[-1][1][:] += self.product.bias.item()
        return tower
