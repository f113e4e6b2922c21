"""From a query's IDs to indices, joined with what events say of its people, and the items that it may be offered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.data.attributes import label, name_and_value
from warmstart.data.batch import Changes, Feedback, UpdatedFriend
from warmstart.data.catalogue import Catalogue
from warmstart.errors import WarmstartError, unknown_name
from warmstart.online.profiles import UserProfile
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS, MIN_SUPPORT_HISTORY
from warmstart.pipeline.ranking import pool_length
from warmstart.pipeline.view import View
from warmstart.query import DEFAULT_LENGTH, Query


@dataclass(frozen=True, eq=False)
class ResolvedQuery:
    """Users are indices in the model's data, and items are places in the catalogue."""

    query: Query
    profile: UserProfile | None
    friends: Array
    """These friends are named, or come from events. The stored ones are joined with them in the batch."""
    history: Array
    """These items are named, or come from events."""
    feedback: Feedback
    changes: Changes
    eligible: Array
    """It is a mask of the items that may be listed."""
    required: Array
    """Each of these items must get a score of its own, if it is eligible."""
    unknown: dict[str, list[str]]

    @property
    def user(self) -> int:
        return -1 if self.profile is None else self.profile.index

    @property
    def n(self) -> int:
        return self.query.n or DEFAULT_LENGTH

    @property
    def pool_length(self) -> int:
        return pool_length(self.n, self.query.diversity)

    def with_eligible(self, eligible: Array, required: Array | None = None) -> Self:
        return replace(self, eligible=eligible, required=self.required if required is None else required)

    def without_friends(self, view: View) -> Self:
        stored, model = _stored_friends(self.user, view), view.model
        is_outdated = self.changes.is_outdated or (model.social and "user" in model.uses and len(stored) > 0)
        changes = Changes(self.changes.lost_items, stored, (), is_outdated)
        return replace(self, friends=NO_INDICES, changes=changes)


def resolve(query: Query, view: View) -> ResolvedQuery:
    catalogue, unknown = view.now.catalogue, dict[str, list[str]](friends=[], history=[])

    def users(key: str, ids: Iterable[str]) -> list[UserProfile]:
        known = []
        for user in map(view.state.profile, dict.fromkeys(ids)):
            if user.index >= 0 or view.state.knows(user):
                known.append(user)
            else:
                unknown.setdefault(key, []).append(user.id)
        return known

    def items(key: str, ids: Iterable[str]) -> Array:
        places = {id_: catalogue.find(id_) for id_ in ids}
        if missing := [id_ for id_, place in places.items() if place < 0]:
            unknown[key] = missing
        return np.array([place for place in places.values() if place >= 0], np.int32)

    profile = next(iter(users("user", [query.user] if query.user else [])), None)
    friends, changes = _friends(profile, users("friends", query.friends), view)
    history, exclude = items("history", query.history), items("exclude", query.exclude)
    dislikes, candidates = items("dislikes", query.dislikes), items("candidates", query.candidates or ())

    eligible = np.full(len(catalogue), query.candidates is None)
    eligible[candidates] = True
    _filter(eligible, query.where or {}, catalogue, unknown)
    eligible[exclude] = eligible[dislikes] = eligible[history] = eligible[view.now.retired] = False
    if profile is not None:
        eligible[profile.seen] = eligible[profile.new_places(catalogue, profile.new_items)] = False
    feedback = _feedback(profile, history, dislikes, view)
    if profile is not None and (profile.changed or profile.new_items):
        lost = np.setdiff1d(profile.lost, history)
        changes = changes._replace(lost_items=lost, is_outdated=changes.is_outdated or len(lost) > 0)
        stored = row(catalogue.data.interactions, profile.index) if profile.index >= 0 else NO_INDICES
        gained = np.append(np.setdiff1d(profile.items, stored), profile.new_places(catalogue, profile.new_history))
        history = np.union1d(history, gained)
    if len(dislikes):
        # An item that the query dislikes is no like, whatever else is known of it.
        lost = np.intersect1d(dislikes, NO_INDICES if profile is None else profile.items)
        changes = changes._replace(
            lost_items=np.union1d(changes.lost_items, lost), is_outdated=changes.is_outdated or len(lost) > 0
        )
        history = history[~np.isin(history, dislikes)]
    if changes.is_outdated and "user" not in view.model.uses:
        changes = changes._replace(is_outdated=False)
    return ResolvedQuery(query, profile, friends, history, feedback, changes, eligible, candidates, unknown)


