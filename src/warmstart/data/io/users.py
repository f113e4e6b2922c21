"""From the users table to attributes and privacy marks."""

import re
from collections.abc import Mapping

import numpy as np

from warmstart.data.attributes import Attributes
from warmstart.data.io.attributes import read_attributes
from warmstart.data.io.columns import PUBLIC_FLAGS, plain
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.values import flag_column
from warmstart.events import EARLIEST, PRIVATE, Event

# These identify a person and predict nothing, so a model file must not get them by accident.
_IDENTIFYING = re.compile(
    r"((first|last|full|given|family|middle|display|screen|user|customer|member|sur|nick)?name|login|ssn|iban|salt"
    r"|(last|signup|current)?(signin|login)?ip|.*(email|phone|password|passwd|token|secret|apikey|address|street).*)"
)


def read_user_attributes(people: KeptRows, user_index: Mapping[str, int], are_chosen: bool) -> Attributes | None:
    flags = {column.name for _, column in people.table.candidates("users.private")}
    return read_attributes(
        people, user_index, lambda name: are_chosen or not (name in flags or _IDENTIFYING.fullmatch(plain(name)))
    )


def read_privacy_marks(people: KeptRows) -> tuple[Event, ...]:
    """A user on several rows is private if any of them says so. Any event about their privacy comes later."""
    is_private = np.zeros(len(people), bool)
    for _, column in people.table.candidates("users.private"):
        people.used.append(("users.private", column))
        is_private |= flag_column(people.table, column, people.kept) != (plain(column.name) in PUBLIC_FLAGS)
    ids = people.ids[0]
    users = sorted({ids.values[code] for code in ids.codes[is_private].tolist()})
    people.counts["private users"] = len(users)
    return tuple(Event(PRIVATE, user, "", EARLIEST + 1, False) for user in users)
