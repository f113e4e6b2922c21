"""How alike items are, by the model's profiles of them. Erased users have no part in those."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, inverse, keep_entries, row_sizes, without_rows
from warmstart.caching import cached_property
from warmstart.data.catalogue import Catalogue
from warmstart.models.base import Model
from warmstart.models.new_items import NewItems

SHRINKAGE = 5.0


@dataclass(frozen=True, eq=False)
class ItemSimilarity:
    model: Model
    catalogue: Catalogue
    erased: Array

    def to(self, item: int) -> Array:
        """The cosine of each item's profile with one item's, times n / (n + SHRINKAGE) for its n users."""
        profiles, scales, sizes = self._profiles
        own = sp.csr_array(profiles[[item]]).toarray()[0]
        shrunk: Array = (profiles @ own) * scales * scales[item] * (sizes / (sizes + SHRINKAGE))
        return shrunk

    def cosines(self, items: Array) -> Array:
        """Between every two of these items' profiles."""
        profiles, scales, _ = self._profiles
        products = profiles[items] @ profiles[items].T
        cosines: Array = sp.csr_array(products).toarray() * np.outer(scales[items], scales[items])
        return cosines

    @property
    def popularity(self) -> Array:
        return self._profiles[2]

    @cached_property
    def audiences(self) -> Sparse:
        """The catalogue's items by users."""
        audiences = self.catalogue.audiences
        return keep_entries(audiences, ~np.isin(audiences.indices, self.erased)) if len(self.erased) else audiences

    @cached_property
    def _profiles(self) -> tuple[Array | Sparse, Array, Array]:
        """In the catalogue's order, with their inverse lengths and their numbers of users."""
        data, added, order = self.catalogue.data, self.catalogue.proxied_audiences, self.catalogue.order
        if len(self.erased):
            data = data.restricted_to(without_rows(data.interactions, self.erased))
        sizes = np.append(data.popularity, row_sizes(added)).astype(np.float32)[order]
        if not sizes.any():
            return np.zeros((len(order), 1), np.float32), sizes, sizes
        profiles = self.model.similarity_profiles(NewItems(data, added))[order]
        return profiles, inverse((profiles * profiles).sum(axis=1), 0.5), sizes
