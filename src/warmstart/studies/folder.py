"""A study's folder: what it was begun with, and a file for each finished run.

`docs/studies.md` describes the format. Any change that an older reader would misread needs a new version.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from warmstart.arrays import Array
from warmstart.errors import WarmstartError
from warmstart.persistence.files import FileKind, check_writable, make_folder, replacing, starts_like, write_atomically

FORMAT_VERSION = 1
MANIFEST, RUNS = "folder.json", "runs"
_VERSION_KEY, _NOTES_KEY = "warmstart_study", b"warmstart"
_TEXT, _RUN = FileKind("the study", starts_like(rb"[^\0]*\Z")), FileKind("the study", starts_like(b"PAR1"))


class Sheet(NamedTuple):
    """What one model scored with one seed."""

    marks: dict[str, dict[str, Array]]
    """By scenario: `case`, the sorted indices of its users or items, and each metric's values."""
    notes: dict[str, Any]


class Folder:
    def __init__(self, path: Path, terms: Mapping[str, Any]) -> None:
        """`terms` are what all the studies in one folder must share, since they share their tuning and their runs."""
        self.path = path
        try:
            make_folder(path / RUNS)
        except OSError as error:
            raise WarmstartError(f"cannot write the study to {path}: {error.strerror}. Name a folder.") from None
        check_writable(path / MANIFEST, _TEXT)
        if (path / MANIFEST).exists():
            self._check(terms)
        else:
            self.write(MANIFEST, json.dumps({_VERSION_KEY: FORMAT_VERSION, **terms}, indent=2) + "\n")

    def _check(self, terms: Mapping[str, Any]) -> None:
        try:
            stored = json.loads((self.path / MANIFEST).read_bytes())
            is_newer = stored[_VERSION_KEY] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError, RecursionError):
            raise WarmstartError(f"{self.path / MANIFEST} is not a study's. Choose another folder.") from None
        if is_newer:
            raise WarmstartError(f"{self.path} holds a study from a newer warmstart. Upgrade warmstart.")
        if differing := [name for name, value in terms.items() if stored.get(name) != value]:
            raise WarmstartError(
                f"{self.path} holds a study that differs in its {differing[0]}: see {MANIFEST} there. "
                "Repeat its settings to resume it, or choose another folder."
            )

    def write(self, name: str, text: str) -> None:
        write_atomically(self.path / name, text.encode(errors="backslashreplace"), _TEXT)

    def run_path(self, run: Mapping[str, Any]) -> Path:
        """`run` is all that the result depends on, beside the folder's terms."""
        digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()
        return self.path / RUNS / f"{digest[:16]}.parquet"


def write_sheet(path: Path, sheet: Sheet) -> None:
    """Half precision keeps the files small, and moves a mean by far less than its interval."""
    tables = [
        pa.table(
            {"scenario": pa.repeat(scenario, len(columns["case"]))}
            | {name: values.astype(np.int32 if name == "case" else np.float16) for name, values in columns.items()}
        )
        for scenario, columns in sheet.marks.items()
    ]
    notes = sheet.notes | {"metrics": {scenario: list(columns) for scenario, columns in sheet.marks.items()}}
    table = pa.concat_tables(tables, promote_options="default").replace_schema_metadata({_NOTES_KEY: json.dumps(notes)})
    options = {
        "use_dictionary": [name for name in table.column_names if name != "case"],
        "column_encoding": {"case": "DELTA_BINARY_PACKED"},
    }
    with replacing(path, _RUN) as draft:
        parquet.write_table(table, draft, compression="zstd", write_page_checksum=True, **options)


def read_sheet(path: Path) -> Sheet:
    try:
        table = parquet.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True).read()
        notes, scenarios = json.loads(table.schema.metadata[_NOTES_KEY]), table["scenario"].to_numpy()
        marks = {
            scenario: {name: table[name].to_numpy()[scenarios == scenario] for name in names}
            for scenario, names in notes.pop("metrics").items()
        }
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise WarmstartError(f"the run {path} cannot be read. Delete it, and it is run again.") from None
    return Sheet(marks, notes)
