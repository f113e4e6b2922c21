"""Items that events have brought or described, as additions to a model's catalogue."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from warmstart.arrays import Array, from_rows
from warmstart.data.additions import Additions
from warmstart.data.attributes import Attributes
from warmstart.data.dataset import Dataset
from warmstart.data.ids import IdMap, Strings
from warmstart.events import INTERACTION, ITEM, Ledger
from warmstart.pipeline.person import Person


class Arrival(NamedTuple):
    title: str
    labels: list[str]
    users: list[int]
    low_raters: list[int]
    stand_ins: list[int]
    """For its users of whom the model knows nothing."""


def arrival(item: str, data: Dataset, ledger: Ledger, person: Callable[[str], Person], erased: Array) -> Arrival | None:
    """None where the dataset has all that there is to say."""
    place = data.items.find(item)
    listed: tuple[str, list[str]] = "", []
    if place >= 0:
        listed = data.titles[place], data.attributes.labels_of(place) if data.attributes else []
    described = ledger.title(item, listed[0]), ledger.labels(item, listed[1])
    if place >= 0 and data.popularity[place]:
        return None if described == listed else Arrival(*described, [], [], [])
    users, low_raters, stand_ins, facts = set[int](), set[int](), set[int](), ledger.towards(INTERACTION, item)
    for user, fact in sorted(facts.items()):
        holder, liked = person(user), fact.is_liking(data.min_rating)
        if holder.index >= 0 and not fact.removed:
            (users if liked else low_raters).add(holder.index)
        if liked and not holder.is_trained and (options := [each for each in holder.stand_ins if each not in erased]):
            stand_ins.add(next((each for each in options if each not in stand_ins), options[0]))
    met = any(not fact.removed for fact in facts.values())
    if not met and (described == listed if place >= 0 else ledger.find(ITEM, item) is None):
        return None
    return Arrival(*described, sorted(users), sorted(low_raters), sorted(stand_ins - users))


def as_additions(arrivals: Mapping[str, Arrival], data: Dataset) -> Additions:
    ids = sorted(arrivals)
    ordered, width = [arrivals[item] for item in ids], len(data.users)
    return Additions(
        IdMap.of(ids),
        Strings.of(each.title for each in ordered),
        from_rows([each.users for each in ordered], width),
        from_rows([each.low_raters for each in ordered], width),
        Attributes.of([each.labels for each in ordered]),
        from_rows([each.stand_ins for each in ordered], width),
    )
