"""A saved pre-training can be fine-tuned on newer data."""

import numpy as np
import pytest
from helpers import ids

import warmstart as ws

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")
BRIEF = {"epochs": 2, "patience": 0}


@pytest.fixture(scope="module")
def stage(older):
    return ws.fit(older, "ptgnn", stages="pretrain", variant="full", backbone="gat", dim=8, user_threshold=8, **BRIEF)


@pytest.fixture(scope="module")
def tuned(community, stage):
    return ws.fit(community, pretrained=stage, epochs=2)


@pytest.mark.parametrize(
    ("options", "form"),
    [({}, ("encoded", "sigmoid", 0.001)), ({"item_vectors": "learned"}, ("learned", "tanh", 0.0004))],
)
def test_the_saved_form_holds_unless_another_is_asked_for(older, community, options, form):
    stage = ws.fit(older, "ptgnn", stages="pretrain", item_vectors="encoded", dim=8, user_threshold=8, **BRIEF)
    used = ws.fit(community, pretrained=stage, **options, **BRIEF).describe()["options"]
    assert (used["item_vectors"], used["activation"], used["learning_rate"]) == form


def test_only_fine_tuning_runs_and_it_starts_from_the_saved_weights(tuned, stage, older, community):
    description = tuned.describe()
    assert [each["stage"] for each in description["training"]] == ["fine-tuning"]
    assert {"backbone": "gat", "variant": "full", "dim": 8, "stages": "all"}.items() <= description["options"].items()
    saved = stage.fitted.model.weights
    still = ws.fit(community, pretrained=stage, learning_rate=1e-12, **BRIEF).fitted.model.weights
    for name in saved.keys() - {"table"}:
        np.testing.assert_allclose(still[name], saved[name], atol=1e-8)
    np.testing.assert_allclose(
        *(table["table"][data.users.find("ada10")] for table, data in ((still, community), (saved, older))), atol=1e-8
    )
    assert set(ids(tuned.recommend(user="ada1", n=200))) - set(older.items)


def test_a_refit_of_the_saved_model_starts_from_the_same_pretraining(tuned, tmp_path):
    tuned.save(tmp_path / "model")
    refitted = ws.load(tmp_path / "model").refit()
    assert [each["stage"] for each in refitted.describe()["training"]] == ["fine-tuning"]
    for name, weights in tuned.fitted.model.inherited[0].items():
        np.testing.assert_allclose(refitted.fitted.model.inherited[0][name], weights, atol=1e-6)


def test_erasure_reaches_the_saved_pretraining(tuned, community, tmp_path):
    tuned.save(tmp_path / "model")
    ws.load(tmp_path / "model").update(erase=["ada10"]).save(tmp_path / "model")
    user = community.users.find("ada10")
    for model, is_there in ((tuned, True), (ws.load(tmp_path / "model"), False)):
        weights, pairs = model.fitted.model.inherited
        assert weights["table"][user].any() == bool(pairs[[user]].nnz) == is_there


@pytest.mark.parametrize(
    ("options", "message"),
    [({"layers": 3}, "Set layers=2"), ({"stages": "teacher"}, "nothing left"), ({"model": "sgp"}, "for both fits")],
)
def test_options_that_conflict_with_it_are_refused(community, stage, options, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.fit(community, pretrained=stage, **options)


def test_a_model_whose_pretraining_was_overwritten_is_refused(community):
    with pytest.raises(ws.WarmstartError, match="stages=pretrain"):
        ws.fit(community, pretrained=ws.fit(community, "ptgnn", dim=8, **BRIEF))
