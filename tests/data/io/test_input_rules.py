import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import contents

import warmstart as ws


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("header", ["userID,artistID", "User Id,business_id", "customer,product_id", "USER_ID,movieId"])
def test_columns_are_found_by_name_and_reported(write, header):
    data = ws.Dataset.load(write(f"review_id,{header}\n9,a,x\n"))
    user, item = header.split(",")
    assert contents(data)[0] == {("a", "x")}
    assert f"user = {user!r}, item = {item!r}" in data.notes[0]


@pytest.mark.filterwarnings("ignore:.*barely overlap")
def test_columns_can_be_named_or_numbered(write):
    columns = {"user": "Who", "item": "what", "friends.friend": "pal", "items.title": "label"}
    tables = write("what,who\nx,a\n"), write("pal,who\nb,a\n", "f.csv"), write("label,what\nEx,x\n", "i.csv")
    assert contents(ws.Dataset.load(*tables, columns=columns, directed=True)) == (
        {("a", "x")},
        {("a", "b")},
        {"x": "Ex"},
    )
    numbered = ws.Dataset.load(write("2,1\nx,a\n"), header=False, columns={"user": "2", "item": "1"})
    assert contents(numbered)[0] == {("1", "2"), ("a", "x")}


@pytest.mark.parametrize(
    "items",
    [
        "2,Dune\n1,Emma\n",
        "1,Emma,2\n2,Dune,1\n",
        "1,Emma,Book\n2,Dune,Movie\n",
        "title,book\nEmma,1\nDune,2\n",
    ],
)
def test_under_no_header_an_item_is_not_taken_for_a_header(write, items):
    data = ws.Dataset.load(write("a,1\nb,2\n"), items=write(items, "items.csv"), header=False)
    assert dict(zip(data.items, data.titles, strict=True)) == {"1": "Emma", "2": "Dune"}


def test_under_no_header_items_keep_a_header_that_starts_with_their_id(write):
    data = ws.Dataset.load(write("a,1\nb,2\n"), items=write("id,genre\n1,jazz\n", "items.csv"), header=False)
    assert [each.item for each in ws.fit(data, "popularity").recommend(where={"genre": "jazz"}).items] == ["1"]


