"""Fold-in builds a vector from the friends and items of a user whom training never saw.

A mean of a few users' vectors lies close to the average user, and so ranks much as popularity does. The calibrated
rule takes each piece of evidence as a *difference* from the average, and lets validation choose how far to go.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warmstart.arrays import Array, keep_entries, row_means
from warmstart.data.dataset import Dataset
from warmstart.models.neural.embedding.space import EmbeddingSpace
from warmstart.models.neural.embedding.tower import Tower

if TYPE_CHECKING:
    from warmstart.training.validation import Validation

# A mean over n users, friends or items is shrunk by n / (n + SHRINKAGE).
SHRINKAGE = 2.0
_WEIGHT_GRID = (0.0, 0.5, 1.0, 2.0, 3.0, 4.5, 7.0)


class Embeddings(NamedTuple):
    users: Array
    items: Array


class FoldInWeights(NamedTuple):
    """These weigh a friend's vector, the mean of that friend's friends, the mean of an item's users, and the item.

    The defaults serve during training, and for data too small to validate on.
    """

    friend: float = 2.0
    friends_of_friend: float = 1.0
    item_users: float = 2.0
    item: float = 2.0


class FoldIn:
    """This holds the four terms of the calibrated rule for every user and item, ready to be weighted."""

    def __init__(self, data: Dataset, vectors: Embeddings, tower: Tower | None = None) -> None:
        users, items = self.vectors = vectors
        self._tower = tower
        self._untrained = np.flatnonzero(data.popularity == 0)
        self._average = users[data.activity > 0].mean(axis=0)
        self._item_user_means = row_means(data.audiences, users)

        counts = data.popularity[:, None]
        self._item_users = (self._item_user_means - self._average) * (counts / (counts + SHRINKAGE))
        self._item = (items - np.average(items, axis=0, weights=data.popularity)) * (counts > 0)
        # Item vectors are scaled to the norm of their users' means, so that one grid of weights suits any model.
        sizes = [np.sqrt(data.popularity @ (part**2).sum(axis=1)) for part in (self._item_users, self._item)]
        self._item *= sizes[0] / max(sizes[1], 1e-12)
        self._friend = users - self._average
        self._two_hop = row_means(keep_entries(data.friends, data.activity[data.friends.indices] > 0), self._friend)

    def space(self, weights: FoldInWeights | None) -> EmbeddingSpace:
        """Without weights, a query's vector is its friends' mean plus the mean over its items of their users' means."""
        if weights is None:
            origin, shrinkage = np.zeros_like(self._average), 0.0
            friends, items = self.vectors.users, self._item_user_means
        else:
            origin, shrinkage = self._average, SHRINKAGE
            friends = weights.friend * self._friend + weights.friends_of_friend * self._two_hop
            items = weights.item_users * self._item_users + weights.item * self._item
        return EmbeddingSpace(*self.vectors, origin, friends, items, shrinkage, self._untrained, self._tower)

    def calibrate(self, validation: "Validation") -> FoldInWeights:
        """Choose the weights by coordinate ascent on validation NDCG, in two rounds, or one where a tower is slow."""
        best, rounds = FoldInWeights(), 2 if self._tower is None else 1
        unused = () if self._item.any() else ("item",)
        for names, scenarios in (
            (("item", "item_users"), validation.history_only),
            (("friends_of_friend", "friend"), validation.with_friends),
        ):
            measured: dict[FoldInWeights, float] = {}
            for name in names * rounds if scenarios else ():
                trials = [best, *(best._replace(**{name: choice}) for choice in _WEIGHT_GRID)]
                # A kind of evidence never gets all-zero weights, because the answer's basis says that it was used.
                for trial in trials:
                    if trial not in measured and any(getattr(trial, other) for other in names if other not in unused):
                        measured[trial] = validation.ndcg(self.space(trial).scorer(), scenarios)
                best = max(measured, key=measured.__getitem__)
        return best
