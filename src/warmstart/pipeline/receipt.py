"""Taking a caller's events, and telling which of them did less than the caller may believe."""

from typing import NamedTuple

from warmstart.online.schema import Events
from warmstart.pipeline.live import Live


class Receipt(NamedTuple):
    ignored: int
    """How many events were about erased users, and not known to be from after the erasure."""
    unknown: list[str]
    """The users to erase whom neither the model nor an event has named. A later fit leaves them out all the same."""


def record_events(live: Live, events: Events) -> Receipt:
    facts, ledger = events.facts(), live.ledger
    if events.erase:
        live.refresh()
    named = {user for fact in facts for user in fact.people}
    unknown = [user for user in dict.fromkeys(events.erase) if user not in named and not has_met(live, user)]
    live.record(facts, events.erase)
    erased = set(events.erase)

    def count_missing() -> int:
        return sum(
            bool(fact.people) and erased.isdisjoint(fact.people) and not ledger.find(*fact[:3]) for fact in facts
        )

    # A fact that changed nothing in the store may repeat one that this process has yet to read.
    if count_missing():
        live.refresh()
        return Receipt(count_missing(), unknown)
    return Receipt(0, unknown)


def has_met(live: Live, user: str) -> bool:
    """An erasure that is sent again finds its user met too."""
    with live.lock:
        return live.data.users.find(user) >= 0 or any(live.ledger.naming(user)) or bool(live.ledger.erasure(user))
