import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.embedding.tower import Tower
from warmstart.models.neural.embedding.tower_network import TowerFactors
from warmstart.training.factors import Factors
from warmstart.training.layers import Dense, Perceptron
from warmstart.training.operators import gather
from warmstart.training.sampling import PairBatch


class GMFBranch(Factors):
    """Generalised matrix factorisation scores a pair by h . (p * q) + b."""

    def __init__(self, fit: FitPass) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01, "product"), "bce", fit.config.l2)
        self.output = torch.nn.Parameter(torch.ones(fit.config.dim))
        self.bias = torch.nn.Parameter(torch.zeros(1))

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.users * self.output, self.items

    def scores(self, batch: PairBatch) -> Tensor:
        return super().scores(batch) + self.bias


class MLPBranch(TowerFactors):
    def __init__(self, fit: FitPass, layers: int, dropout: float) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01, "perceptron"), "bce", fit.config.l2)
        dim, rng = fit.config.dim, fit.rng("layers")
        self.user_input, self.item_input = Dense(dim, dim, rng), Dense(dim, dim, rng)
        widths = [max(1, dim >> layer) for layer in range(layers)]
        self.perceptron = Perceptron([*widths, 1], rng, dropout)

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.user_input(self.users), self.item_input(self.items)

    def scores(self, batch: PairBatch) -> Tensor:
        users, items = self.encode()
        return self.through_tower(gather(users, batch.users), gather(items, batch.items))


class NeuMF(TowerFactors):
    """It joins the pre-trained branches, and starts at the mean of their logits."""

    def __init__(self, gmf: GMFBranch, mlp: MLPBranch) -> None:
        torch.nn.Module.__init__(self)
        self.gmf, self.mlp = gmf, mlp
        with torch.no_grad():
            for weights in (gmf.output, gmf.bias, *mlp.perceptron.layers[-1].parameters()):
                weights.div_(2)

    def scores(self, batch: PairBatch) -> Tensor:
        return self.gmf.scores(batch) + self.mlp.scores(batch)

    def loss(self, scores: Tensor, batch: PairBatch) -> Tensor:
        return self.gmf.loss(scores, batch) + self.mlp.penalty(batch)

    def vectors(self) -> tuple[Array, Array]:
        users, items = map(np.hstack, zip(self.gmf.vectors(), self.mlp.vectors(), strict=True))
        return users, items

    def tower(self) -> Tower:
        tower = self.mlp.tower()
        tower.layers[-1][1][:] += self.gmf.bias.item()
        return tower
