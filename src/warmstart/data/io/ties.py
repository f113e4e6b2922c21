"""From a table of friendships, follows or trust to the ties that stand."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from warmstart.arrays import Array, Sparse, binary, from_pairs
from warmstart.data.feedback import FeedbackRules
from warmstart.data.io.columns import ENDING_FLAGS, STANDING_FLAGS, plain
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column
from warmstart.data.io.time_column import read_time
from warmstart.data.io.values import flag_column, kept_texts, number_column, row_counts
from warmstart.data.tie_times import TieTimes
from warmstart.data.vocabulary import BLOCKED, ENDED, PENDING, STANDING, spelling, tie_state
from warmstart.errors import WarmstartError, warn
from warmstart.events import UNTIMED

# Of a pair's rows with one time, the later in this order holds.
_STATES = PENDING, STANDING, ENDED, BLOCKED
_PENDING, _STANDING, _ENDED, _BLOCKED = range(4)
_UNKNOWN_SHOWN = 8


def friend_matrix(
    ties: KeptRows, user_index: Mapping[str, int], directed: bool, rules: FeedbackRules, time_format: str | None
) -> tuple[Sparse, TieTimes]:
    users, friends, states = ties.indices(0, user_index), ties.indices(1, user_index), _states(ties, rules)
    stands, shape = (users != friends) & (states == _STANDING), (len(user_index), len(user_index))
    ties.counts["self-friendships dropped"] = int((users == friends).sum())
    times, fault = read_time(ties, "friends.time", time_format)
    if (states != _STANDING).any():
        if fault is not None:
            warn(f"a tie that has ever ended does not count, since the times of ties are not used: {fault}")
        stands &= _is_last_standing(users, friends, states, np.zeros(len(users)) if times is None else times, directed)
        ties.counts["rows of ties that are pending, ended, blocked or negative"] = int(
            ((users != friends) & ~stands).sum()
        )
    matrix = from_pairs(users[stands], friends[stands], shape)
    ties.counts["repeated pairs merged"] = int(stands.sum()) - matrix.nnz
    began = (
        TieTimes() if times is None else TieTimes.of(users, friends, np.where(stands, times, UNTIMED), times, directed)
    )
    if directed:
        return matrix, began
    mutual = binary(matrix + matrix.T)
    # A table of friendships lists each of them once, or each twice. A mixture suggests follows or trust.
    if (one_way := mutual.nnz - matrix.nnz) < matrix.nnz:
        ties.counts["ties without a reverse made mutual (--directed keeps them one-way)"] = one_way
    return mutual, began


def _is_last_standing(users: Array, friends: Array, states: Array, times: Array, directed: bool) -> Array:
    """For each row, whether its pair's latest row is a standing one. A block ends a tie in both directions."""
    blocks, count = np.flatnonzero(states == _BLOCKED), len(users)
    first, second = np.append(users, friends[blocks]), np.append(friends, users[blocks])
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    pairs = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)[1]
    states, times = np.append(states, states[blocks]), np.append(times, times[blocks])
    order = np.lexsort((states, times, pairs))
    last = order[np.append(np.diff(pairs[order]) != 0, True)]
    stands: Array = states[last][pairs[:count]] == _STANDING
    return stands


def _states(ties: KeptRows, rules: FeedbackRules) -> Array:
    states = np.full(len(ties), _STANDING, np.int8)

    def lower(to: Array) -> None:
        states[:] = np.where(to == _STANDING, states, np.where(states == _STANDING, to, np.maximum(states, to)))

    for tier, column in ties.table.candidates("friends.status"):
        if (name := plain(column.name)) in STANDING_FLAGS:
            lower(
                np.where(
                    flag_column(ties.table, column, ties.kept),
                    _STANDING,
                    _ENDED if "active" in name or "trust" in name else _PENDING,
                )
            )
        elif name in ENDING_FLAGS:
            state = _BLOCKED if "block" in name else _PENDING if "pending" in name else _ENDED
            lower(np.where(flag_column(ties.table, column, ties.kept), state, _STANDING))
        elif (found := _statuses(ties, column, rules, is_vague=tier > 0)) is not None:
            lower(found)
        else:
            continue
        ties.used.append(("friends.status", column))
    for _, column in ties.table.candidates("friends.weight"):
        lower(np.where(number_column(ties.table, column, ties.kept) <= 0, _ENDED, _STANDING))
        ties.used.append(("friends.weight", column))
    return states


def _statuses(ties: KeptRows, column: Column, rules: FeedbackRules, is_vague: bool) -> Array | None:
    """A vaguely named column holds statuses only if it has a word for a tie that does not stand."""

    def state(text: str) -> str | None:
        if (own := rules.aliases.get(spelling(text))) is None:
            return tie_state(text) if text else STANDING
        return STANDING if rules.weights[own.type] > 0 and not own.undoes else ENDED

    column, texts = kept_texts(column, ties.kept)
    states = [*map(state, texts)]
    if is_vague and not any(
        each not in (None, STANDING) and len(text) > 2 for text, each in zip(texts, states, strict=True)
    ):
        return None
    unknown = Counter[str]()
    for text, each, count in zip(texts, states, row_counts(column).tolist(), strict=True):
        unknown.update({text: count} if each is None else {})
    if unknown:
        listed = ", ".join(f"{text!r:.60} ({count:,})" for text, count in unknown.most_common(_UNKNOWN_SHOWN))
        raise WarmstartError(
            f"{ties.table.source}, column {column.name!r}: unknown statuses, with their counts: {listed}. Give each "
            "--event NAME=1 if the tie stands, or NAME=0 if not (`event_weights=` in Python). If the column holds "
            "something else, give --column friends.status= with no name."
        )
    found: Array = np.array([*(_STATES.index(each or STANDING) for each in states), _STANDING])[column.codes[ties.kept]]
    return found
