import json
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import brief, dataset, ids, plays
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.data.attributes import Attributes, label
from warmstart.rules import filters

ITEMS = 1500
PRICES, BRANDS = np.arange(ITEMS) % 97 / 2, np.arange(ITEMS) ** 2 % 37 % 11
QUERIES = st.sampled_from([{}, {"user": "ada1"}, {"friends": ["ben1"]}, {"history": ["band0007", "band0300"]}])
RANGES = st.tuples(st.integers(0, 48), st.integers(0, 12)).map(lambda each: (each[0], sum(each)))


@pytest.fixture(scope="module", params=["ranker", "itemknn", "mf"])
def model(request):
    data = ws.Dataset.synthetic(500, ITEMS, seed=3)
    labels = [[label("price", f"{p:.2f}"), label("brand", f"b{b}")] for p, b in zip(PRICES, BRANDS, strict=True)]
    options = brief(request.param, 3) | ({"without": "trees"} if request.param == "ranker" else {})
    return ws.fit(replace(data, attributes=Attributes.of(labels)), request.param, **options)


def numbers(answer):
    return np.array([int(item[4:]) for item in ids(answer)], int)


@given(QUERIES, RANGES, st.sets(st.integers(0, 10), max_size=9), st.integers(1, 4), st.sampled_from([0, 0.2]))
def test_a_list_keeps_every_rule_and_is_full_whenever_enough_items_qualify(model, query, prices, barred, cap, explore):
    where = {"price": {"min": prices[0], "max": prices[1]}, "brand": {"not": [f"b{brand}" for brand in barred]}}
    allowed = numbers(model.recommend(**query, n=ITEMS))
    allowed = allowed[(PRICES[allowed] >= prices[0]) & (PRICES[allowed] <= prices[1])]
    allowed = allowed[~np.isin(BRANDS[allowed], list(barred))]
    listed = numbers(model.recommend(**query, where=where, at_most={"brand": cap}, explore=explore, n=15))
    assert len(set(listed)) == len(listed) == min(15, np.minimum(np.bincount(BRANDS[allowed]), cap).sum())
    assert set(listed) <= set(allowed) and np.bincount(BRANDS[listed]).max(initial=0) <= cap


@given(QUERIES, st.integers(1, 3))
def test_a_cap_takes_the_best_of_each_value(model, query, cap):
    counts, wanted = Counter(), []
    for item in numbers(model.recommend(**query, n=ITEMS)).tolist():
        counts[BRANDS[item]] += 1
        wanted += [item] * int(counts[BRANDS[item]] <= cap)
    assert numbers(model.recommend(**query, at_most={"brand": cap})).tolist() == wanted[:10]


@given(QUERIES, st.integers(0, 10), st.sampled_from([1.5, 4, 100]))
def test_a_boost_moves_its_items_one_way_and_keeps_the_order_of_each_side(model, query, brand, by):
    def listed(factor):
        return numbers(model.recommend(**query, boost=[{"where": {"brand": f"b{brand}"}, "by": factor}]))

    plain, raised, lowered = numbers(model.recommend(**query)), listed(by), listed(1 / by)
    assert listed(1).tolist() == plain.tolist()
    assert (BRANDS[lowered] == brand).sum() <= (BRANDS[plain] == brand).sum() <= (BRANDS[raised] == brand).sum()
    others = raised[BRANDS[raised] != brand]
    assert others.tolist() == plain[BRANDS[plain] != brand][: len(others)].tolist()


def test_a_boost_multiplies_odds_and_reaches_beyond_the_shortlist(model):
    query, rule = {"history": ids(model.recommend(n=2))}, {"where": {"price": {"max": 1}}, "by": 2}
    first = model.recommend(**query, where=rule["where"]).items[0]
    doubled = model.recommend(**query, where=rule["where"], boost=[rule]).items[0]
    is_linear = model.describe()["model"] == "itemknn"
    assert doubled.score == pytest.approx(first.score * 2 if is_linear else first.score + np.log(2), abs=1e-4)
    strong = model.recommend(**query, boost=[rule | {"by": 1e6}], n=3)
    assert ids(strong) == ids(model.recommend(**query, where=rule["where"], n=3))


def test_all_users_lists_keep_the_rules(model, tmp_path):
    rules = {"at_most": {"brand": 1}, "boost": [{"where": {"brand": "b1"}, "by": 5}], "n": 3}
    small = deepcopy(model).update(erase=list(model.fitted.data.users)[40:])
    small.recommend_all(tmp_path / "lists.csv", **rules)
    written = pd.read_csv(tmp_path / "lists.csv").groupby("user").item.agg(list)
    assert written["ada1"] == ids(small.recommend(user="ada1", **rules))


@pytest.fixture(scope="module")
def shop():
    columns = {
        "price": ["3,50", "1.299,00", "1,299", "9 €", ""],
        "zip": ["01234", "1234", "7", "007", ""],
        "listed": ["2024-01-31T18:00:00", "2024-02-01", "Jan 5, 2023", "31.12.2023", ""],
        "tags": ["a|b", "b", "c", "", "a"],
    }
    items = pd.DataFrame({"item": list("vwxyz")} | columns)
    return ws.fit(dataset({"a": "vwxyz"}, items=items), "popularity").update(
        items=[{"item": "n", "attributes": {"price": 3.5}}]
    )


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ({"price": 3.5}, "nv"),
        ({"price": {"min": 1, "max": "3.50"}}, "nvx"),
        ({"price": {"min": 1000}}, "w"),
        ({"price": {"not": {"max": 9}}}, "wz"),
        ({"price": {"max": 9, "not": [3.5]}}, "xy"),
        ({"zip": ["01234", 7]}, "vx"),
        ({"listed": {"min": "2023-12-31", "max": "2024-01-31"}}, "vy"),
        ({"listed": {"max": date(2023, 6, 1)}}, "x"),
        ({"tags": {"not": "b"}}, "nxyz"),
        (filters(["price>=2", "price<=10", "price!=9"]), "nv"),
    ],
)
def test_values_are_compared_as_what_they_are(shop, where, wanted):
    assert "".join(sorted(ids(shop.recommend(where=where)))) == wanted


