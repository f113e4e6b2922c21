"""From a query's IDs to indices, joined with what events say of its people, and the items that it may be offered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row, union, without
from warmstart.data.attributes import overridden
from warmstart.data.batch import Changes, UpdatedFriend, UsableFriends, usable_friends
from warmstart.data.catalogue import Catalogue
from warmstart.online.profiles import UserProfile
from warmstart.online.support import MIN_COOCCURRENCE, MIN_SUPPORT_FRIENDS
from warmstart.pipeline.filters import check_attribute, log_boosts, matching
from warmstart.pipeline.ranking import pool_length
from warmstart.pipeline.view import View
from warmstart.query import DEFAULT_LENGTH, Query

LARGEST_LOG_FACTOR = 20.0
"""No product of rules takes a score down to those of the items that come last."""


@dataclass(eq=False)
class ResolvedQuery:
    """Users are indices in the model's data, and items are places in the catalogue."""

    query: Query
    profile: UserProfile | None
    friends: Array
    """These friends are named, or come from events. The stored ones are joined with them in the batch."""
    history: Array
    """These items are named, or come from events."""
    named: Array
    """These are the named ones, in the query's order."""
    dislikes: Array
    changes: Changes
    usable: UsableFriends
    eligible: Array
    """It is a mask of the items that may be listed."""
    required: Array
    """Each of these items must get a score of its own, if it is eligible."""
    unknown: dict[str, list[str]]
    labels: list[str]
    """These are the person's attributes: what is stored, overruled by the query's profile."""
    log_factors: Array | None
    """Boosts and fruitless impressions multiply each item's odds, where there are any."""
    withheld: Array = field(default_factory=NO_INDICES.copy)
    """The privacy limits keep these of the person's items from the model."""
    held_back: Array | None = None
    """It is a mask of the items that the privacy limits took from `eligible`, for a model that reads content."""

    @property
    def user(self) -> int:
        return -1 if self.profile is None else self.profile.index

    def liked(self, catalogue: Catalogue) -> Array:
        """All the items that the person has, in no order."""
        return self.history if self.profile is None else union(self.history, self.profile.places_in(catalogue))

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
        return replace(
            self, friends=NO_INDICES, changes=changes, usable=UsableFriends(NO_INDICES, np.empty(0, bool), [])
        )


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

    def items(key: str, ids: Sequence[str]) -> Array:
        if not ids:
            return NO_INDICES
        places = {id_: catalogue.find(id_) for id_ in ids}
        if missing := [id_ for id_, place in places.items() if place < 0]:
            unknown[key] = missing
        return np.array([place for place in places.values() if place >= 0], np.int32)

    profile = next(iter(users("user", [query.user] if query.user else [])), None)
    friends, changes = _friends(profile, users("friends", query.friends), view)
    # An item that is named twice takes its later place.
    named = history = items("history", list(dict.fromkeys(query.history[::-1]))[::-1])
    exclude = items("exclude", query.exclude)
    dislikes, candidates = items("dislikes", query.dislikes), items("candidates", query.candidates or ())

    eligible = np.full(len(catalogue), query.candidates is None)
    if len(candidates):
        eligible[candidates] = True
    if query.where:
        eligible &= matching(query.where, catalogue, unknown.setdefault("where", []))
    for name in query.at_most:
        check_attribute(name, catalogue)
    met = history
    if profile is not None:
        met = np.concatenate([history, profile.seen, profile.new_places(catalogue, profile.new_items)])
    if query.repeats:
        met = np.setdiff1d(met, history if profile is None else np.append(history, profile.places_in(catalogue)))
    eligible.put(np.concatenate([met, exclude, dislikes, view.now.retired]), False)
    if profile is not None and (profile.changed or profile.new_items):
        lost = without(profile.lost, history)
        changes = changes._replace(lost_items=lost, is_outdated=changes.is_outdated or len(lost) > 0)
        stored = row(catalogue.data.interactions, profile.index) if profile.index >= 0 else NO_INDICES
        history = union(history, without(profile.items, stored), profile.new_places(catalogue, profile.new_history))
    if len(dislikes):
        # An item that the query dislikes is no like, whatever else is known of it.
        lost = np.intersect1d(dislikes, NO_INDICES if profile is None else profile.items)
        changes = changes._replace(
            lost_items=np.union1d(changes.lost_items, lost), is_outdated=changes.is_outdated or len(lost) > 0
        )
        history, named = (each[~np.isin(each, dislikes)] for each in (history, named))
    if changes.is_outdated and "user" not in view.model.uses:
        changes = changes._replace(is_outdated=False)
    labels, factors = _labels(query, profile, view, unknown), _log_factors(query, profile, view, unknown)
    unknown = {key: ids for key, ids in unknown.items() if ids or key in ("friends", "history")}
    usable = usable_friends(
        catalogue.data, -1 if profile is None else profile.index, friends, view.now.privacy, changes
    )
    return ResolvedQuery(
        query,
        profile,
        friends,
        history,
        named,
        dislikes,
        changes,
        usable,
        eligible,
        candidates,
        unknown,
        labels,
        factors,
    )


