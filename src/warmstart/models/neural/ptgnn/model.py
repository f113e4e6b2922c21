from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from warmstart.arrays import (
    Array,
    Arrays,
    Sparse,
    matrix_from_arrays,
    matrix_to_arrays,
    nest,
    unnest,
    without_rows,
    zeroed,
)
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, require_extra
from warmstart.models.base import Config, Model
from warmstart.models.neural.embedding.fold_in import Embeddings
from warmstart.models.neural.embedding.transfer import Transfer, settled_options
from warmstart.models.neural.ptgnn.config import PRETRAINING_OPTIONS, PTGNNConfig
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
    inherited: tuple[Arrays, Sparse] | None = None
    """If pre-training came from an earlier fit, these are its weights and the interactions that it learned from."""

    @classmethod
    def fit(cls, data: Dataset, config: PTGNNConfig, run: Run) -> Self:
        from warmstart.models.neural.ptgnn.fitting import fit

        return cls(data, config, run.seed, *fit(data, config, run)[:4])

    @classmethod
    def fit_from_pretrained(
        cls, pretrained: Model, data: Dataset, config: PTGNNConfig, run: Run
    ) -> tuple[Model, Config]:
        from warmstart.models.neural.ptgnn.fitting import fit

        if not isinstance(pretrained, PTGNN):
            return super().fit_from_pretrained(pretrained, data, config, run)
        if pretrained.config.stages == "all" and pretrained.inherited is None:
            raise WarmstartError("fine-tuning has changed that model's weights. Fit one with stages=pretrain for this.")
        asked = {"item_vectors": pretrained.config.item_vectors} | config.model_dump(exclude_unset=True)
        config = PTGNNConfig.parse(asked | settled_options(pretrained.config, config, PRETRAINING_OPTIONS))
        weights, pairs = pretrained.inherited or (pretrained.weights, pretrained.data.interactions)
        table = Embeddings(*np.split(weights["table"], [len(pretrained.data.users)]))
        fitted = fit(data, config, run, (weights, transfer := Transfer(pretrained.data, table, pairs, data)))
        return cls(data, config, run.seed, *fitted[:4], (fitted.pretrained, transfer.learned_pairs)), config

    @property
    def is_fine_tuned(self) -> bool:
        return self.inherited is not None

    @cached_property
    def inference(self) -> "Inference":
        """It is built at the first query, so that inspecting a model does not import torch."""
        from warmstart.models.neural.ptgnn.graph import NodeGraph
        from warmstart.models.neural.ptgnn.inference import Inference
        from warmstart.models.neural.ptgnn.network import PTGNNNetwork
        from warmstart.training.learners import set_weights

        network = PTGNNNetwork(self.config, self.weights["table"], np.random.default_rng(0))
        set_weights(network, self.weights)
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
        def erased(weights: Arrays) -> Arrays:
            return weights | {"table": zeroed(weights["table"], np.append(users, len(self.data.users) + items))}

        inherited = self.inherited and (erased(self.inherited[0]), without_rows(self.inherited[1], users))
        vectors = zeroed(self.vectors, items)
        return replace(self, weights=erased(self.weights), vectors=vectors, inherited=inherited).to_arrays()

    def to_arrays(self) -> Arrays:
        own = {"seed": np.array([self.seed]), "vectors": self.vectors, "biases": self.biases}
        if self.inherited is not None:
            own |= nest("pretrained", self.inherited[0]) | nest("inherited", matrix_to_arrays(self.inherited[1]))
        return own | {"confidence": np.array(self.scaling)} | nest("network", self.weights)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: PTGNNConfig) -> Self:
        require_extra("neural", "answering from ptgnn", "torch")
        seed, scaling = int(arrays["seed"][0]), QueryScaling(*arrays["confidence"].tolist())
        pairs = unnest("inherited", arrays)
        inherited = (unnest("pretrained", arrays), matrix_from_arrays(pairs, len(data.items))) if pairs else None
        return cls(
            data, config, seed, unnest("network", arrays), arrays["vectors"], arrays["biases"], scaling, inherited
        )
