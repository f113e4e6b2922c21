"""A row means the same in a file, in a frame and in an event, before a refit and after it."""

import numpy as np
import pandas as pd
import pytest
from helpers import contents, ids, pairs, plays
from hypothesis import given, settings
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.ratings import RatingScale

DAY = 1714521600
BASE = [{"user": user, "item": item, "time": DAY, "type": "like"} for user in "bc" for item in "xy"]
LIKED, DISLIKED, NOTHING = "liked", "disliked", "nothing"


def load(rows, **options):
    return ws.Dataset.load(pd.DataFrame(rows).rename(columns={"weight": "quantity"}), **options)


def fate_in(data):
    if ("a", "x") in contents(data)[0]:
        return LIKED
    return DISLIKED if ("a", "x") in pairs(data.dislikes, data.users, data.items) else NOTHING


def fate_of(model):
    profile, place = model.state.profile("a"), model.fitted.data.items.find("x")
    feed = model.pipeline.view().feed
    disliked = feed.state.dislikes.by_user.row(feed.user_number("a"))
    fate = LIKED if place in profile.items else DISLIKED if place in disliked else NOTHING
    assert ("x" in ids(model.recommend(user="a"))) == (fate == NOTHING)
    return fate


def step(text):
    """`purchase*2` has a quantity, `rating=1` a rating, and `like!` is marked as removed."""
    word, _, rating = text.partition("=")
    word, _, quantity = word.partition("*")
    row = {"type": word.rstrip("!") or None, "removed": word.endswith("!")}
    return row | {"weight": float(quantity) if quantity else None, "rating": float(rating) if rating else None}


@pytest.mark.parametrize(
    ("steps", "fate"),
    [
        ("view", LIKED),
        ("play", LIKED),
        ("impression", NOTHING),
        ("dislike", DISLIKED),
        ("skip", DISLIKED),
        ("hide", DISLIKED),
        ("refund", NOTHING),
        ("purchase refund", NOTHING),
        ("cart purchase refund", NOTHING),
        ("like purchase refund", LIKED),
        ("purchase refund purchase", LIKED),
        ("purchase refund impression", NOTHING),
        ("purchase view impression", LIKED),
        ("purchase*2 purchase*-2", NOTHING),
        ("purchase*2 refund*1", LIKED),
        ("purchase*2 purchase*1 refund*-3", NOTHING),
        ("purchase*-1 purchase*1", LIKED),
        ("cart remove_from_cart", NOTHING),
        ("cart purchase remove_from_cart", LIKED),
        ("like like unlike", NOTHING),
        ("like like!", NOTHING),
        ("purchase like like!", LIKED),
        ("purchase like !", NOTHING),
        ("purchase dislike", DISLIKED),
        ("dislike view impression play", DISLIKED),
        ("dislike like", LIKED),
        ("dislike undislike", NOTHING),
        ("dislike unlike", DISLIKED),
        ("play skip", DISLIKED),
        ("skip play", LIKED),
        ("purchase skip", LIKED),
        ("rating=5 rating=1", DISLIKED),
        ("=1 =5", LIKED),
        ("=2 view", DISLIKED),
        ("purchase=2", DISLIKED),
        ("purchase=3", LIKED),
    ],
)
def test_what_stands_of_a_pair(steps, fate):
    rows = [{"user": "a", "item": "x", "time": DAY + at, **step(text)} for at, text in enumerate(steps.split())]
    rated = [{"user": "b", "item": "y", "time": DAY, "type": "rating", "rating": 5}]
    assert fate_in(load(BASE + rated + rows[::-1])) == fate
    for dated in (rows[::-1], [row | {"time": None} for row in rows]):
        model = ws.fit(load(BASE + rated), "popularity").update(interactions=dated)
        assert fate_of(model) == fate_of(model.refit()) == fate


@pytest.mark.parametrize(
    ("words", "fate"),
    [("like dislike", DISLIKED), ("like unlike", NOTHING), ("purchase skip", LIKED), ("purchase refund", NOTHING)],
)
def test_without_times_the_order_of_the_rows_does_not_matter(words, fate):
    rows = [{"user": "a", "item": "x", "type": word} for word in words.split()]
    base = [{"user": "b", "item": "x", "type": "like"}]
    assert fate_in(load(base + rows)) == fate_in(load(base + rows[::-1])) == fate


