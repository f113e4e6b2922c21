"""Every registered model must keep these promises."""

import json
import math
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import brief, contents, dataset, ids, list_rows, plays, ties, unvalidated, write_dataset
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.arrays import binary, row
from warmstart.data.splits import hold_out
from warmstart.evaluation.holdout import held_out_ndcg
from warmstart.models.registry import MODELS, find_model

SPECS = [*MODELS, "mf:loss=bpr", "sgp:stages=pretrain,fold_in=mean", "sgp:preset=paper"]
RUN_A_NETWORK, RUN_KERNELS = ["ptgnn"], ["ranker", "trending", "markov", "recentknn"]
# These share their training code with `mf` and `lightgcn`, so their tests that fit again are slow ones.
BASELINES = "sbpr", "ncf", "ngcf", "ultragcn", "sgl", "graphrec", "diffnetpp", "mpsr", "mhcn", "scdsr"
USER, FRIENDS, HISTORY = "ada1", ["ben1", "cleo2", "dev3"], ["band007", "band100", "band200"]
QUERIES = [
    {},
    {"user": USER},
    {"friends": FRIENDS[:1]},
    {"friends": FRIENDS},
    {"history": HISTORY},
    {"friends": FRIENDS, "history": HISTORY},
    {"user": USER, "friends": FRIENDS, "history": HISTORY},
    {"user": "nobody", "friends": ["nobody"], "history": ["nothing"]},
]


@pytest.fixture(scope="module", params=SPECS)
def spec(request):
    return request.param


@pytest.fixture(scope="module")
def name(spec):
    return spec.partition(":")[0]


def quick_options(name):
    # GraphRec starts from a factorisation, which after two epochs has learned only popularity.
    return brief(name, 8 if name == "graphrec" else 2)


@pytest.fixture(scope="module")
def model(spec, name, community):
    return ws.fit(community, spec, seed=3, **quick_options(name))


@pytest.fixture(scope="session")
def refitted_specs(request):
    return [spec for spec in SPECS if spec not in BASELINES or request.config.getoption("slow")]


@pytest.fixture
def fits_again(spec, refitted_specs):
    if spec not in refitted_specs:
        pytest.skip("slow: run `make test-all`")


def owned(data, user):
    index = data.users.find(user or "")
    return {data.items[item] for item in row(data.interactions, index)} if index >= 0 else set()


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: "+".join(query) or "empty")
def test_every_kind_of_query_gets_a_full_ordered_list_of_unseen_items(model, community, query):
    answer = model.recommend(**query)
    scores = [entry.score for entry in answer.items]
    assert len(set(ids(answer)) - owned(community, query.get("user")) - set(query.get("history", []))) == 10
    assert all(map(math.isfinite, scores))
    assert scores == sorted(scores, reverse=True)
    assert all(entry.title == contents(community)[2][entry.item] for entry in answer.items[:1])


def test_basis_names_what_shaped_the_list(model, name, community):
    model_type = find_model(name)
    fallback = ["popularity"] if model_type.falls_back else []
    popular = ws.fit(community, "popularity")
    assert model.recommend().basis == fallback
    for query in ({"friends": FRIENDS}, {"history": HISTORY}, {"friends": FRIENDS, "history": HISTORY}):
        answer = model.recommend(**query)
        assert answer.basis == ([part for part in query if part in model_type.uses] or fallback)
        assert (ids(answer) == ids(popular.recommend(**query))) == (answer.basis == ["popularity"])
    assert ("user" in model.recommend(user=USER).basis) == bool(model_type.uses)


def test_friends_and_history_add_to_a_known_user(model, name, community):
    alone = model.recommend(user=USER, exclude=HISTORY)
    for part, values in (("friends", FRIENDS), ("history", HISTORY)):
        if part in find_model(name).uses:
            answer = model.recommend(user=USER, exclude=HISTORY, **{part: values})
            assert {"user", part} <= set(answer.basis)
            assert answer.items != alone.items


def test_repeating_what_is_stored_changes_nothing(model, name, community):
    friends = [community.users[friend] for friend in row(community.friends, community.users.find(USER))]
    again = model.recommend(
        user=USER, friends=[*friends, USER], history=owned(community, USER) if name != "markov" else ()
    )
    assert again == model.recommend(user=USER)


def test_unknown_ids_are_reported_and_ignored(model):
    answer = model.recommend(user="ghost", friends=[*FRIENDS, "x", "x"], history=["y", *HISTORY], exclude=["z"])
    assert answer.unknown == {"user": ["ghost"], "friends": ["x"], "history": ["y"], "exclude": ["z"]}
    assert answer.items == model.recommend(friends=FRIENDS, history=HISTORY).items


@pytest.mark.usefixtures("fits_again")
def test_friendships_shape_a_known_users_list_only_in_a_social_model(model, spec, name, community):
    other_friends = binary(community.friends[::-1][:, ::-1])
    other = ws.fit(replace(community, friends=other_friends), spec, seed=3, **brief(name, 2))
    changed = other.recommend(user=USER) != model.recommend(user=USER)
    assert changed == (find_model(name).social or name == "random")


