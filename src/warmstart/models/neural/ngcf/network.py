import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.ngcf.model import NGCFConfig
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.layers import Dense, Dropout
from warmstart.training.operators import SparseOperator, pair_scores, unit_length
from warmstart.training.sampling import PairBatch

SLOPE = 0.2


class NGCFNetwork(Factors):
    def __init__(self, current: FitPass, config: NGCFConfig) -> None:
        super().__init__(*current.random_vectors(config.dim, 0.01), "bpr", config.l2)
        rng = current.rng("layers")
        self._graph = SparseOperator(user_item_graph(current.data.interactions), current.device)
        self.of_sums = torch.nn.ModuleList(Dense(config.dim, config.dim, rng) for _ in range(config.layers))
        self.of_products = torch.nn.ModuleList(Dense(config.dim, config.dim, rng) for _ in range(config.layers))
        self._dropout = Dropout(config.dropout, rng)

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.split(torch.cat(self._layers(), dim=1))

    def scores(self, batch: PairBatch) -> Tensor:
        """Layer by layer, which saves joining them for every step."""
        items = batch.items + len(self.users)
        return torch.stack([pair_scores(layer, layer, batch.users, items) for layer in self._layers()]).sum(dim=0)

    def _layers(self) -> list[Tensor]:
        layers = [self.nodes()]
        for of_sums, of_products in zip(self.of_sums, self.of_products, strict=True):
            own = layers[-1]
            neighbours = self._graph.times(own)
            message = of_sums(neighbours + own).add_(of_products(neighbours * own))
            layers.append(unit_length(self._dropout(leaky_relu(message, SLOPE, inplace=True))))
        return layers