STEPS = (
    "view purchase purchase*2 refund refund*1 cart uncart like like! ! dislike skip impression "
    "rating=1 rating=5 purchase=1"
)
ROWS = st.lists(
    st.builds(
        lambda user, item, time, text: {"user": user, "item": item, "time": time, **step(text)},
        *(st.sampled_from(each) for each in ("ab", "xyz", range(DAY, DAY + 4), STEPS.split())),
    ),
    min_size=6,
    max_size=30,
)


@settings(max_examples=30)
@given(ROWS, st.randoms(use_true_random=True))
def test_typed_rows_give_one_state_and_one_refit_by_every_route(rows, random):
    base = [row | {"user": "c", "weight": 1, "rating": 5, "type": "purchase", "removed": False} for row in BASE]
    base, states, digests = [*base, base[0] | {"item": "z"}], [], set()
    for share_in_file in (1, 0.5, 0):
        in_file = [row for row in rows if random.random() < share_in_file]
        sent = [row for row in rows if row not in in_file] + random.sample(rows, 3)
        model = ws.fit(load(base + in_file), "popularity")
        for row in random.sample(sent, len(sent)):
            model.update(interactions=[row])
        for _ in range(2):
            people = [model.state.profile(user) for user in "ab"]
            liked = [
                (each.items.tolist(), sorted(each.seen), ids(model.recommend(user=each.id, candidates=[*"xyz"])))
                for each in people
            ]
            states.append([(items, dislikes, sorted(listed)) for items, dislikes, listed in liked])
            model.refit()
        # An impression that comes as an event expires, so no fit keeps it.
        data = model.fitted.data
        log = data.log.take(np.flatnonzero(data.log.types != data.feedback.names.index("impression")))
        digests.add(repr([[data.users[user] for user in log.users], *(each.tolist() for each in log.columns[1:])]))
    assert all(state == states[0] for state in states) and len(digests) == 1


def disliked_values(name, values, **options):
    rows = pd.DataFrame({"user": "u", "item": range(len(values)), name: values})
    data = ws.Dataset.load(rows, **options)
    return sorted({values[int(data.items[item])] for item in data.dislikes.indices})


@pytest.mark.parametrize(
    ("name", "values", "disliked"),
    [
        ("rating", [1, 2, 3, 4, 5], [1, 2]),
        ("stars", [4, 5], []),
        ("rating", [*range(1, 11)], [1, 2, 3, 4]),
        ("rating", [0, 0, 0, 9, 10], [0]),
        ("rating", [0.5, 1.5, 2, 3, 4] * 30, [0.5, 1.5]),
        ("rating", [1, 2, 3, 4, 5] * 40 + [99], [1, 2]),
        ("rating", [0] * 100 + [2, 7, 9, 10] * 5, [2]),
        ("score", [10, 40, 60, 80, 80, 100], [10, 40]),
        ("rating", [-1, 0, 1], [-1]),
        ("rating", [-1, 2, 8, 10], [-1, 2]),
        ("label", [0, 0, 1], [0]),
        ("liked", [True, False], [False]),
        ("weight", [0, 1], [0]),
        ("weight", [-1, 1, 2], [-1]),
        ("rating", ["thumbs up", "thumbs down"], ["thumbs down"]),
        ("rating", [1, 1, 1], []),
        ("rating", [1, 1, 1, 2, 3, 450], []),
        ("plays", [0, 1, 2, 3, 4, 5, 5], []),
        ("value", [1, 1, 1, 2, 5], []),
        ("value", [1, 4, 4, 5], [1]),
        ("disliked", ["yes", "no"], ["yes"]),
    ],
)
def test_ratings_and_counts_differ(name, values, disliked):
    assert disliked_values(name, values) == disliked
    assert disliked_values(name, values, all_likes=True) == []


