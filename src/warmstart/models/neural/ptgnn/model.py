from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from warmstart.arrays import Array, Arrays, nest, unnest, zeroed
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import require_extra
from warmstart.models.base import Model
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.scaling import QueryScaling
from warmstart.models.new_items import NewItems, NewItemScorer
from warmstart.training.run import Run

if TYPE_CHECKING:
    from warmstart.models.neural.ptgnn.inference import Inference


@dataclass(frozen=True, eq=False)
class PTGNN(Model):
    """A graph network, pre-trained to rebuild users and items from a few neighbours."""

    config_type = PTGNNConfig
    uses = ("friends", "history")
    social = True
    needs_torch = True

    data: Dataset
    config: PTGNNConfig
    seed: int
    weights: Arrays
    """This is the network's state dict."""
    vectors: Array
    biases: Array
    scaling: QueryScaling

    @classmethod
    def fit(cls, data: Dataset, config: PTGNNConfig, run: Run) -> Self:
        from warmstart.models.neural.ptgnn.fitting import fit

        network, vectors, biases, scaling = fit(data, config, run)
        weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        return cls(data, config, run.seed, weights, vectors, biases, scaling)

    @cached_property
    def inference(self) -> "Inference":
        """It is built at the first query, so that inspecting a model does not import torch."""
        import torch

        from warmstart.models.neural.ptgnn.graph import NodeGraph
        from warmstart.models.neural.ptgnn.inference import Inference
        from warmstart.models.neural.ptgnn.network import PTGNNNetwork

        network = PTGNNNetwork(self.config, self.weights["table"], np.random.default_rng(0))
        network.load_state_dict({name: torch.tensor(array) for name, array in self.weights.items()})
        return Inference(NodeGraph(self.data, self.config), network.requires_grad_(False), self.seed)

    def score(self, queries: QueryBatch) -> Array:
        return self._score_trained(self._encode(queries))

    def fold_in_new_items(self, new: NewItems) -> NewItemScorer:
        vectors = self.inference.new_items(new.evidence)

        def score(queries: QueryBatch) -> tuple[Array, Array]:
            users = self._encode(queries)
            return self._score_trained(users), np.matvec(vectors, users)

        return score

    def similarity_profiles(self, new: NewItems) -> Array:
        return new.audience_profiles(self.weights["table"][: len(self.data.users)])

    def _encode(self, queries: QueryBatch) -> Array:
        return self.scaling.scale(self.inference.users(queries), queries)

    def _score_trained(self, users: Array) -> Array:
        scores: Array = np.matvec(self.vectors, users) + self.biases
        scores[:, self.data.popularity == 0] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        table = zeroed(self.weights["table"], np.append(users, len(self.data.users) + items))
        return replace(self, weights=self.weights | {"table": table}, vectors=zeroed(self.vectors, items)).to_arrays()

    def to_arrays(self) -> Arrays:
        own = {"seed": np.array([self.seed]), "vectors": self.vectors, "biases": self.biases}
        return own | {"confidence": np.array(self.scaling)} | nest("network", self.weights)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: PTGNNConfig) -> Self:
        require_extra("neural", "answering from ptgnn", "torch")
        seed, scaling = int(arrays["seed"][0]), QueryScaling(*arrays["confidence"].tolist())
        return cls(data, config, seed, unnest("network", arrays), arrays["vectors"], arrays["biases"], scaling)
