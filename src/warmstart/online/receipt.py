"""Taking a caller's events, and telling which of them did less than the caller may believe."""

from collections import Counter
from typing import NamedTuple

from warmstart.errors import WarmstartError
from warmstart.events import BETWEEN_USERS, INTERACTION, MERGE, Event, EventIndex
from warmstart.online.schema import EventBatch, Interaction
from warmstart.online.state import OnlineState


class Receipt(NamedTuple):
    ignored: int
    """So many events were about erased users, and not known to be from after the erasure."""
    unknown: list[str]
    """Neither the model nor an event has named these users to erase. A later fit leaves them out all the same."""


def record_batch(state: OnlineState, batch: EventBatch) -> Receipt:
    events, erased = batch.events(state.data.feedback), set(batch.erase)
    types = Counter(each.type for each in batch.interactions if each.type is not None)
    state.data.feedback.check_known(types, "no event was taken", "warmstart refit MODEL ")
    if erased or batch.merge:
        state.catch_up()
        _check_merges(state, [event for event in events if event.kind == MERGE])
        with state.lock:
            accounts = {
                *map(state.events.account_of, erased),
                *(each.into for each in batch.merge if each.user in erased),
            }
            erased |= accounts.union(*map(state.events.guests_of, accounts))
        erased |= {each.user for each in batch.merge if each.into in erased}
    named = {user for event in events for user in event.users} if erased else ()
    unknown = [user for user in dict.fromkeys(batch.erase) if user not in named and not has_met(state, user)]
    state.record(events, batch.erase)
    if state.store is not None and any(each.request_id for each in batch.interactions):
        _record_outcomes(state, [each for each in batch.interactions if each.request_id and each.user not in erased])

    def missing() -> list[Event]:
        index = state.events
        absent = (each for each in map(index.redirected, events) if not index.find(*each[:3]))
        kept = (each for each in absent if each.users and erased.isdisjoint(each.users))
        return [each for each in kept if not (each.kind in BETWEEN_USERS and each.subject == each.object)]

    if not missing():
        return Receipt(0, unknown)
    # An event that changed nothing in the store may repeat one that this process has yet to read, or that was fitted.
    state.catch_up()
    return Receipt(sum(any(map(state.events.erasure, each.users)) for each in missing()), unknown)


def _record_outcomes(state: OnlineState, interactions: list[Interaction]) -> None:
    """Any like is a click, and one of weight 1 or more is a conversion too."""
    from warmstart.persistence.store.tracking import CLICKED, CONVERTED, SHOWN, Outcome, record_outcomes

    rules, outcomes = state.data.feedback, set[Outcome]()
    for each in interactions:
        event = each.event(rules)
        weight = rules.preference(sorted(rules.rows_of(event))).weight if event.kind == INTERACTION else 0
        level = CONVERTED if weight >= 1 else CLICKED if weight > 0 else SHOWN
        outcomes.add(Outcome(str(each.request_id), level, state.events.account_of(each.user)))
    assert state.store is not None
    record_outcomes(state.store, outcomes)


def _check_merges(state: OnlineState, merges: list[Event]) -> None:
    """A guest who joined two accounts would make them one, or show one of them what the other's owner did."""
    with state.lock:
        users = {user for merge in merges for user in merge.users}
        known = EventIndex(each for user in users for each in state.events.of_subject(MERGE, user).values())
    for merge in merges:
        known.apply(merge)
        if known.account_of(merge.subject) != known.account_of(merge.object):
            raise WarmstartError(
                f"{merge.subject!r} is merged into another user already. Give a guest a new ID after each login. "
                "No event was taken."
            )


def has_met(state: OnlineState, user: str) -> bool:
    """An erasure that is sent again finds its user met too."""
    with state.lock:
        return state.data.users.find(user) >= 0 or any(state.events.of_user(user)) or bool(state.events.erasure(user))
