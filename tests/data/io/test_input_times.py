"""Every unambiguous spelling of the same times gives the same order; the rest is refused by what needs times."""

import csv
import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warmstart as ws
from warmstart.arrays import keep_entries
from warmstart.data.times import read_times

# Sorted as text, or with day and month swapped, these would come in another order.
MOMENTS = [
    datetime(1999, 12, 31, 23, 59),
    datetime(2024, 1, 2, 0, 30),
    datetime(2024, 1, 2, 9, 5),
    datetime(2024, 1, 2, 12, 30),
    datetime(2024, 1, 2, 13, 0),
    datetime(2024, 1, 13, 8, 0),
    datetime(2024, 2, 1, 8, 0),
    datetime(2024, 10, 1, 8, 0),
]
ZONED = [
    moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=(11, -9.5)[place % 2])))
    for place, moment in enumerate(MOMENTS)
]
ITEMS = [f"i{place}" for place in range(len(MOMENTS))]
FORMATS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y/%m/%d %H:%M UTC",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y %H:%M",
    "%d.%m.%Y, %H:%M",
    "%d-%b-%y %H:%M",
    "%B %d, %Y at %I:%M %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y%m%d%H%M",
]
SPELLINGS = {
    **{form: [moment.strftime(form) for moment in MOMENTS] for form in FORMATS},
    "zones": [moment.isoformat() for moment in ZONED],
    "zones without a colon": [moment.strftime("%Y-%m-%d %H:%M:%S %z") for moment in ZONED],
    "seconds": [int(moment.timestamp()) for moment in ZONED],
    "milliseconds": [int(moment.timestamp() * 1000) for moment in ZONED],
    "decimal commas": [f"{moment.timestamp():.2f}".replace(".", ",") for moment in ZONED],
}


def load(folder, times, items=ITEMS, **options):
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("user", "item", "Time Stamp"), *(("u", item, time) for item, time in zip(items, times, strict=False))]
        )
    return ws.Dataset.load(folder / "rows.csv", **options)


def in_order(data):
    assert data.time_fault is None
    return len(data.times.values) == len(MOMENTS) and (np.diff(data.times.values) > 0).all()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_one_order(tmp_path, spelling):
    assert in_order(load(tmp_path, SPELLINGS[spelling]))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "times",
    [MOMENTS, [moment.astimezone(UTC) for moment in ZONED], [moment.timestamp() for moment in ZONED]],
    ids=["naive", "zoned", "floats"],
)
def test_the_types_of_frames_give_that_order(make, times):
    assert in_order(ws.Dataset.load(make({"user": ["u"] * len(ITEMS), "item": ITEMS, "date": times})))


def test_parquet_and_json_lines_give_that_order(tmp_path):
    zoned = pd.to_datetime(MOMENTS, utc=True).tz_convert("Asia/Tokyo")
    pd.DataFrame({"user": "u", "item": ITEMS, "time": zoned}).to_parquet(tmp_path / "rows.parquet")
    rows = [{"user": "u", "item": item, "ts": time} for item, time in zip(ITEMS, SPELLINGS["seconds"], strict=True)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert in_order(ws.Dataset.load(tmp_path / "rows.parquet"))
    assert in_order(ws.Dataset.load(tmp_path / "rows.jsonl"))


def test_a_repeated_pair_keeps_its_earliest_time_and_a_blank_is_unknown(tmp_path):
    data = load(tmp_path, [7, "", 3, 9, "NULL", 5], items="aaaabc")
    np.testing.assert_array_equal(data.times.values, [3, np.nan, 5])
    assert "rows without a time: 2" in data.notes[0]
    blank = load(tmp_path, ["", ""])
    assert (blank.times, blank.time_fault) == (None, None)


def test_a_row_under_the_rating_threshold_gives_no_time():
    frame = pd.DataFrame({"user": "u", "item": ["a", "a", "b"], "rating": [1, 5, 1], "time": [1, 2, 3]})
    assert ws.Dataset.load(frame, min_rating=3).times.values.tolist() == [2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/01/2024", "01/02/2024", "03/01/2024"], r"line 3: '01/02/2024'.* day first or the month.*--time-format"),
        (["24/01/13", "24/02/01"], "line 2: .* day first or the year first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4: .* does not have the day first"),
        (["2024-01-31", "2024-02-30", "2024-01-31 25:00"], "line 3: .* is not a date"),
        (["2024-01-31 10:00 CST", "2024-01-31 11:00 CST"], "line 2: .* is not a date"),
    ],
)
def test_unreadable_times_stop_only_what_needs_them(tmp_path, times, message):
    data = load(tmp_path, times)
    assert len(ws.fit(data, "popularity").recommend().items) == len(times)
    assert ws.evaluate(data, "popularity", protocol="holdout").to_dict()["results"][0]["users"] == 1
    for protocol in ("time", "newcomers", "paper"):
        with pytest.raises(ws.WarmstartError, match=message):
            ws.evaluate(data, "popularity", protocol=protocol)


