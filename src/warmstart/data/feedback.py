"""What an interaction means: its type's weight, what undoes it, and which of a pair's rows stand.

Files, frames and events all become rows of the log by these rules.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal, NamedTuple, Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.caching import cached_property
from warmstart.data import vocabulary
from warmstart.data.ratings import RatingScale
from warmstart.data.vocabulary import DEFAULT_WEIGHTS, Action, spelling, usual_action
from warmstart.errors import WarmstartError
from warmstart.events import SEEN_VALUE, Event, interaction_value

# A type's code is its place among the weights, and a row that undoes it has the negative of that.
SEEN, PLAIN, RATING = range(3)
REMOVAL = -PLAIN
MOST_TYPES, LARGEST_WEIGHT, TYPES_SHOWN = 127, 1000, 8
_COUNTED = vocabulary.CART, vocabulary.PURCHASE
UNRATED_FORCE = 0.5
"""A row without a rating overrules no rating."""

Values = Literal["counts", "quantities", "ratings"]


class Row(NamedTuple):
    """It is one row of a pair. Rows sort in the order in which they take effect."""

    time: int
    is_undoing: bool
    type: int
    value: float
    """It is minus infinity where there is none, since NaN would neither sort nor compare."""

    @classmethod
    def of(cls, time: int, code: int, value: float) -> Self:
        return cls(time, code < 0, abs(code), -math.inf if math.isnan(value) else value)


class Preference(NamedTuple):
    """It is what stands of a pair's rows."""

    weight: float = math.nan
    """It is positive for a like, negative for a dislike, zero for an item that was only seen, and otherwise NaN."""
    type: int = PLAIN
    """It is the type of the strongest row."""

    @property
    def is_like(self) -> bool:
        return self.weight > 0

    @property
    def is_met(self) -> bool:
        return not math.isnan(self.weight)