def test_an_item_counts_towards_the_cap_of_each_of_its_values_however_it_is_spelt(shop):
    assert ids(shop.recommend(at_most={"Tags": 1})) == list("vxyn")
    assert ids(shop.recommend(at_most={"price": 1}, where={"price": 3.5})) == ["v"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"where": {"price": {"mx": 3}}}, "Did you mean 'max'"),
        ({"where": {"price": {"min": 5, "max": 3}}}, "min above its max"),
        ({"where": {"price": {"min": "cheap"}}}, "where.price.min must be a number"),
        ({"where": {"price": {"min": float("nan")}}}, "must be a number"),
        ({"where": {"price": {"min": 1, "max": "2024-01-01"}}}, "two of a kind"),
        ({"where": {"price": {}}}, "is empty"),
        ({"where": {"price": {"not": {"not": 1}}}}, "within a"),
        ({"where": {"tags": {"max": 3}}}, "no item has a number as its 'tags'"),
        ({"where": {"price": {"max": "2024-01-01"}}}, "no item has a date"),
        ({"boost": {"tags": "a"}}, "boost is a list of rules"),
        ({"boost": [{"where": {"tags": "a"}, "by": 0}]}, r"boost\[0\].by must be a number from"),
        ({"boost": [{"where": {"tag": "a"}, "by": 2}]}, "Did you mean 'tags'"),
        ({"boost": [{"where": {"tags": "a"}, "by": 2}] * 21}, "over 20 rules"),
        ({"at_most": {"tags": 0}}, "at_most.tags must be a whole number"),
        ({"at_most": {"artist": 2}}, "unknown attribute 'artist'"),
        ({"explore": 2}, "explore must be a number from 0 to 1"),
    ],
)
def test_a_wrong_rule_is_refused_with_the_cause(shop, rule, cause):
    with pytest.raises(ws.WarmstartError, match=cause):
        shop.recommend(**rule)


def test_the_command_takes_the_same_rules(shop, command, tmp_path):
    shop.save(tmp_path / "model")
    flags = "--where", "price<=9", "--boost", "3:tags=c", "--at-most", "price=1", "--explore", "0.3", "-n", "3"
    rules = {"where": {"price": {"max": 9}}, "boost": [{"where": {"tags": "c"}, "by": 3}], "at_most": {"price": 1}}
    printed = json.loads(command("recommend", tmp_path / "model", *flags, "--format", "jsonl").stdout)
    assert printed == shop.recommend(**rules, explore=0.3, n=3).to_dict()
    assert [each.get("explored") for each in printed["items"]] == [None, None, True] and printed["items"][0][
        "item"
    ] == "x"


def test_an_item_that_one_person_keeps_ignoring_gives_way_for_them_alone(model):
    model, other = deepcopy(model), model.recommend(user="ben1")
    first, second = ids(model.recommend(user="ada1"))[:2]
    for shown in range(1, 16):
        model.update(interactions=plays("ada1", [first], type="impression"))
        model.update(interactions=plays("ada1", [second], type="Shown", request_id="sent again"))
        assert shown > 2 or ids(model.recommend(user="ada1"))[0] == first
    assert first not in (listed := ids(model.recommend(user="ada1"))) and listed[0] == second
    assert model.recommend(user="ben1") == other
    assert ids(model.update(merge=[{"user": "ada1", "into": "ada"}]).recommend(user="ada"))[0] != first


def test_an_item_that_everybody_ignores_gives_way_and_one_that_works_does_not(model):
    model, (ignored, liked) = deepcopy(model), ids(model.recommend(n=2))
    people = [f"n{number}" for number in range(1500)]
    model.update(interactions=[each for user in people for each in plays(user, [ignored, liked], type="impression")])
    model.update(interactions=[{"user": user, "item": liked} for user in people[:60]])
    assert ignored not in ids(model.recommend()) and ids(model.recommend())[0] == liked
    assert ignored in ids(model.update(erase=people).recommend(n=2))


def test_impressions_expire_and_no_fit_reads_them(shop, tmp_path):
    model = deepcopy(shop).update(
        interactions=[{"user": "b", "item": "v", "type": "impression", "time": t} for t in range(9)]
    )
    assert ids(model.refit().recommend(user="b"))[0] == "w" and len(model.fitted.data.log) == 5
    model.save(tmp_path / "model")
    model.state.expire_impressions()
    assert ids(model.recommend(user="b"))[0] == ids(ws.load(tmp_path / "model").recommend(user="b"))[0] == "v"


def test_explored_places_go_to_many_items_and_most_of_all_to_the_new_one_that_works(model):
    model, new = deepcopy(model), [f"new{number}" for number in range(6)]
    model.update(items=[{"item": item, "attributes": {"brand": "b1"}} for item in new])
    model.update(interactions=[each for n in range(120) for each in plays(f"n{n}", new, type="impression")])
    model.update(interactions=[{"user": f"n{n}", "item": "new3"} for n in range(12)])
    answers = list(model.recommend_many({"user": user, "explore": 0.2} for user in list(model.fitted.data.users)[:30]))
    assert all([entry.explored for entry in each.items] == [*[False] * 4, True] * 2 for each in answers)
    listed = Counter(entry.item for each in answers for entry in each.items if entry.explored or entry.item in new)
    assert listed.most_common(1)[0][0] == "new3" and len(listed) > 10
