"""A saved pre-trained stage can be fine-tuned on newer data."""

import pytest
from helpers import dataset, ids

import warmstart as ws


@pytest.fixture(scope="module")
def saved(older, tmp_path_factory):
    path = tmp_path_factory.mktemp("stage") / "pre.model"
    ws.fit(older, "sgp", stages="pretrain", dim=16, layers=2, epochs=25).save(path)
    return path


@pytest.fixture(scope="module")
def tuned(community, saved):
    return ws.fit(community, pretrained=saved, epochs=20)


def test_only_fine_tuning_runs_and_the_saved_options_are_recorded(tuned):
    description = tuned.describe()
    assert [stage["stage"] for stage in description["training"]] == ["fine-tuning"]
    assert (description["options"]["dim"], description["options"]["layers"]) == (32, 2)


def test_vectors_follow_their_ids(tuned, saved, older, community):
    before, after = ws.load(saved).fitted.model.pretrained, tuned.fitted.model.pretrained
    for side, id_ in (("users", "ada10"), ("items", "band001")):
        old, new = getattr(older, side).find(id_), getattr(community, side).find(id_)
        assert min(old, new) >= 0
        assert (getattr(before, side)[old] == getattr(after, side)[new]).all()


def test_new_users_and_items_are_served_and_old_ones_go(tuned, older, community):
    assert older.users.find("ada1") < 0
    assert tuned.recommend(user="ada1").basis == ["user"]
    recommended = {item for user in list(community.users)[:50] for item in ids(tuned.recommend(user=user))}
    assert recommended - set(older.items)
    assert tuned.recommend(user="aaa", history=["retired"]).unknown["history"] == ["retired"]


def test_validation_avoids_the_pairs_that_the_stage_learned(older, saved):
    with pytest.warns(ws.WarmstartWarning, match="that the pre-trained stage has not seen"):
        model = ws.fit(older, pretrained=saved, epochs=2)
    assert model.describe()["training"][0]["validation_ndcg"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [({"dim": 16}, "alone has 16"), ({"layers": 3}, "has layers=2"), ({"stages": "pretrain"}, "nothing left")],
)
def test_options_that_contradict_the_stage_are_refused(community, saved, options, message):
    with pytest.raises(ws.WarmstartError, match=message):
        ws.fit(community, pretrained=saved, **options)


def test_other_models_and_unrelated_data_are_refused(community, saved):
    with pytest.raises(ws.WarmstartError, match="fine-tunes an SGP or PT-GNN model"):
        ws.fit(community, pretrained=ws.fit(community, "popularity"))
    with pytest.raises(ws.WarmstartError, match="fine-tunes an SGP or PT-GNN model"):
        ws.fit(community, "mf", pretrained=saved)
    with pytest.raises(ws.WarmstartError, match="shares no user"):
        ws.fit(dataset({"p": "xy"}), pretrained=saved)


def test_a_fine_tuned_model_remembers_which_pairs_its_stage_learned(tuned, community, tmp_path):
    tuned.save(tmp_path / "tuned")
    again = ws.fit(community, pretrained=tmp_path / "tuned", epochs=20)
    assert again.describe()["training"][0]["validation_ndcg"] is not None
    assert again.describe() == tuned.describe()