def _log_factors(query: Query, user: UserProfile | None, view: View, unknown: dict[str, list[str]]) -> Array | None:
    catalogue = view.now.catalogue
    factors = None if query.is_held_out else view.state.fatigue(None if user is None else user.id, catalogue)
    if not query.boost:
        return factors
    boosts = log_boosts(query.boost, catalogue, unknown.setdefault("boost", []))
    return (boosts if factors is None else boosts + factors).clip(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)


def _labels(query: Query, user: UserProfile | None, view: View, unknown: dict[str, list[str]]) -> list[str]:
    stored = view.state.labels_of(user.id) if user is not None and "profile" in view.model.uses else []
    if query.profile:
        unknown["profile"] = sorted(query.profile.keys() - view.state.user_attribute_names)
    return overridden(stored, query.profile) if query.profile else stored


def _stored_friends(user: int, view: View) -> Array:
    return row(view.state.data.friends, user) if user >= 0 else NO_INDICES


def _friends(user: UserProfile | None, named: list[UserProfile], view: View) -> tuple[Array, Changes]:
    """The friends beyond the stored ones, and how events have changed those and the friendships."""
    state, privacy, ids = view.state, view.now.privacy, view.state.data.users
    stored = _stored_friends(-1 if user is None else user.index, view)
    ties = {} if user is None else state.friendships_of(user.id)
    tied = {ids[friend]: True for friend in stored[state.has_recent[stored]].tolist()} | ties if len(stored) else ties
    friends = {id_: state.profile(id_) for id_, holds in tied.items() if holds} | {each.id: each for each in named}
    friends.pop("" if user is None else user.id, None)
    ended = {id_: ids.find(id_) for id_, holds in ties.items() if not holds}
    # Naming a private user must not undo the end of a friendship with them.
    former = [index for id_, index in ended.items() if id_ not in friends or index in privacy.private]
    changed = [each for _, each in sorted(friends.items()) if each.changed or (view.is_live and each.new_items)]
    private = set(privacy.private.tolist()) if changed else set()
    updated = [
        UpdatedFriend(friend.id, *found, friend.index not in stored)
        for friend in changed
        if not friend.private and friend.index not in private and (found := _as_updated(friend, private, view))
    ]
    lost = np.array([*former, *(friend.index for friend in changed)], np.int32)
    changes = Changes(NO_INDICES, lost, updated, view.model.social and any(friend in stored for friend in former))
    return np.array([friend.index for friend in friends.values() if friend.index >= 0], np.int32), changes


def _as_updated(friend: UserProfile, private: set[int], view: View) -> tuple[list[int], Array, Array] | None:
    """Return the users who stand for a friend, and the friend's trained and new items, if they can be used."""
    added = friend.new_places(view.now.catalogue)
    if view.is_live:
        fewest = MIN_SUPPORT_FRIENDS if view.limits and not view.now.privacy.name_friends else 1
        is_usable = any(np.count_nonzero(view.support.now.take(each) >= fewest) for each in (friend.items, added))
        return (
            ([number], friend.items, added) if is_usable and (number := view.feed.user_number(friend.id)) >= 0 else None
        )
    if not len((friend := _without_revealing_items(friend, view)).items):
        return None
    # A proxy is treated as a friend, so a private or an erased user cannot be one.
    proxies = _public(friend.proxy_users, private) or _public(view.state.most_active, private)
    return (proxies, friend.items, added) if proxies else None


def _public(users: list[int], private: set[int]) -> list[int]:
    return [user for user in users if user not in private]


def _without_revealing_items(friend: UserProfile, view: View) -> UserProfile:
    """An item that one person had in the fit would lead a model from this friend to that person's other items."""
    if view.now.privacy.name_friends or not view.limits:
        return friend
    now, fitted = (counts[friend.items] for counts in view.now.support)
    reveals = (fitted < MIN_COOCCURRENCE) & (now < MIN_SUPPORT_FRIENDS)
    return replace(friend, items=friend.items[~reveals]) if reveals.any() else friend
