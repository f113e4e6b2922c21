"""Opening whatever the caller has as a `Table`: a file, many files, a part of a database, a frame or a matrix."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import duckdb
import scipy.sparse as sp

from warmstart.compute.duck import connect
from warmstart.data.io import containers, frames, parts
from warmstart.data.io.columns import Layout
from warmstart.data.io.delimited import LONGEST_RECORD, LONGEST_ROW, TextOptions, read_delimited, transcode
from warmstart.data.io.header import HEADER_WITHIN_LINES
from warmstart.data.io.json_records import read_json
from warmstart.data.io.table import Table
from warmstart.errors import WarmstartError

_WORKBOOKS, _DATABASES = (".xlsx", ".xlsm"), (".db", ".sqlite", ".sqlite3")
_CONTAINER_PART = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, _WORKBOOKS + _DATABASES))}))#(.*)", re.DOTALL | re.I)


@contextmanager
def open_table(source: Any, kind: str, layout: Layout, options: TextOptions) -> Iterator[Table]:
    """Read the columns that `layout` asks for. Rows can be traced to their lines until the context ends."""
    is_path = isinstance(source, str | os.PathLike)
    label = os.fspath(source) if is_path else f"the {kind} table"
    with TemporaryDirectory(prefix="warmstart-") as scratch, connect(f"{scratch}/spilled") as database:
        with _explained(label):
            if is_path:
                table = _FileReader(database, Path(scratch), layout, options).read(label)
            elif sp.issparse(source) and kind not in ("items", "users"):
                table = frames.read_matrix(source, label, layout)
            elif isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ())):
                table = frames.read_pandas(source, label, layout)
            else:
                table = frames.read_frame(database, source, label, layout)
        if not len(table):
            state = "has no rows of data" if table.columns else "is empty"
            raise WarmstartError(f"{table.source} {state}. Check the export that made it.")
        yield table


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WarmstartError(f"cannot read {label}: {error.strerror or error}. Check the path and the file.") from None
    except (EOFError, zlib.error):
        raise WarmstartError(f"{label} is a truncated or damaged gzip file. Copy or export it again.") from None
    except duckdb.Error as error:
        cause = re.sub(r' in file "[^"]*"', "", str(error).splitlines()[0])
        raise WarmstartError(f"cannot read {label}: {cause} Check that it is whole, or export it again.") from None


@dataclass(frozen=True)
class _FileReader:
    database: duckdb.DuckDBPyConnection
    scratch: Path
    layout: Layout
    options: TextOptions

    def read(self, given: str) -> Table:
        if url := containers.POSTGRES_URL.fullmatch(given):
            with containers.open_postgres(url[1]) as (container, name):
                return self._read_part(container, name, url[2])
        given = re.sub(r"^sqlite:///", "", given)
        if (named := _CONTAINER_PART.fullmatch(given)) and not os.path.isfile(given):  # noqa: PTH113
            return self.read_file(Path(named[1]), named[2])
        path = Path(given)
        if not path.is_dir() and (path.exists() or not re.search(r"[*?\[]", given)):
            return self.read_file(path)
        tables = []
        for file in (files := parts.find_parts(path)):
            with _explained(str(file)):
                reader = replace(self, layout=self.layout.without(list(parts.partitions(file))))
                if len(table := reader.read_file(file)):
                    tables.append(parts.with_partitions(table, file, self.layout))
        if not files:
            raise WarmstartError(f"{given} holds or matches no file of data. Check the path.")
        return parts.joined(tables, given) if tables else Table(given, {})

    def read_file(self, path: Path, part: str = "") -> Table:
        suffix, label = Path(path.name.lower().removesuffix(".gz")).suffix, str(path)
        if not path.stat().st_size and path.is_file():
            return Table(label, {})
        if suffix in (".parquet", ".pq"):
            literal = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
            relation = self.database.read_parquet(literal, hive_partitioning=False)
            return frames.read_relation(relation, self.database, label, self.layout)
        if suffix in _WORKBOOKS + _DATABASES:
            with (containers.open_workbook if suffix in _WORKBOOKS else containers.open_sqlite)(path) as container:
                return self._read_part(container, label, part)
        copy, is_json = Path(mkdtemp(dir=self.scratch)) / "copy", suffix in (".jsonl", ".ndjson", ".json")
        is_array = transcode(path, copy, self.options.encoding, LONGEST_RECORD if is_json else LONGEST_ROW, is_json)
        if is_json:
            return read_json(self.database, copy, label, self.layout, is_array)
        return read_delimited(self.database, copy, label, self.layout, self.options)

    def _read_part(self, container: containers.Container, name: str, part: str) -> Table:
        part = part or self._only_part(container, name)
        container.copy(part, written := Path(mkdtemp(dir=self.scratch)) / "written")
        transcode(written, copy := written.with_name("copy"), "utf-8", LONGEST_ROW, False)
        options = TextOptions(self.options.header, ",", quoting=True)
        return read_delimited(self.database, copy, f"{name}#{part:.60}", self.layout, options)

    def _only_part(self, container: containers.Container, name: str) -> str:
        """It is the only one that there is, or the only one with the wanted columns."""

        def fits(part: str) -> bool:
            return any(map(self.layout.is_header, islice(container.columns(part), HEADER_WITHIN_LINES)))

        every = container.parts()
        if len(fitting := every if len(every) == 1 else [*filter(fits, every)]) == 1:
            return fitting[0]
        raise WarmstartError(
            f"{name} has these tables or sheets: {', '.join(map(repr, fitting or every)) or 'none'}. Name one after "
            "a #, as in shop.db#orders."
        )
