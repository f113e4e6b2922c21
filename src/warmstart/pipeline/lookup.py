"""One query's IDs as indices, joined with what events say of its people, and the items that it may be offered."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.data.additions import Catalogue
from warmstart.data.attributes import label, name_and_value
from warmstart.data.batch import Changes, Guest, Request
from warmstart.errors import WarmstartError, unknown_name
from warmstart.models.base import Model
from warmstart.pipeline.holders import FEWEST_FOR_FRIENDS, FEWEST_SHARED
from warmstart.pipeline.live import Live, View
from warmstart.pipeline.person import Person
from warmstart.query import Query


class Lookup:
    def __init__(self, query: Query, live: Live, view: View) -> None:
        catalogue, self._trained = view.shelf.catalogue, len(live.data.items)
        self.unknown: dict[str, list[str]] = {"friends": [], "history": []}
        self.asker = next(iter(self._people("user", [query.user] if query.user else [], live)), None)
        self.user = -1 if self.asker is None else self.asker.index
        self._meet(self._people("friends", query.friends, live), live, view)
        self.history = self._items("history", query.history, catalogue)
        """What the query names, and what events have added to the user's stored items."""
        exclude = self._items("exclude", query.exclude, catalogue)
        self._candidates = self._items("candidates", query.candidates or (), catalogue)

        self.eligible = np.full(len(catalogue), query.candidates is None)
        self.eligible[self._candidates] = True
        for name, values in (query.where or {}).items():
            self.eligible &= self._matching(name, values, catalogue)
        self.eligible[exclude] = self.eligible[self.history] = self.eligible[view.retired] = False
        self._lost_items = NO_INDICES
        if self.asker is not None:
            self._add_own_items(self.asker, live, catalogue)

    def request(self, n: int, eligible: Array) -> Request:
        """Of the trained items, which are all that a model scores."""
        required = self._candidates[eligible[self._candidates]]
        return Request(eligible[: self._trained], n, required[required < self._trained])

    def _meet(self, named: list[Person], live: Live, view: View) -> None:
        """Find the friends. The guests are those whose items events have changed."""
        data, asker, privacy = live.data, self.asker, view.privacy
        stored = row(data.friends, self.user) if self.user >= 0 else NO_INDICES
        ties = {} if asker is None else live.ties(asker.id)
        people = {data.users[friend]: True for friend in stored[live.touched[stored]].tolist()} | ties
        friends = {id_: live.person(id_) for id_, holds in people.items() if holds}
        friends |= {friend.id: friend for friend in named}
        friends.pop("" if asker is None else asker.id, None)
        ended = {id_: data.users.find(id_) for id_, holds in ties.items() if not holds}
        # Naming a private user must not undo the end of a friendship with them.
        former = [index for id_, index in ended.items() if id_ not in friends or index in privacy.private]
        self._unfriended = any(friend in stored for friend in former)
        changed = [friend for _, friend in sorted(friends.items()) if friend.changed]
        barred = set(privacy.private.tolist()) if changed else set()
        self.guests: dict[str, Guest] = {}
        for friend in changed if privacy.name_friends else (_without_telling_items(each, view) for each in changed):
            usable = len(friend.items) and not friend.private and friend.index not in barred
            if usable and (stand_ins := _open_stand_ins(friend, barred, live)):
                added = friend.new_places(view.shelf.catalogue)
                self.guests[friend.id] = Guest(stand_ins, friend.items, added, friend.index not in stored)
        self._lost_friends = np.array([*former, *(friend.index for friend in changed)], np.int32)
        self.friends = np.array([friend.index for friend in friends.values() if friend.index >= 0], np.int32)

    def changes(self, model: Model) -> Changes:
        guests = list(self.guests.values())
        outdated = len(self._lost_items) > 0 or (model.social and self._unfriended)
        return Changes(self._lost_items, self._lost_friends, guests, afresh=outdated and "user" in model.uses)

    def _add_own_items(self, asker: Person, live: Live, catalogue: Catalogue) -> None:
        self.eligible[asker.seen] = self.eligible[asker.new_places(catalogue, asker.new_items)] = False
        if asker.changed or asker.new_items:
            self._lost_items = np.setdiff1d(asker.lost, self.history)
            stored = row(live.data.interactions, asker.index) if asker.index >= 0 else NO_INDICES
            chosen = (item for item, liked in asker.new_items.items() if liked and item not in asker.added)
            gained = np.append(np.setdiff1d(asker.items, stored), asker.new_places(catalogue, chosen))
            self.history = np.union1d(self.history, gained)

    def _people(self, key: str, ids: Iterable[str], live: Live) -> list[Person]:
        known = []
        for person in map(live.person, dict.fromkeys(ids)):
            if person.index >= 0 or live.knows(person):
                known.append(person)
            else:
                self.unknown.setdefault(key, []).append(person.id)
        return known

    def _items(self, key: str, ids: Iterable[str], catalogue: Catalogue) -> Array:
        indices = {id_: catalogue.find(id_) for id_ in ids}
        if missing := [id_ for id_, index in indices.items() if index < 0]:
            self.unknown[key] = missing
        return np.array([index for index in indices.values() if index >= 0], np.int32)

    def _matching(self, name: str, values: Iterable[str], catalogue: Catalogue) -> Array:
        check_attribute(name, catalogue)
        matching = np.zeros(len(catalogue), bool)
        for value in values:
            matching[items := catalogue.having(label(name, value))] = True
            if not len(items):
                self.unknown.setdefault("where", []).append(f"{name}={value}")
        return matching


def _open_stand_ins(friend: Person, barred: set[int], live: Live) -> list[int]:
    """A stand-in is treated as a friend, so a private or an erased user cannot be one."""
    return [user for user in friend.stand_ins if user not in barred] or [
        user for user in live.busiest if user not in barred
    ]


def _without_telling_items(friend: Person, view: View) -> Person:
    """An item that one person had in the fit would lead a model from this friend to that person's other items."""
    telling = (view.holders.fitted[friend.items] < FEWEST_SHARED) & (
        view.holders.now[friend.items] < FEWEST_FOR_FRIENDS
    )
    return replace(friend, items=friend.items[~telling]) if telling.any() else friend


def check_attribute(name: str, catalogue: Catalogue) -> None:
    if not (known := catalogue.attribute_names):
        raise WarmstartError(
            f"cannot filter by {name!r}, since this model's items have no attributes. Fit it with an items file that "
            "has such a column."
        )
    if name_and_value(label(name, ""))[0] not in known:
        raise WarmstartError(unknown_name("attribute", name, known))
