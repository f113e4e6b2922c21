"""A fit that is killed resumes, and ends with exactly the same model."""

import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import brief, write_dataset
from service import eventually

import warmstart as ws
from warmstart.models.registry import MODELS
from warmstart.persistence import modelfile
from warmstart.training.checkpoints import Checkpoints
from warmstart.training.learners import AdamLearner

RESUMABLE = [name for name in MODELS if brief(name) and name != "slim"]
pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(130, 60, items_per_user=12)


def fingerprint(model):
    return modelfile.digest(model.fitted.model.to_arrays()), model.describe()


def killed_after(saves, monkeypatch, *arguments, **options):
    """Return the model, or None if the fit was killed after this many saves."""
    save, done = Checkpoints.save, []

    def save_and_die(*arguments):
        done.append(save(*arguments))
        if len(done) == saves:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Checkpoints, "is_due", True)
        patch.setattr(Checkpoints, "save", save_and_die)
        return ws.fit(*arguments, **options)
    return None


@pytest.mark.parametrize("spec", [*RESUMABLE, "mf:loss=bpr", "sgp:dropout=0.3", "ptgnn:variant=full"])
def test_killed_again_and_again_it_ends_as_if_it_never_was(data, tmp_path, monkeypatch, spec):
    options, kills = brief(spec.partition(":")[0], 2), 0
    # Two saves after the first is the middle of the pass over all the data. The ranker has many more.
    between = 6 if spec.startswith(("ranker", "ptgnn")) else 2
    while not (model := killed_after(between if kills else 1, monkeypatch, data, spec, checkpoint=tmp_path, **options)):
        kills += 1
        assert kills < 20, "it makes no progress"
    assert kills and fingerprint(model) == fingerprint(ws.fit(data, spec, **options))
    assert not list(tmp_path.iterdir())


def test_no_epoch_is_run_twice(data, tmp_path, monkeypatch):
    epochs, run_epoch = [], AdamLearner.run_epoch
    monkeypatch.setattr(
        AdamLearner, "run_epoch", lambda self, rng, when: epochs.append(when) or run_epoch(self, rng, when)
    )
    killed_after(4, monkeypatch, data, "sgp", epochs=3, patience=0, checkpoint=tmp_path)
    ws.fit(data, "sgp", epochs=3, patience=0, checkpoint=tmp_path)
    assert len(epochs) == len(set(epochs)) == 6


@pytest.mark.parametrize("difference", ["data", "model", "options", "seed"])
def test_another_fits_checkpoints_are_refused_and_kept(data, community, tmp_path, monkeypatch, difference):
    fit = {"data": data, "model": "mf", "checkpoint": tmp_path}
    killed_after(1, monkeypatch, **fit)
    other = {"data": {"data": community}, "model": {"model": "sgp"}, "options": {"dim": 3}, "seed": {"seed": 1}}
    with pytest.raises(ws.WarmstartError, match=f"differs in its {difference}"):
        ws.fit(**fit | other[difference])
    (snapshot,) = tmp_path.iterdir()
    with pytest.raises(ws.WarmstartError, match="a checkpoint, not a model"):
        ws.load(snapshot)


def test_other_threads_are_warned_of_and_other_files_are_kept(data, tmp_path, monkeypatch):
    killed_after(1, monkeypatch, data, "mf", epochs=2, threads=2, checkpoint=tmp_path)
    (other := tmp_path / "tomorrow.checkpoint").touch()
    with pytest.warns(ws.WarmstartWarning, match="Give --threads 2"):
        ws.fit(data, "mf", epochs=2, threads=1, checkpoint=tmp_path)
    assert list(tmp_path.iterdir()) == [other]


@pytest.mark.slow
def test_the_command_resumes_after_a_real_kill(data, tmp_path, command):
    files, folder = write_dataset(data, tmp_path), tmp_path / "snapshots"
    fit = [
        "fit",
        files["interactions"],
        "--friends",
        files["friends"],
        "--set=quality=fast",
        "--set=trees=8",
        "--out",
        tmp_path / "model",
    ]
    with subprocess.Popen([sys.executable, "-m", "warmstart", *fit, "--checkpoint", folder]) as process:
        eventually((folder / "fold-1.checkpoint").exists)
        process.kill()
    assert not (tmp_path / "model").exists()
    command(*fit, "--checkpoint", folder)
    whole = ws.fit(ws.Dataset.load(files["interactions"], files["friends"]), quality="fast", trees=8)
    assert fingerprint(ws.load(tmp_path / "model")) == fingerprint(whole) and not list(folder.glob("*.checkpoint"))
