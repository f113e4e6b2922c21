"""A model together with the items that were added to it."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, inverse
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.batch import QueryBatch
from warmstart.data.dataset import Dataset
from warmstart.models.base import Model
from warmstart.models.new_items import NewItems, NewItemScorer

# An item with one user looks just like that user's other rare items, so a cosine counts for less with few users.
DOUBT = 5.0


class Shelf:
    def __init__(self, model: Model, data: Dataset, added: Additions) -> None:
        self.catalogue = Catalogue(data, added)
        places = self.catalogue.places.tolist()
        descriptions = [(self.catalogue.title(place) or "", self.catalogue.labels(place)) for place in places]
        self._model, self._new, self._listed = model, NewItems(data, added.audiences, descriptions), len(data.items)

    def score(self, queries: QueryBatch) -> Array:
        """Queries by the whole catalogue."""
        if not self.catalogue.added_at:
            return np.asarray(self._model.score(queries))
        trained, new = self._scorer(queries)
        scores = np.pad(trained, ((0, 0), (0, len(self.catalogue) - self._listed)))
        scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
        scores[:, self.catalogue.places] = new
        return scores

    def as_trained(self, history: Array) -> Array:
        """A history in which trained items stand in for the added ones."""
        added = self.catalogue.added_at
        parts = [self._new.stand_ins(added[item]) if item in added else [item] for item in history.tolist()]
        return np.array([item for part in parts for item in part], np.int32)

    def likeness(self, item: int) -> Array:
        """The cosine of each item's profile with one item's, shrunk where the former rests on few users."""
        profiles, scales = self._profiles
        own = sp.csr_array(profiles[[item]]).toarray()[0]
        popularity = self.catalogue.popularity
        shrunk: Array = (profiles @ own) * scales * scales[item] * (popularity / (popularity + DOUBT))
        return shrunk

    def cosines(self, items: Array) -> Array:
        """Between every two of these items' profiles."""
        profiles, scales = self._profiles
        products = profiles[items] @ profiles[items].T
        cosines: Array = sp.csr_array(products).toarray() * np.outer(scales[items], scales[items])
        return cosines

    @cached_property
    def _scorer(self) -> NewItemScorer:
        return self._model._with_new_items(self._new)

    @cached_property
    def _profiles(self) -> tuple[Array | Sparse, Array]:
        """In the catalogue's order, and their inverse lengths."""
        profiles = self._model._item_profiles(self._new)[self.catalogue.order]
        return profiles, inverse((profiles * profiles).sum(axis=1), 0.5)