def test_the_summary_states_the_scale_and_a_threshold_overrules_it():
    rows = pd.DataFrame({"user": "u", "item": [*"abc"], "rating": [1, 3, 5]})
    assert "scale of 1 to 5, and the 1 under 3 are dislikes" in ws.Dataset.load(rows).notes[0]
    assert disliked_values("rating", [1, 3, 5], min_rating=4) == [1, 3]
    assert disliked_values("rating", [1, 3, 5], min_rating=1) == []


@given(st.lists(st.floats(-50, 500), min_size=1, max_size=150))
def test_a_negative_rating_is_under_every_threshold(values):
    assert RatingScale.of(np.array(values)).threshold >= 0


@pytest.mark.parametrize(
    ("columns", "event", "fate"),
    [
        ({}, {"weight": -1}, DISLIKED),
        ({}, {"weight": 1}, LIKED),
        ({}, {"weight": 0}, NOTHING),
        ({}, {"rating": 1}, DISLIKED),
        ({"rating": 9}, {"weight": 4}, DISLIKED),
        ({"rating": 9}, {"rating": 5}, LIKED),
        ({"plays": 9}, {"weight": 1}, LIKED),
        ({"quantity": 9}, {"weight": -1}, NOTHING),
    ],
)
def test_an_events_number_is_read_as_the_files_were(columns, event, fate, tmp_path):
    ws.fit(ws.Dataset.load(pd.DataFrame({"user": "b", "item": [*"xy"], **columns})), "popularity").save(tmp_path / "m")
    model = ws.load(tmp_path / "m").update(interactions=plays("a", "x", **event))
    assert fate_of(model) == fate_of(model.refit()) == fate


def test_an_unknown_type_is_refused_with_its_count_until_it_has_a_weight(tmp_path, command):
    rows = BASE + plays("a", "xy", type="Gift", time=DAY) + plays("c", "x", type="storno", time=DAY + 1)
    with pytest.raises(ws.WarmstartError, match=r"'Gift' \(2\), 'storno' \(1\).*--event NAME=WEIGHT"):
        load(rows)
    data = load(rows, event_weights={"gift": -2, "storno": "unlike"})
    assert fate_in(data) == DISLIKED and ("c", "x") not in contents(data)[0]
    assert "like 4 (a like of weight 1), Gift 2 (a dislike of weight 2), storno 1 (undoes a like)" in data.notes[0]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    fit = "fit rows.csv --model popularity --out m --event gift=-2 --event storno=unlike"
    command(*fit.split(), cwd=tmp_path)
    with pytest.raises(ws.WarmstartError, match=r"no event was taken.*'wink' \(1\).*refit MODEL --event"):
        ws.load(tmp_path / "m").update(interactions=plays("a", "x", type="like") + plays("a", "y", type="wink"))
    command("refit", "m", "--event", "wink=1", cwd=tmp_path)
    assert fate_of(model := ws.load(tmp_path / "m")) == DISLIKED
    assert fate_of(model.update(interactions=plays("a", "x", type="WINK"))) == LIKED


def test_weights_change_what_a_known_type_means():
    views = BASE + plays("a", "x", type="page_view")
    assert [fate_in(load(views, event_weights={"Views": weight})) for weight in (0, -1, 3)] == [
        NOTHING,
        DISLIKED,
        LIKED,
    ]
    assert fate_in(load(views, event_weights={"visit": -1})) == LIKED
    assert (
        fate_in(load(BASE + plays("a", "x", type="buy") + plays("a", "x", type="refund"), event_weights={"buy": 5}))
        == NOTHING
    )
    with pytest.raises(ws.WarmstartError, match="one weight"):
        load(views, event_weights={"view": 1, "page_view": 0})
    assert fate_in(load(BASE + plays("a", "x", type="refund"), event_weights={"refund": -1})) == DISLIKED
    assert fate_in(load(BASE + plays("a", "x", type="refund"), all_likes=True)) == LIKED
    for weights in ({"view": float("nan")}, {"view": "much"}, {"view": None}, ["view"], {"rating": 0}):
        with pytest.raises(ws.WarmstartError):
            load(BASE, event_weights=weights)


