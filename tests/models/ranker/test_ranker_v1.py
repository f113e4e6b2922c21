import json
import shutil
from pathlib import Path

import pytest
from helpers import ids

import warmstart as ws
from warmstart.evaluation.configfile import ConfigFile
from warmstart.persistence import modelfile
from warmstart.persistence.migrations.model_v1 import from_version_1

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_a_file_of_version_1_keeps_its_data_and_settings_and_learns_its_weights_again(tmp_path, crowded):
    path = shutil.copy(FIXTURES / "v1" / "ranker.model", tmp_path)
    manifest, recorded = modelfile.read(Path(path))[0], json.loads((FIXTURES / "v1" / "ranker.json").read_text())
    with pytest.warns(ws.WarmstartWarning, match="learned again"):
        model = ws.load(path)
    now = model.describe()
    assert all(now[key].items() >= manifest[key].items() for key in ("data", "options", "privacy"))
    assert (now["added_items"], now["attributes"], now["seed"]) == (2, manifest["attributes"], manifest["seed"])
    answers = list(model.recommend_many(recorded["queries"]))
    old = [{entry["item"] for entry in each["items"]} for each in recorded["answers"]]
    assert sum(len(items & set(ids(new))) for items, new in zip(old, answers, strict=True)) > 0.6 * sum(map(len, old))
    model.save(path)
    assert list(ws.load(path).recommend_many(recorded["queries"])) == answers


def test_stored_options_lose_the_parts_that_are_gone(tmp_path):
    manifest, arrays = modelfile.read(FIXTURES / "v1" / "ranker.model")
    manifest["options"]["without"] = "ease+latent+ties"
    assert from_version_1(manifest, arrays, 0)[0]["options"]["without"] == "latent"
    config = json.loads((FIXTURES / "config-v1.json").read_text())
    config["models"] = {"ranker": {"options": {"without": "traits+trees"}, "score": 0.1}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert ConfigFile.read(tmp_path / "config.json").tuned() == {"ranker": {"without": "trees"}}