def _feedback(profile: UserProfile | None, named: Array, dislikes: Array, view: View) -> Feedback:
    """A stored dislike gives way to a history that names the item. A new item's proxies take its place."""
    weights = {} if profile is None else profile.dislikes
    if weights and len(named):
        weights = {item: weights[item] for item in np.setdiff1d(list(weights), named).tolist()}
    if len(dislikes):
        trained = view.scorer.as_trained(dislikes, view.now.support.fitted, MIN_SUPPORT_HISTORY * view.limits)
        weights = weights | dict.fromkeys(trained.tolist(), 1.0)
    items = sorted(weights)
    sizes = np.array([weights[item] for item in items], np.float32)
    return Feedback(np.array(items, np.int32), sizes, None if profile is None else profile.types_of)


def check_attribute(name: str, catalogue: Catalogue) -> None:
    if not (known := catalogue.attribute_names):
        raise WarmstartError(
            f"cannot filter by {name!r}, since this model's items have no attributes. Fit it with an items file that "
            "has such a column."
        )
    if name_and_value(label(name, ""))[0] not in known:
        raise WarmstartError(unknown_name("attribute", name, known))


def _filter(
    eligible: Array, where: Mapping[str, Iterable[str]], catalogue: Catalogue, unknown: dict[str, list[str]]
) -> None:
    for name, values in where.items():
        check_attribute(name, catalogue)
        matching = np.zeros(len(catalogue), bool)
        for value in values:
            matching[items := catalogue.having(label(name, value))] = True
            if not len(items):
                unknown.setdefault("where", []).append(f"{name}={value}")
        eligible &= matching


def _stored_friends(user: int, view: View) -> Array:
    return row(view.state.data.friends, user) if user >= 0 else NO_INDICES


def _friends(user: UserProfile | None, named: list[UserProfile], view: View) -> tuple[Array, Changes]:
    """The friends beyond the stored ones, and how events have changed those and the friendships."""
    state, privacy, ids = view.state, view.now.privacy, view.state.data.users
    stored = _stored_friends(-1 if user is None else user.index, view)
    ties = {} if user is None else state.friendships_of(user.id)
    tied = {ids[friend]: True for friend in stored[state.has_recent[stored]].tolist()} | ties
    friends = {id_: state.profile(id_) for id_, holds in tied.items() if holds} | {each.id: each for each in named}
    friends.pop("" if user is None else user.id, None)
    ended = {id_: ids.find(id_) for id_, holds in ties.items() if not holds}
    # Naming a private user must not undo the end of a friendship with them.
    former = [index for id_, index in ended.items() if id_ not in friends or index in privacy.private]
    changed = [friend for _, friend in sorted(friends.items()) if friend.changed]
    private, updated = set(privacy.private.tolist()) if changed else set(), []
    for friend in (_without_revealing_items(each, view) for each in changed):
        usable = len(friend.items) and not friend.private and friend.index not in private
        # A proxy is treated as a friend, so a private or an erased user cannot be one.
        if usable and (proxies := _public(friend.proxy_users, private) or _public(state.most_active, private)):
            added = friend.new_places(view.now.catalogue)
            updated.append(UpdatedFriend(friend.id, proxies, friend.items, added, friend.index not in stored))
    lost = np.array([*former, *(friend.index for friend in changed)], np.int32)
    changes = Changes(NO_INDICES, lost, updated, view.model.social and any(friend in stored for friend in former))
    return np.array([friend.index for friend in friends.values() if friend.index >= 0], np.int32), changes


def _public(users: list[int], private: set[int]) -> list[int]:
    return [user for user in users if user not in private]


def _without_revealing_items(friend: UserProfile, view: View) -> UserProfile:
    """An item that one person had in the fit would lead a model from this friend to that person's other items."""
    if view.now.privacy.name_friends or not view.limits:
        return friend
    now, fitted = (counts[friend.items] for counts in view.now.support)
    reveals = (fitted < MIN_COOCCURRENCE) & (now < MIN_SUPPORT_FRIENDS)
    return replace(friend, items=friend.items[~reveals]) if reveals.any() else friend