def test_order_and_repeats_within_a_query_do_not_matter_without_times(model, name):
    shuffled = model.recommend(
        friends=[*FRIENDS[::-1], FRIENDS[0]], history=HISTORY[:: 1 if name == "markov" else -1] * 2
    )
    assert shuffled == model.recommend(friends=FRIENDS, history=HISTORY)


def test_n_above_the_catalogue_gives_every_eligible_item_once(model, community):
    assert sorted(ids(model.recommend(user=USER, n=10**9))) == sorted(set(community.items) - owned(community, USER))


item_sets = st.sets(st.integers(0, 299).map("band{:03}".format), max_size=25)


@given(st.sampled_from(QUERIES), item_sets, st.none() | item_sets, st.integers(1, 30))
def test_exclusions_and_candidates_only_filter_the_full_ranking(model, query, exclude, candidates, n):
    ranking = model.recommend(**query, n=1000).items
    wanted = [e for e in ranking if e.item not in exclude and (candidates is None or e.item in candidates)]
    assert model.recommend(**query, exclude=exclude, candidates=candidates, n=n).items == wanted[:n]


def test_a_batch_gives_the_answers_of_single_queries(model):
    assert list(model.recommend_many(QUERIES * 70)) == [model.recommend(**query) for query in QUERIES] * 70


def test_added_items_are_offered_and_saved_and_move_no_trained_item(model, name, community, tmp_path):
    model.save(tmp_path / "model")
    grown = ws.load(tmp_path / "model").add_items({"new": FRIENDS, "newer": [USER]})
    grown.save(tmp_path / "model")
    for query in QUERIES:
        answer = grown.recommend(**query, n=1000)
        assert set(ids(answer)) - set(community.items) == ({"new"} if query.get("user") == USER else {"new", "newer"})
        trained = [entry for entry in answer.items if "new" not in entry.item and entry.score > -100]
        # The live state follows every event, and so does the fallback, by which the last items are ordered.
        if not find_model(name).is_live and answer.basis != ["popularity"]:
            assert trained == model.recommend(**query, n=len(trained)).items
    singly = [grown.recommend(**query, n=1000) for query in QUERIES]
    assert list(ws.load(tmp_path / "model").recommend_many(QUERIES, n=1000)) == singly
    similar = ids(grown.similar_items("new"))
    assert similar and all(sum(item in owned(community, user) for user in FRIENDS) >= 2 for item in similar)


def test_events_count_as_a_query_that_names_the_same(model, name):
    live = deepcopy(model)
    for user in ("newcomer", USER):
        live.update(interactions=plays(user, HISTORY), friendships=ties(user, FRIENDS))
    for user, named in (("newcomer", {}), (USER, {"user": USER})):
        told, asked = live.recommend(user=user), model.recommend(**named, friends=FRIENDS, history=HISTORY)
        if find_model(name).is_live:
            assert told.basis == asked.basis and len(set(ids(told)) & set(ids(asked))) >= 7
        else:
            assert told == asked


def test_new_friends_and_items_are_used_and_a_batch_still_gives_the_answers_of_single_queries(model, name, community):
    live = deepcopy(model).update(
        interactions=plays("a", [*HISTORY, "debut"]) + plays("b", HISTORY[:1]) + plays(FRIENDS[0], HISTORY),
        friendships=ties("c", "ab") + ties(USER, "b"),
        items=[{"item": "unheard"}],
    )
    queries = [{"user": "c", "n": 1000}, {"friends": ["b", *FRIENDS]}, {"user": "a", "explain": True}, *QUERIES]
    answers = list(live.recommend_many(queries))
    assert answers == [live.recommend(**query) for query in queries]
    assert ("friends" in answers[0].basis) == ("friends" in find_model(name).uses)
    assert set(ids(answers[0])) == {*community.items, "debut", "unheard"}


def test_a_user_who_has_removed_everything_is_treated_as_unknown(model, name, community):
    friends = [community.users[friend] for friend in row(community.friends, community.users.find(USER))]
    live = deepcopy(model).update(
        interactions=plays(USER, owned(community, USER), removed=True), friendships=ties(USER, friends, removed=True)
    )
    assert live.recommend(user=USER).basis == model.recommend().basis
    assert name == "random" or live.recommend(user=USER) == live.recommend()


def test_the_file_of_all_users_has_each_ones_list(model, community, tmp_path):
    some = np.arange(len(community.users)) % 25 == 0
    live = deepcopy(model).update(erase=[user for user, kept in zip(community.users, some, strict=True) if not kept])
    live.recommend_all(tmp_path / "lists.parquet", n=5)
    users = [community.users[user] for user in np.flatnonzero(some)]
    assert pd.read_parquet(tmp_path / "lists.parquet").values.tolist() == list_rows(live, users, n=5)


