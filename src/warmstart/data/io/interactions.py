"""From a table's types, ratings, quantities and removals to the rows of the log."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array
from warmstart.data import vocabulary
from warmstart.data.feedback import PLAIN, RATING, REMOVAL, FeedbackRules, Values
from warmstart.data.io.columns import LABELS, RATINGS, RATINGS_OR_COUNTS, STATUSES, plain
from warmstart.data.io.rows import KeptRows
from warmstart.data.io.table import Column
from warmstart.data.io.values import flag_column, kept_texts, number_column, row_counts
from warmstart.data.ratings import RatingScale, look_like_counts, zero_means_unrated
from warmstart.data.vocabulary import Action, usual_action
from warmstart.errors import WarmstartError, warn

_COUNTS_TIER = len(RATINGS) - 1
_RATED = Action(vocabulary.RATING)


class LogRows(NamedTuple):
    rules: FeedbackRules
    sources: Array | slice
    """It holds the kept row from which each one comes. A row with a type and a rating gives two."""
    types: Array | int
    values: Array | float


class _Actions(NamedTuple):
    """Kept row r has `distinct[codes[r]]`."""

    distinct: list[Action | None]
    codes: Array

    def among(self, action: Action | None) -> Array:
        found: Array = np.array([each == action for each in self.distinct])[self.codes]
        return found


def read_feedback(rows: KeptRows, rules: FeedbackRules) -> LogRows:
    actions = _read_types(rows, rules)
    actions, removed = _read_flags(rows, rules, actions)
    counts, ratings, kind = _read_numbers(rows, rules, actions)
    if ratings is not None and (ratings > 1).any():
        # Beside a view or a purchase, a 0 only fills the cell.
        ratings[(ratings == 0) & ~actions.among(None) & ~actions.among(_RATED)] = np.nan
    rules = _with_scale(rows, replace(rules, values=kind), ratings)
    if actions.distinct == [None] and not removed.any():
        # The usual tables have one type, which then takes no memory.
        if counts is None:
            return LogRows(rules, slice(None), *((PLAIN, np.nan) if ratings is None else (RATING, ratings)))
        if ratings is None and (rules.all_likes or not (counts <= 0).any()):
            return LogRows(rules, slice(None), PLAIN, counts)
    counts, ratings = (np.full(len(rows), np.nan) if each is None else each for each in (counts, ratings))
    signs = np.where(np.isnan(counts), 3, np.sign(np.nan_to_num(counts)) + 1).astype(np.int64)
    by_case = [
        rules.code(action, sign, undone)
        for action in actions.distinct
        for sign in (-1, 0, 1, None)
        for undone in (False, True)
    ]
    types = np.array(by_case, np.int8)[(actions.codes * 4 + signs) * 2 + removed]
    _count_changes(rows, rules, types, (signs < 2) & ~removed & ~actions.among(Action(vocabulary.PURCHASE, True)))
    is_bare = actions.among(None) & np.isnan(counts) & (~np.isnan(ratings) | (kind == "ratings"))
    types[is_bare & ~removed] = RATING
    values = np.where(types == RATING, ratings, counts if rules.all_likes else np.abs(counts))
    values[(types == REMOVAL) | (types == -RATING)] = np.nan
    if not rows.has_read("quantity"):
        # A refund's number may be money, so only a quantity makes it partial.
        values[(types < 0) & (signs == 2)] = np.nan
    twice = np.flatnonzero((types > 0) & (types != RATING) & ~np.isnan(ratings))
    sources = np.append(np.arange(len(rows)), twice) if len(twice) else slice(None)
    return LogRows(
        rules, sources, np.append(types, np.full(len(twice), RATING, np.int8)), np.append(values, ratings[twice])
    )


def _read_types(rows: KeptRows, rules: FeedbackRules) -> _Actions:
    """A column with a vague name, or one of ratings, holds types if it has a word for one."""
    table, found = rows.table, list[tuple[int, Column, list[str]]]()
    others = [] if rules.all_likes else [(2, column) for _, column in table.candidates("rating")]
    for tier, given in (*table.candidates("type"), *others):
        column, texts = kept_texts(given, rows.kept)
        words = (text for text in texts if text and (tier < 2 or not text[-1].isdigit()))
        if any(texts) and (tier <= 0 or any(map(rules.action, words))):
            found.append((tier, column, texts))
    if not found:
        return _Actions([None], np.broadcast_to(np.int64(0), len(rows)))
    rivals = [each for each in found if each[0] == found[0][0]]
    rivals = [each for each in rivals if any(rules.action(text) for text in each[2] if text)] or rivals
    if len(rivals) > 1:
        raise WarmstartError(table.doubt("type", [column for _, column, _ in rivals]))
    ((_, column, texts),) = rivals
    counts = Counter[str]()
    for text, count in zip(texts, row_counts(column).tolist(), strict=True):
        counts[text] += count
    del counts[""]
    try:
        rules.check_known(counts, f"{table.source}, column {column.name!r}")
    except WarmstartError as error:
        raise WarmstartError(f"{error} If the column holds something else, give --column type= with no name.") from None
    rows.used.append(("type", column))
    meanings = (
        f"{word} {count:,} ({rules.meaning(action)})"
        for word, count in counts.most_common()
        if (action := rules.action(word))
    )
    table.notes.append(f"types: {', '.join(meanings)}")
    codes = column.codes[rows.kept]
    return _Actions(
        [*(rules.action(text) if text else None for text in texts), None],
        np.where(codes < 0, len(texts), codes).astype(np.int64),
    )


def _read_flags(rows: KeptRows, rules: FeedbackRules, actions: _Actions) -> tuple[_Actions, Array]:
    """A flag or a status may say that a row was taken back, or that it is a dislike."""
    removed = np.zeros(len(rows), bool)
    for _, column in rows.table.candidates("removed"):
        if plain(column.name) in STATUSES:
            column, texts = kept_texts(column, rows.kept)
            undoing = [bool(text and (action := rules.action(text)) and action.undoes) for text in texts]
            if not (flags := np.array([*undoing, False])[column.codes[rows.kept]]).any():
                continue
        else:
            flags = flag_column(rows.table, column, rows.kept)
        rows.used.append(("removed", column))
        named = usual_action(plain(column.name).removeprefix("is").removesuffix("at"))
        if named is not None and not named.undoes and rules.weights[named.type] < 0:
            actions = _Actions([*actions.distinct, named], np.where(flags, len(actions.distinct), actions.codes))
            rows.counts[f"rows that {column.name!r} makes dislikes"] = int(flags.sum())
        else:
            removed |= flags
            rows.counts[f"rows that {column.name!r} takes back"] = int(flags.sum())
    return actions, removed


def _read_numbers(rows: KeptRows, rules: FeedbackRules, actions: _Actions) -> tuple[Array | None, Array | None, Values]:
    """Return each row's count or quantity, its rating, and what a number without a type is."""
    table, taken = rows.table, {column.name for _, column in rows.used}
    candidates = [each for each in table.candidates("rating") if each[1].name not in taken]
    rivals = [column for tier, column in candidates if tier == candidates[0][0]]
    quantities = [column for _, column in table.candidates("quantity")][:1]
    is_vague = rules.all_likes or (bool(rivals) and candidates[0][0] == _COUNTS_TIER)
    is_named = bool(rivals) and candidates[0][0] < 0
    amounts = number_column(table, quantities[0], rows.kept) if quantities else None
    numbers, fault = None, None
    if len(rivals) > 1 or (rivals and quantities and is_vague and not actions.among(_RATED).any()):
        fault = table.doubt("rating", rivals + quantities * is_vague)
        amounts = amounts if amounts is not None and (amounts < 0).any() else None
    elif rivals:
        try:
            numbers = number_column(table, rivals[0], rows.kept)
        except WarmstartError as error:
            fault = str(error)
    if fault is not None and (is_named or not is_vague):
        raise WarmstartError(f"{fault} To go without ratings, so that a bad one is a like, give --column rating=.")
    if fault is not None:
        table.notes.append(f"ratings are not used ({fault})")
        if not rules.all_likes:
            warn(f"ratings and counts are not used: {fault}")
    rows.used += [("rating", rivals[0])] * (numbers is not None) if rivals else []
    rows.used += [("quantity", quantities[0])] if amounts is not None else []
    otherwise: Values = "counts" if amounts is None else "quantities"
    if numbers is None:
        return amounts, None, otherwise
    name, is_rated = plain(rivals[0].name), actions.among(_RATED)
    is_called_ratings = name in RATINGS[0] | RATINGS[1] and name not in RATINGS_OR_COUNTS
    if rules.min_rating is not None or (
        not rules.all_likes and _are_ratings(name, is_called_ratings, numbers, actions)
    ):
        return amounts, numbers, "ratings"
    if not rules.all_likes and not is_rated.all():
        table.notes.append(f"{rivals[0].name!r} holds counts, so a low one is a like (--min-rating reads ratings)")
    counts = np.where(is_rated, np.nan, numbers) if amounts is None else amounts
    return counts, np.where(is_rated, numbers, np.nan) if is_rated.any() else None, otherwise


