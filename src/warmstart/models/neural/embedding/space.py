"""Queries are encoded as vectors, and scored against the items' embeddings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from warmstart.arrays import Array, Arrays, inverse, nest, row_sizes, unnest, zeroed
from warmstart.data.batch import QueryBatch
from warmstart.models.neural.embedding.tower import Tower

if TYPE_CHECKING:
    from warmstart.training.validation import ValidationScorer

# These are the keys in a model file of the first five fields of `EmbeddingSpace`.
_KEYS = "users", "items", "origin", "friend_pulls", "item_pulls"


@dataclass(frozen=True, eq=False)
class EmbeddingSpace:
    """This holds the embeddings, and the offset that each friend and each item adds to a query's vector.

    A query starts from its user's vector, or from `origin`, and moves by the mean offset of the friends and of the
    items that this start does not already reflect. `FoldIn` computes the offsets.
    """

    users: Array
    items: Array
    origin: Array
    friend_offsets: Array
    item_offsets: Array
    shrinkage: float
    """It is added to the count in each mean, so that little evidence moves the vector little."""
    untrained_items: Array
    tower: Tower | None = None
    """Its output is added to the dot product, in a model that scores with a perceptron."""

    @property
    def factors(self) -> tuple[Array, Array] | None:
        return None if self.tower else (self.users, self.items)

    def score(self, queries: QueryBatch) -> Array:
        return self.score_vectors(self.encode(queries))

    def score_vectors(self, vectors: Array) -> Array:
        # Each query has its own product, because a matrix product's rounding, and so its ties, vary with batch size.
        scores: Array = np.matvec(self.items, vectors)
        if self.tower is not None:
            scores += self.tower.score(vectors)
        scores[:, self.untrained_items] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def scorer(self) -> "ValidationScorer":
        from warmstart.training.validation import ValidationScorer

        return ValidationScorer(self.encode, self.items, None if self.tower is None else self.tower.score)

    def encode(self, queries: QueryBatch) -> Array:
        known = queries.users[:, None] >= 0
        offsets = self.friend_offsets[queries.friend_users]
        total = np.where(known, queries.new_friends @ offsets, queries.friends @ offsets)
        # Friends count for less as the person's own history grows.
        count = row_sizes(queries.friends) + row_sizes(queries.history) * (self.shrinkage > 0) + self.shrinkage
        start = np.where(known, self.users[queries.users], self.origin)
        vectors: Array = start + total * inverse(count)[:, None] + self.history_shift(queries)
        return vectors

    def history_shift(self, queries: QueryBatch) -> Array:
        # A user without a vector has no stored items, so all of their history is new.
        share = inverse(row_sizes(queries.history) + self.shrinkage)
        shift: Array = (queries.new_history @ self.item_offsets) * share[:, None]
        return shift

    def without(self, users: Array, items: Array) -> Self:
        return replace(
            self,
            users=zeroed(self.users, users),
            friend_offsets=zeroed(self.friend_offsets, users),
            items=zeroed(self.items, items),
            item_offsets=zeroed(self.item_offsets, items),
            untrained_items=np.union1d(self.untrained_items, items),
            tower=self.tower and replace(self.tower, items=zeroed(self.tower.items, items)),
        )

    def to_arrays(self) -> Arrays:
        vectors = self.users, self.items, self.origin, self.friend_offsets, self.item_offsets
        arrays = dict(zip(_KEYS, vectors, strict=True))
        arrays |= {"doubt": np.array([self.shrinkage], np.float32), "untrained_items": self.untrained_items}
        return arrays if self.tower is None else arrays | nest("tower", self.tower.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tower = Tower.from_arrays(layers) if (layers := unnest("tower", arrays)) else None
        users, items, origin, friend_offsets, item_offsets = (arrays[key] for key in _KEYS)
        shrinkage = float(arrays["doubt"][0])
        return cls(users, items, origin, friend_offsets, item_offsets, shrinkage, arrays["untrained_items"], tower)
