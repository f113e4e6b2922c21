"""What `Recommender.add_items` is given, checked and stated as the events that `update` would take."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from warmstart.data.attributes import name_and_value
from warmstart.data.dataset import Dataset
from warmstart.data.feedback import PLAIN, RATING
from warmstart.data.ids import id_text
from warmstart.data.merging import listed_description
from warmstart.data.vocabulary import DISLIKE
from warmstart.errors import WarmstartError, some_ids, warn
from warmstart.events import (
    ATTRIBUTE,
    EARLIEST,
    INTERACTION,
    ITEM,
    SEEN_VALUE,
    TITLE,
    UNTIMED,
    Event,
    interaction_value,
)
from warmstart.online.state import OnlineState

_FORM = 'add_items takes a Dataset, or each item\'s users, such as {"new-album": ["2", "275"]}'


def addition_events(items: object, titles: object, state: OnlineState) -> list[Event]:
    """A warning names what cannot be added, and the users who may be mistyped."""
    data, catalogue = state.data, state.snapshot().catalogue
    if isinstance(items, Dataset):
        offered, described = _interactions(items), _descriptions(items)
        # A file of titles may list the whole catalogue, so only the items that are new among them are added.
        offered |= {item: [] for item in items.items if item not in offered and catalogue.find(item) < 0}
    else:
        offered, described = _audiences(items), []
    trained = {item for item in offered if (place := data.items.find(item)) >= 0 and data.popularity[place]}
    new = offered.keys() - trained
    fault = f"items that the model was fitted on stay as they are: {some_ids(trained)}. Send their new users as events."
    if not new:
        raise WarmstartError(f"nothing was added; {fault}" if trained else f"no items: {_FORM}.")
    described += _titles(titles)
    interactions = [event for item in sorted(new) for event in offered[item]]
    types = Counter(filter(None, (event.interaction()[0] for event in interactions)))
    data.feedback.check_known(types, "nothing was added", "warmstart refit MODEL ")
    unknown = {user for user in {event.subject for event in interactions} if not state.knows(state.profile(user))}
    erased = set(filter(state.events.erasure, unknown))
    if trained:
        warn(fault)
    if erased:
        warn(f"erased users are ignored: {some_ids(erased)}.")
    if unknown - erased:
        warn(f"users whom the model does not know count as new users: {some_ids(unknown - erased)}. Check their IDs.")
    interactions = [event for event in interactions if event.subject not in erased]
    without_users = new - {event.object for event in interactions if not event.removed}
    return [
        *interactions,
        *(Event(ITEM, item, "", EARLIEST, False) for item in sorted(without_users)),
        *(event for event in described if event.subject in new or _is_added(event.subject, state)),
    ]


def _is_added(item: str, state: OnlineState) -> bool:
    return state.data.items.find(item) < 0 <= state.snapshot().catalogue.find(item)


def _interactions(data: Dataset) -> dict[str, list[Event]]:
    """The rows of a dataset's log, by item. Its own scale decides which of its ratings are dislikes."""
    events, users, items = defaultdict[str, list[Event]](list), list(data.users), list(data.items)
    rules = data.feedback
    for user, item, time, code, value in zip(*(column.tolist() for column in data.log.columns), strict=True):
        weight, number = rules.weight(code, value), None if np.isnan(value) else value
        if weight == 0:
            text = SEEN_VALUE
        elif code == RATING:
            text = interaction_value(DISLIKE if weight < 0 else None, None, None)
        else:
            text = "" if abs(code) == PLAIN else interaction_value(rules.names[abs(code)], number, None)
        events[items[item]].append(Event(INTERACTION, users[user], items[item], time, code < 0, text))
    return dict(events)


def _descriptions(data: Dataset) -> list[Event]:
    def of_item(place: int, item: str) -> Iterator[Event]:
        title, labels = listed_description(place, data)
        if title:
            yield Event(TITLE, item, "", UNTIMED, False, json.dumps(title))
        for name, values in groupby(labels, lambda text: name_and_value(text)[0]):
            yield Event(ATTRIBUTE, item, name, UNTIMED, False, json.dumps(list(values)))

    return [event for place, item in enumerate(data.items) for event in of_item(place, item)]


def _audiences(items: object) -> dict[str, list[Event]]:
    if not isinstance(items, Mapping):
        raise WarmstartError(f"{_FORM}, not a {type(items).__name__}. Read a file or a frame with Dataset.load first.")
    events: dict[str, list[Event]] = {}
    for given, users in items.items():
        if isinstance(users, str | bytes) or not isinstance(users, Iterable):
            raise WarmstartError(f"the users of {given!r} must be a list of IDs, such as [{users!r}].")
        item = _id(given)
        events.setdefault(item, []).extend(Event(INTERACTION, _id(user), item, UNTIMED, False) for user in users)
    return events


def _titles(titles: object) -> list[Event]:
    if titles is None:
        return []
    if not isinstance(titles, Mapping) or not all(isinstance(title, str) for title in titles.values()):
        raise WarmstartError('titles must map items to text, such as {"new-album": "A New Album"}.')
    return [
        Event(TITLE, _id(item), "", UNTIMED, False, json.dumps(_storable(text).strip()))
        for item, text in titles.items()
    ]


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
