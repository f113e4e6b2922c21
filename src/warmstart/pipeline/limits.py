"""Keeping one person's items out of other people's lists, whatever the model. `docs/privacy.md` has the rules.

The model is not shown the part of a history that points at a few people. Its scores are then not used for the items
that too few people have. Those come last, in an order that does not depend on what they must not reveal.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, is_in, row, without
from warmstart.online.support import MIN_COOCCURRENCE, MIN_REACH, MIN_SUPPORT_FRIENDS, MIN_SUPPORT_HISTORY
from warmstart.pipeline.resolve import ResolvedQuery
from warmstart.pipeline.view import View

MOST_RARE_ITEMS = 100
FLOOR = -100.0
"""No score of the items that come last is above this, so their scores say no more than their order does."""


@dataclass(eq=False)
class PrivacyLimits:
    """What a model is not told of one query, and which of its scores are used."""

    may_gain: Array | None = None
    """It is a mask of the items whose scores are used, or None for all."""
    withheld: Array = field(default_factory=lambda: NO_INDICES)
    """The model is not told of these items of the user's."""
    is_sparse: bool = False
    """Whether there is nothing to go by but a history that reaches few people."""
    hides_friends: bool = False
    """Whether the other items follow in the order that the query gives them without its friends."""
    own_rare: Array = field(default_factory=lambda: NO_INDICES)
    """These of the user's own items may be listed, and keep the scores that they have without the friends."""

    @classmethod
    def of(cls, query: ResolvedQuery, view: View) -> Self:
        limits, model = cls(), view.model
        if not view.limits:
            return limits
        friends = _consulted_friends(query, view)
        if "history" in model.uses or ("user" in model.uses and query.user >= 0):
            items = query.liked(view.now.catalogue)
            if len(items := items[view.popularity.take(items) > 0]):
                limits = cls(*_limit_history(items, friends is not None, query, view))
        if friends is not None and not view.now.privacy.name_friends:
            common = view.now.support.now >= MIN_SUPPORT_FRIENDS
            may_gain = common if limits.may_gain is None else limits.may_gain & common
            limits = cls(may_gain, limits.withheld, limits.is_sparse, hides_friends=True)
        elif friends is not None and limits.may_gain is not None:
            limits.may_gain[_items_of(friends, query, view)] = True
        if query.query.repeats and query.profile is not None and limits.may_gain is not None:
            own = query.profile.places_in(view.now.catalogue)
            if limits.hides_friends:
                return replace(limits, own_rare=own[~limits.may_gain[own] & query.eligible[own]])
            limits.may_gain[own] = True
        return limits

    def shown(self, query: ResolvedQuery, view: View) -> ResolvedQuery:
        """The query as the model may see it, with trained items in place of the new ones in its history."""
        history, changes = query.history, query.changes
        if len(self.withheld):
            history = without(history, self.withheld)
            changes = changes._replace(lost_items=np.append(changes.lost_items, self.withheld))
        if not view.is_live:
            min_support = (MIN_COOCCURRENCE if self.is_sparse else MIN_SUPPORT_HISTORY) * view.limits
            history = view.scorer.as_trained(history, view.support.fitted, min_support)
        eligible = query.eligible if self.may_gain is None else query.eligible & self.may_gain
        held_back = query.eligible & ~eligible if self.may_gain is not None and view.model.reads_content else None
        return replace(
            query, history=history, changes=changes, eligible=eligible, withheld=self.withheld, held_back=held_back
        )

    def limited(self, scores: Array, view: View, of_the_rest: Array | None) -> tuple[Array, float]:
        """Return the scores to rank by, and the floor at or under which they are not the model's own.

        `of_the_rest` orders the items that come last, and rests on nothing that they must not reveal.
        """
        assert self.may_gain is not None
        floor, values = min(FLOOR, float(scores.min())), scores.astype(np.float64)
        last = floor if of_the_rest is None else _under(floor, of_the_rest)
        if view.model.reads_content and not self.is_sparse:
            # Such a model scores the items that were held back as if nobody had them, or not at all.
            limited = np.where(values > FLOOR, values, last)
        elif self.hides_friends or view.model.reads_content:
            limited = np.where(self.may_gain, values, last)
        else:
            # An item that nobody has gives nobody away, so it keeps a score that the model has found for it.
            is_cold = view.popularity == 0
            is_described = is_cold & (values > values[view.scorer.warm_items].min(initial=np.inf))
            if self.is_sparse:
                last = np.where(is_described, _under(floor, values), np.where(is_cold, floor - 4, floor))
            limited = np.where(
                self.may_gain if self.is_sparse else (self.may_gain & ~is_cold) | is_described, values, last
            )
        if of_the_rest is not None:
            limited[self.own_rare] = of_the_rest[self.own_rare]
        return limited, floor


def _under(floor: float, scores: Array) -> Array:
    squeezed: Array = floor - 2 + np.arctan(scores, dtype=np.float64)
    return squeezed


def _consulted_friends(query: ResolvedQuery, view: View) -> Array | None:
    """The trained users among the friends who shape the scores, or None if no friend does."""
    model, data, user = view.model, view.state.data, query.user
    is_learned = user >= 0 and bool(data.activity[user]) and not query.changes.is_outdated
    friends, is_new, updated = query.usable
    if is_learned and model.social and "user" in model.uses and len(row(data.friends, user)):
        return friends
    # A model that is not social meets a known user's friends only where they are not stored.
    is_met = len(friends) + len(updated) > 0 if model.social or not is_learned else is_new.any() or any(updated)
    return friends if is_met and "friends" in model.uses else None


def _items_of(friends: Array, query: ResolvedQuery, view: View) -> Array:
    catalogue = view.now.catalogue
    added = catalogue.places[np.unique(catalogue.added_audiences[:, friends].nonzero()[0])] if catalogue.added else []
    of_updated = (part for friend in query.changes.updated_friends for part in (friend.items, friend.added))
    return np.concatenate([catalogue.data.interactions[friends].indices, added, *of_updated]).astype(np.int64)


def _limit_history(items: Array, has_friends: bool, query: ResolvedQuery, view: View) -> tuple[Array, Array, bool]:
    """The items that may gain, the part of the history that is withheld, and whether it reaches few people."""
    data, fitted, catalogue = view.state.data, view.support.fitted, view.now.catalogue
    others, is_alone = fitted.take(items), False
    if query.profile is not None:
        is_stored = is_own = is_in(items, query.profile.places_in(catalogue))
        if not view.is_live:
            is_stored = is_own & is_in(items, row(data.interactions, query.user) if query.user >= 0 else NO_INDICES)
            is_added = (items >= len(data.items)) | (data.popularity.take(items, mode="clip") == 0)
            is_own = is_stored | (is_own & is_added)
        # What only this user had in the fit leads to nobody.
        others, is_alone = others - is_own, is_stored & (view.popularity.take(items) == 1)
    is_rare = (others < MIN_SUPPORT_HISTORY) > is_alone
    if has_friends or others[~is_rare].sum() >= MIN_REACH or not (is_rare.any() or others.any()):
        return fitted >= MIN_COOCCURRENCE, items[is_rare], False
    shared = np.zeros(len(fitted), bool)
    used = items[others >= MIN_COOCCURRENCE][:MOST_RARE_ITEMS]
    for item in used.tolist():
        shared |= (
            view.state.cooccurrences(item, view.now, query.profile.id if query.profile else "") >= MIN_COOCCURRENCE
        )
    shared[items] = False
    return shared & (fitted >= MIN_COOCCURRENCE), np.setdiff1d(items[is_rare | (others > 0)], used), True
