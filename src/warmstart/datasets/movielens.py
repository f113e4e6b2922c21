"""MovieLens, in its three generations of files."""

from collections.abc import Callable
from pathlib import Path

from warmstart.data.dataset import Dataset
from warmstart.datasets.folders import beside
from warmstart.datasets.lines import numbered_lines, parse_lines
from warmstart.datasets.parts import Part, assemble, table_of

_Movie = tuple[str, str, list[str]]

_MOVIES = dict.fromkeys(("item", "title", "genres"), object)
_BY_POSITION = {"user": "1", "item": "2", "rating": "3", "time": "4"}
_BY_NAME = {
    "user": "userId",
    "item": "movieId",
    "rating": "rating",
    "time": "timestamp",
    "items.title": "title",
    "items.attributes": "genres",
}
_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


def read_100k(ratings: Path, min_rating: float | None) -> Dataset:
    form = "a movie: an ID, a title, two dates, a link and 19 flags of 0 or 1, between bars"
    movies = _read_movies(beside(ratings, "u.item"), "latin-1", _flagged_movie, form)
    return assemble(Part(ratings), items=movies, min_rating=min_rating, columns=_BY_POSITION, header=False)


def read_dat(ratings: Path, min_rating: float | None) -> Dataset:
    """The 1M release is in Latin-1, and has users.dat. The 10M release is in UTF-8, and does not."""
    encoding = "latin-1" if ratings.with_name("users.dat").exists() else "utf-8"
    movies = _read_movies(beside(ratings, "movies.dat"), encoding, _listed_movie, "of the form 'ID::TITLE::GENRES'")
    return assemble(
        Part(ratings), items=movies, min_rating=min_rating, columns=_BY_POSITION, header=False, separator="::"
    )


def read_csv(ratings: Path, min_rating: float | None) -> Dataset:
    movies = Part(beside(ratings, "movies.csv"))
    return assemble(Part(ratings), items=movies, min_rating=min_rating, columns=_BY_NAME)


def _read_movies(path: Path, encoding: str, parse: Callable[[str], _Movie], form: str) -> Part:
    movies, notes = parse_lines(path, numbered_lines(path, encoding), parse, form)
    return Part(path, table_of(movies, _MOVIES), notes)


def _flagged_movie(text: str) -> _Movie:
    item, title, _release, _video_release, _link, *flags = text.strip().split("|")
    if not (item.isdigit() and set(flags) <= {"0", "1"}):
        raise ValueError(text)
    return item, title, [genre for genre, flag in zip(_GENRES_100K.split(), flags, strict=True) if flag == "1"]


def _listed_movie(text: str) -> _Movie:
    item, title, genres = text.strip().split("::")
    if not item.isdigit():
        raise ValueError(text)
    return item, title, genres.split("|")