@dataclass(frozen=True, eq=False)
class FeedbackRules:
    weights: Mapping[str, float] = field(default_factory=lambda: {vocabulary.SEEN: 0.0, **DEFAULT_WEIGHTS})
    aliases: Mapping[str, Action] = field(default_factory=dict)
    """These are the site's own words, by their spelling."""
    values: Values = "counts"
    """An untyped row's number, and an event's `weight`, is one of these."""
    min_rating: float | None = None
    scale: RatingScale = field(default_factory=RatingScale)
    zero_is_unrated: bool = False
    all_likes: bool = False
    """Whether an untyped row is a like whatever its number, or under `min_rating` is only seen."""

    def with_weights(self, given: Mapping[str, float | str] | None) -> Self:
        """A word takes a weight, or the meaning of another word."""
        if not isinstance(given, Mapping | None):
            raise WarmstartError('event_weights gives each type a number, such as {"view": 0.2, "dislike": -1}.')
        weights, aliases = dict(self.weights), dict(self.aliases)
        numbers = {str(word).strip(): _weight(word, value) for word, value in (given or {}).items()}
        by_spelling = {spelling(word): word for word in numbers}
        for word, weight in sorted(numbers.items(), key=lambda each: each[0]):
            if numbers[twin := by_spelling[spelling(word)]] != weight:
                raise WarmstartError(f"{word!r} and {twin!r} are read as one type, so give them one weight.")
            if isinstance(weight, float):
                # Another word for a type becomes a type of its own, so that only its rows change.
                name = next((name for name in weights if spelling(name) == spelling(word)), word.casefold())
                name = vocabulary.RATING if self.action(word) == Action(vocabulary.RATING) else name
                weights[name], aliases[spelling(word)] = weight, Action(name)
        rules = replace(self, weights=weights, aliases=dict(aliases))
        for word, other in numbers.items():
            if isinstance(other, str):
                if (action := rules.action(other)) is None:
                    raise WarmstartError(f"the event type {word!r} needs a number or a known type, not {other!r}.")
                aliases[spelling(word)] = action
        if len(weights) > MOST_TYPES:
            raise WarmstartError(
                f"there are over {MOST_TYPES} event types. Give some the meaning of another: NAME=view."
            )
        if min(weights[name] for name in (vocabulary.PLAIN, vocabulary.RATING)) <= 0:
            raise WarmstartError("a plain interaction and a good rating are likes, so their weights must be positive.")
        return replace(rules, aliases=aliases)

    @cached_property
    def names(self) -> list[str]:
        return list(self.weights)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.weights)}

    @cached_property
    def _kinds(self) -> list[str]:
        """By code, the usual type that each one is a word for, or else its own name."""
        return [name if (usual := usual_action(name)) is None or usual.undoes else usual.type for name in self.weights]

    @property
    def threshold(self) -> float:
        return self.scale.threshold if self.min_rating is None else self.min_rating

    def action(self, word: str) -> Action | None:
        action = self.aliases.get(spelling(word)) or usual_action(word)
        return action if action and action.type in self.weights else None

    def check_known(self, counts: Mapping[str, int], source: str, command: str = "") -> None:
        """`counts` has the number of rows for each word."""
        unknown = sorted((-count, word) for word, count in counts.items() if self.action(word) is None)
        if unknown:
            listed = ", ".join(f"{word!r:.60} ({-count:,})" for count, word in unknown[:TYPES_SHOWN])
            more = f" and {len(unknown) - TYPES_SHOWN:,} more" * (len(unknown) > TYPES_SHOWN)
            raise WarmstartError(
                f"{source}: unknown event types, with their counts: {listed}{more}. Give each a weight with "
                f"{command}--event NAME=WEIGHT (`event_weights=` in Python): 1 is a like, 0 says nothing, and -1 is a "
                "dislike. NAME=purchase, say, gives it the meaning of a known type."
            )

    def code(self, action: Action | None, sign: int | None, removed: bool) -> int:
        """The code of a row of this type, or of none, whose count or quantity has this sign."""
        name, undoes = action or Action(vocabulary.PLAIN)
        is_read = not (undoes or removed or (self.all_likes and action is None))
        if sign is not None and is_read and self.weights[name] > 0:
            if sign < 0 and (self.values == "quantities" or self._kinds[self._codes[name]] in _COUNTED):
                name, undoes = vocabulary.PURCHASE if action is None else name, True
            elif sign < 0 or (sign == 0 and action is None):
                name = vocabulary.DISLIKE if sign else vocabulary.IMPRESSION
        return -self._codes[name] if undoes or removed else self._codes[name]

    def rows_of(self, event: Event) -> list[Row]:
        """An event has a row for its action, for its rating, or for both. One of an unknown type has none."""
        if not event.value and not event.removed:
            return [Row(event.time, False, RATING if self.values == "ratings" else PLAIN, -math.inf)]
        if event.value == SEEN_VALUE:
            return [Row.of(event.time, SEEN, math.nan)]
        word, count, rating = event.interaction()
        if self.zero_is_unrated:
            count, rating = count or (None if self.values == "ratings" else count), rating or None
        if (action := word and self.action(word)) is None and word:
            return []
        if action == Action(vocabulary.RATING) or (not action and rating is None and self.values == "ratings"):
            rating = count if rating is None else rating
            code = RATING if not event.removed else -RATING if action else REMOVAL
            return [Row.of(event.time, code, math.nan if rating is None or event.removed else rating)]
        code = self.code(action or None, None if count is None else (count > 0) - (count < 0), event.removed)
        rows = [Row.of(event.time, code, math.nan if count is None else count if self.all_likes else abs(count))]
        if rating is None or code < 0:
            return rows
        return [*rows[: bool(action or count is not None)], Row.of(event.time, RATING, rating)]

    def event_value(self, code: int, value: float) -> str:
        """The value of an event that `rows_of` reads as this row."""
        number = None if math.isnan(value) else value
        if abs(code) == RATING:
            return interaction_value(vocabulary.RATING, None, number)
        return SEEN_VALUE if code == SEEN else interaction_value(self.names[abs(code)], number and abs(number), None)

    def weight(self, code: int, value: float) -> float:
        """A row's weight is zero if it was only seen, and NaN if it says nothing or undoes others."""
        if code == RATING and math.isfinite(value):
            if value < self.threshold:
                return 0.0 if self.all_likes else min(0.0, self.weights[vocabulary.DISLIKE])
            if value == 0 and self.min_rating is None and self.scale.low < 0:
                return 0.0
        return 0.0 if code == SEEN else math.nan if code < 0 else self.weights[self.names[code]] or math.nan

    def standing(self, rows: Sequence[Row]) -> list[int]:
        """The places of the rows that stand, among one pair's sorted rows. They are all likes, or none is.

        A later row overrules those of the opposite sign unless its force is lower. A force is a weight's size, up to 1.
        """
        stand, force, was_like = list[int](), 0.0, False
        for place in self._not_undone(rows):
            row = rows[place]
            if math.isnan(weight := self.weight(row.type, row.value)):
                continue
            own = (
                min(abs(weight) or 1.0, 1.0) if row.type != RATING else 1.0 if row.value > -math.inf else UNRATED_FORCE
            )
            last = rows[stand[-1]] if stand else row
            # At one time a dislike holds, except that of two ratings the higher does.
            is_later = weight <= 0 or row.time > last.time or row.type == last.type
            is_new_rating = row.type == last.type == RATING and own > UNRATED_FORCE
            if stand and (weight > 0) == was_like and not (is_new_rating and weight <= 0):
                stand.append(place)
                force = max(force, own)
            elif not stand or own > force or (own == force and is_later):
                stand, force, was_like = [place], own, weight > 0
        return stand

    def preference(self, rows: Sequence[Row]) -> Preference:
        if len(rows) == 1 and not rows[0].is_undoing:
            weight = self.weight(rows[0].type, rows[0].value)
            return Preference() if math.isnan(weight) else Preference(weight, rows[0].type)
        weights = [(self.weight(rows[at].type, rows[at].value), rows[at].type) for at in self.standing(rows)]
        return Preference(*max(weights, key=lambda each: (abs(each[0]), each[1]))) if weights else Preference()

    def _not_undone(self, rows: Sequence[Row]) -> list[int]:
        """A quantity that is taken back is subtracted from the latest ones, so a part of a purchase can stand."""
        amounts, kinds = dict[int, float](), [self._kinds[row.type] for row in rows]
        for place, row in enumerate(rows):
            if not row.is_undoing:
                amounts[place] = row.value if row.value > 0 else 1.0
                continue
            named = [
                at for at in amounts if row.type == PLAIN or kinds[at] == kinds[place] or self._may_be(rows[at], row)
            ]
            owed = row.value if row.value > 0 and kinds[place] in _COUNTED else math.inf
            while named and owed >= amounts[named[-1]] * (1 - 1e-9):
                owed -= amounts.pop(named.pop())
            if named:
                amounts[named[-1]] -= owed
            elif kinds[place] == vocabulary.PURCHASE:
                amounts = {at: amount for at, amount in amounts.items() if kinds[at] != vocabulary.CART}
        return list(amounts)

    def _may_be(self, row: Row, undoing: Row) -> bool:
        """A row without a type, or a label of 1, may be any full like but a cart."""
        is_untyped = row.type == PLAIN or (row.type == RATING and row.value == self.scale.high == 1)
        return (
            is_untyped
            and undoing.type != RATING
            and (kind := self._kinds[undoing.type]) != vocabulary.CART
            and DEFAULT_WEIGHTS.get(kind, 0) >= 1
        )

    def meaning(self, action: Action) -> str:
        if action.undoes:
            return "undoes the pair's earlier rows" if action.type == vocabulary.PLAIN else f"undoes a {action.type}"
        if action.type == vocabulary.RATING:
            return "goes by its rating"
        weight = self.weights[action.type]
        return f"{'a like' if weight > 0 else 'a dislike'} of weight {abs(weight):g}" if weight else "no like"

    def to_arrays(self) -> Arrays:
        content = vars(self).keys() & self.__dataclass_fields__
        text = json.dumps({name: getattr(self, name) for name in sorted(content)})
        return {"json": np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        content = json.loads(arrays["json"].tobytes())
        aliases = {word: Action(*action) for word, action in content.pop("aliases", {}).items()}
        return cls(aliases=aliases, scale=RatingScale(*content.pop("scale", ())), **content)


def _weight(word: object, value: object) -> float | str:
    try:
        number = float(value) if isinstance(value, Real | str) and not isinstance(value, bool) else math.nan
    except ValueError:
        return str(value)
    if not abs(number) <= LARGEST_WEIGHT:
        raise WarmstartError(
            f"the weight of {word!r} must be from -{LARGEST_WEIGHT} to {LARGEST_WEIGHT}, not {value!r}."
        )
    return number
