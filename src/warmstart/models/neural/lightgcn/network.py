from torch import Tensor

from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.training.factors import Factors
from warmstart.training.graphs import user_item_graph
from warmstart.training.layers import NodeDropout
from warmstart.training.operators import SparseOperator


class LightGCNNetwork(Factors):
    def __init__(self, fit: FitPass, layers: int, *, with_friends: bool = False, node_dropout: float = 0.0) -> None:
        super().__init__(*fit.random_vectors(fit.config.dim, 0.01), "bpr", fit.config.l2)
        graph = user_item_graph(fit.data.interactions, fit.data.friends if with_friends else None)
        self._graph, self._layers = SparseOperator(graph, fit.device), layers
        self._node_dropout = NodeDropout(node_dropout, fit.rng("node dropout"))

    def encode(self) -> tuple[Tensor, Tensor]:
        return self.propagate(self._graph)

    def propagate(self, graph: SparseOperator) -> tuple[Tensor, Tensor]:
        nodes = self.nodes()
        return self.split(graph.mean_of_powers(nodes, self._layers, self._node_dropout.factors(nodes)))
