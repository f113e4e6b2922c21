"""Every way of writing the same three tables gives the same dataset, and so the same lists."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import contents
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.ids import id_text

TABLES = {
    "interactions": [
        ["user", "item", "rating", "time"],
        ["007", "'til", "4.5", "2024-01-31"],
        ["7", "rockin'", "3.5", "2024-02-01"],
        ["NA", "C#", "5.0", "2024-02-02"],
        ["null", "9007199254740993", "4.0", "2024-02-03"],
        ["#zoë", "a,b;c", "2.5", "2024-02-04"],
        ["7", "C#", "4.0", "2024-02-05"],
    ],
    "friends": [["user", "friend"], ["007", "7"], ["NA", "#zoë"], ["null", "only a friend"]],
    "items": [["item", "title"], ["'til", '"Weird Al", Jr.'], ["C#", "Royce da 5'9\""], ["a,b;c", "Björk | x"]],
}


def text(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def spread(rows):
    return "".join(", ".join(text([[cell]]).strip() for cell in cells) + "\n" for cells in rows)


def respell(rows, change):
    return [rows[0], *([*cells[:2], *map(change, cells[2:])] for cells in rows[1:])]


def json_lines(rows):
    return "".join(json.dumps(dict(zip(rows[0], cells, strict=True))) + "\n" for cells in rows[1:])


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


FILES = {
    "bom.csv": lambda rows: "\ufeff" + text(rows),
    "crlf.csv": lambda rows: text(rows, lineterminator="\r\n"),
    "cr.csv": lambda rows: text(rows, lineterminator="\r"),
    "mixed line ends.csv": lambda rows: text(rows).replace("\n", "\r\n", 2),
    "no last line end.csv": lambda rows: text(rows).rstrip("\n"),
    "zipped.csv.gz": lambda rows: gzip.compress(text(rows).encode()),
    "tabs.tsv": lambda rows: text(rows, delimiter="\t"),
    "tabs without quoting.dat": lambda rows: "".join("\t".join(cells) + "\n" for cells in rows),
    "bars.txt": lambda rows: text(rows, delimiter="|"),
    "spaces.txt": lambda rows: text(rows, delimiter=" "),
    "decimal commas.csv": lambda rows: text(respell(rows, lambda cell: cell.replace(".", ",")), delimiter=";"),
    "quoted decimal commas.csv": lambda rows: text(respell(rows, lambda cell: cell.replace(".", ","))),
    "other dates.csv": lambda rows: text(respell(rows, lambda cell: "/".join(cell.split("-")[::-1]))),
    "all quoted.csv": lambda rows: text(rows, quoting=csv.QUOTE_ALL, delimiter=";"),
    "blank rows.csv": lambda rows: "\n" + text(rows).replace("\n", "\n\n  \n,,,,,\n"),
    "title.csv": lambda rows: 'User item export, "final", by us; 2024\n\n' + text(rows),
    "details above.csv": lambda rows: "Exported,2024-01-01\nRows,6\n" + text(rows),
    "separator line.csv": lambda rows: "sep=;\n" + text(rows, delimiter=";"),
    "reordered columns.csv": lambda rows: text(cells[::-1] for cells in rows),
    "reordered rows.csv": lambda rows: text([rows[0], *rows[:0:-1]]),
    "extra columns.csv": lambda rows: text([["", *rows[0], "source"], *(["1", *cells, "a\nb"] for cells in rows[1:])]),
    "trailing separator.csv": lambda rows: text([*cells, ""] for cells in rows),
    "spaces around.csv": lambda rows: text([f" {cell}\u00a0" for cell in cells] for cells in rows),
    "space after separator.csv": spread,
    "header spelling.CSV": lambda rows: text([[f"{name.title()} " for name in rows[0]], *rows[1:]]),
    "joined twice.csv": lambda rows: ("\ufeff" + text(rows)) * 2,
    "decomposed accents.csv": lambda rows: text(rows).replace("ë", "e\u0308"),
    "a[1]*?'.csv": text,
    "rows.jsonl": json_lines,
    "rows.jsonl.gz": lambda rows: gzip.compress(("\ufeff" + json_lines(rows).replace("\n", "\r\n\r\n")).encode()),
    "a[1]*?'.parquet": lambda rows: frame(rows).to_parquet(),
}
FRAMES = {
    "pandas": frame,
    "pandas objects": lambda rows: frame(rows).astype(object),
    "pandas categories": lambda rows: frame(rows).astype("category"),
    "pandas index": lambda rows: frame(rows).set_index(rows[0][0]),
    "polars": lambda rows: pl.from_pandas(frame(rows)),
    "arrow": lambda rows: pa.Table.from_pandas(frame(rows)),
}


def load(folder, name, render, **options):
    paths = {}
    for kind, rows in TABLES.items():
        content = render(rows)
        paths[kind] = folder / f"{kind} {name}"
        paths[kind].write_bytes(content if isinstance(content, bytes) else content.encode())
        # What the name would match if it were taken for a pattern.
        (folder / f"{kind} a1xx'{paths[kind].suffix}").write_text("user,item\nwrong,file\n")
    return ws.Dataset.load(**paths, min_rating=3, **options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load(tmp_path_factory.mktemp("clean"), "clean.csv", text)


def assert_same(data, clean, times=True):
    assert contents(data) == contents(clean)
    for name, array in clean.to_arrays().items():
        if times or name != "log.times":
            assert np.array_equal(data.to_arrays()[name], array, equal_nan=True), name


def test_the_clean_files_are_read_as_written(clean):
    interactions, friends, titles = contents(clean)
    assert interactions == {(user, item) for user, item, rating, _ in TABLES["interactions"][1:] if rating != "2.5"}
    assert friends == {pair for a, b in TABLES["friends"][1:] for pair in ((a, b), (b, a))}
    assert {item: title for item, title in titles.items() if title} == dict(TABLES["items"][1:])


@pytest.mark.parametrize("name", FILES)
def test_a_file_in_another_form_gives_the_clean_result(clean, tmp_path, name):
    assert_same(load(tmp_path, name, FILES[name]), clean)


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_gives_the_clean_result(clean, name):
    assert_same(ws.Dataset.load(**{kind: FRAMES[name](rows) for kind, rows in TABLES.items()}, min_rating=3), clean)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_an_option_that_the_error_names(clean, tmp_path, encoding):
    def render(rows):
        return text(rows).encode(encoding)

    with pytest.raises(ws.WarmstartError, match=rf"line {6 if encoding == 'cp1252' else 1}: .*--encoding"):
        load(tmp_path, "a.csv", render)
    assert_same(load(tmp_path, "a.csv", render, encoding=encoding), clean)


def test_no_header_is_an_option_that_the_error_names(clean, tmp_path):
    with pytest.raises(ws.WarmstartError, match="--no-header"):
        load(tmp_path, "a.csv", lambda rows: text(rows[1:]))
    assert_same(load(tmp_path, "a.csv", lambda rows: text(rows[1:], delimiter="\t"), header=False), clean, times=False)


def test_under_no_header_a_file_with_a_header_keeps_it(clean, tmp_path):
    assert_same(load(tmp_path, "a.csv", lambda rows: text(rows[len(rows[0]) > 2 :]), header=False), clean, times=False)


def test_a_separator_can_be_given(clean, tmp_path):
    assert_same(
        load(tmp_path, "a.dat", lambda rows: text(rows, delimiter="~").replace("~", "::"), separator="::"), clean
    )


awkward_ids = st.text("ab07 ,;|\t\"'#\\é", min_size=1, max_size=5).filter(lambda id_: any(map(str.isalnum, id_)))


@given(st.lists(st.tuples(awkward_ids, awkward_ids), min_size=1, max_size=6), st.sampled_from(",;|\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("round") / "rows.csv"
    path.write_text(text([("user", "item"), *rows], delimiter=separator), encoding="utf-8")
    assert contents(ws.Dataset.load(path))[0] == {(id_text(user), id_text(item)) for user, item in rows}
