"""What each list rests on, and the fallback for those that rest on nothing."""

from collections.abc import Iterator

import numpy as np

from warmstart.arrays import Array, row_sizes
from warmstart.data.batch import QueryBatch
from warmstart.errors import WarmstartError
from warmstart.models.shelf import Shelf

FALLBACK = "popularity"


def score_with_basis(shelf: Shelf, batch: QueryBatch, name: str) -> Iterator[tuple[Array, list[str]]]:
    """Each query's scores, after the fallback, and their basis. Evaluation ranks these too."""
    scores = shelf.score(batch)
    if scores.shape != (len(batch), len(shelf.catalogue)) or not np.isfinite(scores).all():
        raise WarmstartError(f"{name} must give one finite score per query and item, and did not.")
    for values, basis in zip(scores, _bases(batch, shelf.model.uses), strict=True):
        # Equal scores for every item, as from a zero vector, rest on nothing either.
        if shelf.model.falls_back and (not basis or not np.ptp(values[shelf.held])):
            yield shelf.catalogue.popularity, [FALLBACK]
        else:
            yield values, basis


def _bases(batch: QueryBatch, uses: tuple[str, ...]) -> list[list[str]]:
    learned = (batch.users >= 0) & ("user" in uses)
    used = {"user": learned}
    for name, whole, new in (
        ("friends", batch.friends, batch.new_friends),
        ("history", batch.history, batch.new_history),
    ):
        # A learned user already reflects what is stored, so only additions count as a further basis.
        consulted = np.where(learned, row_sizes(new), row_sizes(whole)) * (name in uses)
        used[name] = consulted > 0
        used["user"] = used["user"] | (consulted > row_sizes(new))
    return [[name for name, flags in used.items() if flags[index]] for index in range(len(batch))]
