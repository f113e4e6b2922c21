"""Carry a pre-trained stage over to newer data, whose users and items differ."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import Array, Sparse, binary, from_pairs, inverse, keep_entries, row_means, row_numbers, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError
from warmstart.models.base import Config
from warmstart.models.neural.embedding.fold_in import Embeddings


def settled_options(saved: Config, asked: Config, names: Iterable[str]) -> dict[str, Any]:
    """Return these options of the saved stage. Asking for other values is an error, and so is a second pre-training."""
    settled = {name: getattr(saved, name) for name in names}
    for name, value in settled.items():
        if name in asked.model_fields_set and getattr(asked, name) != value:
            raise WarmstartError(
                f"the pre-trained stage has {name}={value}, and your options or preset ask for "
                f"{getattr(asked, name)}. Set {name}={value}, or fit without --pretrained."
            )
    if (stages := dict(asked)["stages"]) != "all":
        raise WarmstartError(f"with stages={stages} there is nothing left to train. Drop it, or drop --pretrained.")
    return settled


class Transfer:
    def __init__(self, old: Dataset, vectors: Embeddings, learned_pairs: Sparse, new: Dataset) -> None:
        users, items = new.users.positions_in(old.users), new.items.positions_in(old.items)
        self._known_users = (users >= 0) & (learned_pairs.sum(axis=1)[users] > 0)
        self._known_items = (items >= 0) & (learned_pairs.sum(axis=0)[items] > 0)
        if not self._known_users.any() or not self._known_items.any():
            kind = "item" if self._known_users.any() else "user"
            raise WarmstartError(
                f"the pre-trained stage shares no {kind} with this data. Check the IDs, or fit without --pretrained."
            )
        self._vectors = Embeddings(vectors.users[users], vectors.items[items])

        def pick(known: Array, positions: Array, width: int) -> Sparse:
            return from_pairs(np.flatnonzero(known), positions[known], (len(known), width))

        rows, columns = pick(self._known_users, users, len(old.users)), pick(self._known_items, items, len(old.items))
        self.learned_pairs: Sparse = binary(rows @ learned_pairs @ columns.T)

    def vectors_for(self, data: Dataset) -> Embeddings:
        """Return the vectors in the new order. Unseen ones come from `data`, which may lack the validation pairs."""
        no_friends = sp.csr_array((len(data.items), len(data.items)), dtype=np.float32)
        return Embeddings(
            _impute(self._vectors.users, self._known_users, data.interactions, data.friends),
            _impute(self._vectors.items, self._known_items, data.audiences, no_friends),
        )


def _impute(vectors: Array, known: Array, links: Sparse, friends: Sparse) -> Array:
    """Give each unknown row the mean of its known friends and of its known two-hop neighbours through `links`."""
    known_by_link = keep_entries(links, known[row_numbers(links)]).T.tocsr()
    links = keep_entries(links, row_sizes(known_by_link)[links.indices] > 0)
    friends = keep_entries(friends, known[friends.indices])
    counts = row_sizes(links) + row_sizes(friends)
    means = (links @ row_means(known_by_link, vectors) + friends @ vectors) * inverse(counts)[:, None]
    means[counts == 0] = vectors[known].mean(axis=0)
    return np.where(known[:, None], vectors, means)
