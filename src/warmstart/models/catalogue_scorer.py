"""A model's scores over a whole catalogue, the items that were added after its fit included."""

from collections.abc import Iterable

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property
from warmstart.data.batch import QueryBatch
from warmstart.data.catalogue import Catalogue
from warmstart.models.base import Model
from warmstart.models.new_items import Description, NewItems, NewItemScorer


class CatalogueScorer:
    def __init__(self, model: Model, catalogue: Catalogue) -> None:
        self._model, self._catalogue, self._data = model, catalogue, (data := catalogue.data)
        has_users = catalogue.proxied_audiences @ data.activity > 0
        # An item that the dataset lists has a score already.
        cold = catalogue.places[~has_users & (catalogue.places >= len(data.items))]
        self._rows = {place: index for index, place in enumerate(catalogue.places[has_users].tolist())}
        self._cold, self._scored = cold.tolist(), np.append(catalogue.places[has_users], cold)
        proxied, own = (
            each[np.flatnonzero(has_users)] for each in (catalogue.proxied_audiences, catalogue.added_audiences)
        )
        self._new = NewItems(data, proxied, self._described(self._rows), own, self._rows)

    def score(self, queries: QueryBatch) -> Array:
        """The result has a row for each query and a column for each place in the catalogue."""
        if not len(self._scored):
            return np.asarray(self._model.score(queries))
        trained, new = self._scorer(queries)
        scores = np.pad(trained, ((0, 0), (0, len(self._catalogue) - len(self._data.items))))
        scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
        scores[:, self._scored] = new
        return scores

    def prepare(self) -> None:
        """Fold the added items in now, so that no query waits for that."""
        if len(self._scored):
            self._scorer  # noqa: B018

    def as_trained(self, history: Array, support: Array, min_support: int) -> Array:
        """Replace each added item in a history by its best proxies among the items of enough support."""
        rows = self._rows
        usable = support >= min_support if rows else None
        parts = [self._new.best_proxies(rows[item], usable) if item in rows else [item] for item in history.tolist()]
        return np.array([item for part in parts for item in part if item < len(self._data.items)], np.int32)

    @cached_property
    def warm_items(self) -> Array | slice:
        """The items that somebody had in the fit."""
        warm = np.flatnonzero(self._data.popularity)
        return slice(len(warm)) if len(warm) == len(self._data.items) else warm

    @cached_property
    def _scorer(self) -> NewItemScorer:
        return self._model.scorer_with_additions(self._new, self._described(self._cold))

    def _described(self, places: Iterable[int]) -> list[Description]:
        return [(self._catalogue.title(place) or "", self._catalogue.labels(place)) for place in places]
