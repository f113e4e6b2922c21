"""Fold-in: how a friend or an item moves the vector of someone whom training never saw.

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

DOUBT = 2.0


class Embeddings(NamedTuple):
    users: Array
    items: Array


class FoldInWeights(NamedTuple):
    """The defaults serve during training, and for data too small to validate on."""

    friend: float = 2.0
    """Of a friend's own vector."""
    circle: float = 1.0
    """Of the mean vector of that friend's friends."""
    audience: float = 2.0
    """Of the mean vector of the users who have an item."""
    item: float = 2.0
    """Of the item's own vector."""


_CHOICES = (0.0, 0.5, 1.0, 2.0, 3.0, 4.5, 7.0)


class FoldIn:
    """The evidence that each user and item gives, ready to be weighted into a `EmbeddingSpace`."""

    def __init__(self, data: Dataset, vectors: Embeddings, tower: Tower | None = None) -> None:
        users, items = self.vectors = vectors
        self._tower = tower
        self._untrained = np.flatnonzero(data.popularity == 0)
        self._average = users[data.activity > 0].mean(axis=0)
        self._audience_means = row_means(data.audiences, users)

        held = data.popularity[:, None]
        self._audience = (self._audience_means - self._average) * (held / (held + DOUBT))
        self._item = (items - np.average(items, axis=0, weights=data.popularity)) * (held > 0)
        # Item vectors have a scale of their own; matching it to the audiences' lets one set of weights fit any model.
        sizes = [np.sqrt(data.popularity @ (part**2).sum(axis=1)) for part in (self._audience, self._item)]
        self._item *= sizes[0] / max(sizes[1], 1e-12)
        self._friend = users - self._average
        self._circle = row_means(keep_entries(data.friends, data.activity[data.friends.indices] > 0), self._friend)

    def space(self, weights: FoldInWeights | None) -> EmbeddingSpace:
        """With no weights, the plain rule: the friends' mean vector plus the mean of the items' audiences."""
        if weights is None:
            origin, doubt = np.zeros_like(self._average), 0.0
            friend_pulls, item_pulls = self.vectors.users, self._audience_means
        else:
            origin, doubt = self._average, DOUBT
            friend_pulls = weights.friend * self._friend + weights.circle * self._circle
            item_pulls = weights.audience * self._audience + weights.item * self._item
        doubts = np.array([doubt], np.float32)
        return EmbeddingSpace(*self.vectors, origin, friend_pulls, item_pulls, doubts, self._untrained, self._tower)

    def calibrate(self, validation: "Validation") -> FoldInWeights:
        """Choose each weight in turn on the validation newcomers that it affects: twice over, where that is cheap."""
        best, rounds = FoldInWeights(), 2 if self._tower is None else 1
        idle = () if self._item.any() else ("item",)
        for names, scenarios in (
            (("item", "audience"), validation.history_only),
            (("circle", "friend"), validation.with_friends),
        ):
            measured: dict[FoldInWeights, float] = {}
            for name in names * rounds if scenarios else ():
                trials = [best, *(best._replace(**{name: choice}) for choice in _CHOICES)]
                # A kind of evidence is never switched off whole: the answer's basis says that it was used.
                for trial in trials:
                    if trial not in measured and any(getattr(trial, other) for other in names if other not in idle):
                        measured[trial] = validation.ndcg(self.space(trial).scorer(), scenarios)
                best = max(measured, key=measured.__getitem__)
        return best
