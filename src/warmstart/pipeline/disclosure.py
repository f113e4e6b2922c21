"""Keeping one person's items out of other people's lists, whatever the model. `docs/privacy.md` has the rules.

The model is not shown the part of a history that points at a few people. Its scores are then not used for the items
that too few people have. Those come last, in an order that does not depend on what they must not reveal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import NO_INDICES, Array, row
from warmstart.data.batch import Changes, usable_friends
from warmstart.pipeline.holders import FEWEST_FOR_FRIENDS, FEWEST_FOR_HISTORY, FEWEST_REACHED, FEWEST_SHARED
from warmstart.pipeline.live import Live, View
from warmstart.pipeline.lookup import Lookup

MOST_RARE_ITEMS = 100
FLOOR = -100.0
"""No score of the items that come last is above this, so their scores say no more than their order does."""


@dataclass(frozen=True, eq=False)
class Disclosure:
    """What a model is told of one query, and which of its scores are used."""

    friends: Array
    history: Array
    """The named and the new items that the model is told of, by their places in the catalogue."""
    changes: Changes
    withheld: Array
    """The asker's items that it is not told of."""
    may_gain: Array | None
    """A mask of the items whose scores are used, or None for all."""
    hides_friends: bool
    """Whether the other items follow in the order that the query gives them without its friends."""
    is_sparse: bool
    """Whether there is nothing to go by but a history that reaches few people."""

    @classmethod
    def of(cls, lookup: Lookup, live: Live, view: View, *, with_friends: bool = True) -> Self:
        model, data, holders = view.shelf.model, live.data, view.holders
        friends, changes = lookup.friends, lookup.changes(model)
        if not with_friends:
            stored = row(data.friends, lookup.user) if lookup.user >= 0 else NO_INDICES
            afresh = changes.afresh or (model.social and "user" in model.uses and len(stored) > 0)
            friends, changes = NO_INDICES, changes._replace(lost_friends=stored, guests=(), afresh=afresh)
        consulted = _consulted_friends(lookup.user, friends, changes, live, view)
        may_gain, withheld, is_sparse = None, NO_INDICES, False

        own = NO_INDICES if lookup.asker is None else lookup.asker.places_in(view.shelf.catalogue)
        if "history" in model.uses or ("user" in model.uses and lookup.user >= 0):
            items = lookup.history if lookup.asker is None else np.union1d(lookup.history, lookup.asker.items)
            if len(items := items[view.shelf.catalogue.popularity[items] > 0]):
                may_gain, withheld, is_sparse = _limit_history(items, own, consulted is not None, lookup, live, view)

        hides_friends = consulted is not None and not view.privacy.name_friends
        if hides_friends:
            common = holders.now >= FEWEST_FOR_FRIENDS
            may_gain = common if may_gain is None else may_gain & common
        elif consulted is not None and may_gain is not None:
            may_gain[_items_of(consulted, changes, live, view)] = True
        if len(withheld):
            changes = changes._replace(lost_items=np.append(changes.lost_items, withheld))
        history = lookup.history[~np.isin(lookup.history, withheld)] if len(withheld) else lookup.history
        return cls(friends, history, changes, withheld, may_gain, hides_friends, is_sparse)

    def limited(self, scores: Array, view: View, without_friends: Array | None = None) -> tuple[Array, float]:
        """The scores to rank by, and the floor at or under which they are not the model's own."""
        if self.may_gain is None:
            return scores, -np.inf
        floor, values = min(FLOOR, float(scores.min())), scores.astype(np.float64)
        if self.hides_friends:
            last = floor if without_friends is None else _under(floor, without_friends)
            return np.where(self.may_gain, values, last), floor
        # An item that nobody has gives nobody away, so it keeps a score that the model has found for it.
        unheld = view.shelf.catalogue.popularity == 0
        described = unheld & (values > view.shelf.model.cold_item_score_cap(scores[view.shelf.held]))
        if self.is_sparse:
            last = np.where(described, _under(floor, values), np.where(unheld, floor - 4, floor))
            return np.where(self.may_gain, values, last), floor
        return np.where((self.may_gain & ~unheld) | described, values, floor), floor


def _under(floor: float, scores: Array) -> Array:
    squeezed: Array = floor - 2 + np.arctan(scores, dtype=np.float64)
    return squeezed


def _consulted_friends(user: int, named: Array, changes: Changes, live: Live, view: View) -> Array | None:
    """The trained users among the friends who shape the scores, or None if no friend does."""
    model, data = view.shelf.model, live.data
    is_learned = user >= 0 and bool(data.activity[user]) and not changes.afresh
    people, is_new, guests = usable_friends(data, user, named, view.privacy, changes)
    if is_learned and model.social and "user" in model.uses and len(row(data.friends, user)):
        return people
    # A model that is not social meets a known user's friends only where they are not stored.
    is_met = len(people) + len(guests) > 0 if model.social or not is_learned else is_new.any() or any(guests)
    return people if is_met and "friends" in model.uses else None


def _items_of(friends: Array, changes: Changes, live: Live, view: View) -> Array:
    catalogue = view.shelf.catalogue
    added = (
        catalogue.places[np.unique(catalogue.added.audiences[:, friends].nonzero()[0])] if catalogue.added_at else []
    )
    of_guests = (part for guest in changes.guests for part in (guest.items, guest.added))
    return np.concatenate([live.data.interactions[friends].indices, added, *of_guests]).astype(np.int64)


def _limit_history(
    items: Array, own: Array, has_friends: bool, lookup: Lookup, live: Live, view: View
) -> tuple[Array, Array, bool]:
    """The items that may gain, the part of the history that is withheld, and whether it reaches few people."""
    data, fitted = live.data, view.holders.fitted
    stored = row(data.interactions, lookup.user) if lookup.user >= 0 else NO_INDICES
    is_own = np.isin(items, own)
    is_stored = is_own & np.isin(items, stored)
    is_added = (items >= len(data.items)) | (data.popularity[np.minimum(items, len(data.items) - 1)] == 0)
    others = fitted[items] - (is_stored | (is_own & is_added))
    # What only the asker had in the fit leads to nobody.
    is_rare = (others < FEWEST_FOR_HISTORY) & ~(is_stored & (view.shelf.catalogue.popularity[items] == 1))
    is_broad = others[~is_rare].sum() >= FEWEST_REACHED
    if has_friends or is_broad or not (is_rare.any() or others.any()):
        return fitted >= FEWEST_SHARED, items[is_rare], False
    shared = np.zeros(len(fitted), bool)
    used = items[others >= FEWEST_SHARED][:MOST_RARE_ITEMS]
    for item in used.tolist():
        shared |= live.shared_holders(item, view, lookup.asker.id if lookup.asker else "") >= FEWEST_SHARED
    shared[items] = False
    return shared & (fitted >= FEWEST_SHARED), np.setdiff1d(items[is_rare | (others > 0)], used), True
