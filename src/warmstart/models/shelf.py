"""A model together with the items that were added to it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from warmstart.arrays import Array
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.new_items import Description, NewItems, NewItemScorer


class Shelf:
    def __init__(self, model: Model, data: Dataset, added: Additions) -> None:
        self.catalogue = catalogue = Catalogue(data, added)
        self.model, self._data = model, data
        placed = added.speakers @ data.activity > 0
        # An item that the dataset lists has a score already.
        unheld = catalogue.places[~placed & (catalogue.places >= len(data.items))]
        self._placed = {place: index for index, place in enumerate(catalogue.places[placed].tolist())}
        self._unheld, self._scored = unheld.tolist(), np.append(catalogue.places[placed], unheld)
        speakers, holders = (matrix[np.flatnonzero(placed)] for matrix in (added.speakers, added.audiences))
        self._new = NewItems(data, speakers, self._described(self._placed), holders, self._placed)

    def score(self, queries: QueryBatch) -> Array:
        """Queries by the whole catalogue."""
        if not len(self._scored):
            return np.asarray(self.model.score(queries))
        trained, new = self._scorer(queries)
        scores = np.pad(trained, ((0, 0), (0, len(self.catalogue) - len(self._data.items))))
        scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
        scores[:, self._scored] = new
        return scores

    def prepare(self) -> None:
        """Place the added items now, so that no query waits for that."""
        if len(self._scored):
            self._scorer  # noqa: B018

    def as_trained(self, history: Array, holders: Array, fewest: int) -> Array:
        """A history in which trained items, of at least `fewest` holders, stand in for the added ones."""
        placed = self._placed
        usable = holders >= fewest if placed else None
        parts = [self._new.stand_ins(placed[item], usable) if item in placed else [item] for item in history.tolist()]
        return np.array([item for part in parts for item in part if item < len(self._data.items)], np.int32)

    @cached_property
    def held(self) -> Array | slice:
        """The items that somebody had in training."""
        held = np.flatnonzero(self._data.popularity)
        return slice(len(held)) if len(held) == len(self._data.items) else held

    @cached_property
    def _scorer(self) -> NewItemScorer:
        return self.model.scorer_with_additions(self._new, self._described(self._unheld))

    def _described(self, places: Iterable[int]) -> list[Description]:
        return [(self.catalogue.title(place) or "", self.catalogue.labels(place)) for place in places]
