"""What the data says beyond who has what: the types of the likes, and the dislikes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warmstart.arrays import Array, Sparse
from warmstart.data.dataset import Dataset
from warmstart.models.ranker.sparse import OrderedCSR
from warmstart.models.ranker.stored import Stored

# The commonest types each have a channel, and any other shares that of the nearest weight.
MAX_CHANNELS = 4
# An item's shares are shrunk towards the site's by so many interactions.
SHRINKAGE = 10


@dataclass(frozen=True, eq=False)
class TypeChannels(Stored):
    of_code: Array
    """The last entry is the channel of an item that a query only names, which counts as a plain like."""
    weights: Array

    @classmethod
    def of(cls, data: Dataset) -> "TypeChannels | None":
        if data.types is None:
            return None
        weights = np.array([*data.feedback.weights.values(), 1], np.float32)
        counts = np.bincount(data.types)
        kept = np.argsort(-counts, kind="stable")[: min(MAX_CHANNELS, np.count_nonzero(counts))]
        of_code = np.abs(np.log(np.maximum(weights[:, None], 1e-6) / weights[kept])).argmin(axis=1)
        of_code[kept] = np.arange(len(kept))
        return cls(of_code, weights[kept])


def type_weights(data: Dataset) -> Array | None:
    """Each liked pair's weight, over their mean."""
    if data.types is None:
        return None
    weights = np.array([*data.feedback.weights.values()], np.float32)[data.types]
    return np.asarray(weights / weights.mean())


@dataclass(frozen=True, eq=False)
class FeedbackIndex:
    """Every array over the items ends in one more entry, which stands for an item that came after the fit."""

    data: Dataset
    channels: TypeChannels | None
    learns_dislikes: bool

    @cached_property
    def type_shares(self) -> list[Array]:
        assert self.channels is not None
        channels = self.channels.of_code[self.data.types if self.data.types is not None else -1]
        return [self._item_means(channels == channel) for channel in range(len(self.channels.weights))]

    @cached_property
    def mean_weight(self) -> Array:
        weights = type_weights(self.data)
        return self._item_means(1 if weights is None else weights)

    @cached_property
    def dislike_counts(self) -> Array:
        dislikes = self.data.dislikes
        return np.bincount(dislikes.indices, dislikes.data.clip(max=1), dislikes.shape[1] + 1).astype(np.float32)

    @cached_property
    def dislike_rate(self) -> Array:
        counts, opinions = self.dislike_counts, np.append(self.data.popularity, 0) + self.dislike_counts
        return np.asarray((counts + SHRINKAGE * counts.sum() / opinions.sum()) / (opinions + SHRINKAGE), np.float32)

    @cached_property
    def user_dislikes(self) -> OrderedCSR:
        return OrderedCSR.of(self.data.dislikes, -self.dislike_counts)

    @cached_property
    def dislikers(self) -> OrderedCSR:
        by_item: Sparse = self.data.dislikes.T.tocsr()
        return OrderedCSR.of(by_item, np.random.default_rng(0).permutation(by_item.shape[1]))

    def _item_means(self, values: Array | float) -> Array:
        items, popularity = self.data.interactions.indices, np.append(self.data.popularity, 0)
        sums = np.bincount(items, np.broadcast_to(values, len(items)), len(popularity))
        return np.asarray((sums + SHRINKAGE * sums.sum() / len(items)) / (popularity + SHRINKAGE), np.float32)
