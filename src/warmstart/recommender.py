"""IDs in, answers out: resolving, the fallback, filters and ranking, written once for every model."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from warmstart import modelfile
from warmstart.arrays import Array, from_rows, nest, row_sizes
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap
from warmstart.errors import WarmstartError
from warmstart.models.base import Model
from warmstart.models.registry import ModelChoice
from warmstart.models.shelf import Shelf
from warmstart.query import DEFAULT_LENGTH, Answer, Query, Recommendation, list_length
from warmstart.training.run import StageReport
from warmstart.version import __version__

FALLBACK = "popularity"


class Recommender:
    """A fitted model with the data that it needs to answer. Get one from `fit` or `load`."""

    def __init__(
        self,
        choice: ModelChoice,
        model: Model,
        data: Dataset,
        seed: int,
        reports: Sequence[StageReport],
        added: Additions | None = None,
    ) -> None:
        self._choice = choice
        self._model = model
        self._data = data
        self._seed = seed
        self._reports = reports
        self._shelf = Shelf(model, data, added or Additions.none(data))

    def recommend(
        self,
        *,
        user: str | int | None = None,
        friends: Iterable[str | int] | None = None,
        history: Iterable[str | int] | None = None,
        exclude: Iterable[str | int] | None = None,
        candidates: Iterable[str | int] | None = None,
        n: int = DEFAULT_LENGTH,
    ) -> Answer:
        """Recommend up to `n` items. IDs that the model does not know are ignored, and listed in the answer.

        Args:
            user: Someone from the training data. Friends and history given as well add to what is stored.
            friends: Users whom this person knows.
            history: Items that this person has. They never come back.
            exclude: Other items to leave out. They say nothing about taste.
            candidates: Rank only these items.
            n: The length of the list.
        """
        query = {"user": user, "friends": friends, "history": history, "exclude": exclude, "candidates": candidates}
        return next(self.recommend_many([query], n=n))

    def recommend_many(self, queries: Iterable[Mapping[str, Any]], *, n: int = DEFAULT_LENGTH) -> Iterator[Answer]:
        """Yield one answer per query, in order. A query has the keys of `recommend`; its own `n` comes first."""
        return self._answer_all(map(Query.parse, queries), list_length(n))

    def add_items(
        self, items: Dataset | Mapping[Any, Iterable[str | int]], *, titles: Mapping[Any, str] | None = None
    ) -> Self:
        """Make new items recommendable from their first few users, without retraining. Returns this model.

        Adding an item again adds to its users. The trained items' scores do not change, and `save` keeps the new
        ones. A warning names any item or user that cannot be used.

        Args:
            items: Each item's users, such as `{"new-album": ["2", "275"]}`, or a `Dataset` of such interactions.
            titles: By item.
        """
        self._shelf = Shelf(self._model, self._data, self._shelf.catalogue.added.joined(self._data, items, titles))
        return self

    def similar_items(self, item: str | int, *, n: int = DEFAULT_LENGTH) -> Answer:
        """The `n` items most like a trained or an added one. The answer's basis is `item`."""
        shelf, length = self._shelf, list_length(n)
        catalogue, (id_,) = shelf.catalogue, Query.parse({"history": [item]}).history
        place = catalogue.find(id_)
        if place < 0 or not catalogue.popularity[place]:
            raise WarmstartError(
                f"the model knows no user of the item {id_!r}, so it cannot say what is like it. Check the ID, or "
                "add the item with its first users (`warmstart add-items`, or `add_items` in Python)."
            )
        values = shelf.likeness(place)
        eligible = values > 0
        eligible[place] = False
        return Answer(_best(values, eligible, catalogue, length), ["item"], {"friends": [], "history": []})

    def describe(self) -> dict[str, Any]:
        """What `warmstart inspect` shows: the model, its options, its data and how training went."""
        data = self._data
        sizes = {"users": len(data.users), "items": len(data.items), "interactions": int(data.interactions.nnz)}
        return {
            "model": self._choice.name,
            "options": self._choice.config.model_dump(mode="json"),
            "seed": self._seed,
            "uses": list(self._model.uses),
            "data": sizes | {"friendships": data.friendships, "directed": data.directed},
            "added_items": len(self._shelf.catalogue.added.items),
            "training": [asdict(report) for report in self._reports],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        arrays = nest("data", self._data.to_arrays()) | nest("model", self._model.to_arrays())
        arrays |= nest("added", self._shelf.catalogue.added.to_arrays())
        modelfile.write(Path(path), {"written_by": __version__, **self.describe()}, arrays)

    def __repr__(self) -> str:
        return f"<Recommender {self._choice.name}: {self._data}>"

    def _answer_all(self, queries: Iterator[Query], n: int) -> Iterator[Answer]:
        while block := list(islice(queries, batch_rows(self._data))):
            yield from self._answer_block(block, n)

    def _answer_block(self, queries: list[Query], n: int) -> Iterator[Answer]:
        # Read once, since another thread may add items meanwhile.
        data, shelf = self._data, self._shelf
        lookups = [_Lookup(query, data.users, shelf.catalogue) for query in queries]
        users = np.array([lookup.user for lookup in lookups])
        friends = from_rows([lookup.friends for lookup in lookups], len(data.users))
        history = from_rows([shelf.as_trained(lookup.history) for lookup in lookups], len(data.items))
        batch = QueryBatch.resolve(data, users, friends, history)

        for query, lookup, (values, basis) in zip(queries, lookups, self._score(batch, shelf), strict=True):
            eligible = np.full(len(values), query.candidates is None)
            eligible[lookup.candidates] = True
            eligible[lookup.exclude + lookup.history] = False
            if lookup.user >= 0:
                eligible[shelf.catalogue.seen_by(lookup.user)] = False
            yield Answer(_best(values, eligible, shelf.catalogue, query.n or n), basis, lookup.unknown)

    def _score(self, batch: QueryBatch, shelf: Shelf) -> Iterator[tuple[Array, list[str]]]:
        """Each query's scores, after the fallback, and their basis. Evaluation ranks these too."""
        scores = shelf.score(batch)
        if scores.shape != (len(batch), len(shelf.catalogue)) or not np.isfinite(scores).all():
            raise WarmstartError(f"{self._choice.name} must give one finite score per query and item, and did not.")
        held = np.flatnonzero(self._data.popularity)
        for values, basis in zip(scores, self._bases(batch), strict=True):
            # Equal scores for every item, as from a zero vector, rest on nothing either.
            if self._model.falls_back and (not basis or not np.ptp(values[held])):
                yield shelf.catalogue.popularity, [FALLBACK]
            else:
                yield values, basis

    def _bases(self, batch: QueryBatch) -> list[list[str]]:
        uses = self._model.uses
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


class _Lookup:
    """One query's IDs as indices, and those that have none."""

    def __init__(self, query: Query, users: IdMap, items: Catalogue) -> None:
        self.unknown: dict[str, list[str]] = {"friends": [], "history": []}
        self.user = next(iter(self._find("user", [query.user] if query.user else [], users)), -1)
        self.friends = self._find("friends", query.friends, users)
        self.history = self._find("history", query.history, items)
        self.exclude = self._find("exclude", query.exclude, items)
        self.candidates = self._find("candidates", query.candidates or (), items)

    def _find(self, key: str, ids: Iterable[str], known: IdMap | Catalogue) -> list[int]:
        indices = {id_: known.find(id_) for id_ in ids}
        if missing := [id_ for id_, index in indices.items() if index < 0]:
            self.unknown[key] = missing
        return [index for index in indices.values() if index >= 0]


def _best(scores: Array, eligible: Array, catalogue: Catalogue, n: int) -> list[Recommendation]:
    """The top `n` eligible items. Ties go to the more popular item, then to the ID that sorts first."""
    items = np.flatnonzero(eligible)
    if n < len(items):
        values = scores[items]
        items = items[values >= np.partition(values, -n)[-n]]
    ranked = items[np.lexsort((-catalogue.popularity[items], -scores[items].astype(np.float64)))[:n]].tolist()
    return [Recommendation(catalogue[item], _shortest(scores[item]), catalogue.title(item)) for item in ranked]


def _shortest(score: np.number[Any]) -> float:
    """A float32 0.83 prints as 0.83, not as 0.8299999833106995."""
    return float(str(score))
