import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, normalize

from warmstart.models.embedding.fitting import Pass
from warmstart.models.ngcf import NGCFConfig
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.layers import Dense, Dropout
from warmstart.training.operators import SparseOperator

SLOPE = 0.2


class NGCFNetwork(Factors):
    def __init__(self, current: Pass, config: NGCFConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.01), "bpr", config.l2)
        rng = current.rng("layers")
        self._graph = SparseOperator(user_item_graph(current.data.interactions), current.device)
        self.of_sums = torch.nn.ModuleList(Dense(config.dim, config.dim, rng) for _ in range(config.layers))
        self.of_products = torch.nn.ModuleList(Dense(config.dim, config.dim, rng) for _ in range(config.layers))
        self._dropout = Dropout(config.dropout, rng)

    def encode(self) -> tuple[Tensor, Tensor]:
        layers = [self.nodes()]
        for of_sums, of_products in zip(self.of_sums, self.of_products, strict=True):
            own = layers[-1]
            neighbours = self._graph.times(own)
            message = of_sums(neighbours + own) + of_products(neighbours * own)
            layers.append(normalize(self._dropout(leaky_relu(message, SLOPE, inplace=True))))
        return self.split(torch.cat(layers, dim=1))