@pytest.mark.parametrize(
    ("interactions", "items"),
    [
        ("user,item", "id,title,artist"),
        ("user,track_id", "track_id,track_name,artist_id"),
        ("user,artist", "id,name,artist"),
    ],
)
def test_a_column_that_describes_an_item_is_not_taken_for_its_key(write, interactions, items):
    data = ws.Dataset.load(write(f"{interactions}\na,x\n"), items=write(f"{items}\nx,Ex,other\n", "items.csv"))
    assert contents(data)[2] == {"x": "Ex"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("user,item\n", "no rows of data"),
        ("user,item\na,\n", "no row has an ID"),
        ("user,thing\na,x\n", "no item column. Columns found: 'user', 'thing'.*--column item=NAME"),
        ("user,item,product\na,x,y\n", "could be 'item' or 'product'"),
        ("user,user,item\na,b,x\n", "could be 'user' or 'user'"),
        ("user,item\na,x\nb,y\nc,z,1\nd,z,1\ne,z,1\n", "line 4: this row has more fields"),
        ('Title\n\nuser,item,note\na,x,"two\nlines"\n\nb,y\n', "line 7: this row has fewer fields"),
        ('user,item\na,x\nb,"y\nc,z\n', "line 3: a quoted value does not end"),
        ('user,item\n\na,"x\nb,y"\n', "line 3: .*spans lines"),
        ('"user"\t"item"\n"a"\t"x"\n"b"\t"y"\n"c"\t"z\n', "line 4: a quoted value does not end"),
        (gzip.compress(b"user,item\na,x\n", mtime=0), r"not utf-8 text.*\.gz"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*look like rows")
def test_a_broken_or_unclear_file_is_refused_with_its_cause(write, content, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.Dataset.load(write(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(b"user,item\n" + b"a,x\n" * 99, mtime=0)[:-9], "truncated or damaged gzip"),
        ("a.csv.gz", b"user,item\n", "Not a gzipped file"),
        ("a.parquet", b"PAR1 and then nothing", "Check that it is whole"),
        ("a.parquet", b"", "is empty"),
        ("a.jsonl", b"", "is empty"),
        ("a.jsonl", b'{"user": 1, "item": 2}\n\n{"user": 1, "it\n{"user": 1, "item": 3}\n', "line 3: not valid JSON"),
        (
            "a.jsonl",
            b'{"user": 1, "item": 2}\n{"user": 1.5, "item": 2}\n',
            "line 2: 1.5 in column 'user' is not a whole",
        ),
        ("a.jsonl", b'{"user": 1, "item": [2, 3]}\n', "is not an ID"),
    ],
)
def test_other_formats_are_refused_with_their_cause(write, name, content, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.Dataset.load(write(content, name))


def test_wrong_arguments_are_explained(write, tmp_path):
    for source, options, message in [
        (tmp_path / "absent.csv", {}, "No such file"),
        ([("a", "x")], {}, "is a list. Pass a path"),
        (write("user,item\na,x\n"), {"encoding": "klingon"}, "not a text encoding"),
        (write("user,item\na,x\n"), {"columns": {"usr": "a"}}, "Did you mean 'user'"),
        (write("user,item\na,x\n"), {"columns": {"item": "user"}}, "cannot fill two roles"),
        (write("user,item\na,x\n"), {"min_rating": 3}, "no rating column"),
    ]:
        with pytest.raises(ws.WarmstartError, match=message):
            ws.Dataset.load(source, **options)


def test_quotes_that_first_appear_after_30_000_rows_are_quoting(write):
    data = ws.Dataset.load(write("user,item\n" + "a,x\n" * 35_000 + 'b,"y, z"\n"c",w\n'))
    assert contents(data)[0] == {("a", "x"), ("b", "y, z"), ("c", "w")}


def test_two_stray_quotes_in_a_tab_separated_file_swallow_no_rows(write):
    items = write('id\tname\n1\t"Heroes\n2\tLow\n3\tThe 12"\n', "items.dat")
    assert contents(ws.Dataset.load(write("user,item\na,1\n"), items=items))[2] == {
        "1": '"Heroes',
        "2": "Low",
        "3": 'The 12"',
    }


def test_merged_and_skipped_rows_are_counted(write):
    data = ws.Dataset.load(
        write("user,item\na,x\na,x\n a ,x\nb,\n ,y\nb,y\n"),
        write("user,friend\na,a\na,b\na,b\nb,a\nc,\nb,d\n", "f.csv"),
    )
    assert data.notes[0].endswith("rows lacking an ID skipped: 2; repeated pairs merged: 2")
    assert data.notes[1].endswith(
        "rows lacking an ID skipped: 1; self-friendships dropped: 1; repeated pairs merged: 1; "
        "ties without a reverse made mutual (--directed keeps them one-way): 1"
    )
    assert (list(data.users), data.interactions.sum(), data.friendships) == (["a", "b", "d"], 2, 2)


@pytest.mark.parametrize(
    ("ties", "directed", "one_way"),
    [("ab ba bc bd", False, "2"), ("ab ba bc bd", True, ""), ("ab bc", False, ""), ("ab ba", False, "")],
)
def test_ties_that_look_directed_are_pointed_out(write, ties, directed, one_way):
    friends = write("user,friend\n" + "".join(f"{a},{b}\n" for a, b in ties.split()), "f.csv")
    data = ws.Dataset.load(write("user,item\na,x\nb,y\n"), friends, directed=directed)
    assert data.notes[1].partition("(--directed keeps them one-way): ")[2] == one_way


def test_friends_whose_ids_barely_overlap_raise_a_warning_with_examples(write):
    with pytest.warns(ws.WarmstartWarning, match=r"barely overlap.*'01'.*'1'"):
        ws.Dataset.load(write("user,item\n1,x\n2,y\n"), write("user,friend\n01,02\n", "friends.csv"))


@pytest.mark.filterwarnings("error")
def test_a_graph_of_few_of_the_users_raises_none(write):
    rows = "user,item\n" + "".join(f"{user},x\n" for user in range(100))
    assert ws.Dataset.load(write(rows), write("user,friend\n1,2\n", "friends.csv")).friendships == 1


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_numeric_ids_are_their_digits_and_inexact_floats_are_refused(kind):
    data = ws.Dataset.load(kind({"user": [2**53 + 1, 7, 8], "item": [7.0, -1e15, np.nan]}))
    assert contents(data)[0] == {("9007199254740993", "7"), ("7", "-1000000000000000")}
    for values in (np.array([1, 1.5]), np.array([1, 2.0**53]), np.array([1, 2**24], np.float32), np.array([1, np.inf])):
        with pytest.raises(ws.WarmstartError, match=r"row 2: .* store IDs as text or integers"):
            ws.Dataset.load(kind({"user": values, "item": ["x", "y"]}))


def test_mixed_types_in_one_column_keep_their_values(write):
    users = pd.Series([7, "007", 8.0, Decimal("9.00"), 2**53 + 1, None], dtype=object)
    wanted = ["007", "7", "8", "9", "9007199254740993"]
    assert list(ws.Dataset.load(pd.DataFrame({"user": users, "item": "x"})).users) == wanted
    lines = [f'{{"user": {user}, "item": "x"}}' for user in (7, '"007"', 8.0, '"9"', 2**53 + 1, "null", 10**30)]
    assert set(ws.Dataset.load(write("\n".join(lines), "a.jsonl")).users) == {*wanted, str(10**30)}


def test_matrices_number_their_users_and_items():
    ratings = sp.coo_matrix(([5, 0, 1], ([0, 1, 10], [1, 0, 0])), shape=(12, 3))
    data = ws.Dataset.load(ratings, sp.csr_array(([1], ([0], [11])), shape=(12, 12)))
    assert contents(data) == ({("0", "1"), ("10", "0")}, {("0", "11"), ("11", "0")}, dict.fromkeys("012", ""))
    assert len(data.users) == 12
    assert contents(ws.Dataset.load(ratings, min_rating=2))[0] == {("0", "1")}


def rated(write, *ratings):
    return write("user;item;rating\n" + "".join(f"u;{index};{rating}\n" for index, rating in enumerate(ratings)))


@pytest.mark.parametrize(
    "ratings",
    [
        ("1234.5", "2.125"),
        ("1,234.5", "2"),
        ("1.234,5", "2,125"),
        ("1\u00a0234,5", ""),
        ("1.3e3", "NaN"),
        ("1234,5", "3.5"),
    ],
)
def test_numbers_are_read_in_the_columns_own_convention(write, ratings):
    data = ws.Dataset.load(rated(write, *ratings), min_rating=1234)
    assert 1234 < data.weights.values[0] <= 1300
    assert data.low_rated.nnz == (ratings[1] not in ("", "NaN"))


@pytest.mark.parametrize(
    ("ratings", "message"),
    [
        (("4", "good", "bad"), "line 3: 'good' in column 'rating' is not a number"),
        (("4", "1,234"), "line 3: '1,234' .* decimal comma or a thousands comma"),
        (("1", "2"), "no rating reaches 3. The highest is 2"),
    ],
)
def test_ratings_that_cannot_be_compared_are_refused_unless_every_row_is_a_like(write, ratings, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.Dataset.load(rated(write, *ratings), min_rating=3)
    assert ws.Dataset.load(rated(write, *ratings), all_likes=True).interactions.nnz == len(ratings)


def test_last_fm_as_published_equals_its_cleaned_copy(shared_data):
    folder = shared_data / "lastfm"
    published = ws.Dataset.load(
        *(folder / "original" / f"{name}.dat" for name in ("user_artists", "user_friends", "artists"))
    )
    titles = contents(published)[2]
    assert sum(map(bool, titles.values())) == 17_632
    assert titles["1686"] == '"Weird Al" Yankovic'
    assert contents(published) == contents(
        ws.Dataset.load(*(folder / f"{name}.tsv" for name in ("interactions", "friends", "items")))
    )


def test_two_stray_quotes_in_a_csv_file_raise_a_warning_and_an_option_settles_it(write, recwarn):
    path = write('user,item,note\nz,0,\na,1,"good\nb,2,ok\nc,3,on 12"\n')
    assert list(ws.Dataset.load(path, quoting=False).users) == list("abcz")
    assert list(ws.Dataset.load(path, quoting=True).users) == list("az")
    assert list(ws.Dataset.load(write('user,item,note\na,1,"so, so\ngood"\n', "b.csv")).users) == ["a"]
    assert not recwarn
    with pytest.warns(ws.WarmstartWarning, match="line 3: a quoted value spans lines that look like rows"):
        ws.Dataset.load(path)


@pytest.mark.parametrize(
    ("content", "header"),
    [("user\titem\tdate (y,m,d)\na\tx\t1\n", True), ("a\tx\tEarth, Wind, Fire\na\tx\tAir\n", False)],
)
def test_commas_in_the_first_line_do_not_decide_the_separator(write, content, header):
    assert contents(ws.Dataset.load(write(content), header=header))[0] == {("a", "x")}


def test_a_repeated_header_is_skipped_unless_it_swaps_the_columns(write):
    assert list(ws.Dataset.load(write("user,item\na,x\nUser,Item\nb,y\n")).users) == ["a", "b"]
    with pytest.raises(ws.WarmstartError, match="line 3: the header repeats"):
        ws.Dataset.load(write("user,item\na,x\nitem,user\ny,b\n"))


def test_one_wrong_column_of_friends_is_enough_for_the_warning(write):
    with pytest.warns(ws.WarmstartWarning, match="only 0 of the 2 in column 'friend'"):
        ws.Dataset.load(write("user,item\n1,x\n2,y\n"), write("user,friend\n1,02\n2,01\n", "friends.csv"))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frames_columns_that_differ_only_in_case_are_told_apart(kind):
    frame = kind({"user": ["a"], "User": ["b"], "item": ["x"]})
    assert list(ws.Dataset.load(frame, columns={"user": "User"}).users) == ["b"]
    with pytest.raises(ws.WarmstartError, match="could be 'user' or 'User'"):
        ws.Dataset.load(frame)
