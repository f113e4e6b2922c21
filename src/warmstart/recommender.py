"""A fitted model as its user sees it: IDs in, answers out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from warmstart.arrays import nest
from warmstart.compute.workers import workers_at
from warmstart.data.additions import Catalogue
from warmstart.data.dataset import Dataset
from warmstart.errors import WarmstartError, some_ids, warn, whole_number
from warmstart.events import PRIVATE, RETRY_DAYS, UNTIMED, Fact, facts_to_arrays, setting
from warmstart.models.fitting import FittedModel
from warmstart.online.add_items import addition_facts
from warmstart.online.schema import Events
from warmstart.persistence import modelfile
from warmstart.persistence.link import Belonging, Link
from warmstart.pipeline.answerer import Answerer, blocks
from warmstart.pipeline.live import Live
from warmstart.pipeline.receipt import record_events
from warmstart.query import DEFAULT_LENGTH, Answer, Query, flag, list_length
from warmstart.version import __version__

TASK_QUERIES = 256


class Recommender:
    """A fitted model with the data that it needs to answer. Get one from `fit` or `load`."""

    def __init__(self, fitted: FittedModel, facts: Iterable[Fact] = ()) -> None:
        self.fitted = fitted
        self._choice, self._model, self._data, self._run = fitted.choice, fitted.model, fitted.data, fitted.run
        self._live = Live(fitted.model, fitted.data, (*fitted.data._standing, *facts))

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
        from warmstart.pipeline.export import export

        query = Query.parse(
            {"exclude": exclude, "candidates": candidates, "where": where, "diversity": diversity, "n": n}
        )
        with workers_at(cluster, threads) as workers:
            export(self._answerer, query, Path(path), workers)

    def add_items(
        self, items: Dataset | Mapping[Any, Iterable[str | int]], *, titles: Mapping[Any, str] | None = None
    ) -> Self:
        """Make new items recommendable from their first few users, without retraining. Returns this model.

        Adding an item again adds to its users. The trained items' scores do not change. The new ones are kept as
        `update` keeps events. A warning names any item or user that cannot be used.

        Args:
            items: Each item's users, such as `{"new-album": ["2", "275"]}`, or a `Dataset` of such interactions.
            titles: By item.
        """
        view = self._live.view()
        self._live.record(addition_facts(items, titles, self._data, view.shelf.catalogue, view.privacy.erased))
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

        All the events are taken, or none. If the model has a store, they are committed there first;
        otherwise `save` keeps them. Any event may have a `time`, and the latest word on each thing holds.

        Args:
            interactions: Each has `user` and `item`, and perhaps `weight` or `removed`.
            friendships: Each has `user` and `friend`, and perhaps `removed`.
            items: Each has `item`, and perhaps `title`, `attributes` or `retired`.
            users: Each has `user` and `private`.
            erase: Users to forget.
        """
        events = {"interactions": interactions, "friendships": friendships, "items": items, "users": users}
        receipt = record_events(self._live, Events.parse(events | {"erase": erase}))
        if receipt.ignored:
            warn(
                f"events about erased users were ignored: {receipt.ignored:,}. For {RETRY_DAYS} days after an erasure, "
                "only an event with a later `time` starts a new user under that ID."
            )
        if receipt.unknown:
            warn(f"the model has never met {some_ids(receipt.unknown)}, so the erasure deleted nothing. Check the IDs.")
        return self

    def similar_items(self, item: str | int, *, n: int = DEFAULT_LENGTH) -> Answer:
        """The `n` items most like one, of those that two of its users have. The answer's basis is `item`."""
        (id_,) = Query.parse({"history": [item]}).history
        return self._answerer.similar(id_, list_length(n))

    def starter_items(self, n: int = DEFAULT_LENGTH, *, where: Mapping[str, Any] | None = None) -> Answer:
        """Well-known, varied items for a newcomer to pick from. Each reaches users whom those before it miss."""
        return self._answerer.starters(Query.parse({"where": where}), list_length(n))

    def set_privacy(
        self,
        *,
        min_friends: int | None = None,
        name_friends: bool | None = None,
        private: Iterable[str | int] | None = None,
        public: Iterable[str | int] | None = None,
    ) -> Self:
        """Limit what lists and reasons reveal about friends. Returns this model.

        What is not given stays as it is. The settings are kept as `update` keeps events.

        Args:
            min_friends: With fewer usable friends than this, a query's friends are ignored. At first it is 1.
            name_friends: Whether people's items are public, so that reasons name friends, and lists show
                their rare items. At first it is false.
            private: Users who from now on get lists, but count as nobody's friend.
            public: Users who are private no longer.
        """
        facts = []
        if min_friends is not None:
            facts.append(setting("min_friends", whole_number(min_friends, "min_friends")))
        if name_friends is not None:
            facts.append(setting("name_friends", flag(name_friends, "name_friends")))
        hidden, shown = _user_ids("private", private), _user_ids("public", public)
        if both := hidden & shown:
            raise WarmstartError(f"{some_ids(both)} cannot be both private and public. Name each user once.")
        facts += [Fact(PRIVATE, user, "", UNTIMED, user in shown) for user in sorted(hidden | shown)]
        if facts:
            self._live.record(facts)
            self._live.refresh()
        if strangers := [user for user in hidden | shown if not self._live.knows(self._live.person(user))]:
            warn(f"the model does not know {some_ids(strangers)}. Check the IDs.")
        return self

    def describe(self) -> dict[str, Any]:
        """What `warmstart inspect` shows: the model, its options, its data and how training went."""
        return self._describe(self._data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically. It holds neither the IDs nor the rows of erased users."""
        live, data = self._live, self._data
        live.refresh()
        with live.lock:
            erased, facts = live.settled().privacy.erased, list(live.ledger)
        if len(erased) > len(data.users.blanks):
            data = data._without(erased)
            learned = self._model.to_arrays_without(
                erased, np.flatnonzero((self._data.popularity > 0) & (data.popularity == 0))
            )
        else:
            learned = self._model.to_arrays()
        arrays = nest("data", data.to_arrays()) | nest("model", learned) | nest("live", facts_to_arrays(facts))
        store = live.store and Link.to(live.store, Path(os.path.realpath(path))).model_dump(exclude_none=True)
        belonging = Belonging(Path(path), {})
        if live.store is not None:
            belonging.check(live.store)
        modelfile.write(Path(path), {"written_by": __version__, **self._describe(data), "store": store}, arrays)
        if live.store is not None:
            belonging.record(live.store)

    def __repr__(self) -> str:
        return f"<Recommender {self._choice.name}: {self._data}>"

    def _describe(self, data: Dataset) -> dict[str, Any]:
        view, users = self._live.view(), len(data.users) - len(data.users.blanks)
        with self._live.lock:
            private = sum(not mark.removed for mark in self._live.ledger.of_kind(PRIVATE))
        sizes = {"users": users, "items": len(data.items), "interactions": int(data.interactions.nnz)}
        settings = {"min_friends": view.privacy.min_friends, "name_friends": view.privacy.name_friends}
        return {
            "model": self._choice.name,
            "options": self._choice.config.model_dump(mode="json"),
            "seed": self._run.seed,
            "uses": list(self._model.uses),
            "data": sizes | {"friendships": data.friendships, "directed": data.directed},
            "added_items": int(view.shelf.catalogue.untrained.sum()),
            "attributes": sorted(view.shelf.catalogue.attribute_names),
            "privacy": settings | {"private_users": private},
            "training": [asdict(report) for report in self._run.reports],
            "held_out": [asdict(result) for result in self._run.held_out],
        }

    @property
    def _answerer(self) -> Answerer:
        return Answerer(self._choice.name, self._live)

    @property
    def _catalogue(self) -> Catalogue:
        return self._live.view().shelf.catalogue

    def _answer_on(self, cluster: Any, queries: Iterator[Query]) -> Iterator[Answer]:
        with workers_at(cluster, None) as workers:
            for answers in workers.stream(Answerer.answer_all, self._answerer.frozen(), blocks(queries, TASK_QUERIES)):
                yield from answers


def _user_ids(key: str, ids: Iterable[str | int] | None) -> set[str]:
    try:
        users = set(Query.parse({"friends": ids}).friends)
    except WarmstartError as error:
        raise WarmstartError(str(error).replace("friends", key, 1)) from None
    if odd := [user for user in users if not user or user.encode(errors="replace").decode() != user]:
        raise WarmstartError(f"{odd[0]!r} in {key} is empty or not valid text. Leave it out.")
    return users
