"""Taking a caller's events, and telling which of them did less than the caller may believe."""

from typing import NamedTuple

from warmstart.online.schema import EventBatch
from warmstart.online.state import OnlineState


class Receipt(NamedTuple):
    ignored: int
    """So many events were about erased users, and not known to be from after the erasure."""
    unknown: list[str]
    """Neither the model nor an event has named these users to erase. A later fit leaves them out all the same."""


def record_batch(state: OnlineState, batch: EventBatch) -> Receipt:
    events, erased = batch.events(), set(batch.erase)
    if erased:
        state.catch_up()
    named = {user for event in events for user in event.users}
    unknown = [user for user in dict.fromkeys(batch.erase) if user not in named and not has_met(state, user)]
    state.record(events, batch.erase)

    def count_missing() -> int:
        return sum(bool(e.users) and erased.isdisjoint(e.users) and not state.events.find(*e.key) for e in events)

    # An event that changed nothing in the store may repeat one that this process has yet to read.
    if count_missing():
        state.catch_up()
        return Receipt(count_missing(), unknown)
    return Receipt(0, unknown)


def has_met(state: OnlineState, user: str) -> bool:
    """An erasure that is sent again finds its user met too."""
    with state.lock:
        return state.data.users.find(user) >= 0 or any(state.events.of_user(user)) or bool(state.events.erasure(user))
