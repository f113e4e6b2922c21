"""LibraryThing and Epinions, from Julian McAuley's group. Each has been published in two forms."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from warmstart.data.dataset import Dataset
from warmstart.data.ids import id_text
from warmstart.datasets.folders import beside
from warmstart.datasets.lines import Line, finite, numbered_lines, parse_lines
from warmstart.datasets.parts import REVIEWS, TIES, Part, Review, Tie, assemble, table_of

# reviews.txt is a Python script that fills a dictionary. It is parsed, and never run.
_SCRIPT_START = "reviews = {}"
_ASSIGNMENT = re.compile(r"^reviews\[.*?\] = (?=\{)")
_EPINIONS_HEADER = re.compile(r"\W*item\W+user\W+paid\W+time\W+stars\W+words\W*", re.IGNORECASE)
_EPINIONS_ROW = re.compile(r"(?P<item>\S*) (?P<user>\S*) \S* (?P<time>-?\d+) (?P<stars>\d(\.\d+)?)(\s|$)")


def read_librarything(path: Path, min_rating: float | None) -> Dataset:
    edges = beside(path, "edges.txt")
    ties, notes = _read_ties(edges, link=None)
    lines = ((number, text) for number, text in numbered_lines(path) if text.strip() != _SCRIPT_START)
    reviews = _read_dictionaries(path, lines, item_key="work", time_key="unixtime")
    return assemble(reviews, Part(edges, table_of(ties, TIES), notes), min_rating=min_rating)


def read_epinions(path: Path, min_rating: float | None) -> Dataset:
    trust, trusted_by = beside(path, "network_trust.txt"), beside(path, "network_trustedby.txt")
    forward, forward_notes = _read_ties(trust, link=" trust ")
    backward, backward_notes = _read_ties(trusted_by, link=" trustedby ")
    ties = forward + [(truster, trusted) for trusted, truster in backward]
    friends = Part(f"{trust} and {trusted_by.name}", table_of(ties, TIES), forward_notes + backward_notes)
    if path.suffix == ".json":
        reviews = _read_dictionaries(path, numbered_lines(path), item_key="item", time_key="time")
    else:
        reviews = _read_spaced(path)
    return assemble(reviews, friends, directed=True, min_rating=min_rating)


def _read_ties(path: Path, link: str | None) -> tuple[list[Tie], list[str]]:
    """The two names on each line, in the order written. Without a `link`, white space parts them."""

    def parse(text: str) -> Tie:
        first, second = text.split(link)
        return first, second

    return parse_lines(path, numbered_lines(path), parse, f"of the form 'NAME{link or ' '}NAME'")


def _read_dictionaries(path: Path, lines: Iterable[Line], item_key: str, time_key: str) -> Part:
    """Even the files named .json hold Python's notation, with single quotes and None."""

    def parse(text: str) -> Review:
        fields = ast.literal_eval(_ASSIGNMENT.sub("", text.strip()))
        user, item = id_text(fields["user"]), id_text(fields[item_key])
        stars, time = fields.get("stars"), fields.get(time_key)
        return user, item, None if stars is None else finite(stars), None if time is None else _known_time(time)

    form = f"a review: a Python dictionary with 'user' and {item_key!r}, and numbers for 'stars' and {time_key!r}"
    reviews, notes = parse_lines(path, lines, parse, form)
    return Part(path, table_of(reviews, REVIEWS), notes)


def _read_spaced(path: Path) -> Part:
    def parse(text: str) -> Review:
        row = _EPINIONS_ROW.match(text)
        if row is None:
            raise ValueError(text)
        return row["user"], row["item"], float(row["stars"]), _known_time(row["time"])

    # No encoding is documented, and a stray byte in a review's words, which are not read, must not stop the rest.
    lines = numbered_lines(path, errors="backslashreplace")
    rows = _rejoined((number, text) for number, text in lines if not _EPINIONS_HEADER.fullmatch(text))
    reviews, notes = parse_lines(
        path, rows, parse, "a review: item, user, price, time, stars and words, between spaces"
    )
    return Part(path, table_of(reviews, REVIEWS), notes)


def _known_time(value: str | float) -> float | None:
    """Neither site is as old as 1970, so such a time stands for none."""
    return time if (time := finite(value)) > 0 else None


def _rejoined(lines: Iterable[Line]) -> Iterator[Line]:
    """Some rows of epinions.txt break before their stars, and go on in the next line after a space."""
    start, row = 0, ""
    for number, text in lines:
        if row and text.startswith(" ") and not _EPINIONS_ROW.match(row):
            row = row.rstrip() + text
            continue
        if row:
            yield start, row
        start, row = number, text
    if row:
        yield start, row
