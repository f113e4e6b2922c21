"""Items that were added to a fitted model, and the catalogue that they make with the trained ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from warmstart.arrays import (
    Array,
    Arrays,
    Sparse,
    binary,
    from_rows,
    matrix_from_arrays,
    matrix_to_arrays,
    nest,
    row,
    row_sizes,
    unnest,
)
from warmstart.data.attributes import Attributes, name_and_value
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap, Strings, id_text
from warmstart.errors import WarmstartError, some_ids, warn

_FORM = 'add_items takes a Dataset, or each item\'s users, such as {"new-album": ["2", "275"]}'


@dataclass(frozen=True, eq=False)
class Additions:
    items: IdMap
    titles: Strings
    audiences: Sparse
    """Added items by the model's users."""
    low_rated: Sparse
    """Likewise: the users to whom each is never offered."""
    attributes: Attributes | None = None
    """All of each item's, with those that the dataset lists."""
    stand_ins: Sparse | None = None
    """Like `audiences`: trained users who speak for those who joined after the fit. They are not saved."""

    @cached_property
    def speakers(self) -> Sparse:
        return self.audiences if self.stand_ins is None else binary(self.audiences + self.stand_ins)

    @classmethod
    def none(cls, data: Dataset) -> Self:
        nobody = from_rows([], len(data.users))
        return cls(IdMap.of([]), Strings.of([]), nobody, nobody)

    def joined(self, data: Dataset, items: object, titles: object, erased: Array) -> "Additions":
        """These and more, as `Recommender.add_items` takes them. What cannot be added is named in a warning."""
        offered, named = _read(items, titles)
        if isinstance(items, Dataset):
            if items.weights is not None and items.min_rating is None and data.min_rating is not None:
                warn(
                    f"the model was fitted with min_rating {data.min_rating:g}, but here every row counts. To keep "
                    "to it, read the new items with --min-rating too."
                )
            # A file of titles may list the whole catalogue, so only strangers among its items are worth a warning.
            unheld = (items.items[index] for index in np.flatnonzero(items.popularity == 0).tolist())
            offered |= {item: [] for item in unheld if data.items.find(item) < 0 and self.items.find(item) < 0}
        audiences = {item: row(self.audiences, index).tolist() for index, item in enumerate(self.items)}
        trained, unplaced, strangers = [], [], set()
        for item, ids in offered.items():
            if (index := data.items.find(item)) >= 0 and data.popularity[index]:
                trained.append(item)
                continue
            found = {user: data.users.find(user) for user in ids}
            strangers |= {user for user, index in found.items() if index < 0 or index in erased}
            users = audiences.get(item, []) + [index for user, index in found.items() if user not in strangers]
            if data.activity[users].any():
                audiences[item] = users
            else:
                unplaced.append(item)
        faults = [
            f"{what}: {some_ids(ids)}. {remedy}"
            for ids, what, remedy in (
                (trained, "items that the model was fitted on stay as they are", "Fit again to use their new users."),
                (
                    unplaced,
                    "items that no user with a history has are left out",
                    "Add them later, send them as events, or list them in a new fit.",
                ),
                (strangers, "users whom the model does not know are ignored", "Check their IDs, or fit again."),
            )
            if ids
        ]
        if len(trained) + len(unplaced) == len(offered):
            raise WarmstartError(f"nothing was added; {' Also, '.join(faults)}" if faults else f"no items: {_FORM}.")
        for fault in faults:
            warn(fault)
        ids, named = sorted(audiences), dict(zip(self.items, self.titles, strict=True)) | named
        matrix = from_rows([audiences[item] for item in ids], len(data.users))
        low_rated = from_rows([self._low_raters(item, data, items) for item in ids], len(data.users))
        labels = [self._labels(item, data, items) for item in ids]
        attributes = Attributes.of(labels) if any(labels) else None
        return Additions(IdMap.of(ids), Strings.of(named.get(item, "") for item in ids), matrix, low_rated, attributes)

    def _labels(self, item: str, data: Dataset, offered: object) -> list[str]:
        """For each name, the latest values that were given."""
        labels: list[str] = []
        for source in (offered, self, data):
            if (
                isinstance(source, Dataset | Additions)
                and source.attributes
                and (index := source.items.find(item)) >= 0
            ):
                names = {name_and_value(text)[0] for text in labels}
                labels += [text for text in source.attributes.labels_of(index) if name_and_value(text)[0] not in names]
        return labels

    def _low_raters(self, item: str, data: Dataset, offered: object) -> list[int]:
        users = [] if (earlier := self.items.find(item)) < 0 else row(self.low_rated, earlier).tolist()
        if isinstance(offered, Dataset) and offered.low_rated.nnz and (column := offered.items.find(item)) >= 0:
            raters = offered.low_rated[:, [column]].nonzero()[0].tolist()
            users += [data.users.find(offered.users[user]) for user in raters]
        return [user for user in users if user >= 0]

    def to_arrays(self) -> Arrays:
        texts = nest("items", self.items.to_arrays()) | nest("titles", self.titles.to_arrays())
        users = nest("audiences", matrix_to_arrays(self.audiences)) | nest(
            "low_rated", matrix_to_arrays(self.low_rated)
        )
        if self.attributes is not None:
            texts |= nest("attributes", self.attributes.to_arrays())
        return texts | users if len(self.items) else {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], data: Dataset) -> Self:
        if not arrays:
            return cls.none(data)
        return cls(
            IdMap.from_arrays(unnest("items", arrays)),
            Strings.from_arrays(unnest("titles", arrays)),
            matrix_from_arrays(unnest("audiences", arrays), len(data.users)),
            matrix_from_arrays(unnest("low_rated", arrays), len(data.users)),
            Attributes.from_arrays(unnest("attributes", arrays)),
        )