def _are_ratings(name: str, is_called_ratings: bool, numbers: Array, actions: _Actions) -> bool:
    """Beside types, a vaguely named number is a price or a duration on all the rows but those of ratings."""
    known = numbers[~np.isnan(numbers)]
    if is_called_ratings:
        return not look_like_counts(known, True)
    if not actions.among(None).all():
        return False
    if name in RATINGS[_COUNTS_TIER] - RATINGS_OR_COUNTS:
        return name == "weight" and set(known.tolist()) == {0, 1}
    return not look_like_counts(known, False)


def _with_scale(rows: KeptRows, rules: FeedbackRules, ratings: Array | None) -> FeedbackRules:
    """Zeros that stand for no rating are blanked in place."""
    if ratings is None:
        is_label = any(role == "rating" and plain(column.name) in LABELS for role, column in rows.used)
        return replace(rules, scale=RatingScale(0.0, 1.0)) if is_label else rules
    if rules.min_rating is None and zero_means_unrated(ratings):
        rows.counts["ratings of 0 taken as unrated, since they far outnumber the low ones"] = int((ratings == 0).sum())
        ratings[ratings == 0], rules = np.nan, replace(rules, zero_is_unrated=True)
    rules = replace(rules, scale=RatingScale.of(ratings))
    if rules.min_rating is not None and not (ratings >= rules.min_rating).any():
        highest = "" if np.isnan(ratings).all() else f" The highest is {np.nanmax(ratings):g}."
        raise WarmstartError(
            f"{rows.table.source}: no rating reaches {rules.min_rating:g}.{highest} Lower --min-rating."
        )
    fate = "set aside" if rules.all_likes else "dislikes (--min-rating moves that threshold)"
    rows.table.notes.append(
        f"ratings are on a scale of {rules.scale.low:g} to {rules.scale.high:g}, and the "
        f"{np.count_nonzero(ratings < rules.threshold):,} under {rules.threshold:g} are {fate}"
    )
    return rules


def _count_changes(rows: KeptRows, rules: FeedbackRules, types: Array, is_not_positive: Array) -> None:
    changed = types[is_not_positive]
    rows.counts["negative quantities, which undo as much"] = int((changed < 0).sum())
    for name, what in (
        (vocabulary.DISLIKE, "negative values, which are dislikes"),
        (vocabulary.IMPRESSION, "zeros, which are no likes"),
    ):
        rows.counts[what] = int((changed == rules.names.index(name)).sum())
