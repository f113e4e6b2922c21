from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from warmstart.arrays import (
    Array,
    Arrays,
    Sparse,
    matrix_from_arrays,
    matrix_to_arrays,
    nest,
    row_sizes,
    unnest,
    without_rows,
    zeroed,
)
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, warn
from warmstart.models.base import Config, Model
from warmstart.models.neural.embedding.fold_in import Embeddings, FoldIn
from warmstart.models.neural.embedding.space import EmbeddingSpace
from warmstart.models.neural.embedding.transfer import Transfer, settled_options
from warmstart.models.neural.sgp.config import PRETRAINING_OPTIONS, SGPConfig
from warmstart.models.new_items import NewItems
from warmstart.training.run import Run


@dataclass(frozen=True, eq=False)
class SGP(Model):
    """Social pre-training, Gaussian-mixture distillation and fine-tuning."""

    config_type = SGPConfig
    social = True
    needs_torch = True

    data: Dataset
    config: SGPConfig
    seed: int
    space: EmbeddingSpace
    pretrained: Embeddings
    """They are kept so that any SGP model can be fine-tuned again."""
    pretrained_space: EmbeddingSpace | None
    """Under `newcomer=sample`, newcomers are scored in this space."""
    inherited_pairs: Sparse | None
    """If the pre-trained stage came from an earlier fit, these are the interactions that it learned from."""

    @classmethod
    def fit(cls, data: Dataset, config: SGPConfig, run: Run) -> Self:
        if not data.friends.nnz:
            warn(
                "there are no friendships, so SGP lacks its social pre-training and learns from the interactions "
                "alone. A query can still name users as friends. "
                "Give --friends FILE (`friends=` in Python) to use it in full."
            )
        return cls._fit(data, config, run, None)

    @classmethod
    def fit_from_pretrained(cls, pretrained: Model, data: Dataset, config: SGPConfig, run: Run) -> tuple[Model, Config]:
        if not isinstance(pretrained, SGP):
            return super().fit_from_pretrained(pretrained, data, config, run)
        learned = pretrained.data.interactions if pretrained.inherited_pairs is None else pretrained.inherited_pairs
        config = pretrained.inherited_config(config)
        return cls._fit(data, config, run, Transfer(pretrained.data, pretrained.pretrained, learned, data)), config

    @property
    def is_fine_tuned(self) -> bool:
        return self.inherited_pairs is not None

    def inherited_config(self, config: SGPConfig) -> SGPConfig:
        """The options of the first stage, and its width, are settled by the saved stage."""
        width = self.pretrained.users.shape[1]
        settled = settled_options(self.config, config, PRETRAINING_OPTIONS)
        dim = config.dim if "dim" in config.model_fields_set else 2 * width
        if dim <= width:
            raise WarmstartError(
                f"dim is the total width, and the pre-trained stage alone has {width}. Set dim above that."
            )
        return SGPConfig.parse(config.model_dump() | settled | {"dim": dim})

    @classmethod
    def _fit(cls, data: Dataset, config: SGPConfig, run: Run, transfer: Transfer | None) -> Self:
        from warmstart.models.neural.embedding.fitting import FitPass, fit_embeddings
        from warmstart.models.neural.sgp.stages import fine_tune, pretrain

        pretrained: Embeddings
        learned = transfer.learned_pairs if transfer else None

        def learn(fit: FitPass) -> FoldIn:
            nonlocal pretrained
            pretrained = transfer.vectors_for(fit.data) if transfer else pretrain(fit, config)
            final = pretrained if config.stages == "pretrain" else fine_tune(fit, config, pretrained)
            return FoldIn(fit.data, final)

        fold_in, weights = fit_embeddings(data, config, run, learn, learned)
        pretrained_space = FoldIn(data, pretrained).space(weights) if config.newcomer == "sample" else None
        return cls(data, config, run.seed, fold_in.space(weights), pretrained, pretrained_space, learned)

    def score(self, queries: QueryBatch) -> Array:
        scores = self.space.score(queries)
        newcomers = np.flatnonzero((queries.users < 0) & (row_sizes(queries.friends) > 0))
        if self.pretrained_space is not None and len(newcomers):
            sampled = np.stack([self._sample_from_friends(queries, query) for query in newcomers.tolist()])
            shift = self.pretrained_space.history_shift(queries)[newcomers]
            scores[newcomers] = self.pretrained_space.score_vectors(sampled + shift)
        return scores

    def _sample_from_friends(self, queries: QueryBatch, query: int) -> Array:
        """By the paper's rule, each friend gives an equal share of the coordinates, chosen at random."""
        rng = queries.rng(query, self.seed)
        width = self.pretrained.users.shape[1]
        sources = rng.permutation(np.resize(rng.permutation(queries.friends_of(query)), width))
        vector: Array = self.pretrained.users[sources, np.arange(width)]
        return vector

    def user_item_vectors(self) -> tuple[Array, Array] | None:
        return self.space.factors

    def similarity_profiles(self, new: NewItems) -> Array:
        return new.audience_profiles(self.space.users)

    def to_arrays_without(self, users: Array, items: Array) -> Arrays:
        pairs = self.inherited_pairs
        return replace(
            self,
            space=self.space.without(users, items),
            pretrained=Embeddings(zeroed(self.pretrained.users, users), zeroed(self.pretrained.items, items)),
            pretrained_space=self.pretrained_space and self.pretrained_space.without(users, items),
            inherited_pairs=None if pairs is None else without_rows(pairs, users),
        ).to_arrays()

    def to_arrays(self) -> Arrays:
        pretrained = self.pretrained_space.to_arrays() if self.pretrained_space else self.pretrained._asdict()
        inherited = {} if self.inherited_pairs is None else nest("inherited", matrix_to_arrays(self.inherited_pairs))
        stages = nest("final", self.space.to_arrays()) | nest("pretrained", pretrained)
        return inherited | {"seed": np.array([self.seed])} | stages

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset, config: SGPConfig) -> Self:
        pretrained, inherited = unnest("pretrained", arrays), unnest("inherited", arrays)
        return cls(
            data,
            config,
            int(arrays["seed"][0]),
            EmbeddingSpace.from_arrays(unnest("final", arrays)),
            Embeddings(pretrained["users"], pretrained["items"]),
            EmbeddingSpace.from_arrays(pretrained) if config.newcomer == "sample" else None,
            matrix_from_arrays(inherited, len(data.items)) if inherited else None,
        )