def test_each_cell_may_have_its_own_unit_or_form(tmp_path):
    assert load(tmp_path, [1714521600, 1714521600000, "2024-05-01"]).times.values.tolist() == [1714521600] * 3


def test_a_format_settles_an_ambiguous_column(tmp_path):
    times = ["01/02/2024", "02/01/2024"]
    day_first, month_first = (load(tmp_path, times, time_format=form).times for form in ("%d/%m/%Y", "%m/%d/%Y"))
    assert np.argsort(day_first.values).tolist() == [1, 0]
    assert np.argsort(month_first.values).tolist() == [0, 1]
    for form, cause in (("%Y-%m-%d", "line 2"), ("%Q", "not a time format")):
        with pytest.warns(UserWarning, match=f"times are not used: .*{cause}"):
            data = load(tmp_path, times, time_format=form)
        assert cause in data.time_fault and cause in data.notes[0]


def test_the_time_column_can_be_in_doubt_named_or_declined():
    frame = pd.DataFrame({"user": "u", "item": ["a", "b"], "date": [2, 1], "time": [[1], [2]]})
    assert "could be 'date' or 'time'" in ws.Dataset.load(frame).time_fault
    with pytest.warns(UserWarning, match="times are not used"):
        assert "is not a date" in ws.Dataset.load(frame, columns={"time": "time"}).time_fault
    assert ws.Dataset.load(frame, columns={"time": "date"}).times.values.tolist() == [2, 1]
    declined = ws.Dataset.load(frame, columns={"time": ""})
    assert (declined.times, declined.time_fault) == (None, None)
    with pytest.raises(ws.WarmstartError, match="no column named 'when'"):
        ws.Dataset.load(frame, columns={"time": "when"})


def test_without_a_header_a_third_column_is_a_time_only_when_named(tmp_path):
    (tmp_path / "rows.csv").write_text("u,a,9\nu,b,5\n")
    assert ws.Dataset.load(tmp_path / "rows.csv", header=False).times is None
    assert ws.Dataset.load(tmp_path / "rows.csv", header=False, columns={"time": "3"}).times.values.tolist() == [9, 5]


def test_hiding_interactions_hides_their_times(tmp_path):
    data = load(tmp_path, [10, 30, 20])
    part = data.restricted_to(keep_entries(data.interactions, np.array([True, False, True])))
    assert part.times.values.tolist() == [10, 20]
    assert part.times.pairs.nnz == 2


def test_a_model_file_keeps_the_times(tmp_path):
    ws.fit(load(tmp_path, [3, 1, 2]), "popularity").save(tmp_path / "model")
    assert ws.load(tmp_path / "model").fitted.data.times.values.tolist() == [3, 1, 2]


@pytest.mark.parametrize("time", [1714521600, 1714521600000, 1714521600000000000, 20240501, "2024-05-01", "1 May 2024"])
def test_every_form_gives_the_moment_that_an_event_would(tmp_path, time):
    assert load(tmp_path, [time]).log.times.tolist() == read_times([time]) == [1714521600 * 10**6]


def test_rows_from_the_future_keep_their_order_and_do_not_outlast_a_removal(tmp_path):
    data = load(tmp_path, ["2999-01-02", "2024-05-01", "2999-01-01"])
    assert data.times.values.argsort().tolist() == [1, 2, 0] and "dated in the future" in data.notes[0]
    user, item = data.users[0], data.items[0]
    model = ws.fit(data, "popularity").update(interactions=[{"user": user, "item": item, "removed": True}])
    assert item in [entry.item for entry in model.recommend(user=user).items]


PLAIN_TIMES = st.datetimes(datetime(1980, 1, 1), datetime(2025, 1, 1)).flatmap(
    lambda moment: st.sampled_from(
        [
            *(moment.strftime(form) for form in ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%F %T+00")),
            *(str(int(moment.replace(tzinfo=UTC).timestamp() * unit)) for unit in (1, 1000)),
            "",
        ]
    )
)


@settings(max_examples=15)
@given(st.lists(PLAIN_TIMES, min_size=2, max_size=8).filter(any))
def test_plain_times_are_read_alike_in_bulk_one_by_one_and_beside_a_part_with_others(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("parts")
    for name, rows in (("a.csv", cells), ("b.csv", ["13 March 2024"])):
        lines = (f"{name},i{place},{cell}\n" for place, cell in enumerate(rows))
        (folder / name).write_text("user,item,time\n" + "".join(lines))
    expected = [read_times([cell])[0] / 1e6 if cell else np.nan for cell in cells]
    for source in (folder / "a.csv", folder):
        np.testing.assert_allclose(ws.Dataset.load(source).times.values[: len(cells)], expected, 0, 1e-5)
