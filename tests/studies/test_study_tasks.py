"""The studies' ranking tasks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warmstart as ws
from warmstart.evaluation.runs import RunSpec
from warmstart.evaluation.specs import ModelSpec
from warmstart.studies.budgets import small_community
from warmstart.studies.tasks import StudyRankingTask, drop_friendships

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
DATA = small_community()


@pytest.mark.parametrize("model", ["sgp:distill=literal", "ptgnn:backbone=gat"])
def test_a_shared_first_stage_changes_no_result(model):
    first, second = (
        RunSpec(ModelSpec(each, shared={"epochs": 2, "dim": 8, "fanout": 2})) for each in (model.split(":")[0], model)
    )
    shared, alone = (StudyRankingTask.of(DATA, "cpu", "paper") for _ in range(2))
    shared.run(first)
    one, other = shared.run(second), alone.run(second)
    assert len(shared.split(0).first_stages) == (3 if "ptgnn" in model else 1), (
        "a teacher, and each backbone's pre-training"
    )
    assert (one.hit_cap, one.validation) == (other.hit_cap, other.validation)
    np.testing.assert_array_equal(*(each.scenarios["known user"].values["ndcg@20"] for each in (one, other)))


@given(st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_larger_share_drops_all_that_a_smaller_one_does(one, other, directed):
    data = DATA if directed else ws.Dataset.synthetic(60, 20)
    more, fewer = (drop_friendships(data, share) for share in sorted((one, other)))
    assert (fewer.friends > more.friends).nnz == 0
    assert fewer.friendships == data.friendships - round(max(one, other) * data.friendships)
    assert directed or (fewer.friends != fewer.friends.T).nnz == 0
