import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.layers import Dense, Dropout, NodeDropout, scaled
from warmstart.training.operators import SparseOperator, pair_scores, unit_length
from warmstart.training.sampling import PairBatch

NEGATIVE_SLOPE = 0.2


class NGCFNetwork(Factors):
    def __init__(self, fit: FitPass, layers: int, dropout: float, node_dropout: float) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01), "bpr", fit.config.l2)
        dim, rng = fit.config.dim, fit.rng("layers")
        self._graph = SparseOperator(user_item_graph(fit.data.interactions), fit.device)
        self.sum_weights = torch.nn.ModuleList(Dense(dim, dim, rng) for _ in range(layers))
        self.product_weights = torch.nn.ModuleList(Dense(dim, dim, rng) for _ in range(layers))
        self._dropout = Dropout(dropout, rng)
        self._node_dropout = NodeDropout(node_dropout, fit.rng("node dropout"))

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.split(torch.cat(self._layers(), dim=1))

    def scores(self, batch: PairBatch) -> Tensor:
        """Sum the dot products layer by layer, which saves concatenating the layers in every step."""
        items = batch.items + len(self.users)
        return torch.stack([pair_scores(layer, layer, batch.users, items) for layer in self._layers()]).sum(dim=0)

    def _layers(self) -> list[Tensor]:
        layers = [self.nodes()]
        senders = self._node_dropout.factors(layers[0])
        for sum_weights, product_weights in zip(self.sum_weights, self.product_weights, strict=True):
            own = layers[-1]
            neighbours = self._graph.times(scaled(own, senders))
            message = sum_weights(neighbours + own).add_(product_weights(neighbours * own))
            layers.append(unit_length(self._dropout(leaky_relu(message, NEGATIVE_SLOPE, inplace=True))))
        return layers
