"""A train-test split: what a model may learn from, the queries that it is asked, and their relevant items."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_pairs, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.data.shuffle import shuffle_graph, shuffle_rows
from warmstart.data.splits import HeldOutQueries, SampledNegatives
from warmstart.evaluation.negatives import NEGATIVES, NegativePool
from warmstart.events import FRIENDSHIP, Event
from warmstart.online.live.replay import Replay
from warmstart.training.run import Run

MOST_TEST_USERS = 5000


@dataclass(frozen=True, eq=False)
class Scenario:
    """A scenario is one kind of query, which is asked once for each of its users."""

    users: Array
    """Each query has its user's index here, even where the query itself withholds it."""
    queries: HeldOutQueries
    excluded: Sparse
    """Each query's row marks the items that are left out of its ranking."""
    left_out: dict[str, Array]
    """The users who were drawn and cannot be tested are listed under the reason."""
    candidates: Array | None = None
    """If this mask is given, only its items are ranked."""
    new_items: Sparse | None = None
    """The items that have a row here are added to the fitted model, with the users in that row."""
    steps: Array | None = None
    """In a replay, each query is asked at the start of its step."""
    histories: Sequence[Array] | None = None
    """These are the named items in order, where they have one."""

    @classmethod
    def of(
        cls,
        drawn: Array,
        skipped: dict[str, Array],
        relevant: Sparse,
        excluded: Sparse,
        *,
        known: bool,
        friends: Sparse | None = None,
        history: Sparse | None = None,
    ) -> Self:
        """Make a query for everyone who is `drawn` and not `skipped`. Masks and matrices have a row for each user."""
        left_out = {}
        for reason, mask in skipped.items():
            left_out[reason], drawn = np.flatnonzero(drawn & mask), drawn & ~mask
        users = np.flatnonzero(drawn)

        def rows(matrix: Sparse | None, width: int) -> Sparse:
            return from_pairs([], [], (len(users), width)) if matrix is None else matrix[users]

        named = rows(friends, relevant.shape[0]), rows(history, relevant.shape[1])
        queries = HeldOutQueries(users if known else np.full(len(users), -1), *named, relevant[users])
        return cls(users, queries, excluded[users], left_out)


@dataclass(frozen=True, eq=False)
class ReplaySteps:
    replay: Replay
    bounds: Array
    """A step lasts from one of these times until the next."""
    shuffle_seed: int | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def events(self, step: int) -> list[Event]:
        events = self.replay.events(*self.bounds[step : step + 2].tolist())
        if self.shuffle_seed is None:
            return events
        ties = [event for event in events if event.kind == FRIENDSHIP]
        order = split_rng(self.shuffle_seed, f"shuffle {step}").permutation(len(ties)).tolist()
        swapped = [tie._replace(object=ties[other].object) for tie, other in zip(ties, order, strict=True)]
        return [event for event in events if event.kind != FRIENDSHIP] + swapped


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    seed: int
    train: Dataset
    """It has the same users and items as the whole dataset, so indices carry over."""
    scenarios: dict[str, Scenario]
    negatives: NegativePool | None = None
    """Without a pool the whole catalogue is ranked. With one, each query has a single relevant item."""
    notes: tuple[str, ...] = ()
    unit: str = "user"
    """It is `item` where users and items have changed places."""
    stopping: SampledNegatives | None = None
    """Training stops on these validation items. Without them, a model sets some of `train` aside."""
    steps: ReplaySteps | None = None
    """With them, the fitted model is told what happens between its queries."""
    first_stages: dict[object, object] = field(default_factory=dict, init=False)
    """Fits on `train` can keep their pre-trained stages here, for later fits to reuse."""

    def shuffled(self) -> Self:
        """Return the same users and items with a degree-preserving shuffle of the friends, in the queries too."""
        rng = split_rng(self.seed, "shuffle")
        train = replace(self.train, friends=shuffle_graph(self.train.friends, self.train.directed, rng))
        scenarios = {
            name: replace(each, queries=replace(each.queries, friends=shuffle_rows(each.queries.friends, rng)))
            for name, each in self.scenarios.items()
        }
        steps = None if self.steps is None else replace(self.steps, shuffle_seed=self.seed)
        return replace(self, train=train, scenarios=scenarios, steps=steps)

    def caveats(self) -> list[str]:
        """Return notes on relevant items that cannot be learned, and on users who have too few negatives."""
        notes, scenarios = [], self.scenarios.values()
        unlearnable = [
            (self.train.popularity[each.queries.relevant.indices] == 0) & (each.candidates is None)
            for each in scenarios
        ]
        if self.steps is None and (share := np.concatenate(unlearnable).mean()) >= 0.005:
            unseen = "items that nobody has" if self.unit == "user" else "users who have nothing"
            notes.append(f"{share:.0%} of the right answers are {unseen} in training. They count.")
        if self.negatives is not None:
            unmet = len(self.negatives.items) - row_sizes(self.negatives.met)
            users = np.unique(np.concatenate([each.users for each in scenarios]))
            if short := np.count_nonzero(unmet[users] < NEGATIVES):
                notes.append(f"Users with under {NEGATIVES} negatives, since they have met all other items: {short:,}.")
        return notes


def split_rng(seed: int, purpose: str) -> np.random.Generator:
    """Return a random stream that no model's fit shares. Its name seeds it, so a new name would change every split."""
    return Run(seed).rng(f"exam {purpose}")


def sample_test_users(mask: Array, seed: int) -> Array:
    """Thin a mask of users to at most `MOST_TEST_USERS`."""
    chosen = split_rng(seed, "asked").permutation(np.flatnonzero(mask))[:MOST_TEST_USERS]
    return np.isin(np.arange(len(mask)), chosen)


def lacks_entries(matrix: Sparse, fewest: int = 1) -> Array:
    """Return a mask of the rows that have under `fewest` entries."""
    mask: Array = row_sizes(matrix) < fewest
    return mask
