"""An episode is a query, with the items that its person went on to choose and that the index does not know of."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array
from warmstart.data.dataset import Dataset
from warmstart.models.ranker.config import QualityPreset
from warmstart.models.ranker.content.audience_map import AudienceMap
from warmstart.models.ranker.index.feature_index import Decompositions, FeatureIndex, IndexSettings
from warmstart.online.live.query import LiveQuery

SCENARIOS = (
    *("nothing", "one friend", "three friends", "all friends", "friends and items", "a few items"),
    *("a short history", "a long history", "repeats"),
)
NOTHING, ONE_FRIEND, FEW_FRIENDS, ALL_FRIENDS, FRIENDS_AND_ITEMS, FEW_ITEMS, SHORT_HISTORY, LONG_HISTORY, REPEATS = (
    range(len(SCENARIOS))
)
# With fewer users than this, nothing is learned, since the ranker would overfit.
MIN_USERS = 100
NAMED_ITEMS, NAMED_DISLIKES = (1, 1, 2, 3, 3, 3, 5), (0, 0, 1, 3, 3, 5)


class Episode(NamedTuple):
    scenario: int
    query: LiveQuery
    relevant: Array
    gains: Array
    """Each relevant item has its type's weight, over the mean of the data's."""
    avoided: Array
    """The user dislikes these items too, which the query does not say."""
    excluded: Array = NO_INDICES
    """These may not be listed."""


class Fold(NamedTuple):
    """Its episodes are asked of one index, which is built for it."""

    name: str
    """This names the fold's checkpoint and seeds its random stream, so changing it changes the model."""
    part: Array
    """It says which users, or which period, in its source's own terms."""
    is_held_out: bool = False


@dataclass(frozen=True, eq=False)
class EpisodeSource(ABC):
    data: Dataset
    settings: IndexSettings
    preset: QualityPreset
    folds: list[Fold]
    """The last is held out."""
    reads_audiences: ClassVar[bool] = False

    @abstractmethod
    def simulate(self, fold: Fold, rng: np.random.Generator) -> tuple[FeatureIndex, Iterator[Episode]]:
        """The index may change from one episode to the next."""

    def index_of(self, data: Dataset, rng: np.random.Generator) -> FeatureIndex:
        svds = Decompositions.of(data, self.preset.dim, rng, self.reads_audiences)
        return FeatureIndex(data, self.settings, svds, AudienceMap.empty())


def one_of(choices: tuple[int, ...], rng: np.random.Generator) -> int:
    return choices[int(rng.random() * len(choices))]
