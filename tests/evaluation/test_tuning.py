"""`ws.tune`, and the config file that it writes."""

import json
from pathlib import Path

import pytest
from own_model import Blend, Crashing

import warmstart as ws

BLEND = "own_model:Blend"
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "config-v1.json"


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(200, 150, items_per_user=12, likeness=0.9, seed=3)


def tune(data, models=BLEND, **options):
    return ws.tune(data, models, **{"protocol": "holdout", **options})


def trials(tuning, model=BLEND):
    return [(trial["options"], trial["score"]) for trial in tuning.to_dict()["models"][model]["trials"]]


def fit_instead(monkeypatch, before):
    """Call `before` with the options of each fit of a Blend."""

    def fit(cls, data, config, run):
        before(config)
        return cls(data, config)

    monkeypatch.setattr(Blend, "fit", classmethod(fit))


def test_the_defaults_come_first_nothing_is_tried_twice_and_the_best_wins(data):
    tuning = tune(data, [BLEND, "popularity"], trials=99)
    tried = trials(tuning)
    assert tried[0][0] == {}
    points = {(options.get("friends", 0.5), options.get("popularity", 1)) for options, _ in tried}
    assert len(points) == len(tried) == 10
    best, score = max(tried, key=lambda trial: trial[1])
    assert tuning.options == {BLEND: best, "popularity": {}}
    assert score > 1.2 * tried[0][1]
    assert len(trials(tuning, "popularity")) == 1
    assert f"{BLEND} (reconstruction)" in str(tuning)


def test_the_grid_is_the_papers_and_the_defaults(data):
    assert sorted(options.get("friends", 0) for options, _ in trials(tune(data, grid=True))) == [0, 1, 2, 3]


@pytest.mark.parametrize(("model", "options"), [(f"{BLEND}:friends=3", {}), (BLEND, {"friends": "3"})])
def test_a_fixed_option_is_kept_and_not_searched(data, model, options):
    tuning = tune(data, model, options=options)
    assert [options for options, _ in trials(tuning, model)] == [{}, {"popularity": -1}]
    assert tuning.options[model] == {"friends": 3}


def test_a_time_budget_that_is_spent_still_gives_the_defaults(data):
    assert [options for options, _ in trials(tune(data, seconds=1e-9))] == [{}]


def test_an_interrupted_search_resumes_as_if_it_had_not_been(data, tmp_path, monkeypatch):
    whole, fits = trials(tune(data, trials=8)), []

    def interrupt_the_seventh(config):
        fits.append(config)
        if len(fits) == 7:
            raise KeyboardInterrupt

    fit_instead(monkeypatch, interrupt_the_seventh)
    with pytest.raises(KeyboardInterrupt):
        tune(data, trials=8, config=tmp_path / "config")
    assert len(json.loads((tmp_path / "config").read_text())["models"][BLEND]["trials"]) == 6
    tune(data, "popularity", config=tmp_path / "config")
    resumed = tune(data, trials=8, config=tmp_path / "config")
    assert (trials(resumed), len(fits)) == (whole, 9)
    assert set(resumed.options) == {BLEND, "popularity"}


def test_a_failed_trial_or_model_loses_nothing_else(data, monkeypatch):
    fit_instead(monkeypatch, lambda config: 1 / config.friends)
    with pytest.warns(ws.WarmstartWarning, match="Crashing failed"):
        tuning = tune(data, [Crashing, BLEND])
    assert (list(tuning.failures), list(tuning.options)) == (["own_model:Crashing"], [BLEND])
    assert [options["friends"] for options, score in trials(tuning) if score is None] == [0, 0]


def test_a_hopeless_model_is_given_up_and_tried_afresh_next_time(data, tmp_path, monkeypatch):
    fit_instead(monkeypatch, lambda config: 1 / 0)
    with pytest.warns(ws.WarmstartWarning, match="failed"):
        assert len(trials(tune(data, config=tmp_path / "config"))) == 3
    monkeypatch.undo()
    assert tune(data, trials=1, config=tmp_path / "config").options == {BLEND: {}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "with seed 0"),
        ({"protocol": "paper"}, "with protocol holdout"),
        ({"metric": "recall@5"}, "with metric ndcg@10"),
        ({"options": {"friends": 2}}, "with no option fixed"),
        ({"data": ws.Dataset.synthetic(50, 50)}, "on other data"),
        ({"metric": "coverage@10"}, "cannot tune for"),
        ({"trials": 0}, "at least 1"),
        ({"seconds": float("nan")}, "above 0"),
    ],
)
def test_another_search_or_a_mistake_leaves_the_file_alone(data, tmp_path, change, message):
    tune(data, trials=1, config=tmp_path / "config")
    before = (tmp_path / "config").read_bytes()
    with pytest.raises(ws.WarmstartError, match=message):
        tune(**{"data": data, "config": tmp_path / "config", **change})
    assert (tmp_path / "config").read_bytes() == before


def test_evaluate_takes_the_options_and_keeps_to_the_split_that_tuning_did_not_see(data, tmp_path):
    tuning = tune(data, seed=4)
    tuning.save(tmp_path / "config")
    for config in (tuning, tmp_path / "config"):
        found = ws.evaluate(data, [BLEND, f"{BLEND}:friends=7"], config=config, seeds=[0, 1]).to_dict()
        tuned, overruled = (cell["options"] for cell in found["results"])
        assert (found["protocol"], found["split_seed"]) == ("holdout", 4)
        assert tuned.items() >= tuning.options[BLEND].items() > {}.items()
        assert overruled == tuned | {"friends": 7}
    for other in ({"split_seed": 5}, {"protocol": "paper"}):
        with pytest.warns(ws.WarmstartWarning, match="include some of these answers"):
            assert "slightly high" in str(ws.evaluate(data, BLEND, config=tuning, **other))
    with pytest.raises(ws.WarmstartError, match="name it with --model"):
        ws.evaluate(data, config=tuning)


def test_a_config_of_format_version_1_still_works(data):
    found = ws.evaluate(data, config=VERSION_1).to_dict()
    assert (found["protocol"], [cell["model"] for cell in found["results"]]) == ("holdout", ["mf", "popularity"])
    assert (
        found["results"][0]["options"].items() >= json.loads(VERSION_1.read_text())["models"]["mf"]["options"].items()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], "not a warmstart config, or is damaged"),
        (lambda text: '{"results": []}', "not a warmstart config|another kind"),
        (lambda text: "[1]", "not a warmstart config|another kind"),
        (lambda text: text.replace('"warmstart_config": 1', '"warmstart_config": 99'), "newer warmstart"),
        (lambda text: text.replace('"seed": 0', '"seed": "x"'), "damaged at seed"),
    ],
)
def test_a_broken_foreign_or_newer_file_is_neither_used_nor_overwritten(data, tmp_path, change, message):
    path = tmp_path / "config"
    path.write_text(text := change(VERSION_1.read_text()))
    for call in (ws.evaluate, ws.tune):
        with pytest.raises(ws.WarmstartError, match=message):
            call(data, "popularity", config=path)
    assert path.read_text() == text
