"""An export in many files: a folder of them, or a pattern."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

import numpy as np

from warmstart.data.io.columns import Layout, is_text, plain
from warmstart.data.io.table import Column, Table
from warmstart.data.io.values import whole_floats_as_ids
from warmstart.errors import WarmstartError

_NOT_DATA = (".crc", ".md", ".xml", ".yaml", ".yml", ".ini")
_NOT_PARTS = "readme", "license", "manifest", "thumbs.db"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_parts(path: Path) -> list[Path]:
    """Hidden files are left out, as are those like `_SUCCESS` that a job leaves beside its data."""
    if path.is_dir():
        found = [each for each in path.rglob("*") if not any(name[0] in "._~" for name in each.relative_to(path).parts)]
        found = [each for each in found if not each.name.lower().startswith(_NOT_PARTS)]
    else:
        found = [Path(each) for each in glob.glob(str(path), recursive=True) if Path(each).name[0] not in "_~"]  # noqa: PTH207
    return sorted(each for each in found if each.is_file() and each.suffix.lower() not in _NOT_DATA)


def partitions(path: Path) -> dict[str, str]:
    """A folder such as `event=purchase` holds a column that its files lack."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {name: unquote(value) for name, equals, value in pairs if equals}


def with_partitions(table: Table, path: Path, layout: Layout) -> Table:
    values = {name: value for name, value in partitions(path).items() if name not in table.names}
    names = list(values)
    named = {role.name: at for role in layout.incidental if role.required for at in role.candidates(names)}
    columns = {
        key: Column(names[at], [values[names[at]]], np.full(len(table), -(values[names[at]] == _NULL_PARTITION)))
        for key, at in (named | layout.match_others(names, named.values())).items()
    }
    return Table(table.source, table.columns | columns, [*table.names, *names], table.place, table.notes)


def _check_same_roles(tables: Sequence[Table]) -> None:
    for role in ("type", "rating", "quantity", "time", "friends.status"):
        found = [
            (table, names) for table in tables if (names := {plain(each.name) for _, each in table.candidates(role)})
        ]
        for table, names in found:
            if not names & found[0][1]:
                _refuse(found[0][0], min(found[0][1]), table, min(names))


def _refuse(table: Table, name: str, other: Table, other_name: str) -> NoReturn:
    raise WarmstartError(
        f"{table.source} has {name!r} where {other.source} has {other_name!r}. Give the columns one name, or name only "
        "the parts of one table, by a pattern such as 'events*.csv'."
    )


def joined(tables: Sequence[Table], label: str) -> Table:
    """A column that only some parts have is blank in the others."""
    _check_same_roles(tables)
    tables = [
        replace(each, columns={key.casefold(): column for key, column in each.columns.items()}) for each in tables
    ]
    starts, columns = np.cumsum([0, *map(len, tables)]), {}
    for key in dict.fromkeys(key for table in tables for key in table.columns):
        first, *others = having = [table for table in tables if key in table.columns]
        for other in others:
            if plain(other.columns[key].name) != plain(first.columns[key].name):
                _refuse(first, first.columns[key].name, other, other.columns[key].name)
        moments = [each for table in having if (each := table.columns[key].moments) is not None]
        if len(moments) == len(tables):
            columns[key] = Column.of_moments(first.columns[key].name, np.concatenate(moments))
            continue
        index, values, codes = dict[tuple[type, object], int](), list[object](), np.full(starts[-1], -1, np.int32)
        for start, table in zip(starts, tables, strict=False):
            if (column := table.columns.get(key)) is not None:
                column, places = column.spelt(), []
                for value in (
                    whole_floats_as_ids(column.values, column.name)
                    if not is_text(key) and key != "items.title"
                    else column.values
                ):
                    hashable = repr(value) if isinstance(value, list | dict) else value
                    places.append(index.setdefault((type(value), hashable), len(values)))
                    values += [value] * (places[-1] == len(values))
                codes[start : start + len(table)] = np.array([*places, -1])[column.codes]
        columns[key] = Column(having[0].columns[key].name, values, codes)

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{tables[part].place(row - int(starts[part]))} of {tables[part].source}"

    names = list(dict.fromkeys(name for table in tables for name in table.names))
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return Table(label, columns, names, place, [f"files: {len(tables):,}", *notes])
