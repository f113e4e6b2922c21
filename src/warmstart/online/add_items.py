"""What `Recommender.add_items` is given, checked and stated as facts."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from warmstart.arrays import Array, Sparse, row
from warmstart.data.additions import Catalogue
from warmstart.data.attributes import name_and_value
from warmstart.data.dataset import Dataset
from warmstart.data.ids import id_text
from warmstart.errors import WarmstartError, some_ids, warn
from warmstart.events import ADDED_LIKED, ADDED_LOW, ATTRIBUTE, INTERACTION, TITLE, UNTIMED, Fact

_FORM = 'add_items takes a Dataset, or each item\'s users, such as {"new-album": ["2", "275"]}'


def addition_facts(items: object, titles: object, data: Dataset, catalogue: Catalogue, erased: Array) -> list[Fact]:
    """What cannot be added is named in a warning."""
    offered, named = _read(items, titles)
    earlier = catalogue.added
    if isinstance(items, Dataset):
        if items.weights is not None and items.min_rating is None and data.min_rating is not None:
            warn(
                f"the model was fitted with min_rating {data.min_rating:g}, but here every row counts. To keep "
                "to it, read the new items with --min-rating too."
            )
        # A file of titles may list the whole catalogue, so only strangers among its items are worth a warning.
        unheld = (items.items[index] for index in np.flatnonzero(items.popularity == 0).tolist())
        offered |= {item: [] for item in unheld if catalogue.find(item) < 0}
    audiences = {item: row(earlier.audiences, index).tolist() for index, item in enumerate(earlier.items)}
    audiences = {item: users for item, users in audiences.items() if users}
    facts, trained, unplaced, strangers, gone = [], [], [], set(), set(erased.tolist())
    for item, ids in offered.items():
        if (index := data.items.find(item)) >= 0 and data.popularity[index]:
            trained.append(item)
            continue
        found = {user: data.users.find(user) for user in ids}
        strangers |= {user for user, index in found.items() if index < 0 or index in gone}
        before = audiences.get(item, [])
        joining = sorted({index for user, index in found.items() if user not in strangers} - set(before))
        if data.activity[before + joining].any():
            audiences[item] = before + joining
            facts += [Fact(INTERACTION, data.users[user], item, UNTIMED, False, ADDED_LIKED) for user in joining]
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
    facts += [Fact(TITLE, item, "", UNTIMED, False, json.dumps(named[item])) for item in audiences if item in named]
    if isinstance(items, Dataset):
        low_raters = items.low_rated.T.tocsr()
        for item, users in audiences.items():
            facts += _described(item, items, low_raters, data, gone | set(users))
    return facts


def _described(item: str, offered: Dataset, low_raters: Sparse, data: Dataset, skipped: set[int]) -> Iterator[Fact]:
    """An item's attributes, and the users who rated it low."""
    if (index := offered.items.find(item)) < 0:
        return
    labels = offered.attributes.labels_of(index) if offered.attributes else []
    for name, values in groupby(labels, lambda text: name_and_value(text)[0]):
        yield Fact(ATTRIBUTE, item, name, UNTIMED, False, json.dumps(list(values)))
    for user in map(offered.users.__getitem__, row(low_raters, index).tolist()):
        if (known := data.users.find(user)) >= 0 and known not in skipped:
            yield Fact(INTERACTION, user, item, UNTIMED, False, ADDED_LOW)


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
        raise WarmstartError(f"{value!r:.80} {error}.") from None
    if not text:
        raise WarmstartError(f"{value!r} is an empty ID. Leave it out.")
    return text


def _storable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise WarmstartError(f"{text!r} is not valid text. Decode it with its own encoding first.") from None
    return text