class Catalogue:
    """Numbers the added items after the dataset's, but for those which it lists, whose places they keep."""

    def __init__(self, data: Dataset, added: Additions) -> None:
        self._data, self.added = data, added
        self.places = np.array([data.items.find(item) for item in added.items], np.int64)
        """Of the added items."""
        unlisted = self.places < 0
        self.places[unlisted] = len(data.items) + np.arange(unlisted.sum())
        self.added_at = {place: index for index, place in enumerate(self.places.tolist())}
        self.popularity = np.pad(data.popularity, (0, unlisted.sum()))
        self.untrained = self.popularity[self.places] == 0
        """A mask of the added items. The others are only described anew."""
        self.popularity[self.places] += row_sizes(added.speakers)

    def __len__(self) -> int:
        return len(self.popularity)

    def __getitem__(self, place: int) -> str:
        return self.added.items[self.added_at[place]] if place in self.added_at else self._data.items[place]

    def find(self, id_: str) -> int:
        index = self.added.items.find(id_)
        return int(self.places[index]) if index >= 0 else self._data.items.find(id_)

    def title(self, place: int) -> str | None:
        given = self.added.titles[self.added_at[place]] if place in self.added_at else ""
        return given or (self._data.titles[place] if place < len(self._data.items) else "") or None

    def labels(self, place: int) -> list[str]:
        listed, added = self._data.attributes, self.added.attributes
        if added and place in self.added_at:
            return added.labels_of(self.added_at[place])
        return listed.labels_of(place) if listed and place < len(self._data.items) else []

    def having(self, label: str) -> Array:
        listed, added = self._data.attributes, self.added.attributes
        places = listed.having(label) if listed else self.places[:0]
        return np.append(places[~np.isin(places, self.places)], self.places[added.having(label)]) if added else places

    @cached_property
    def attribute_names(self) -> set[str]:
        return {name for source in (self._data, self.added) if source.attributes for name in source.attributes.names}

    @cached_property
    def order(self) -> Array:
        """Each item's row in a table of the dataset's items followed by the added ones."""
        rows = np.arange(len(self))
        rows[self.places[self.untrained]] = len(self._data.items) + np.flatnonzero(self.untrained)
        return rows

    @cached_property
    def audiences(self) -> Sparse:
        return sp.vstack([self._data.audiences, self.added.audiences], format="csr")[self.order]

    def added_held_by(self, user: int) -> Array:
        places: Array = self.places[row(self._held_by_user, user)] if self.added_at else self.places
        return places

    @cached_property
    def _held_by_user(self) -> Sparse:
        return self.added.audiences.T.tocsr()

    def added_seen_by(self, user: int) -> Array:
        """The added items that a user has, or rated low."""
        places: Array = self.places[row(self._added_by_user, user)] if self.added_at else self.places
        return places

    @cached_property
    def _added_by_user(self) -> Sparse:
        return (self.added.audiences + self.added.low_rated).T.tocsr()


def _read(items: object, titles: object) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Each item's users, and the titles that there are."""
    offered: dict[str, list[str]] = {}
    named: dict[str, str] = {}
    if isinstance(items, Dataset):
        for index in np.flatnonzero(items.popularity).tolist():
            offered[items.items[index]] = [items.users[user] for user in row(items.audiences, index)]
        named = {item: title for item, title in zip(items.items, items.titles, strict=True) if title}
    elif isinstance(items, Mapping):
        for item, users in items.items():
            if isinstance(users, str | bytes) or not isinstance(users, Iterable):
                raise WarmstartError(f"the users of {item!r} must be a list of IDs, such as [{users!r}].")
            offered.setdefault(_id(item), []).extend(map(_id, users))
    else:
        raise WarmstartError(f"{_FORM}, not a {type(items).__name__}. Read a file or a frame with Dataset.load first.")
    if titles is None:
        return offered, named
    if not isinstance(titles, Mapping) or not all(isinstance(title, str) for title in titles.values()):
        raise WarmstartError('titles must map items to text, such as {"new-album": "A New Album"}.')
    return offered, named | {_id(item): _storable(title) for item, title in titles.items()}


def _id(value: Any) -> str:
    try:
        text = _storable(id_text(value))
    except ValueError as error:
        raise WarmstartError(f"{value!r} {error}.") from None
    if not text:
        raise WarmstartError(f"{value!r} is an empty ID. Leave it out.")
    return text


def _storable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise WarmstartError(f"{text!r} is not valid text. Decode it with its own encoding first.") from None
    return text
