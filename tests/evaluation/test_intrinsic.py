"""PT-GNN's intrinsic protocol."""

import numpy as np
import pytest
import scipy.stats
from planted import NODES, clusters, reconstruction_split

import warmstart as ws
from warmstart.evaluation.intrinsic.split import split_nodes

BRIEF = {"dim": 8, "epochs": 2, "patience": 0}


@pytest.mark.parametrize("kind", NODES)
@pytest.mark.parametrize("shots", [3, 8])
def test_intrinsic_cuts_three_tenths_to_k_neighbours_and_withholds_their_truth(kind, shots):
    split, whole = reconstruction_split(kind, shots), clusters()[0]
    degrees, before = (np.concatenate([data.activity, data.popularity]) for data in (split.data, whole))
    assert len(split.test) == 96
    assert sorted([*split.test, *split.validation, *split.training]) == NODES[kind].tolist()
    assert set(degrees[split.test]) == set(degrees[split.validation]) == {shots}
    assert np.array_equal(degrees[split.training], before[split.training])
    assert not split.truth[split.test].any()


def test_the_second_fit_is_rotated_onto_the_ground_truth():
    data, truth, _ = clusters()
    rotated = truth @ scipy.stats.ortho_group.rvs(8, random_state=0)
    assert split_nodes(data, truth, NODES["users"], 3, 0, lambda cut: rotated).inputs == pytest.approx(truth, abs=1e-5)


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
