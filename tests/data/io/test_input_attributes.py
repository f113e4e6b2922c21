"""Reading ratings, play counts and item attributes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import warmstart as ws
from warmstart.data.attributes import labels_in, name_and_value

ROWS = pd.DataFrame({"user": list("aab"), "item": list("xyy")})
TABLE = {
    "item": ["x", "y"],
    "title": ["X", "Y"],
    "tags": [["Loud", "live"], []],
    "year": [1959, None],
    "new": [True, False],
}
EXPECTED = {"x": {"tags=loud", "tags=live", "year=1959", "new=true"}, "y": {"new=false"}}


def attributes(items, **options):
    data = ws.Dataset.load(ROWS, items=items, **options)
    return data.attributes and {
        item: {"=".join(name_and_value(text)) for text in data.attributes.labels_of(index)}
        for index, item in enumerate(data.items)
    }


def test_attributes_are_the_same_from_every_source(tmp_path):
    frame = pl.DataFrame(TABLE)
    frame.write_parquet(tmp_path / "items.parquet")
    frame.write_ndjson(tmp_path / "items.jsonl")
    (tmp_path / "items.csv").write_text('item,title,Tags,year,new\nx,X,"Loud, live",1959.0,TRUE\ny,Y,,,False\n')
    (tmp_path / "rows.csv").write_text("item,tags,year,new\nx,loud,1959,true\nx,live;loud,,\ny,|,,false\n")
    for source in (
        pd.DataFrame(TABLE),
        frame,
        frame.to_arrow(),
        frame.to_pandas(),
        frame.to_pandas(use_pyarrow_extension_array=True),
        *tmp_path.iterdir(),
    ):
        assert attributes(source) == EXPECTED, source


def test_a_comma_is_part_of_a_category():
    assert attributes(pd.DataFrame({"item": ["x"], "category": ["Home, garden"]}))["x"] == {"category=home, garden"}


def test_attribute_columns_can_be_chosen():
    table = pd.DataFrame(TABLE)
    assert attributes(table, columns={"items.attributes": "year, NEW"})["x"] == {"year=1959", "new=true"}
    assert attributes(table, columns={"items.attributes": ""}) is None
    with pytest.raises(ws.WarmstartError, match=r"no column named 'size'.*items\.attributes=NAME"):
        attributes(table, columns={"items.attributes": "size"})


def weights(tmp_path, text, **options):
    (tmp_path / "rows.csv").write_text(text)
    data = ws.Dataset.load(tmp_path / "rows.csv", **options)
    return data.weights and data.weights.values, data.notes[0]


def test_a_repeated_pair_keeps_its_highest_count(tmp_path):
    text = "user;item;plays\na;x;2\na;x;7,5\na;y;\n"
    np.testing.assert_equal(weights(tmp_path, text)[0], [7.5, np.nan])
    assert weights(tmp_path, text, columns={"rating": ""})[0] is None
    assert ws.Dataset.load(sp.csr_array([[0, 3], [4, 0]])).weights.values.tolist() == [3, 4]


@pytest.mark.parametrize("text", ["user,item,plays\na,x,many\n", "user,item,plays,count\na,x,1,2\n"])
def test_counts_that_cannot_be_read_stop_only_a_fit_that_asked_for_them(tmp_path, text):
    with pytest.warns(ws.WarmstartWarning, match="counts are not used"):
        values, note = weights(tmp_path, text)
    assert (values, "ratings are not used" in note) == (None, True)
    with pytest.raises(ws.WarmstartError):
        weights(tmp_path, text, min_rating=1)


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        ("['a', 'b|c']", {"a", "b|c"}),
        ('["a",7]', {"a", "7"}),
        ("[]", set()),
        ("[live] a", {"[live] a"}),
        ("N/A; #DIV/0!; #NAME?; #NULL!; NA", {"na"}),
        (pd.Timestamp("2020-01-31"), {"2020-01-31"}),
        ("\uff2aazz", {"jazz"}),
    ],
)
def test_what_a_cell_holds(cell, values):
    assert attributes(pd.DataFrame({"item": ["x"], "kind": [cell], "other": 1}))["x"] == {"other=1"} | {
        f"kind={value}" for value in values
    }


def test_a_list_of_numbers_too_long_to_print_stays_text():
    assert len(labels_in("size", f"[0x{'f' * 4000}]")) == 1