def test_a_vague_column_holds_types_only_if_it_has_a_word_for_one():
    rows = pd.DataFrame({"user": "a", "item": [*"xy"], "type": ["film", "series"], "status": ["refunded", "shipped"]})
    data = ws.Dataset.load(rows)
    assert contents(data)[0] == {("a", "y")} and "not read: 'type'" in data.notes[0]


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("deskdrop", "view 61,086 (a like of weight 0.2), like 5,745 (a like of weight 1), bookmark 2,463"),
        ("retail", "purchase 396,370 (a like of weight 2), cancel 8,539 (undoes a purchase)"),
    ],
)
def test_public_event_logs_need_no_flag(shared_data, name, summary):
    assert summary in ws.Dataset.load(shared_data / name / "interactions.tsv").notes[0]


def table(text, folder, **options):
    (folder / "rows.csv").write_text(text.replace(" ", "\n").replace("_", " "))
    return ws.Dataset.load(folder / "rows.csv", **options)


@pytest.mark.parametrize(
    ("text", "fate"),
    [
        ("user,item,refunded a,x,0.00 b,y,19.99 c,z,", LIKED),
        ("user,item,returned a,x,Not_Returned b,y,Returned c,z,", LIKED),
        ("user,item,returned a,x,Returned b,y,", NOTHING),
        ("user,item,deleted a,x,9999-12-31 b,y,2024-01-01", LIKED),
        ("user,item,quantity,time a,x,1,2024-01-01 a,x,1,2024-01-01 a,x,-1,2024-01-05", LIKED),
        ("user,item,quantity,time a,x,2,2024-01-01 a,x,-1,2024-01-02 a,x,-1,2024-01-02 b,y,1,2024-01-01", NOTHING),
        ("user,item,quantity,time a,x,2,2024-01-01 a,x,(2),2024-01-02 b,y,1,2024-01-01", NOTHING),
        ("user,item,quantity,time a,x,2,2024-01-01 a,x,2-,2024-01-02 b,y,1,2024-01-01", NOTHING),
        ("user,item,event,value,time a,x,buy,20,2024-01-01 a,x,refund,15,2024-01-02 b,y,buy,5,2024-01-01", NOTHING),
        ("user,item,event,rating a,x,purchase,0 b,x,view,0 b,y,rate,5", LIKED),
        ("user,item,event,time a,x,Order_Completed,2024-01-01 a,x,Product_Removed,2024-01-02", LIKED),
        ("user,item,event,time a,x,,2024-01-01 a,x,unlike,2024-01-02 b,y,like,2024-01-01", NOTHING),
        ("user,item,rating a,x,1 b,x,5 c,x,2 d,x,4 e,x,3 f,x,44", DISLIKED),
        ("user,item,rating a,x,1 b,x,5 c,x,2 d,x,4 e,x,3 f,x,-99", DISLIKED),
    ],
)
def test_tables_as_shops_write_them(text, fate, tmp_path):
    assert fate_in(table(text, tmp_path)) == fate


@pytest.mark.parametrize("stray", [-3, -99, 99])
def test_a_stray_rating_moves_no_scale_in_a_file_or_at_a_refit(stray):
    rows = [{"user": f"u{number}", "item": "x", "rating": number % 5 + 1} for number in range(500)]
    model = ws.fit(load(rows), "popularity").update(interactions=plays("a", "y", rating=stray)).refit()
    for data in (load(rows + plays("a", "y", rating=stray)), model.fitted.data):
        assert data.feedback.scale == RatingScale(1, 5) and data.dislikes[:, [0]].nnz == 200


@pytest.mark.parametrize(
    ("column", "values", "rating"), [("rating", [0] * 150 + [2, 5, 8, 10] * 10, 0), ("liked", [1] * 3, 1)]
)
def test_an_events_rating_is_read_as_the_columns_were(column, values, rating):
    model = ws.fit(
        load([{"user": f"u{at}", "item": "x", column: each} for at, each in enumerate(values)]), "popularity"
    )
    assert fate_of(model.update(interactions=plays("a", "x", rating=rating))) == LIKED


def test_a_flag_that_says_neither_yes_nor_no_is_refused(tmp_path):
    with pytest.raises(ws.WarmstartError, match="neither yes nor no"):
        table("user,item,refunded a,x,FALSCH b,y,WAHR", tmp_path)
