"""A fitted model as its user sees it: IDs in, answers out."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

from warmstart import saving
from warmstart.compute.cluster import workers_at
from warmstart.compute.garbage import collection_paused
from warmstart.data.dataset import Dataset
from warmstart.data.merging import merged
from warmstart.errors import StoreError, WarmstartError, require_extra, some_ids, warn, whole_number
from warmstart.events import INTERACTION, PRIVATE, RETRY_DAYS, UNTIMED, Event, setting
from warmstart.models.fitting import FittedModel, cluster_for, fit_model, shows_progress
from warmstart.online.add_items import addition_events
from warmstart.online.receipt import record_batch
from warmstart.online.schema import EventBatch
from warmstart.online.state import OnlineState
from warmstart.pipeline.pipeline import Pipeline, blocks
from warmstart.query import DEFAULT_LENGTH, Answer, Query, flag, list_length

TASK_QUERIES = 256


class Recommender:
    """A fitted model with the data that it needs to answer. Get one from `fit` or `load`."""

    def __init__(self, fitted: FittedModel) -> None:
        self.pipeline = Pipeline(fitted)

    @property
    def fitted(self) -> FittedModel:
        """Internal. It is the model as its last fit left it."""
        return self.pipeline.fitted

    @property
    def state(self) -> OnlineState:
        """Internal. It holds what has happened since."""
        return self.pipeline.state

    def recommend(
        self,
        *,
        user: str | int | None = None,
        friends: Iterable[str | int] | None = None,
        history: Iterable[str | int] | None = None,
        dislikes: Iterable[str | int] | None = None,
        profile: Mapping[str, Any] | None = None,
        interests: Mapping[str, Any] | Iterable[str] | None = None,
        exclude: Iterable[str | int] | None = None,
        candidates: Iterable[str | int] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Sequence[Mapping[str, Any]] | None = None,
        at_most: Mapping[str, int] | None = None,
        repeats: bool = False,
        diversity: float = 0.0,
        explore: float = 0.0,
        explain: bool = False,
        n: int = DEFAULT_LENGTH,
    ) -> Answer:
        """Recommend up to `n` items. IDs that the model does not know are ignored, and listed in the answer.

        Args:
            user: Someone from the data or from events. Friends and history given as well add to what is stored.
            friends: Users whom this person knows.
            history: Items that this person has, the oldest first.
            dislikes: Items that this person dislikes. They are never listed, and `ranker` lowers those like them.
            profile: What the users table would say of this person, such as `{"country": "PT", "age": 34}`.
            interests: Values or words that this person likes, such as `{"genres": ["jazz"]}`. They are no filter.
            exclude: Other items to leave out. They say nothing about taste.
            candidates: Rank only these items.
            where: Rank only the items with these attributes, such as `{"genre": ["jazz", "soul"], "year": 1959}`.
                In place of values, an attribute may have `min`, `max` and `not`.
            boost: Rules that multiply some items' odds, such as `[{"where": {"brand": "own"}, "by": 2}]`.
            at_most: How many listed items may share a value of each attribute, such as `{"artist": 2}`.
            repeats: The person's own items may be listed too.
            diversity: From 0 to 1: how far to prefer items that are unlike those above them in the list.
            explore: From 0 to 1: the share of places for promising items that few have been shown.
            explain: Give each item its `reason`.
            n: The length of the list.
        """
        query = {"user": user, "friends": friends, "history": history, "dislikes": dislikes, "exclude": exclude}
        stated = {"profile": profile, "interests": interests, "explain": explain}
        rules = {"candidates": candidates, "where": where, "boost": boost, "at_most": at_most}
        controls = {"repeats": repeats, "diversity": diversity, "explore": explore}
        return next(self.recommend_many([query | stated | rules | controls], n=n))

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
        parsed = (Query.parse(query, length) for query in queries)
        return self.pipeline.answer(parsed) if cluster is None else self._answer_on(cluster, parsed)

    def recommend_all(
        self,
        path: str | os.PathLike[str],
        *,
        n: int = DEFAULT_LENGTH,
        exclude: Iterable[str | int] | None = None,
        candidates: Iterable[str | int] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Sequence[Mapping[str, Any]] | None = None,
        at_most: Mapping[str, int] | None = None,
        repeats: bool = False,
        diversity: float = 0.0,
        progress: bool | None = None,
        threads: int | None = None,
        cluster: Any = None,
    ) -> None:
        """Write every user's list to a `.csv` or `.parquet` file, in constant memory. It needs the `export` extra.

        The columns are `user`, `rank`, `item`, `score`, `title` and `basis`. `progress`, `threads` and `cluster` are as
        in `fit`, and the other arguments as in `recommend`.
        """
        require_extra("export", "writing every user's list", "pyarrow")
        from warmstart.pipeline.export import export

        controls = {
            "where": where,
            "boost": boost,
            "at_most": at_most,
            "repeats": repeats,
            "diversity": diversity,
            "n": n,
        }
        query = Query.parse({"exclude": exclude, "candidates": candidates} | controls)
        with workers_at(cluster, threads) as workers:
            export(self.pipeline, query, Path(path), workers, shows_progress(progress))

    def add_items(
        self, items: Dataset | Mapping[Any, Iterable[str | int]], *, titles: Mapping[Any, str] | None = None
    ) -> Self:
        """Make new items recommendable from their first few users, without retraining. Returns this model.

        It is a short way to send `update` the same interactions and titles, so adding an item again adds to its users.
        A warning names the items that the model was fitted on, which stay as they are, and the users who are new.

        Args:
            items: Each item's users, such as `{"new-album": ["2", "275"]}`, or a `Dataset` of such interactions.
            titles: By item.
        """
        with self._writing() as state:
            state.record(addition_events(items, titles, state))
        return self

    def update(
        self,
        *,
        interactions: Iterable[Mapping[str, Any]] | None = None,
        friendships: Iterable[Mapping[str, Any]] | None = None,
        items: Iterable[Mapping[str, Any]] | None = None,
        users: Iterable[Mapping[str, Any]] | None = None,
        merge: Iterable[Mapping[str, Any]] | None = None,
        erase: Iterable[str | int] | None = None,
    ) -> Self:
        """Take in what has happened since the fit. The very next answer reflects it. Returns this model.

        All the events are taken, or none. If the model has a store, they are committed there first;
        otherwise `save` keeps them. Any event may have a `time`, and the latest word on each thing holds.

        Args:
            interactions: Each has `user` and `item`, and perhaps `type`, `rating`, `weight`, `removed` or the
                `request_id` of the service's answer that led to it.
            friendships: Each has `user` and `friend`, and perhaps `status` or `removed`.
            items: Each has `item`, and perhaps `title`, `attributes` or `retired`.
            users: Each has `user`, and `attributes`, `private` or both.
            merge: Each has `user`, a guest who has logged in, and `into`, the account that takes over from them.
            erase: Users to forget.
        """
        events = {"interactions": interactions, "friendships": friendships, "items": items, "users": users}
        with collection_paused(), self._writing() as state:
            receipt = record_batch(state, EventBatch.parse(events | {"merge": merge, "erase": erase}))
        if receipt.ignored:
            warn(
                f"events about erased users were ignored: {receipt.ignored:,}. For {RETRY_DAYS} days after an erasure, "
                "only an event with a later `time` starts a new user under that ID."
            )
        if receipt.unknown:
            warn(f"the model has never met {some_ids(receipt.unknown)}, so the erasure deleted nothing. Check the IDs.")
        return self

    def refit(
        self,
        *,
        until: datetime | str | float | None = None,
        event_weights: Mapping[str, float | str] | None = None,
        device: str = "cpu",
        progress: bool | None = None,
        threads: int | None = None,
        cluster: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Fit again on the model's log and its events, with the same options, seed and settings. Returns this model.

        It needs none of the original files, and leaves out erased users. The model answers as before until the fit
        has ended, and stays so if the fit fails. `until` is as in `Dataset.with_events`, `event_weights` adds to
        those of `Dataset.load`, and the rest are as in `fit`.
        """
        fitted, state = self.fitted, self.state
        fitted.choice.check_dependencies()
        if not state.catch_up():
            raise StoreError("the store does not answer, and a refit must know who is erased. Try again later.")
        if fitted.data.predates_log:
            warn(
                "this model comes from a file of format 1, which kept no times, ratings or repeats, so those of its "
                "first interactions stay unknown. To use them, fit on your files once more."
            )
        source = "the model's events" if state.store is None else state.store.name
        feedback = fitted.data.feedback.with_weights(event_weights)
        data = merged(replace(fitted.data, feedback=feedback, events=(), notes=()), state.all_events(), source, until)
        # A store keeps the interactions that are now rows of the log, so the model need not hold them twice.
        # Those of a user who came back after an erasure stay, since they show any later store that they did.
        rows = (event for event in data.events if event.kind == INTERACTION and state.store)
        is_folded = {event for event in rows if not state.events.erasure(event.subject)}.__contains__
        data = replace(data, events=tuple(filterfalse(is_folded, data.events)))
        start = fitted.model if fitted.model.is_fine_tuned else None
        with workers_at(cluster_for(fitted.choice, cluster), threads) as workers:
            refitted = fit_model(data, fitted.choice, fitted.run.seed, device, progress, start, workers, checkpoint)
        mark = state.store.mark(state.revision) if state.store and state.revision else None
        pipeline = Pipeline(replace(refitted, descent=fitted.descent, store_mark=mark))
        pipeline.state.apply(filterfalse(is_folded, state.all_events()))
        if state.store is not None:
            pipeline.state.follow(state.store, adopt=False)
        self.pipeline = pipeline
        pipeline.state.apply(filterfalse(is_folded, state.all_events()))
        pipeline.fitted.clear_checkpoints()
        return self

    def similar_items(
        self, item: str | int, *, n: int = DEFAULT_LENGTH, where: Mapping[str, Any] | None = None
    ) -> Answer:
        """The `n` items most like one: by its users, and by its content while they are few. The basis is `item`."""
        return self.pipeline.similar(Query.parse({"history": [item], "where": where}), list_length(n))

    def starter_items(self, n: int = DEFAULT_LENGTH, *, where: Mapping[str, Any] | None = None) -> Answer:
        """Well-known, varied items for a newcomer to pick from. Each reaches users whom those before it miss."""
        return self.pipeline.starters(Query.parse({"where": where}), list_length(n))

    def starter_interests(self, n: int = DEFAULT_LENGTH, *, attribute: str | None = None) -> dict[str, list[str]]:
        """The `n` values most worth offering a newcomer, in the form that `interests` takes.

        Args:
            n: How many, in all.
            attribute: Offer only this attribute's values, or with `"words"`, the words of the items' text.
        """
        return self.pipeline.starter_interests(list_length(n), attribute)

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
        events = []
        if min_friends is not None:
            events.append(setting("min_friends", whole_number(min_friends, "min_friends")))
        if name_friends is not None:
            events.append(setting("name_friends", flag(name_friends, "name_friends")))
        hidden, shown = _user_ids("private", private), _user_ids("public", public)
        if both := hidden & shown:
            raise WarmstartError(f"{some_ids(both)} cannot be both private and public. Name each user once.")
        events += [Event(PRIVATE, user, "", UNTIMED, user in shown) for user in sorted(hidden | shown)]
        if events:
            with self._writing() as state:
                state.record(events)
                state.catch_up()
        if strangers := [user for user in hidden | shown if not self.state.knows(self.state.profile(user))]:
            warn(f"the model does not know {some_ids(strangers)}. Check the IDs.")
        return self

    def describe(self) -> dict[str, Any]:
        """What `warmstart inspect` shows: the model, its options, its data and how training went."""
        return saving.describe(self.pipeline, self.fitted.data)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically. It holds neither the IDs nor the rows of erased users."""
        saving.save(self.pipeline, Path(path))

    def __repr__(self) -> str:
        return f"<Recommender {self.fitted.choice.name}: {self.fitted.data}>"

    @contextmanager
    def _writing(self) -> Iterator[OnlineState]:
        """If a refit in another thread ends during the write, its state gets the events too."""
        yield (state := self.state)
        if self.state is not state:
            self.state.apply(state.all_events())

    def _answer_on(self, cluster: Any, queries: Iterator[Query]) -> Iterator[Answer]:
        with workers_at(cluster, None) as workers:
            for answers in workers.stream(Pipeline.answer_all, self.pipeline.detached(), blocks(queries, TASK_QUERIES)):
                yield from answers


def _user_ids(key: str, ids: Iterable[str | int] | None) -> set[str]:
    try:
        users = set(Query.parse({"friends": ids}).friends)
    except WarmstartError as error:
        raise WarmstartError(str(error).replace("friends", key, 1)) from None
    if odd := [user for user in users if not user or user.encode(errors="replace").decode() != user]:
        raise WarmstartError(f"{odd[0]!r} in {key} is empty or not valid text. Leave it out.")
    return users
