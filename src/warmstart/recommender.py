"""A fitted model as its user sees it: IDs in, answers out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from warmstart import modelfile
from warmstart.answering import ordering
from warmstart.answering.answerer import Answerer, blocks, entries
from warmstart.answering.basis import FALLBACK
from warmstart.answering.live import Live
from warmstart.answering.lookup import Lookup
from warmstart.arrays import nest
from warmstart.compute.workers import workers_at
from warmstart.data.additions import Additions, Catalogue
from warmstart.data.dataset import Dataset
from warmstart.data.live.events import Events
from warmstart.data.live.ledger import Fact, facts_to_arrays
from warmstart.data.privacy import OPEN, Privacy
from warmstart.errors import WarmstartError, some_ids, warn, whole_number
from warmstart.models.base import Model
from warmstart.models.registry import ModelChoice
from warmstart.query import DEFAULT_LENGTH, Answer, Query, flag, list_length
from warmstart.training.run import Run
from warmstart.version import __version__

TASK_QUERIES = 256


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
        facts: Iterable[Fact] = (),
    ) -> None:
        self._choice = choice
        self._model = model
        self._data = data
        self._run = run
        self._privacy = privacy
        self._live = Live(model, data, added or Additions.none(data), (*data._standing, *facts))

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
            user: Someone from the data or from events. Friends and history given as well add to what is stored.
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

    def recommend_many(
        self, queries: Iterable[Mapping[str, Any]], *, n: int = DEFAULT_LENGTH, cluster: Any = None
    ) -> Iterator[Answer]:
        """Yield one answer per query, in order.

        Args:
            queries: Each has the keys of `recommend`.
            n: For the queries that have none of their own.
            cluster: `"local"`, or a Dask scheduler's address or client.
        """
        length = {"n": list_length(n)}
        parsed = (query if query.n else query.model_copy(update=length) for query in map(Query.parse, queries))
        return self._answerer.answer(parsed) if cluster is None else self._answer_on(cluster, parsed)

    def recommend_all(
        self,
        path: str | os.PathLike[str],
        *,
        n: int = DEFAULT_LENGTH,
        exclude: Iterable[str | int] | None = None,
        candidates: Iterable[str | int] | None = None,
        where: Mapping[str, Any] | None = None,
        diversity: float = 0.0,
        threads: int | None = None,
        cluster: Any = None,
    ) -> None:
        """Write every user's list to a `.csv` or `.parquet` file, in constant memory.

        The columns are `user`, `rank`, `item`, `score`, `title` and `basis`. `threads` and `cluster` are as in `fit`,
        and the other arguments as in `recommend`.
        """
        from warmstart.answering.export import export

        query = Query.parse(
            {"exclude": exclude, "candidates": candidates, "where": where, "diversity": diversity, "n": n}
        )
        with workers_at(cluster, threads) as workers:
            export(self._answerer, query, Path(path), workers)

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
        with self._live.up_to_date():
            self._live.restock(self._live.added.joined(self._data, items, titles, self._live.erased))
        return self

    def update(
        self,
        *,
        interactions: Iterable[Mapping[str, Any]] | None = None,
        friendships: Iterable[Mapping[str, Any]] | None = None,
        items: Iterable[Mapping[str, Any]] | None = None,
        users: Iterable[Mapping[str, Any]] | None = None,
        erase: Iterable[str | int] | None = None,
    ) -> Self:
        """Take in what has happened since the fit. The very next answer reflects it. Returns this model.

        All the events are taken, or none. If the model was loaded with a store, they are committed there first;
        otherwise `save` keeps them. Any event may have a `time`, and the latest word on each thing holds.

        Args:
            interactions: Each has `user` and `item`, and perhaps `weight` or `removed`.
            friendships: Each has `user` and `friend`, and perhaps `removed`.
            items: Each has `item`, and perhaps `title`, `attributes` or `retired`.
            users: Each has `user` and `private`.
            erase: Users to forget.
        """
        events = {"interactions": interactions, "friendships": friendships, "items": items, "users": users}
        self._live.record(Events.parse(events | {"erase": erase}).facts())
        return self

    def similar_items(self, item: str | int, *, n: int = DEFAULT_LENGTH) -> Answer:
        """The `n` items most like a trained or an added one. The answer's basis is `item`."""
        length, (id_,) = list_length(n), Query.parse({"history": [item]}).history
        with self._live.up_to_date() as degraded:
            shelf, lookup = self._live.shelf, Lookup(Query(history=(id_,)), self._live)
        catalogue = shelf.catalogue
        if not catalogue.popularity[lookup.history].any():
            raise WarmstartError(
                f"the model knows no user of the item {id_!r}, so it cannot say what is like it. Check the ID, or "
                "add the item with its first users (`warmstart add-items`, or `add_items` in Python)."
            )
        values = shelf.likeness(lookup.history[0])
        items = ordering.best(values, lookup.eligible & (values > 0), catalogue.popularity, length)
        return Answer(entries(items, values[items], catalogue), ["item"], lookup.unknown, degraded)

    def starter_items(self, n: int = DEFAULT_LENGTH, *, where: Mapping[str, Any] | None = None) -> Answer:
        """Well-known, varied items for a newcomer to pick from. Each reaches users whom those before it miss."""
        with self._live.up_to_date() as degraded:
            catalogue, lookup = self._live.shelf.catalogue, Lookup(Query.parse({"where": where}), self._live)
        items, reach = ordering.starters(catalogue.audiences, lookup.eligible, catalogue.popularity, list_length(n))
        return Answer(entries(items, reach, catalogue), [FALLBACK], lookup.unknown, degraded)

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
            privacy = replace(privacy, min_friends=whole_number(min_friends, "min_friends"))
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
        data, catalogue = self._data, self._catalogue
        private = np.union1d(self._privacy.private, self._live.private)
        sizes = {"users": len(data.users), "items": len(data.items), "interactions": int(data.interactions.nnz)}
        return {
            "model": self._choice.name,
            "options": self._choice.config.model_dump(mode="json"),
            "seed": self._run.seed,
            "uses": list(self._model.uses),
            "data": sizes | {"friendships": data.friendships, "directed": data.directed},
            "added_items": int(catalogue.untrained.sum()),
            "attributes": sorted(catalogue.attribute_names),
            "privacy": self._privacy.describe() | {"private_users": len(private)},
            "training": [asdict(report) for report in self._run._reports],
            "held_out": [asdict(result) for result in self._run._held_out],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        arrays = nest("data", self._data._to_arrays()) | nest("model", self._model.to_arrays())
        arrays |= nest("added", self._live.added.to_arrays()) | nest("privacy", self._privacy.to_arrays())
        with self._live.up_to_date():
            arrays |= nest("live", facts_to_arrays(self._live.ledger))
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

    @property
    def _answerer(self) -> Answerer:
        return Answerer(self._choice.name, self._live, self._privacy)

    @property
    def _catalogue(self) -> Catalogue:
        with self._live.up_to_date():
            return self._live.shelf.catalogue

    def _answer_on(self, cluster: Any, queries: Iterator[Query]) -> Iterator[Answer]:
        with workers_at(cluster, None) as workers:
            for answers in workers.stream(Answerer.answer_all, self._answerer.frozen(), blocks(queries, TASK_QUERIES)):
                yield from answers
