"""PT-GNN's two tasks, and the protocol for new items."""

import numpy as np
import pytest
import scipy.stats
from helpers import with_rows
from planted import NODES, clusters, puzzle

import warmstart as ws
from warmstart import metrics
from warmstart.arrays import from_rows, row, row_sizes
from warmstart.evaluation.intrinsic.exam import pose
from warmstart.evaluation.protocols import PROTOCOLS

BRIEF = {"dim": 8, "epochs": 2, "patience": 0}


@pytest.fixture(scope="module")
def timed(community):
    moments = np.random.default_rng(0).permutation(community.interactions.nnz).astype(float)
    return with_rows(community, times=moments)


def moments_of(data):
    matrix = data.interactions.copy()
    matrix.data = data.times.values + 1
    return np.where(matrix.toarray() > 0, matrix.toarray(), np.inf)


def test_spearman_is_of_ranks():
    values = np.random.default_rng(0).normal(size=(3, 9))
    assert metrics.spearman(values, values**3) == pytest.approx(1)
    assert metrics.spearman(0 * values, values).tolist() == [0, 0, 0]
    tied = values.round()
    assert metrics.spearman(tied, values[::-1])[0] == pytest.approx(scipy.stats.spearmanr(tied[0], values[2])[0])


def test_one_hit_of_three_is_not_a_perfect_list():
    hits = metrics.find_hits(np.arange(20)[None], from_rows([[0, 30, 31]], 40))
    values = metrics.accuracy(hits, np.array([3]), 20)
    assert (values["recall"][0], values["ndcg"][0]) == pytest.approx((1 / 3, 0.469), abs=5e-4)


@pytest.mark.parametrize("kind", NODES)
@pytest.mark.parametrize("shots", [3, 8])
def test_intrinsic_cuts_three_tenths_to_k_neighbours_and_withholds_their_truth(kind, shots):
    problem, whole = puzzle(kind, shots), clusters()[0]
    degrees, before = (np.concatenate([data.activity, data.popularity]) for data in (problem.data, whole))
    assert len(problem.test) == 96
    assert sorted([*problem.test, *problem.validation, *problem.training]) == NODES[kind].tolist()
    assert set(degrees[problem.test]) == set(degrees[problem.validation]) == {shots}
    assert np.array_equal(degrees[problem.training], before[problem.training])
    assert not problem.truth[problem.test].any()


def test_the_second_fit_is_rotated_onto_the_ground_truth():
    data, truth, _ = clusters()
    rotated = truth @ scipy.stats.ortho_group.rvs(8, random_state=0)
    assert pose(data, truth, NODES["users"], 3, 0, lambda cut: rotated).inputs == pytest.approx(truth, abs=1e-5)


def test_intrinsic_reports_both_kinds_beside_the_references_in_every_format(community):
    result = ws.evaluate(community, protocol="intrinsic", options=BRIEF, seeds=[0, 1], against="mean of neighbours")
    frame = result.to_frame()
    assert list(frame.scenario.unique()) == [f"{kind}, {shots} neighbours" for kind in NODES for shots in (3, 8)]
    references = ["NCF on the cut graph", "mean of neighbours", "mean of all targets"]
    depths = [f"ptgnn:layers={depth}" for depth in (1, 2, 3, 4)]
    assert list(frame.model.unique()) == ["ptgnn:variant=plain", *depths, *references]
    assert (frame["spearman low"] < frame.spearman).all()
    for text in (str(result), result.to_latex(), result.to_html()):
        assert "spearman" in text
        assert "interval over users or items" in text
        assert "allback" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "mf"}, "does not rebuild vectors"),
        ({"models": ["ptgnn", "ptgnn:dim=8"]}, "dim shapes the ground truth"),
        ({"models": "ptgnn:shots=5"}, "sets shots itself"),
        ({"options": {"item_threshold": 8}}, "hides nothing"),
        ({"cutoffs": [5]}, "--cutoff means nothing"),
        ({"shuffle_control": True}, "--shuffle-control means nothing"),
        ({"options": {"user_threshold": 999, "item_threshold": 999}}, "Set user_threshold=.*Set item_threshold="),
    ],
)
def test_intrinsic_refuses_what_it_cannot_measure(community, arguments, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.evaluate(community, protocol="intrinsic", **arguments)


def test_tuning_refuses_the_intrinsic_protocol(community):
    with pytest.raises(ws.WarmstartError, match="ranks no items"):
        ws.tune(community, "ptgnn", protocol="intrinsic")


@pytest.mark.parametrize(("protocol", "turn"), [("extrinsic", np.asarray), ("extrinsic-items", np.transpose)])
def test_extrinsic_reveals_the_earliest_tenth(timed, protocol, turn):
    exam, moments = PROTOCOLS[protocol].exam(timed, 0), turn(moments_of(timed))
    (scenario,) = exam.scenarios.values()
    for case, node in enumerate(scenario.people):
        own = np.argsort(moments[node])[: np.isfinite(moments[node]).sum()]
        shown, hidden = np.split(own, [max(1, len(own) // 10)])
        assert row(exam.train.interactions, node).tolist() == row(scenario.barred, case).tolist() == sorted(shown)
        assert row(scenario.cases.relevant, case).tolist() == sorted(hidden)


def test_where_few_are_cold_three_tenths_are_made_so_and_the_report_says_it(community):
    natural = ws.evaluate(community, "popularity", protocol="extrinsic").to_dict()
    assert natural["results"][0]["users"] == np.count_nonzero((community.activity >= 2) & (community.activity < 20))
    made = ws.evaluate(clusters()[0], "popularity", protocol="extrinsic-items")
    assert "cold item: 96 items" in str(made)
    assert "a seeded 30%" in str(made)
    assert "recall@20" in str(made)


def test_cold_items_arrive_with_their_earliest_users_and_are_unseen_in_training(timed):
    exam, moments = PROTOCOLS["cold-items"].exam(timed, 0), moments_of(timed)
    without_users, *with_users = exam.scenarios.values()
    for scenario, count in zip(with_users, (1, 3), strict=True):
        hidden = np.flatnonzero(row_sizes(scenario.arrivals))
        assert (without_users.arrivals, np.flatnonzero(without_users.unseen).tolist()) == (None, hidden.tolist())
        assert len(hidden) == round(0.2 * np.count_nonzero(timed.popularity > 3))
        assert not exam.train.popularity[hidden].any()
        assert set(scenario.cases.relevant.indices) <= set(hidden)
        assert not scenario.arrivals.T.tocsr()[scenario.people].multiply(scenario.cases.relevant).nnz
        for item in hidden:
            earliest = [user for user in np.argsort(moments[:, item]) if exam.train.activity[user]][:count]
            assert row(scenario.arrivals, item).tolist() == sorted(earliest)


def test_three_users_place_an_item_better_than_one_and_than_chance():
    models = ["random", "itemknn", "mf:epochs=15,patience=0", "ptgnn:epochs=20,patience=0,dim=16"]
    frame = ws.evaluate(clusters()[0], models, protocol="cold-items").to_frame()
    (chance, *one), (_, *three) = frame["ndcg@10"].to_numpy().reshape(2, -1)
    assert all(chance * 1.3 < first < second for first, second in zip(one, three, strict=True))
