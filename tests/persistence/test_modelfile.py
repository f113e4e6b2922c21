import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import as_recorded, dataset
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

import warmstart as ws
from warmstart.data.ids import IdMap
from warmstart.models.registry import MODELS
from warmstart.persistence import modelfile

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def model():
    return ws.fit(dataset({"é": "xy", "b": "y"}, {"é": "b"}), "mf", dim=2, epochs=1, patience=0)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


# A ranker of version 1 learns its weights again, and has a test of its own.
@pytest.mark.parametrize(
    "stored",
    sorted(set(FIXTURES.glob("v*/*.model")) - {FIXTURES / "v1" / "ranker.model"}),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_files_of_every_format_version_give_the_answers_that_they_gave(stored, request):
    recorded = json.loads(stored.with_suffix(".json").read_text())
    if stored.parent.name == "v1":
        # These were recorded without the limits on rare items, and with reasons that named friends by default.
        request.getfixturevalue("crowded")
        request.getfixturevalue("all_time_fallback")
        for reason in (entry["reason"] for each in recorded["answers"] for entry in each["items"] if "reason" in entry):
            reason |= {"friends": None, "friend_count": reason["friend_count"] * (reason["friend_count"] >= 3)}
    for answer, wanted in zip(ws.load(stored).recommend_many(recorded["queries"]), recorded["answers"], strict=True):
        # Processors round sums differently, and the ranker's half-precision features magnify that.
        wanted["items"] = [entry | {"score": pytest.approx(entry["score"], abs=1e-3)} for entry in wanted["items"]]
        assert as_recorded(answer, wanted) == wanted


def test_an_sgp_model_of_version_1_gains_no_contrastive_loss():
    assert ws.load(FIXTURES / "v1" / "sgp.model").describe()["options"]["ssl_weight"] == 0


def test_every_model_and_the_current_format_version_have_a_stored_file():
    manifests = [modelfile.read(path)[0] for path in FIXTURES.glob("v*/*.model")]
    remedy = "record one with `python tests/fixtures/record.py NAME`"
    assert {each["model"] for each in manifests} == set(MODELS), remedy
    assert {each["format_version"] for each in manifests} == set(range(1, modelfile.FORMAT_VERSION + 1)), remedy


def test_saving_what_was_loaded_gives_the_same_bytes(path):
    ws.load(path).save(path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_every_array_can_be_memory_mapped(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    for name, array in modelfile.read(path)[1].items():
        if array.size:
            mapped = np.memmap(path, array.dtype, "r", start + header[name]["data_offsets"][0], array.shape)
            assert mapped.flags.aligned
            assert np.array_equal(mapped, array, equal_nan=True)


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for length in [*range(0, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ws.WarmstartError, match="truncated"):
            ws.load(path)


def test_a_change_to_any_byte_is_refused(path):
    content = path.read_bytes()
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(ws.WarmstartError):
            ws.load(path)


@pytest.mark.parametrize("content", [b"user,item\n" * 9, pickle.dumps(list(range(50))), save({"w": np.ones(3)})])
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ws.WarmstartError, match="not a warmstart model file"):
        ws.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    modelfile.write(path, {"format_version": modelfile.FORMAT_VERSION + 1}, {})
    with pytest.raises(ws.WarmstartError, match=r"newer warmstart.*Upgrade"):
        ws.load(path)


def test_loading_imports_nothing_that_the_file_names(path):
    manifest, arrays = modelfile.read(path)
    modelfile.write(path, manifest | {"model": "this:Model"}, arrays)
    with pytest.raises(ws.WarmstartError, match="does not have"):
        ws.load(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), ws.WarmstartError)]
)
def test_a_failed_write_leaves_the_old_file_and_no_litter(path, monkeypatch, fault, seen):
    def fail(_):
        raise fault

    old = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        ws.fit(dataset({"a": "x"}), "popularity").save(path)
    assert [(entry, entry.read_bytes()) for entry in path.parent.iterdir()] == [(path, old)]


def test_saving_keeps_a_link_and_the_permissions(model, path):
    link = path.with_name("current")
    link.symlink_to(path)
    path.chmod(0o640)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640


@given(st.dictionaries(st.text(min_size=1), st.booleans()), st.text())
def test_id_maps_survive_as_arrays_and_find_exactly_the_ids_that_are_not_erased(is_kept, other):
    ordered = [id_ * is_kept[id_] for id_ in sorted(is_kept)]
    restored = IdMap.from_arrays(IdMap.of(ordered).to_arrays())
    assert list(restored) == ordered
    assert [restored.find(id_) for id_ in sorted(is_kept)] == [
        place if id_ else -1 for place, id_ in enumerate(ordered)
    ]
    assert (restored.find(other) >= 0) == is_kept.get(other, False)
