"""What every step of the pipeline reads while it answers one batch of queries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.catalogue import Catalogue
from warmstart.events import INTERACTION
from warmstart.models.base import Model
from warmstart.models.catalogue_scorer import CatalogueScorer
from warmstart.models.similarity import ItemSimilarity
from warmstart.online.state import OnlineState, Snapshot
from warmstart.online.support import Support

if TYPE_CHECKING:
    from warmstart.online.live.feed import LiveFeed
    from warmstart.online.live.state import LiveState

FEW_EVENTS = 20


@dataclass(eq=False)
class View:
    model: Model
    state: OnlineState
    """It is asked about people. The items and the settings are those of `now`."""
    now: Snapshot
    _scorer_of: Callable[[Catalogue], CatalogueScorer]
    similarity: ItemSimilarity
    limits: bool
    """Whether the privacy limits apply."""

    @property
    def is_live(self) -> bool:
        return self.model.is_live

    @cached_property
    def scorer(self) -> CatalogueScorer:
        return self._scorer_of(self.now.catalogue)

    @cached_property
    def feed(self) -> "LiveFeed":
        return self.state.live(self._build)

    def _build(self) -> "LiveState":
        # These are imported here so that a model that needs no live state answers without Numba.
        from warmstart.models.live import LiveModel
        from warmstart.online.live.state import LiveState

        return self.model.live_state() if isinstance(self.model, LiveModel) else LiveState(self.state.data)

    @cached_property
    def numbers(self) -> Array:
        """The live state's number for each place in the catalogue."""
        return self.feed.item_numbers(self.now.catalogue)[0]

    def places(self, numbers: Array) -> Array:
        """It is -1 for an item of the live state that is not in the catalogue."""
        return self.feed.item_numbers(self.now.catalogue)[1].take(numbers, mode="clip")

    @cached_property
    def support(self) -> Support:
        """A live model's scores follow from all the people who have an item now."""
        return Support(self.now.support.now, self.now.support.now) if self.is_live else self.now.support

    @cached_property
    def popularity(self) -> Array:
        """Each item's number of users, as the model knows them."""
        return self._by_place("popularity") if self.is_live else self.now.catalogue.popularity

    @cached_property
    def follows_events(self) -> bool:
        """Whether a list without evidence comes from the live state."""
        state = self.state
        return self.model.follows_trends and bool(
            self.is_live or state.events.subjects(INTERACTION) or state.data.times is not None
        )

    @property
    def is_trending(self) -> bool:
        """Whether there are enough recent events for such a list to be more than the popular one."""
        return self.follows_events and self.feed.state.trend.size > min(FEW_EVENTS, self.feed.state.undated_count)

    @cached_property
    def trending(self) -> Array:
        """It is popularity where nothing is recent."""
        return self._by_place("trending") if self.follows_events else self.now.catalogue.popularity

    def _by_place(self, name: str) -> Array:
        numbers, state = self.numbers, self.feed.state
        with state.lock.shared():
            values: Array = state.memo((name, self.now.catalogue), lambda: getattr(state, name).take(numbers))
        return values
