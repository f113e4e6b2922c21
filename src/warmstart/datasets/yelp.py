"""The Yelp Open Dataset. Its files are streamed, so that only the few fields that are used take memory."""

import json
import sys
from collections.abc import Set
from datetime import UTC, datetime
from pathlib import Path

from warmstart.data.dataset import Dataset
from warmstart.data.ids import id_text
from warmstart.datasets.folders import beside
from warmstart.datasets.lines import finite, numbered_lines, parse_lines
from warmstart.datasets.parts import REVIEWS, TIES, UNPACK_AGAIN, Part, Review, assemble, table_of
from warmstart.errors import WarmstartError

_BUSINESSES = dict.fromkeys(("item", "name", "categories", "city", "state"), object)


def read(path: Path, min_rating: float | None) -> Dataset:
    users = beside(path, path.name.replace("review", "user"))
    businesses = _read_businesses(beside(path, path.name.replace("review", "business")))
    reviews = _read_reviews(path)
    reviewers = set(reviews.rows["user"])
    return assemble(reviews, _read_friends(users, reviewers), businesses, min_rating=min_rating)


def _read_reviews(path: Path) -> Part:
    def parse(text: str) -> Review:
        fields = json.loads(text)
        # Millions of rows repeat their IDs, so each is held once.
        user, item = sys.intern(fields["user_id"]), sys.intern(fields["business_id"])
        time = datetime.fromisoformat(fields["date"]).replace(tzinfo=UTC)
        return user, item, finite(fields["stars"]), time.timestamp()

    form = "a JSON object with a user_id, a business_id, stars and a date"
    reviews, notes = parse_lines(path, numbered_lines(path), parse, form)
    return Part(path, table_of(reviews, REVIEWS), notes)


def _read_businesses(path: Path) -> Part:
    def parse(text: str) -> tuple[str, str, list[str], str, str]:
        fields = json.loads(text)
        item, categories = id_text(fields["business_id"]), _entries(fields["categories"])
        name, city, state = (str(fields[key] or "") for key in ("name", "city", "state"))
        return item, name, categories, city, state

    form = "a JSON object with a business_id, a name, categories, a city and a state"
    businesses, notes = parse_lines(path, numbered_lines(path), parse, form)
    return Part(path, table_of(businesses, _BUSINESSES), notes)


def _read_friends(path: Path, reviewers: Set[str]) -> Part:
    """The lists also name friends outside the dataset, of whom nothing else is known. They are left out."""

    def parse(text: str) -> tuple[str, list[str], int]:
        fields = json.loads(text)
        user, named = id_text(fields["user_id"]), _entries(fields["friends"])
        return user, [sys.intern(friend) for friend in named if friend in reviewers], len(named)

    users, notes = parse_lines(path, numbered_lines(path), parse, "a JSON object with a user_id and friends")
    ties = [(user, friend) for user, friends, _ in users for friend in friends]
    if not ties:
        raise WarmstartError(f"{path} names no friend who wrote one of the reviews. {UNPACK_AGAIN}")
    dropped = sum(named for _, _, named in users) - len(ties)
    return Part(path, table_of(ties, TIES), [*notes, f"ties to friends without a review dropped: {dropped:,}"])


def _entries(value: str | list[str] | None) -> list[str]:
    """Yelp documents arrays, but its later files hold text with commas, and "None" for no friends."""
    entries = value.split(",") if isinstance(value, str) else value or []
    return [entry for entry in map(str.strip, entries) if entry not in ("", "None")]
