import numpy as np
import pandas as pd
import pytest
from helpers import dataset

import warmstart as ws
from warmstart.data.attributes import label, labels_in, overridden
from warmstart.data.quantities import number_in, split_place
from warmstart.data.words import words_in
from warmstart.query import profile_labels

LIKES = {"a": "xy", "b": "yz"}


def labels(data, user):
    return data.user_attributes.labels_of(data.users.find(user))


def test_a_users_table_gives_attributes_and_users_but_nothing_that_identifies_them(tmp_path):
    rows = "ID;Full Name;E-Mail;Country;Languages\na;A B;a@example.com;PT;pt|en\nc;C D;;n/a;de\n"
    (path := tmp_path / "users.csv").write_text(rows, encoding="utf-8-sig")
    data = dataset(LIKES, users=path)
    assert list(data.users) == ["a", "b", "c"]
    assert labels(data, "a") == [label("country", "pt"), label("languages", "en"), label("languages", "pt")]
    assert labels(data, "b") == [] and labels(data, "c") == [label("languages", "de")]
    assert "not read: 'Full Name', 'E-Mail'" in data.notes[-1]
    assert labels(dataset(LIKES, users=path, columns={"users.attributes": "full name"}), "a") == [
        label("full name", "a b")
    ]


@pytest.mark.parametrize("flags", [{"private": ["yes", ""]}, {"is_public": [False, True]}])
def test_a_private_column_marks_users_until_an_event_says_otherwise(flags):
    model = ws.fit(dataset(LIKES, users=pd.DataFrame({"user": ["a", "b"]} | flags)), "friends")
    assert model.fitted.data.user_attributes is None
    assert [model.recommend(friends=[user]).basis for user in "ab"] == [["popularity"], ["friends"]]
    assert model.refit().describe()["privacy"]["private_users"] == 1
    assert model.update(users=[{"user": "a", "private": False}]).recommend(friends=["a"]).basis == ["friends"]


def test_a_users_table_of_other_ids_is_warned_of():
    with pytest.warns(ws.WarmstartWarning, match="Most users will have no attributes"):
        dataset(LIKES, users=pd.DataFrame({"user": ["1", "2"], "age": [3, 4]}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Café <b>NOIR</b> &amp; x_2", ["cafe", "noir", "x", "2"]),
        ("東京タワーtour", ["東京", "京タ", "タワ", "ワー", "tour"]),
        ("हिन्दी किताब", ["हिन्दी", "किताब"]),
    ],
)
def test_words(text, words):
    assert words_in(text) == words


@pytest.mark.parametrize(
    ("values", "number"),
    [
        (["3.5", "3.50", "$3.50", "3,50 €", "35e-1"], 3.5),
        (["1,299.5", "1.299,50", "1 299,5"], 1299.5),
        (["1970-01-02", "1970-01-02T01:00:00+01:00"], 86400),
        (["", "inf", "1e999", "3 kg", "1.2.3", "2020-13-01"], None),
    ],
)
def test_numbers(values, number):
    assert [number_in(label("x", value)[2:]) for value in values] == [number] * len(values)


def test_coordinates_in_two_columns_or_in_one():
    apart = split_place([label("Venue Lat", 90), label("venue_lon", 10), label("kind", "pole")])
    assert apart == (pytest.approx((0, 0, 1)), [label("kind", "pole")])
    assert split_place([label("location", "0.0, 90.0")])[0] == pytest.approx((0, 1, 0))
    assert split_place([label("lat", 0), label("lon", 0)])[0] is None


def test_prose_is_not_split_but_a_long_list_is():
    assert (
        len(labels_in("plot", "He leaves; she stays behind for many long years, and then one day the war is over")) == 1
    )
    assert len(labels_in("tags", "|".join(f"tag number {number}" for number in range(20)))) == 20


def test_text_that_differs_for_everybody_is_not_read_whatever_its_name():
    users = pd.DataFrame({"user": ["a", "b", *range(10)]})
    users = users.assign(handle=users.user.map("h{}".format), cell=range(351912000000, 351912000012), user_pass="x")
    data = dataset(LIKES, users=users.assign(salary=range(900, 912), address_city="Faro"))
    assert data.user_attributes.names == {"salary", "address_city"}


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("users", "user,private\na,friends only\n"),
        ("users", "user,private\na,#N/A\nb,no\n"),
        ("users", "user,private\na,?\nb,no\n"),
        ("items", "item,retired\nx,perhaps\n"),
    ],
)
def test_an_unclear_flag_is_refused_with_its_line(table, text, tmp_path):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(ws.WarmstartError, match=r"line 2: .* says neither yes nor no"):
        dataset(LIKES, **{table: path})


@pytest.mark.parametrize(("table", "ids"), [("users", "ab"), ("items", "xyz")])
@pytest.mark.parametrize("word", ["Total", "GRAND TOTAL:"])
def test_a_last_row_of_totals_is_no_user_and_no_item(table, ids, word, tmp_path):
    (path := tmp_path / "table.csv").write_text("id,price\n" + "".join(f"{id_},2\n" for id_ in ids) + f"{word},9\n")
    data = dataset(LIKES, **{table: path})
    assert list(getattr(data, table)) == list(ids) and "rows of totals skipped: 1" in data.notes[-1]
    assert list((data.attributes or data.user_attributes).labels) == [label("price", 2)]
    assert list(ws.Dataset.empty(path).items) == list(ids)


def test_an_item_that_somebody_has_may_be_called_total():
    data = dataset({"a": ["x", "Total"]}, items=pd.DataFrame({"item": ["x", "Total"], "title": ["Milk", "Yoghurt"]}))
    assert list(data.titles) == ["Yoghurt", "Milk"]


def test_a_frames_values_are_the_same_in_a_table_an_event_and_a_profile():
    row = {"vip": np.True_, "born": pd.Timestamp("1990-05-01"), "score": np.float32(0.5), "left": pd.NaT, "town": pd.NA}
    model = ws.fit(dataset(LIKES, users=pd.DataFrame([{"user": "a"} | row])), "popularity")
    filed = model.update(users=[{"user": "b", "attributes": row}]).state.labels_of("a")
    assert filed == model.state.labels_of("b") == overridden([], profile_labels(row)) and len(filed) == 3
