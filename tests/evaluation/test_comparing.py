"""`ws.evaluate` as a caller sees it."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from helpers import contents, ndcg, results_of
from own_model import Alphabetical, Blend, Crashing, Indifferent, Vandal

import warmstart as ws
from warmstart.arrays import from_pairs
from warmstart.evaluation.holdout import held_out_ndcg
from warmstart.evaluation.protocols import PROTOCOLS


def test_the_default_asks_about_newcomers_and_marks_what_each_answer_rests_on(community):
    evaluation = ws.evaluate(community, ["popularity", "friends", Blend])
    nothing, social = results_of(evaluation, "0 friends, 0 items"), results_of(evaluation, "all friends, 0 items")
    assert ndcg(nothing["friends"]) == ndcg(nothing["popularity"])
    assert ndcg(social["friends"]) > social["popularity"]["intervals"]["ndcg@10"][1]
    assert (nothing["friends"]["fallback"], social["friends"]["fallback"]) == (1, 0)
    assert [result["plus_friends"] for result in (*nothing.values(), *social.values())] == [False] * 5 + [True]
    assert [result["reconstruction"] for result in social.values()] == [False, False, True]


def test_a_figure_is_what_the_products_own_answers_score(community):
    split = PROTOCOLS["newcomers"].split(community, 0)
    queries = split.scenarios["3 friends, 3 items"].queries
    served = held_out_ndcg(ws.fit(split.train, Alphabetical), queries, community)
    (result,) = results_of(ws.evaluate(community, Alphabetical), "3 friends, 3 items").values()
    assert ndcg(result) == pytest.approx(served.mean())
    assert result["users"] == len(served)
    assert served.mean() > 0


def test_a_random_ranking_scores_what_chance_gives_under_the_papers_protocol(community):
    (result,) = results_of(ws.evaluate(community, "random", protocol="paper", seeds=range(4))).values()
    assert ndcg(result) == pytest.approx(0.045, abs=0.01)
    assert result["metrics"]["recall@10"] == pytest.approx(10 / 101, abs=0.02)


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_a_model_that_ties_everything_scores_what_chance_gives(community, protocol):
    evaluation = ws.evaluate(community, [Indifferent, "random"], protocol=protocol, cutoffs=[50], privacy_limits=False)
    tied, chance = (result["metrics"]["recall@50"] for result in results_of(evaluation).values())
    assert tied == pytest.approx(chance, abs=0.06) and chance > 0.1


def test_a_cut_off_may_pass_the_catalogue(community):
    (result,) = results_of(ws.evaluate(community, "popularity", protocol="holdout", cutoffs=[10**12])).values()
    assert result["metrics"][f"recall@{10**12}"] == 1


def test_neither_the_order_nor_the_company_of_a_model_changes_its_results(community):
    first = results_of(ws.evaluate(community, ["random", "friends"], protocol="paper"))
    second = results_of(ws.evaluate(community, [Vandal, "friends", "random"], protocol="paper"))
    assert first == {model: second[model] for model in first}


def test_relabelling_the_ids_moves_no_metric_beyond_noise(community):
    interactions, friends, _ = contents(community)
    # The worst case: an item's ID tells how popular it is.
    items = {community.items[item]: rank for rank, item in enumerate(np.argsort(-community.popularity), 1000)}
    users = dict(zip(community.users, np.random.default_rng(0).permutation(len(community.users)), strict=True))
    relabelled = ws.Dataset.load(
        pd.DataFrame([(users[user], items[item]) for user, item in interactions], columns=["user", "item"]),
        pd.DataFrame([(users[user], users[friend]) for user, friend in friends], columns=["user", "friend"]),
    )
    models = ["popularity", "friends", Indifferent]
    before, after = (
        results_of(ws.evaluate(data, models, protocol="holdout", seeds=[0, 1])) for data in (community, relabelled)
    )
    for model, result in before.items():
        for metric, (low, high) in result["intervals"].items():
            noise = 0.7 if metric.startswith("novelty") else high - low
            assert after[model]["metrics"][metric] == pytest.approx(result["metrics"][metric], abs=noise)


def test_seeds_vary_the_split_unless_it_is_fixed_and_never_count_a_user_twice(community):
    def run(**options):
        return results_of(ws.evaluate(community, ["friends", "random"], protocol="holdout", **options))

    one, varied, fixed = run(seeds=[1]), run(seeds=[0, 1]), run(seeds=[0, 1], split_seed=1)
    first, second = varied["friends"]["by_seed"]["ndcg@10"]
    assert first != second == ndcg(one["friends"])
    assert ndcg(varied["friends"]) == pytest.approx((first + second) / 2)
    assert len(set(fixed["random"]["by_seed"]["ndcg@10"])) == 2
    assert all(fixed["friends"][key] == one["friends"][key] for key in ("metrics", "intervals", "users"))


def test_every_pair_is_tested_unless_one_model_is_chosen(community):
    def run(**options):
        evaluation = ws.evaluate(community, ["random", "popularity", "friends"], protocol="holdout", **options)
        tests = [test for test in evaluation.to_dict()["comparisons"] if test["metric"] == "ndcg@10"]
        marks = dict(re.findall(r"(?m)^  (\w+) +\S+ ±[\d.]+(\S?)", str(evaluation)))
        return {(test["model"], test["against"]): test for test in tests}, marks

    (pairs, below_best), (chosen, beside) = run(), run(against="popularity")
    assert (len(pairs), set(chosen)) == (3, {("random", "popularity"), ("friends", "popularity")})
    assert sorted(round(test["p_holm"] / test["p"]) for test in pairs.values()) == [1, 2, 3]
    assert chosen["friends", "popularity"]["difference"] == -pairs["popularity", "friends"]["difference"] > 0
    assert below_best == {"random": "▼", "popularity": "▼", "friends": ""}
    assert beside == {"random": "▼", "popularity": "", "friends": "▲"}


@pytest.mark.parametrize(("likeness", "helps"), [(0.9, True), (0, False)])
@pytest.mark.parametrize(("protocol", "scenario"), [("holdout", "known user"), ("newcomers", "all friends, 0 items")])
def test_the_shuffle_control_tells_whether_the_graph_helps(likeness, helps, protocol, scenario):
    data = ws.Dataset.synthetic(500, 300, items_per_user=14, likeness=likeness)
    found = ws.evaluate(data, ["friends", "popularity"], protocol=protocol, shuffle_control=True, alpha=0.01).to_dict()
    tests = [test for test in found["comparisons"] if test["shuffled"] and test["metric"] == "ndcg@10"]
    (test,) = [test for test in tests if test["scenario"] == scenario]
    assert (test["model"], test["against"], test["significant"]) == ("friends", "friends", helps)
    assert test["difference"] > 0 or not helps


def test_options_go_to_the_models_that_have_them_and_the_epoch_cap_is_reported(community):
    models = ["popularity", "mf", "mf:dim=4,patience=0"]
    evaluation = ws.evaluate(community, models, protocol="holdout", options={"epochs": 1, "dim": 8})
    found = results_of(evaluation)
    assert list(found) == models
    assert [result["options"].get("dim") for result in found.values()] == [None, 8, 4]
    assert [result["hit_cap"] for result in found.values()] == [False, True, False]
    assert "mf (epoch cap)" in str(evaluation)


def test_a_failure_loses_no_other_model(community):
    class FailsLater(Alphabetical):
        @classmethod
        def fit(cls, data, config, run):
            return (Crashing if run.seed else Alphabetical).fit(data, config, run)

    models = ["own_model:Broken", FailsLater, "friends"]
    with pytest.warns(ws.WarmstartWarning, match="failed"):
        evaluation = ws.evaluate(community, models, protocol="holdout", seeds=[0, 1], against="own_model:Broken")
    assert list(results_of(evaluation)) == ["friends"]
    assert [reason.split()[0] for reason in evaluation.failures.values()] == ["own_model:Broken", "ZeroDivisionError:"]


def test_ctrl_c_inside_a_librarys_error_is_not_taken_for_a_failure(community):
    class Interrupted(Alphabetical):
        @classmethod
        def fit(cls, data, config, run):
            try:
                raise KeyboardInterrupt
            except KeyboardInterrupt as interruption:
                raise SystemError("returned a result with an exception set") from interruption

    with pytest.raises(KeyboardInterrupt):
        ws.evaluate(community, Interrupted, protocol="holdout")


def test_without_friendships_only_items_are_named(community):
    data = dataclasses.replace(community, friends=from_pairs([], [], community.friends.shape))
    assert {result["scenario"][:9] for result in ws.evaluate(data, "friends").to_dict()["results"]} == {"0 friends"}
    with pytest.raises(ws.WarmstartError, match="no friendships to shuffle"):
        ws.evaluate(data, "friends", shuffle_control=True)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["popularty"], {}, "Did you mean 'popularity'"),
        (["mf:dim=0"], {}, "mf:dim=0: option dim cannot be"),
        (["random", "random"], {}, "named twice"),
        ([7], {}, "is not a model"),
        (["mf"], {"options": {"epoch": 3}}, "none of these models.*Did you mean 'epochs'"),
        (["mf"], {"options": {"seed": 3}}, "give it as --seed"),
        ([], {"protocol": "holdut"}, "Did you mean 'holdout'"),
        ([], {"seeds": 3}, "must be a list"),
        ([], {"seeds": [0, -1]}, "seed must be"),
        ([], {"cutoffs": []}, "is empty"),
        ([], {"cutoffs": [0]}, "at least 1"),
        ([], {"against": "mf"}, "one of the models compared"),
        ([], {"alpha": 5.0}, "between 0 and 1"),
        ([], {"config": "no such file"}, "cannot read the config"),
    ],
)
def test_mistakes_are_refused_before_any_training(community, models, options, message):
    class Untouched(Alphabetical):
        @classmethod
        def fit(cls, data, config, run):
            pytest.fail("training began")

    with pytest.raises(ws.WarmstartError, match=message):
        ws.evaluate(community, [Untouched, *models], **options)