def test_similar_items_are_others_in_order(model):
    answer = model.similar_items(HISTORY[0], n=5)
    assert len(set(ids(answer)) - {HISTORY[0]}) == 5
    assert [entry.score for entry in answer.items] == sorted((entry.score for entry in answer.items), reverse=True)


def run_commands(lines):
    """Run commands in one fresh process, and return their output and the training libraries that they imported."""
    script = (
        "import json, sys; from warmstart.cli.app import app\n"
        "for line in json.load(sys.stdin): app(line, standalone_mode=False)\n"
        "print(json.dumps(sorted({'torch', 'lightgbm', 'numba', 'duckdb', 'pandas'} & set(sys.modules))))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(lines, default=str), text=True)
    *printed, imported = map(json.loads, output.splitlines())
    return printed, imported


@pytest.fixture(scope="session")
def elsewhere(community, refitted_specs, tmp_path_factory):
    """One process fits every model; another answers from them, with the training files gone."""
    folder = tmp_path_factory.mktemp("elsewhere")
    paths = write_dataset(community, folder)
    fit = ["fit", paths["interactions"], "--friends", paths["friends"], "--items", paths["items"], "--seed=3"]
    files = {spec: folder / f"{number}.model" for number, spec in enumerate(refitted_specs)}
    options = {
        spec: [f"--set={key}={value}" for key, value in quick_options(spec.partition(":")[0]).items()]
        for spec in refitted_specs
    }
    run_commands([[*fit, "--model", spec, *options[spec], "--out", files[spec]] for spec in refitted_specs])
    for path in paths.values():
        path.unlink()
    (folder / "queries").write_text("\n".join(map(json.dumps, QUERIES)))
    ask = ["--queries", folder / "queries", "--format", "jsonl"]
    light = [spec for spec in refitted_specs if spec not in RUN_A_NETWORK + RUN_KERNELS]
    groups = light, RUN_KERNELS, RUN_A_NETWORK
    printed, imported = zip(
        *(run_commands([["recommend", files[s], *ask] for s in group]) for group in groups), strict=True
    )
    answers, order = [answer for group in printed for answer in group], enumerate(light + RUN_KERNELS + RUN_A_NETWORK)
    return {spec: answers[number * len(QUERIES) :][: len(QUERIES)] for number, spec in order}, imported


@pytest.mark.usefixtures("fits_again")
@pytest.mark.slow
def test_a_fresh_process_fits_the_same_model_and_another_answers_without_the_files(model, spec, elsewhere):
    assert elsewhere[0][spec] == [answer.to_dict() for answer in model.recommend_many(QUERIES)]


def test_answering_imports_no_training_library(elsewhere):
    assert elsewhere[1][:2] == ([], ["numba"])


@pytest.mark.usefixtures("fits_again")
def test_another_seed_gives_another_model_where_chance_plays_a_part(model, spec, name, community):
    other = ws.fit(community, spec, seed=4, **quick_options(name))
    uses_chance = name == "random" or (bool(brief(name)) and name != "slim")
    assert (other.recommend(user=USER) != model.recommend(user=USER)) == uses_chance


@pytest.mark.filterwarnings("ignore:too few users are well observed")
@pytest.mark.usefixtures("fits_again")
def test_beats_random_on_planted_data(spec, name, community):
    holdout = hold_out(community, np.random.default_rng(0), 100, 150)
    fitted, chance = ws.fit(holdout.train, spec, **unvalidated(name, 12)), ws.fit(holdout.train, "random", seed=9)
    for scenario, cases in holdout.queries.items():
        ratio = held_out_ndcg(fitted, cases, community).mean() / held_out_ndcg(chance, cases, community).mean()
        assert (ratio > 2) == (name != "random"), scenario


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
@pytest.mark.parametrize(
    ("interactions", "friends"),
    [({"a": "x"}, None), ({"a": "xyz", "b": "xyz"}, {"a": "b"}), ({"a": "xyz", "b": "x"}, {"c": "d"})],
    ids=["one pair", "everyone has everything", "friends without items"],
)
def test_degenerate_data_still_gives_answers(spec, name, interactions, friends):
    data = dataset(interactions, friends)
    fitted = ws.fit(data, spec, **brief(name, 3))
    assert ids(fitted.recommend(user="a")) == []
    for query in ({"friends": ["a"]}, {"user": "c"}, {"friends": ["d"]}):
        assert sorted(ids(fitted.recommend(**query))) == list(data.items)


@pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
def test_an_item_that_nobody_has_comes_last_and_is_no_evidence(spec, name):
    catalogue = pd.DataFrame({"item": list("axyz"), "title": list("AXYZ")})
    fitted = ws.fit(dataset({"u": "xy", "v": "yz"}, {"u": "v"}, items=catalogue), spec, **brief(name, 3))
    ranking = ids(fitted.recommend(friends=["u"]))
    assert "a" in (ranking if name in ("random", "ranker") else ranking[-1:])
    for query in ({}, {"friends": ["u"]}):
        assert fitted.recommend(**query, history=["a"]) == fitted.recommend(**query, exclude=["a"])
