"""From the users table to attributes and privacy marks."""

import re
from collections.abc import Mapping

import numpy as np

from warmstart.data.attributes import Attributes, labels_in, name_and_value
from warmstart.data.io.attributes import read_attributes
from warmstart.data.io.columns import PUBLIC_FLAGS, plain
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column
from warmstart.data.io.values import flag_column
from warmstart.data.quantities import number_in, split_place
from warmstart.events import EARLIEST, PRIVATE, Event

# These identify a person and predict nothing, so a model file must not get them by accident.
_IDENTIFYING = re.compile(
    r"(first|last|full|given|family|middle|display|screen|real|contact|user|usernice|customer|member|sur|nick)?name"
    r"|(user)?(login|pass|pwd|mail|tel|mobile|ssn|iban|salt|passport)(hash|number|no)?"
    r"|(last|signup|current)?(signin|login)?ip(addr)?"
    r"|.*(email|phone|address|street|creditcard|nationalid)(number|no|line)?\d?|.*(password|passwd|token|secret|apikey).*"
)
_LONG_DIGITS = re.compile(r"\+?\d{7,}")
FEWEST_ROWS, UNIQUE_SHARE = 10, 0.9


def read_user_attributes(people: KeptRows, user_index: Mapping[str, int], are_chosen: bool) -> Attributes | None:
    flags = {column.name for _, column in people.table.candidates("users.private")}
    return read_attributes(
        people, user_index, lambda column: are_chosen or not (column.name in flags or _identifies(column))
    )


def _identifies(column: Column) -> bool:
    """Whatever its name, text that differs for nearly everybody tells people apart, and can form no group."""
    if _IDENTIFYING.fullmatch(plain(column.name)):
        return True
    labels = [labels_in(column.name, value) for value in column.values]
    rows = sum(bool(labels[code]) for code in column.codes.tolist() if code >= 0)
    values = {name_and_value(text)[1] for texts in labels for text in split_place(texts)[1]}
    texts = [value for value in values if number_in(value) is None or _LONG_DIGITS.fullmatch(value)]
    return rows >= FEWEST_ROWS and len(texts) > UNIQUE_SHARE * rows


def read_privacy_marks(people: KeptRows) -> tuple[Event, ...]:
    """A user on several rows is private if any of them says so. Any event about their privacy comes later."""
    is_private = np.zeros(len(people), bool)
    for _, column in people.table.candidates("users.private"):
        people.used.append(("users.private", column))
        is_private |= flag_column(people.table, column, people.kept, strict=True) != (
            plain(column.name) in PUBLIC_FLAGS
        )
    ids = people.ids[0]
    users = sorted({ids.values[code] for code in ids.codes[is_private].tolist()})
    people.counts["private users"] = len(users)
    return tuple(Event(PRIVATE, user, "", EARLIEST + 1, False) for user in users)
