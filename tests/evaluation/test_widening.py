"""A study's search is widened until its winner lies on no edge."""

from hypothesis import given
from hypothesis import strategies as st

from warmstart.evaluation.configfile import Trial
from warmstart.evaluation.search import SearchSpace

AXES = {"l2": [0.001, 0.01, 0.1, 1.5], "layers": [1, 2, 3, 4], "loss": ["bce", "bpr"]}
SPACE = SearchSpace(AXES, {"l2": 0.1, "layers": 3, "loss": "bce"})


@given(st.sampled_from(AXES["l2"]), st.sampled_from(AXES["layers"]))
def test_widening_from_the_defaults_reaches_the_peak_and_names_the_ends_that_it_lies_on(l2, layers):
    peak, trials, options = {"l2": l2, "layers": layers}, [], {}
    while options is not None:
        assert options not in [trial.options for trial in trials]
        tried = SPACE.defaults | options
        distance = sum(abs(AXES[name].index(tried[name]) - AXES[name].index(best)) for name, best in peak.items())
        trials.append(Trial(options=options, score=-distance))
        options = SPACE.past_edge(trials)
    assert max(trial.score for trial in trials) == 0 and len(trials) <= 7
    assert SPACE.at_edge(trials) == ["l2"] * (l2 in (0.001, 1.5)) + ["layers"] * (layers == 4)


def test_a_search_in_which_nothing_succeeded_is_not_widened():
    assert SPACE.past_edge([]) is SPACE.past_edge([Trial(options={}, error="diverged")]) is None


def test_only_step_sizes_and_l2s_are_kept_near_their_defaults():
    assert SPACE.near_defaults().axes == AXES | {"l2": [0.1]}


def test_a_weight_of_one_can_lie_on_an_edge_but_one_layer_cannot():
    space = SearchSpace({"l2": [1, 10], "layers": [1, 2]}, {"l2": 1, "layers": 1})
    trials = [Trial(options={}, score=1), Trial(options={"l2": 10, "layers": 2}, score=0)]
    assert space.at_edge(trials) == ["l2"]
