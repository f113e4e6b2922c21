"""The feature index is the live state, with what the ranker keeps beside it. Every feature is computed from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, grown, zeroed
from warmstart.data.dataset import Dataset
from warmstart.data.ids import Strings
from warmstart.data.views import PairStates
from warmstart.kernels import user_knn
from warmstart.models.new_items import Description
from warmstart.models.ranker.content.audience_map import AudienceMap
from warmstart.models.ranker.content.corpus import Corpus
from warmstart.models.ranker.index.audiences import audience_traits
from warmstart.models.ranker.index.content import ContentIndex
from warmstart.models.ranker.index.feedback import MEDIAN, TypeChannels, rating_offsets
from warmstart.models.ranker.index.fold_in import LatentSpace
from warmstart.models.ranker.index.groups import GroupIndex
from warmstart.models.ranker.index.svd import TruncatedSVD
from warmstart.models.ranker.profiles import ProfileModel
from warmstart.models.ranker.stored import Stored
from warmstart.models.ranker.vectors import top_k
from warmstart.online.live.adjacency import BLOCK, Entries
from warmstart.online.live.clock import Clock
from warmstart.online.live.state import STRENGTH, TYPE, VISITS, LiveState

POOL = 2500
ENOUGH_USERS = 30
"""From this many users on, an item is known by them, and is no longer new."""
# An item's means are shrunk towards the site's by so many likes.
SHRINKAGE = 10
# Each item has these sums over its likes, followed by the count in each channel of types.
SUMS = STRENGTHS, RETURNS, GAINS = range(3)


@dataclass(frozen=True, eq=False)
class IndexSettings(Stored):
    """These are the same for the served index and for every one that training builds."""

    parts: Strings
    """The features of these parts are computed."""
    half_life: int
    imported_until: int
    channels: TypeChannels
    corpus: Corpus
    profiles: ProfileModel
    reads_content: int
    """It is 0 if the options leave the items' content out, so that events bring in none either."""


@dataclass(frozen=True, eq=False)
class Decompositions(Stored):
    plain: TruncatedSVD
    joint: TruncatedSVD
    """It has the ties too, and is empty if there are none."""
    audiences: Array
    """These are the `audience_traits`. A ranker that is trained in time has none, since they would soon be stale."""

    @classmethod
    def of(cls, data: Dataset, dim: int, rng: np.random.Generator, with_audiences: bool = False) -> Self:
        likes, ties = (data.interactions, data.interactions.T.tocsr()), LiveState.symmetric_ties(data)
        plain = TruncatedSVD.of([likes], dim, rng)
        joint = TruncatedSVD.of([likes, (ties, ties)], dim, rng) if ties.nnz else TruncatedSVD.empty()
        return cls(plain, joint, audience_traits(*likes, ties) if with_audiences else np.zeros((0, 0), np.float32))

    def without(self, users: Array, items: Array) -> Self:
        def erased(svd: TruncatedSVD) -> TruncatedSVD:
            friends = zeroed(svd.friends, users) if len(svd.friends) else svd.friends
            return replace(svd, items=zeroed(svd.items, items) if len(svd.items) else svd.items, friends=friends)

        audiences = zeroed(self.audiences, items) if len(self.audiences) else self.audiences
        return replace(self, plain=erased(self.plain), joint=erased(self.joint), audiences=audiences)


class Pool(NamedTuple):
    """These items are the most popular and trending, the first first."""

    items: Array
    vectors: Array
    """They are in the joint space."""
    scales: Array
    """A product with a vector is multiplied by the root of the item's popularity."""


