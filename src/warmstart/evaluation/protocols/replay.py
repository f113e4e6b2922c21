"""A site's history in order: fit on the past, then step by step, ask about those who act and tell what they did."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from warmstart.arrays import NO_INDICES, Array, from_rows
from warmstart.data.dataset import Dataset
from warmstart.data.splits import HeldOutQueries
from warmstart.errors import WarmstartError
from warmstart.evaluation.protocols.ordering import times_of
from warmstart.evaluation.split import MOST_TEST_USERS, ReplaySteps, Scenario, TrainTestSplit, split_rng
from warmstart.online.live.clock import Clock
from warmstart.online.live.replay import Replay, Timelines

FITTED, STEPS, ANSWERS, LIGHT = 0.7, 15, 10, 5
# A newcomer's query names so many friends, where None is all, and so many items.
NEWCOMERS = {
    "nothing": (0, 0),
    "1 friend": (1, 0),
    "all friends": (None, 0),
    "1 item": (0, 1),
    "3 items": (0, 3),
    "friends + 3 items": (None, 3),
}
KNOWN = LIGHT_USER, RETURNING_USER = "light user", "returning user"


class _Case(NamedTuple):
    step: int
    friends: Array
    named: Array
    relevant: Array
    excluded: Array


def can_replay(data: Dataset) -> bool:
    """Whether the times tell the past from the future, for a test and for validation."""
    times, _ = _like_times(data)
    return len(bounds := _step_bounds(times)) > 2 and len(_step_bounds(times[times < bounds[0]])) > 2


def steps_after_the_fit(data: Dataset, seed: int, validation: bool) -> TrainTestSplit:
    """Validation replays the fitted part in the same way. The seed chooses only who is asked about, and when."""
    times_of(data)
    times, clock = _like_times(data)
    if len(bounds := _step_bounds(times)) > 1 and validation:
        bounds = _step_bounds(times[times < bounds[0]])
    if len(bounds) < 2:
        raise WarmstartError(
            "the replay protocol needs times, and there are none, or they are those of a bulk import. Name their "
            "column with --column time=NAME, or use --protocol newcomers."
        )
    replay, rng, cases = Replay(data, clock), split_rng(seed, "replay"), defaultdict[str, dict[int, _Case]](dict)
    likes, dislikes = replay.opinions(rng)
    steps = bounds.searchsorted(likes.times, "right") - 1
    acting = np.unique(np.column_stack([likes.users, steps])[(steps >= 0) & (steps < len(bounds) - 1)], axis=0)
    for user, step in rng.permutation(acting).tolist():
        for name, case in _cases(user, step, bounds, replay, likes, dislikes, rng).items():
            if len(cases[name]) < MOST_TEST_USERS:
                cases[name].setdefault(user, case)
    names = [name for name, (friends, _) in NEWCOMERS.items() if friends == 0 or data.friends.nnz]
    scenarios = {name: _scenario(cases[name], name in KNOWN, data) for name in (*names, *KNOWN)}
    train = replay.before(int(bounds[0]))
    note = (
        f"Models are fitted on the first {train.interactions.nnz:,} interactions, and told the rest in "
        f"{len(bounds) - 1} steps. A list is judged by its person's next {ANSWERS} items in the step."
    )
    return TrainTestSplit(seed, train, scenarios, notes=(note,), steps=ReplaySteps(replay, bounds))


def _like_times(data: Dataset) -> tuple[Array, Clock]:
    """Return each like's time in order, with the lowest number for those that say nothing."""
    pairs = data.pair_states()
    clock = Clock.of(times := pairs.first[pairs.weights > 0])
    return np.sort(clock.useful(times)), clock


def _step_bounds(times: Array) -> Array:
    """Equal times stay in one step, and something comes before the first."""
    starts = times[(np.linspace(FITTED, 1, STEPS + 1)[:-1] * len(times)).astype(np.int64)] if len(times) else times
    return np.unique(np.append(starts[starts > times[:1]], times[-1:] + 1))


def _cases(
    user: int, step: int, bounds: Array, replay: Replay, likes: Timelines, dislikes: Timelines, rng: np.random.Generator
) -> dict[str, _Case]:
    start, end = bounds[step : step + 2].tolist()
    coming = likes.between(user, start, end)
    items, had = likes.items[coming], likes.items[likes.starts[user] : coming.start]
    disliked = dislikes.items[dislikes.starts[user] : dislikes.between(user, start, end).start]
    if len(had):
        case = _Case(step, NO_INDICES, NO_INDICES, items[:ANSWERS], np.append(had, disliked))
        return {LIGHT_USER if len(had) < LIGHT else RETURNING_USER: case}
    # A newcomer names the ties that they had by their third item.
    friends = rng.permutation(replay.friends_at(user, start, int(likes.times[coming[:3][-1]]) + 1))
    return {
        name: _Case(step, friends[:count], items[:named], items[named : named + ANSWERS], items[:named])
        for name, (count, named) in NEWCOMERS.items()
        if named < len(items) and (count == 0 or len(friends))
    }


def _scenario(cases: dict[int, _Case], known: bool, data: Dataset) -> Scenario:
    users = np.array(sorted(cases), np.int64)
    ordered = [cases[user] for user in users.tolist()]
    friends = from_rows([case.friends.tolist() for case in ordered], len(data.users))
    named, relevant, excluded = (
        from_rows([getattr(case, part).tolist() for case in ordered], len(data.items))
        for part in ("named", "relevant", "excluded")
    )
    queries = HeldOutQueries(users if known else np.full(len(users), -1), friends, named, relevant)
    steps = np.array([case.step for case in ordered], np.int64)
    return Scenario(users, queries, excluded, {}, steps=steps, histories=[case.named for case in ordered])
