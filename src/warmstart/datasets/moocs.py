"""Course enrolments on XuetangX, as their makers published them and as PT-GNN's repository splits them."""

from pathlib import Path

from warmstart.data.dataset import Dataset
from warmstart.datasets.folders import beside
from warmstart.datasets.lines import numbered_lines, parse_lines
from warmstart.datasets.parts import Part, assemble, table_of
from warmstart.errors import WarmstartError

_COLUMNS = {
    "user": "stu_id",
    "item": "course_index",
    "time": "time",
    "rating": "",
    "items.item": "course_index",
    "items.title": "name",
    "items.attributes": "type",
}
_ENROLMENTS = {"user": object, "item": object}


def read(enrolments: Path, min_rating: float | None) -> Dataset:
    """Each row describes its course too, so the one file is also the table of items."""
    _refuse_threshold(min_rating)
    return assemble(Part(enrolments), items=Part(enrolments), columns=_COLUMNS, encoding="gb18030")


def read_ptgnn(warm_users: Path, min_rating: float | None) -> Dataset:
    """The warm users' rows, with the cold users' support and query rows, are the whole dataset."""
    _refuse_threshold(min_rating)
    support, query = beside(warm_users, "support.csv"), beside(warm_users, "query.csv")
    enrolments, notes = [], []
    for path in (warm_users, support, query):
        rows, odd_lines = parse_lines(path, numbered_lines(path), _enrolment, "of the form 'USER,COURSE,1'")
        enrolments += rows
        notes += odd_lines
    source = f"{warm_users}, {support.name} and {query.name}"
    return assemble(Part(source, table_of(enrolments, _ENROLMENTS), notes))


def _enrolment(text: str) -> tuple[str, str]:
    user, course, label = (cell.strip() for cell in text.split(","))
    if not (user.isdigit() and course.isdigit() and label == "1"):
        raise ValueError(text)
    return user, course


def _refuse_threshold(min_rating: float | None) -> None:
    if min_rating is not None:
        raise WarmstartError("the MOOCs enrolments have no ratings. Leave --min-rating (`min_rating=` in Python) out.")
