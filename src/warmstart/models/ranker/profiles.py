"""People who share an attribute are a group. Each attribute is trusted as far as its groups foretell their items."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from warmstart.arrays import Array, from_rows, ranges
from warmstart.data.attributes import is_prose, name_and_value
from warmstart.data.dataset import Dataset
from warmstart.data.ids import Strings
from warmstart.data.quantities import cell_of, split_place
from warmstart.models.ranker.content.quantiles import Quantiles
from warmstart.models.ranker.stored import Stored
from warmstart.online.support import MIN_GROUP

LOCATION = ""
"""Coordinates count as one attribute of this name, which no column has."""
BINS, CELL_KILOMETRES, KNOTS = (2, 4, 8, 16), (20, 100, 500), 32
# The shrinkage is tried at these multiples of a user's mean number of items.
SHRINKAGES = 4.0 ** np.arange(8)
STANDARD_ERRORS = 4.0
"""An attribute is used only if its gain in likelihood is so many above zero, since many settings are tried."""
MAX_TESTED_USERS, MAX_TESTED_ITEMS, MAX_GROUPS = 20_000, 50, 8


@dataclass(frozen=True, eq=False)
class ProfileModel(Stored):
    """It holds no value that a user gave, but only how to group them."""

    quantiles: Quantiles
    names: Strings
    """These attributes predict taste, the best first."""
    resolutions: Array
    """Each has a number of bins, a cell's width in kilometres, or zero where every value is a group."""
    shrinkages: Array
    """A group's likes are joined by so many more, shared out as everybody's are."""

    @classmethod
    def fit(cls, data: Dataset, wanted: bool, rng: np.random.Generator) -> Self:
        attributes = data.user_attributes if wanted else None
        quantiles, best = Quantiles.of(attributes, KNOTS, is_personal=True), dict[str, tuple[float, int, float]]()
        if attributes is not None:
            labels = [attributes.labels_of(user) for user in range(len(data.users))]
            options = [(name, 0) for name in sorted(attributes.names)] + [(LOCATION, km) for km in CELL_KILOMETRES]
            for name, resolution in options + [(name, bins) for name in quantiles.names for bins in BINS]:
                groups = [[key for key, _ in _groups(each, name, resolution, quantiles)] for each in labels]
                gain, shrinkage = _leave_one_out(groups, data, rng)
                if gain > best.get(name, (0,))[0]:
                    best[name] = gain, resolution, shrinkage
        names = sorted(best, key=lambda name: -best[name][0])
        _, resolutions, shrinkages = np.array([best[name] for name in names]).reshape(-1, 3).T
        return cls(
            quantiles.only([name for name in names if best[name][1]]),
            Strings.of(names),
            resolutions.astype(np.int32),
            shrinkages.copy(),
        )

    def groups_of(self, labels: Sequence[str]) -> dict[tuple[int, str], str]:
        """A group is an attribute's number with a key. Each is given with the words that describe it to its member."""
        found = {
            (number, key): shown
            for number, (name, resolution) in enumerate(zip(self.names, self.resolutions.tolist(), strict=True))
            for key, shown in _groups(labels, name, resolution, self.quantiles)
        }
        return dict(list(found.items())[:MAX_GROUPS])


def _groups(labels: Iterable[str], name: str, resolution: int, quantiles: Quantiles) -> Iterator[tuple[str, str]]:
    place, rest = split_place(labels)
    if name == LOCATION and place is not None:
        yield cell_of(place, resolution), "location"
    for own, value in map(name_and_value, rest):
        if own == name and not resolution and not is_prose(value):
            yield value, f"{name}={value}"
        elif own == name and resolution and (found := quantiles.read(name, value)) is not None:
            yield str(min(int(found[1] * resolution), resolution - 1)), f"{name}={value}"


def _leave_one_out(groups: list[list[str]], data: Dataset, rng: np.random.Generator) -> tuple[float, float]:
    """Return the best shrinkage's gain in the log likelihood of each user's items given the others', and itself."""
    numbers, liked = dict[str, int](), data.interactions
    own = [[numbers.setdefault(key, len(numbers)) for key in keys] for keys in groups]
    members = from_rows(
        [each * bool(size) for each, size in zip(own, data.activity.tolist(), strict=True)], len(numbers)
    )
    users, group = members.nonzero()
    tested = rng.permutation(np.flatnonzero(members.sum(axis=0)[group] > MIN_GROUP))[:MAX_TESTED_USERS]
    users, group = users[tested], group[tested]
    if len(users) < 2:
        return 0.0, 0.0
    counts, sizes = (members.T @ liked).tocsr(), data.activity[users]
    taken = np.minimum(sizes, MAX_TESTED_ITEMS)
    owners, steps = np.repeat(np.arange(len(users)), taken), ranges(np.zeros_like(taken), taken)
    items = liked.indices[liked.indptr[users][owners] + steps * sizes[owners] // taken[owners]]
    usual = (data.popularity[items] - 1 + 1e-6) / np.maximum(1, liked.nnz - sizes[owners])
    seen, total = counts[group[owners], items] - 1, (counts.sum(axis=1)[group] - sizes)[owners]
    best = 0.0, 0.0
    for shrinkage in SHRINKAGES * liked.nnz / np.count_nonzero(data.activity):
        gains = np.bincount(owners, np.log((seen / usual + shrinkage) / (total + shrinkage))) / taken
        if gains.mean() > STANDARD_ERRORS * gains.std() / len(gains) ** 0.5:
            best = max(best, (float(gains.mean() * min(1, len(gains) / MAX_TESTED_USERS)), float(shrinkage)))
    return best
