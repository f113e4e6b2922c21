"""The test that every model sits: what it may learn from, what it is asked, and the right answers."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from warmstart.arrays import Array, Sparse, from_pairs, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.data.shuffle import shuffle_graph, shuffle_rows
from warmstart.data.splits import HeldOutQueries, SampledNegatives
from warmstart.evaluation.negatives import Negatives
from warmstart.training.run import Run

MOST_ASKED = 5000


@dataclass(frozen=True, eq=False)
class Scenario:
    """One kind of query, asked once for each of some people."""

    people: Array
    """Each case's user index, even where the query withholds it."""
    cases: HeldOutQueries
    barred: Sparse
    """Cases by items: what is left out of the ranking."""
    left_out: dict[str, Array]
    """By reason, the users who were drawn for this scenario and cannot sit it."""
    arrivals: Sparse | None = None
    """Items by users. These items are added to the fitted model, and only they are ranked."""
    unseen: Array | None = None
    """A mask of items that nobody has in training. Only they are ranked, though nothing is added."""

    @classmethod
    def of(
        cls,
        drawn: Array,
        unfit: dict[str, Array],
        truth: Sparse,
        barred: Sparse,
        *,
        known: bool,
        friends: Sparse | None = None,
        history: Sparse | None = None,
    ) -> Self:
        """Ask for everyone `drawn` who is not `unfit` for some reason. Masks and matrices have a row per user."""
        left_out = {}
        for reason, mask in unfit.items():
            left_out[reason], drawn = np.flatnonzero(drawn & mask), drawn & ~mask
        people = np.flatnonzero(drawn)

        def rows(matrix: Sparse | None, width: int) -> Sparse:
            return from_pairs([], [], (len(people), width)) if matrix is None else matrix[people]

        users = people if known else np.full(len(people), -1)
        cases = HeldOutQueries(users, rows(friends, truth.shape[0]), rows(history, truth.shape[1]), truth[people])
        return cls(people, cases, barred[people], left_out)


@dataclass(frozen=True, eq=False)
class Exam:
    seed: int
    train: Dataset
    """Has the same users and items as the whole, so indices carry over."""
    scenarios: dict[str, Scenario]
    negatives: Negatives | None = None
    """Without them, the whole catalogue is ranked. With them, each case has one right answer."""
    notes: tuple[str, ...] = ()
    groups: dict[str, Array] = field(default_factory=dict)
    """Masks over the users, for which each scenario is also reported."""
    unit: str = "user"
    """What the "users" are: `item` where the two have changed places."""
    stopping: SampledNegatives | None = None
    """Validation items on which training is to stop. Without them, a model sets some of `train` aside."""

    def grouped(self, activity: Array, bounds: tuple[int, ...]) -> Self:
        """Also report the users with under so many items, for each bound, and the rest."""
        groups = {f"under {bound} items": activity < bound for bound in bounds}
        return replace(self, groups=groups | {f"{bound} items or more": activity >= bound for bound in bounds[-1:]})

    def shuffled(self) -> Self:
        """The same people and answers, with strangers in place of friends, in training and in the queries."""
        rng = stream(self.seed, "shuffle")
        train = replace(self.train, friends=shuffle_graph(self.train.friends, self.train.directed, rng))
        scenarios = {
            name: replace(scenario, cases=replace(scenario.cases, friends=shuffle_rows(scenario.cases.friends, rng)))
            for name, scenario in self.scenarios.items()
        }
        return replace(self, train=train, scenarios=scenarios)

    def unlearnable_share(self) -> float:
        """The share of the right answers that are items which nobody has in training."""
        unknown = [
            (self.train.popularity[scenario.cases.relevant.indices] == 0)
            & (scenario.arrivals is None and scenario.unseen is None)
            for scenario in self.scenarios.values()
        ]
        return float(np.concatenate(unknown).mean())


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Randomness that no model's fit shares, whatever its seed."""
    return Run(seed).rng(f"exam {purpose}")


def at_most(people: Array, seed: int) -> Array:
    """A mask of people, thinned to as many as are worth asking."""
    chosen = stream(seed, "asked").permutation(np.flatnonzero(people))[:MOST_ASKED]
    return np.isin(np.arange(len(people)), chosen)


def lacking(matrix: Sparse, fewest: int = 1) -> Array:
    mask: Array = row_sizes(matrix) < fewest
    return mask