class FeatureIndex(LiveState):
    def __init__(self, data: Dataset, settings: IndexSettings, svds: Decompositions, audience_map: AudienceMap) -> None:
        self.parts, self.channels, self._svds = frozenset(settings.parts), settings.channels, svds
        self.audiences = svds.audiences
        names = data.attributes.names if data.attributes else ()
        self.content = ContentIndex(settings.corpus, audience_map, data.popularity, names)
        self.groups, self._reads_content = GroupIndex(settings.profiles, len(data.users)), settings.reads_content
        self.was_held = data.popularity > 0
        """It is a mask of the items that had users in the fit."""
        self._ratings = rating_offsets(data) if "weights" in self.parts else None
        self.spare_scratch: list[tuple[Array, ...]] = []
        """Queries borrow these arrays of zeros, since making them would take a pass over all users and items."""
        super().__init__(data, settings.half_life, Clock(settings.imported_until))

    def on_build(self) -> None:
        self.plain = self.joint = LatentSpace(self._svds.plain, self)
        if len(self._svds.joint.items):
            self.joint = LatentSpace(self._svds.joint, self)
        self._sums = np.zeros((self.shape[1], len(SUMS) + len(self.channels)))
        self._totals = np.zeros(self._sums.shape[1])
        items, values = self.likes.by_user.columns[: self.like_count], self.likes.by_user.values[: self.like_count]
        for start in range(0, len(items), BLOCK):
            self._add(items[start : start + BLOCK], values[start : start + BLOCK], 1)

    def on_resize(self) -> None:
        self._sums = grown(self._sums, self.shape[1])
        self.was_held = grown(self.was_held, self.shape[1])
        self.content.resize(self.shape[1])
        for space in {self.plain, self.joint}:
            space.resize(self.shape[0])

    def on_change(self, users: Array, old: Entries | None, new: Entries | None) -> None:
        for space in {self.plain, self.joint}:
            space.fold_in(users)
        if old is not None and new is not None:
            self._add(old.columns, old.values, -1)
            self._add(new.columns, new.values, 1)

    def set_descriptions(self, items: Array, descriptions: Sequence[Description]) -> None:
        if self._reads_content:
            self.content.describe(items, descriptions)
        super().set_descriptions(items, descriptions)

    def set_profiles(self, users: Array, labels: Sequence[list[str]]) -> None:
        if len(self.groups.model.names):
            self.groups.assign(users, labels, self.user_hashes)

    def strengths(self, pairs: PairStates) -> Array:
        """A like has its rating's percentile times its type's gain. One that came after the fit has the median."""
        percentiles = np.full(len(pairs.users), MEDIAN, np.float32)
        known = np.flatnonzero((pairs.users < len(self.data.users)) & (pairs.items < len(self.data.items)))
        if self._ratings is not None and len(known):
            percentiles[known] += self._ratings[pairs.users[known], pairs.items[known]]
        return np.where(pairs.weights > 0, percentiles * self.channels.gains(pairs.types), -pairs.weights)

    def item_means(self, items: Array) -> Array:
        """Return `SUMS` and the channels by items, as means over each item's likes."""
        site = self._totals * (SHRINKAGE / max(1, self.like_count))
        return np.asarray((self._sums[items] + site).T / (self.popularity[items] + SHRINKAGE), np.float32)

    def dislike_rates(self, items: Array) -> Array:
        counts, total = self.dislikes.by_item.sizes[items], self.memo("dislikes", self.dislikes.by_item.sizes.sum)
        site = total / max(1, total + self.like_count)
        return np.asarray((counts + SHRINKAGE * site) / (counts + self.popularity[items] + SHRINKAGE), np.float32)

    @property
    def pool(self) -> Pool:
        return self.memo("pool", lambda: self.pool_of(self.leading(self._prominence, POOL)))

    def pool_among(self, eligible: Array, count: int) -> Pool:
        return self.pool_of(self.leading(self._prominence * eligible, count))

    def pool_of(self, items: Array) -> Pool:
        return Pool(items, self.joint.items(items), np.sqrt(self.popularity[items] + 1, dtype=np.float32))

    def leading(self, values: Array, count: int) -> Array:
        """The items of the highest positive values, in order. Equal ones are in a fixed random order."""
        least = 0.0
        if len(values) > 2 * count and len(top := user_knn.top_k(np.asarray(values, np.float32), count)) == count:
            least = float(values[top].min()) * (1 - 2**-19)
        items = np.flatnonzero(values > least).astype(np.int32)
        jittered = values[items] * (1 + self.item_hashes[items] / 2**52)
        best = top_k(jittered, count)
        return np.asarray(items[best[np.argsort(-jittered[best])]])

    @property
    def new_items(self) -> Array:
        """They have content, and had no users in the fit, and have few now."""

        def find() -> Array:
            is_new = ~self.was_held & (self.popularity < ENOUGH_USERS) & self.content.is_described
            return np.flatnonzero(is_new).astype(np.int32)

        return self.memo("new", find)

    @property
    def _prominence(self) -> Array:
        return self.memo("prominence", lambda: (self.trending + self.popularity / 4) * (self.popularity > 0))

    def _add(self, items: Array, values: Array, sign: int) -> None:
        types = values[:, TYPE].astype(np.int64)
        columns = [values[:, STRENGTH], values[:, VISITS] > 1, self.channels.gains(types)]
        columns += [self.channels.of_code[types] == channel for channel in range(len(self.channels))]
        for number, column in enumerate(columns if len(items) else ()):
            np.add.at(self._sums[:, number], items, signed := sign * column.astype(np.float64))
            self._totals[number] += signed.sum()
