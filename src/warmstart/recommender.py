"""IDs in, answers out: resolving, the fallback, filters and ranking, written once for every model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from warmstart import modelfile
from warmstart.answering import ordering
from warmstart.answering.lookup import Lookup
from warmstart.answering.reasons import reasons
from warmstart.arrays import Array, nest, row, row_sizes
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.batch import QueryBatch, batch_rows
from warmstart.data.dataset import Dataset
from warmstart.data.privacy import OPEN, Privacy
from warmstart.errors import WarmstartError, some_ids, warn
from warmstart.models.base import Model
from warmstart.models.registry import ModelChoice
from warmstart.models.shelf import Shelf
from warmstart.query import DEFAULT_LENGTH, Answer, Query, Recommendation, flag, list_length
from warmstart.training.run import Run
from warmstart.version import __version__

FALLBACK = "popularity"


class Recommender:
    """A fitted model with the data that it needs to answer. Get one from `fit` or `load`."""

    def __init__(
        self,
        choice: ModelChoice,
        model: Model,
        data: Dataset,
        run: Run,
        added: Additions | None = None,
        privacy: Privacy = OPEN,
    ) -> None:
        self._choice = choice
        self._model = model
        self._data = data
        self._run = run
        self._privacy = privacy
        self._shelf = Shelf(model, data, added or Additions.none(data))

    def recommend(
        self,
        *,
        user: str | int | None = None,
        friends: Iterable[str | int] | None = None,
        history: Iterable[str | int] | None = None,
        exclude: Iterable[str | int] | None = None,
        candidates: Iterable[str | int] | None = None,
        where: Mapping[str, Any] | None = None,
        diversity: float = 0.0,
        explain: bool = False,
        n: int = DEFAULT_LENGTH,
    ) -> Answer:
        """Recommend up to `n` items. IDs that the model does not know are ignored, and listed in the answer.

        Args:
            user: Someone from the training data. Friends and history given as well add to what is stored.
            friends: Users whom this person knows.
            history: Items that this person has. They never come back.
            exclude: Other items to leave out. They say nothing about taste.
            candidates: Rank only these items.
            where: Rank only the items with these attributes, such as `{"genre": ["jazz", "soul"], "year": 1959}`.
            diversity: From 0 to 1: how far to prefer items that are unlike those above them in the list.
            explain: Give each item its `reason`.
            n: The length of the list.
        """
        query = {"user": user, "friends": friends, "history": history, "exclude": exclude, "candidates": candidates}
        controls = {"where": where, "diversity": diversity, "explain": explain}
        return next(self.recommend_many([query | controls], n=n))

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
        items = ordering.best(values, eligible, catalogue.popularity, length)
        return Answer(_entries(items, values[items], catalogue), ["item"], {"friends": [], "history": []})

    def starter_items(self, n: int = DEFAULT_LENGTH, *, where: Mapping[str, Any] | None = None) -> Answer:
        """Well-known, varied items for a newcomer to pick from. Each reaches users whom those before it miss."""
        catalogue = self._shelf.catalogue
        lookup = Lookup(Query.parse({"where": where}), self._data.users, catalogue)
        items, reach = ordering.starters(catalogue.audiences, lookup.eligible, catalogue.popularity, list_length(n))
        return Answer(_entries(items, reach, catalogue), [FALLBACK], lookup.unknown)

    def set_privacy(
        self,
        *,
        min_friends: int | None = None,
        name_friends: bool | None = None,
        private: Iterable[str | int] | None = None,
        public: Iterable[str | int] | None = None,
    ) -> Self:
        """Limit what lists and reasons reveal about friends. Returns this model; `save` keeps the settings.

        What is not given stays as it is.

        Args:
            min_friends: With fewer usable friends than this, a query's friends are ignored. At first it is 1.
            name_friends: Whether a reason gives friends' IDs, as it does at first, or only their number.
            private: Users who from now on get lists, but count as nobody's friend.
            public: Users who are private no longer.
        """
        privacy = self._privacy
        if min_friends is not None:
            privacy = replace(privacy, min_friends=list_length(min_friends, "min_friends"))
        if name_friends is not None:
            privacy = replace(privacy, name_friends=flag(name_friends, "name_friends"))
        hidden, shown = self._find_users("private", private), self._find_users("public", public)
        if both := hidden & shown:
            ids = some_ids(self._data.users[user] for user in both)
            raise WarmstartError(f"{ids} cannot be both private and public. Name each user once.")
        marked = np.array(sorted({*privacy.private.tolist(), *hidden} - shown), np.int32)
        self._privacy = replace(privacy, private=marked)
        return self

    def describe(self) -> dict[str, Any]:
        """What `warmstart inspect` shows: the model, its options, its data and how training went."""
        data = self._data
        sizes = {"users": len(data.users), "items": len(data.items), "interactions": int(data.interactions.nnz)}
        return {
            "model": self._choice.name,
            "options": self._choice.config.model_dump(mode="json"),
            "seed": self._run.seed,
            "uses": list(self._model.uses),
            "data": sizes | {"friendships": data.friendships, "directed": data.directed},
            "added_items": len(self._shelf.catalogue.added.items),
            "attributes": sorted(self._shelf.catalogue.attribute_names),
            "privacy": self._privacy.describe(),
            "training": [asdict(report) for report in self._run.reports],
            "held_out": [asdict(result) for result in self._run.held_out],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        arrays = nest("data", self._data.to_arrays()) | nest("model", self._model.to_arrays())
        arrays |= nest("added", self._shelf.catalogue.added.to_arrays()) | nest("privacy", self._privacy.to_arrays())
        modelfile.write(Path(path), {"written_by": __version__, **self.describe()}, arrays)

    def __repr__(self) -> str:
        return f"<Recommender {self._choice.name}: {self._data}>"

    def _find_users(self, key: str, ids: Iterable[str | int] | None) -> set[int]:
        try:
            found = {id_: self._data.users.find(id_) for id_ in Query.parse({"friends": ids}).friends}
        except WarmstartError as error:
            raise WarmstartError(str(error).replace("friends", key, 1)) from None
        if missing := [id_ for id_, user in found.items() if user < 0]:
            warn(f"the model does not know {some_ids(missing)}, and cannot mark them {key}. Check the IDs.")
        return set(found.values()) - {-1}

    def _answer_all(self, queries: Iterator[Query], n: int) -> Iterator[Answer]:
        while block := list(islice(queries, batch_rows(self._data))):
            yield from self._answer_block(block, n)

    def _answer_block(self, queries: list[Query], n: int) -> Iterator[Answer]:
        # Read once, since another thread may change them meanwhile.
        data, shelf, privacy = self._data, self._shelf, self._privacy
        catalogue = shelf.catalogue
        lookups = [Lookup(query, data.users, catalogue) for query in queries]
        batch = QueryBatch.of_rows(
            data,
            np.array([lookup.user for lookup in lookups]),
            [lookup.friends for lookup in lookups],
            [shelf.as_trained(lookup.history) for lookup in lookups],
            privacy,
            [
                lookup.request(ordering.pool_length(query.n or n, query.diversity))
                for query, lookup in zip(queries, lookups, strict=True)
            ],
        )
        for number, (values, basis) in enumerate(self._score(batch, shelf)):
            query, lookup = queries[number], lookups[number]
            items = ordering.best(values, lookup.eligible, catalogue.popularity, batch.requests[number].n)
            if query.diversity:
                items = ordering.varied(items, shelf, query.n or n, query.diversity)
            entries = _entries(items, values[items], catalogue)
            if query.explain:
                friends, history = self._evidence(batch, number, lookup, basis, catalogue)
                found = reasons(items, lookup.user, friends, history, data, catalogue, privacy.name_friends)
                entries = [replace(entry, reason=reason) for entry, reason in zip(entries, found, strict=True)]
            yield Answer(entries, basis, lookup.unknown)

    def _evidence(
        self, batch: QueryBatch, query: int, lookup: Lookup, basis: list[str], catalogue: Catalogue
    ) -> tuple[Array, Array]:
        """The friends and the items that a list rests on."""
        friends, history = np.empty(0, np.int32), np.empty(0, np.int32)
        if "friends" in basis or ("user" in basis and self._model.social):
            friends = batch.friends_of(query)
        if "history" in basis:
            history = lookup.history[catalogue.popularity[lookup.history] > 0]
        if "user" in basis and {"user", "history"} & set(self._model.uses):
            history = np.union1d(history, row(self._data.interactions, lookup.user))
        return friends, history

    def _score(self, batch: QueryBatch, shelf: Shelf) -> Iterator[tuple[Array, list[str]]]:
        """Each query's scores, after the fallback, and their basis. Evaluation ranks these too."""
        scores = shelf.score(batch)
        if scores.shape != (len(batch), len(shelf.catalogue)) or not np.isfinite(scores).all():
            raise WarmstartError(f"{self._choice.name} must give one finite score per query and item, and did not.")
        for values, basis in zip(scores, self._bases(batch), strict=True):
            # Equal scores for every item, as from a zero vector, rest on nothing either.
            if self._model.falls_back and (not basis or not np.ptp(values[self._held])):
                yield shelf.catalogue.popularity, [FALLBACK]
            else:
                yield values, basis

    @cached_property
    def _held(self) -> Array | slice:
        held = np.flatnonzero(self._data.popularity)
        return slice(len(held)) if len(held) == len(self._data.items) else held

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


def _entries(items: Array, scores: Array, catalogue: Catalogue) -> list[Recommendation]:
    return [
        Recommendation(catalogue[item], _shortest(score), catalogue.title(item))
        for item, score in zip(items.tolist(), scores, strict=True)
    ]


def _shortest(score: np.number[Any]) -> float:
    """A float32 0.83 prints as 0.83, not as 0.8299999833106995."""
    return float(str(score))
