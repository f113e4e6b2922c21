"""Exports as shops, databases and jobs really write them."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest
from helpers import contents, ids, pairs

import warmstart as ws
from warmstart.data.attributes import name_and_value

RECORDS = [
    {"user": "007", "item": 1, "event": "like", "time": "2024-05-01 00:00:00"},
    {"user": "7", "item": 1, "event": "dislike", "time": "2024-05-02 00:00:00"},
    {"user": "zoë", "item": 22, "event": "like", "time": "2024-05-03 00:00:00"},
]
FRAME = pd.DataFrame(RECORDS)
MAY_1 = datetime(2024, 5, 1, tzinfo=UTC).timestamp()


def assert_right(source, **options):
    data = ws.Dataset.load(source, **options)
    assert contents(data)[0] == {("007", "1"), ("zoë", "22")}
    assert pairs(data.dislikes, data.users, data.items) == {("7", "1")}
    assert data.times.values.tolist() == [MAY_1, MAY_1 + 2 * 86400]
    return data


@pytest.fixture
def write(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("content", [RECORDS, {"count": 3, "data": RECORDS}])
def test_a_json_array(write, content, indent):
    assert_right(write("\ufeff\n" + json.dumps(content, indent=indent), "rows.json"))


@pytest.mark.parametrize(
    ("text", "message"),
    [('[{"user": 1, "item": 2}, 3]', "record 2: not an object"), ('[{"user": 1', "whole"), ("[]", "is empty")],
)
def test_a_broken_json_array(write, text, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.Dataset.load(write(text, "rows.json"))


def test_a_folder_or_a_pattern_of_parts(write, tmp_path):
    write(FRAME[:1].to_csv(index=False), "csv/part-0.csv")
    write(FRAME[1:].iloc[:, ::-1].to_csv(index=False), "csv/part-1.csv")
    for name, text in {"part-2.csv": "user,item\n", "part-3.csv": "", "_SUCCESS": "", ".part-0.csv.crc": "x"}.items():
        write(text, f"csv/{name}")
    FRAME.to_parquet(tmp_path / "parquet", partition_cols=["event"])
    for source in ("csv", "csv/part-*.csv", "parquet", "parquet/*/*.parquet"):
        assert "files: 2" in assert_right(tmp_path / source).notes[0]
    write('user,item\na,b\nc,"d\ne"\n', "csv/part-4.csv")
    with pytest.raises(ws.WarmstartError, match=r"line 3 of .*part-4\.csv"):
        ws.Dataset.load(tmp_path / "csv")
    write("customer,item\na,b\n", "csv/part-4.csv")
    with pytest.raises(ws.WarmstartError, match=r"has 'user' where .*part-4\.csv has 'customer'"):
        ws.Dataset.load(tmp_path / "csv")
    with pytest.raises(ws.WarmstartError, match="matches no file"):
        ws.Dataset.load(tmp_path / "*.tsv")


def test_a_spreadsheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "shop.xlsx"
    book.active.append(["About this export"])
    sheet = book.create_sheet("Events")
    for row in (["Exported for you"], [], list(FRAME)):
        sheet.append(row)
    for row in RECORDS:
        sheet.append([row["user"], float(row["item"]), row["event"], datetime.fromisoformat(row["time"])])
    book.save(path)
    assert_right(path)
    book.copy_worksheet(sheet).append(["ann", 12345678901234567890, "like"])
    book.save(path)
    assert_right(f"{path}#Events")
    with pytest.warns(ws.WarmstartWarning, match="rounded IDs"):
        ws.Dataset.load(f"{path}#Events Copy")
    for source, message in ((path, "'Events', 'Events Copy'. Name one"), (f"{path}#Sales", "no sheet 'Sales'")):
        with pytest.raises(ws.WarmstartError, match=message):
            ws.Dataset.load(source)
    path.write_text("user,item\na,b\n")
    with pytest.raises(ws.WarmstartError, match=r"not a whole \.xlsx"):
        ws.Dataset.load(path)


def test_a_table_or_a_query_in_either_database(store, command, tmp_path):
    is_sqlite = store.startswith("sqlite")
    with closing(
        sqlite3.connect(store.removeprefix("sqlite:///")) if is_sqlite else psycopg.connect(store)
    ) as database:
        database.execute('CREATE TABLE "my events" ("user" text, item int, event text, "time" timestamp)')
        database.execute("CREATE TABLE products (id int, title text)")
        database.execute("INSERT INTO products VALUES (1, 'One, \"only\"'), (22, NULL)")
        for row in [*RECORDS, RECORDS[0] | {"user": None}]:
            database.execute(
                f'INSERT INTO "my events" VALUES ({",".join(["?" if is_sqlite else "%s"] * 4)})', [*row.values()]
            )
        database.commit()
    query = f"{store}#SELECT * FROM \"my events\" WHERE event LIKE '%like' AND item / 1 > 0;"
    for source in (store, f"{store}#my events", query):
        data = assert_right(source, items=f"{store}#products")
        assert list(data.titles) == ['One, "only"', ""] and (
            is_sqlite or store.split(":")[2].split("@")[0] not in str(data.notes)
        )
    assert (
        "2 interactions, 1 dislikes" in command("fit", query, "--model", "popularity", "--out", tmp_path / "m").stderr
    )
    for part in ("orders", "WITH gone AS (SELECT 1) DELETE FROM products RETURNING id, title"):
        with pytest.raises(ws.WarmstartError, match="cannot read"):
            ws.Dataset.load(FRAME, items=f"{store}#{part}")
    assert ws.Dataset.load(FRAME, items=f"{store}#products").titles[0] == 'One, "only"'


def attributes(data, item):
    return {"=".join(name_and_value(text)) for text in data.attributes.labels_of(data.items.find(item))}


def test_recboles_atomic_files(write):
    rows = write(
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\na\tx\t5\t1714521600\nb\ty\t1\t1714521601\n",
        "m.inter",
    )
    items = write("item_id:token\tmovie_title:token_seq\tclass:token_seq\nx\tHot Tea\tWar Drama\n", "m.item")
    data = ws.Dataset.load(rows, write("source_id:token\ttarget_id:token\na\tb\n", "m.net"), items)
    assert contents(data) == ({("a", "x")}, {("a", "b"), ("b", "a")}, {"x": "Hot Tea", "y": ""})
    assert (attributes(data, "x"), data.times.values.tolist()) == ({"class=war", "class=drama"}, [MAY_1])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "# A toy network. An edge from A to B means user A follows B.\n# Nodes: 2\n# FromNodeId\tToNodeId\na\tb\n",
            {},
        ),
        ("# from to\na\tb\n", {}),
        ("#user,friend\na,b\n", {}),
        ("# Each user and friend\n" * 40 + "user,friend\na,b\n", {}),
        ("% asym unweighted\n% 1 2 2\na b\n", {"header": False}),
    ],
)
def test_comment_lines_are_a_title(write, text, options):
    data = ws.Dataset.load(pd.DataFrame({"user": [*"ab"], "item": "x"}), write(text), directed=True, **options)
    assert contents(data)[1] == {("a", "b")}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('tags\nx,"{bread,hot,""whole grain"",NULL}"', {"tags=bread", "tags=hot", "tags=whole grain"}),
        ('size\nx,"[s, m]"', {"size=s", "size=m"}),
        ("size,kind\nx,{},\\N\ny,{s},a", set()),
        ('genre\nx,"Action, Comedy"', {"genre=action", "genre=comedy"}),
        ('style\nx,"Folk, Rock"\ny,Rock', {"style=folk", "style=rock", "style=folk, rock"}),
        ('city\nx,"Paris, France"\ny,"Lyon, France"', {"city=paris, france"}),
    ],
)
def test_cells_with_several_values(write, text, values):
    assert (
        attributes(ws.Dataset.load(write("user,item\na,x\n"), items=write(f"item,{text}\n", "items.csv")), "x")
        == values
    )


@pytest.mark.parametrize(
    "columns", ["retired\nx,true\ny,false", "is_hidden\nx,1\ny,", "active\nx,no\ny,", "status\nx,Discontinued\ny,new"]
)
def test_a_retired_item_is_listed_only_once_an_event_brings_it_back(write, columns, tmp_path):
    data = ws.Dataset.load(write("user,item\na,x\nb,x\nb,y\n"), items=write(f"item,{columns}\n", "items.csv"))
    ws.fit(data, "popularity").save(tmp_path / "model")
    model = ws.load(tmp_path / "model").update(items=[{"item": "x", "title": "New"}, {"item": "a", "retired": True}])
    assert ids(model.recommend()) == ids(model.refit().recommend()) == ["y"]
    assert (
        ids(model.update(items=[{"item": "x", "retired": False}]).recommend())
        == ids(model.refit().recommend())
        == [*"xy"]
    )


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("user_id,artist,track_name", "'artist' or 'track_name'"),
        ("username,account_id,product_id", "'account_id' or 'username'"),
        ("user,item,stars,score", "'stars' or 'score'"),
    ],
)
def test_columns_that_could_each_be_the_one_are_refused_with_the_choices(write, header, message):
    with pytest.raises(ws.WarmstartError, match=f"could be {message}.*--column"):
        ws.Dataset.load(write(f"{header}\n{','.join('1' * len(header.split(',')))}\n"))


@pytest.mark.parametrize("header", ["user_id,artist_id,username,artist_name", "customer_id,track_id,email,album_name"])
def test_a_name_beside_its_id_is_no_rival_and_is_named_as_unread(write, header):
    data = ws.Dataset.load(write(f"{header}\na,x,Ann,Ex\n"))
    assert contents(data)[0] == {("a", "x")} and "not read: '{}', '{}'".format(*header.split(",")[2:]) in data.notes[0]


def test_a_weight_beside_a_quantity_is_in_doubt_but_a_return_still_counts(write):
    with pytest.warns(ws.WarmstartWarning, match="'weight' or 'quantity'"):
        assert ws.Dataset.load(write("user,item,quantity,weight\na,x,1,2500\na,y,9,2\n")).weights is None
        assert contents(ws.Dataset.load(write("user,item,quantity,weight\na,x,1,5\na,y,1,2\na,y,-1,2\n")))[0] == {
            ("a", "x")
        }


def test_ids_that_a_database_a_frame_or_a_spreadsheet_has_changed(write):
    with pytest.warns(ws.WarmstartWarning, match="'NULL' is taken for one ID, which 2 rows have"):
        assert list(ws.Dataset.load(write("user,item\n\\N,x\nNULL,x\nNULL,y\na,x\nb,\\N\n")).users) == ["NULL", "a"]
    with pytest.warns(ws.WarmstartWarning, match=r"rounded IDs such as '9\.78044E\+12'"):
        ws.Dataset.load(write("user,item\na,9.78044E+12\n"))
    data = ws.Dataset.load(write("user,item\n17001.0,1.0\n17002.0,1.5\n,2.0\n"))
    assert contents(data)[0] == {("17001", "1.0"), ("17002", "1.5")}


@pytest.mark.parametrize("cell", ["#N/A", "#VALUE!", "-", "\\N", "five"])
def test_one_bad_rating_is_one_unknown_value(write, cell):
    data = ws.Dataset.load(write(f"user,item,rating\na,x,{cell}\na,y,4\na,z,1\n"))
    np.testing.assert_equal(data.weights.values, [np.nan, 4])
    assert data.dislikes.nnz == 1 and (cell != "five" or "such as 'five' in line 2: 1" in data.notes[0])


@pytest.mark.parametrize(
    "cell",
    [
        "0001-01-01T00:00:00Z",
        "0000-00-00 00:00:00",
        "1970-01-01",
        "9999-12-31",
        "0",
        "-1",
        "2024-02-30",
        "soon",
        "########",
    ],
)
@pytest.mark.parametrize("good", ["2024-05-01", "1714521600"])
def test_one_placeholder_or_bad_time_is_one_unknown_value(write, cell, good):
    data = ws.Dataset.load(write(f"user,item,timestamp\na,x,{cell}\na,y,{cell}\na,y,{good}\na,z,{good}\n"))
    np.testing.assert_equal(data.times.values, [np.nan, MAY_1, MAY_1])


@pytest.mark.parametrize(
    "columns",
    [
        "timestamp\na,x,2024-05-01 09:05:00 +0000 UTC",
        "timestamp\na,x,2024-05-01 11:05:00.000 +0200 CEST m=+0.0012",
        "timestamp\na,x,Wed May 01 2024 11:05:00 GMT+0200 (Central European Summer Time)",
        "timestamp\na,x,Wed May 01 09:05:00 +0000 2024",
        "timestamp\na,x,2024-05-01T11:05:00+02:00[Europe/Paris]",
        "timestamp\na,x,01/May/2024:09:05:00 +0000",
        "time,created_at\na,x,310,2024-05-01 09:05",
        "Date,Time\na,x,2024-05-01,9:05 AM",
        "date,time\na,x,2024-05-01,2024-05-01 09:05",
        "InvoiceDate\na,x,2024-05-01 09:05",
    ],
)
def test_where_and_how_the_time_is_written(write, columns):
    assert ws.Dataset.load(write(f"user,item,{columns}\n")).times.values.tolist() == [MAY_1 + 9 * 3600 + 300]


def test_a_named_column_may_be_a_partition(tmp_path):
    FRAME.rename(columns={"event": "what"}).to_parquet(tmp_path / "parts", partition_cols=["what"])
    (tmp_path / "parts" / "desktop.ini").write_text("[.ShellClassInfo]")
    assert_right(tmp_path / "parts", columns={"type": "what"})


def test_parts_may_differ_in_case_and_in_how_they_write_ids_but_not_in_their_columns(tmp_path):
    (tmp_path / "a.csv").write_text("user,item,rating\n1,x,5\n2,#REF!,5\n")
    (tmp_path / "b.csv").write_text("user,item,Rating\n1.0,y,1\n2.0,x,4\n")
    assert contents(ws.Dataset.load(tmp_path))[0] == {("1", "x"), ("2", "x")}
    (tmp_path / "c.csv").write_text("user,item,stars\n3,x,1\n")
    with pytest.raises(ws.WarmstartError, match=r"'rating' where .* has 'stars'"):
        ws.Dataset.load(tmp_path)
