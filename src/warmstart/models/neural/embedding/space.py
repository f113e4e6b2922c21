"""Scoring queries against trained vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from warmstart.arrays import Array, Arrays, inverse, nest, row_sizes, unnest, zeroed
from warmstart.data.batch import QueryBatch
from warmstart.models.neural.embedding.tower import Tower

if TYPE_CHECKING:
    from warmstart.training.validation import Scorer


@dataclass(frozen=True, eq=False)
class EmbeddingSpace:
    """User and item vectors, with what each friend and each history item adds to a query's vector.

    A query starts from its user's vector, or from `origin`, and moves by the mean pull of the friends and of the
    items that this start does not already reflect. `fold_in` works out the pulls.
    """

    users: Array
    items: Array
    origin: Array
    friend_pulls: Array
    item_pulls: Array
    doubt: Array
    """One number, added to the count in each mean, so that little evidence moves the vector little."""
    untrained_items: Array
    tower: Tower | None = None
    """Adds to the dot product, for a model whose score is a network's output."""

    @property
    def factors(self) -> tuple[Array, Array] | None:
        return None if self.tower else (self.users, self.items)

    def score(self, queries: QueryBatch) -> Array:
        return self.score_vectors(self.encode(queries))

    def score_vectors(self, vectors: Array) -> Array:
        # One product per query: a matrix product rounds differently for each batch size, which would reorder ties.
        scores: Array = np.matvec(self.items, vectors)
        if self.tower is not None:
            scores += self.tower.score(vectors)
        scores[:, self.untrained_items] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def scorer(self) -> "Scorer":
        from warmstart.training.validation import Scorer

        return Scorer(self.encode, self.items, None if self.tower is None else self.tower.score)

    def encode(self, queries: QueryBatch) -> Array:
        known = queries.users[:, None] >= 0
        pulls = self.friend_pulls[queries.friend_users]
        total = np.where(known, queries.new_friends @ pulls, queries.friends @ pulls)
        # Friends count for less as the person's own history grows.
        evidence = row_sizes(queries.friends) + row_sizes(queries.history) * (self.doubt > 0) + self.doubt
        start = np.where(known, self.users[queries.users], self.origin)
        vectors: Array = start + total * inverse(evidence)[:, None] + self.history_shift(queries)
        return vectors

    def history_shift(self, queries: QueryBatch) -> Array:
        # A user without a vector has no stored items, so all of their history is new.
        share = inverse(row_sizes(queries.history) + self.doubt)
        shift: Array = (queries.new_history @ self.item_pulls) * share[:, None]
        return shift

    def without(self, users: Array, items: Array) -> Self:
        return replace(
            self,
            users=zeroed(self.users, users),
            friend_pulls=zeroed(self.friend_pulls, users),
            items=zeroed(self.items, items),
            item_pulls=zeroed(self.item_pulls, items),
            untrained_items=np.union1d(self.untrained_items, items),
            tower=self.tower and replace(self.tower, items=zeroed(self.tower.items, items)),
        )

    def to_arrays(self) -> Arrays:
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "tower"}
        return arrays if self.tower is None else arrays | nest("tower", self.tower.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tower = unnest("tower", arrays)
        own = {field.name: arrays[field.name] for field in fields(cls) if field.name != "tower"}
        return cls(**own, tower=Tower.from_arrays(tower) if tower else None)
