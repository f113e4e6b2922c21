import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import warmstart as ws
from warmstart.training.run import Run
from warmstart.training.trainer import StoppingMetric, Trainer


class Climber(torch.nn.Module):
    """Under Adam at rate 1, with one step an epoch, its weight is the number of epochs that it has trained."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return -self.weight


def climb(trainer):
    network = Climber()
    trainer.train(trainer.metric(lambda: None), "stage", network, SimpleNamespace(epoch=lambda *_: [None]), 1.0)
    return round(network.weight.item())


def scripted(scores, epochs=50):
    remaining = iter(scores)
    return Trainer(Run(), epochs, 2, SimpleNamespace(ndcg=lambda _: next(remaining), popularity_ndcg=0.1))


def test_training_stops_after_its_patience_keeps_the_best_epoch_and_refits_for_that_many():
    trainer = scripted([0.2, 0.3, 0.5, 0.4, 0.5, 0.9])
    assert climb(trainer) == 3
    assert climb(trainer.for_refit()) == 3
    (report,) = trainer.run.reports
    assert (report.epochs, report.best_epoch, report.validation_ndcg, report.hit_cap) == (5, 3, 0.5, False)


def test_a_model_that_has_not_passed_popularity_gets_longer():
    assert climb(scripted([0.1, 0.05, 0.05, 0.05, 0.05, 0.3, 0.2, 0.2])) == 6


@pytest.mark.parametrize(("min_delta", "kept"), [(0.0, 4), (0.01, 2)])
def test_a_rise_under_min_delta_does_not_keep_a_stage_going(min_delta, kept):
    network, scores = Climber(), iter([0.2, 0.3, 0.301, 0.302, 0.1, 0.1])
    metric = StoppingMetric(lambda: next(scores), min_delta=min_delta)
    scripted([]).train(metric, "stage", network, SimpleNamespace(epoch=lambda *_: [None]), 1.0)
    assert round(network.weight.item()) == kept


def test_hitting_the_cap_is_reported():
    trainer = scripted([0.2, 0.3, 0.4], epochs=3)
    assert climb(trainer) == 3
    assert "stopped by the cap" in str(trainer.run.reports[0])


@pytest.mark.parametrize(
    "options", [{"learning_rate": 1e30}, {"l2": 1e300}, {"learning_rate": 1e30, "batch_size": 10**6}]
)
def test_divergence_stops_with_a_remedy(community, options):
    with pytest.raises(ws.WarmstartError, match=r"diverged.*epoch 1 of training.*Lower"):
        ws.fit(community, "mf", epochs=1, **options)


@pytest.mark.parametrize(
    ("model", "rate"),
    [("mf", 10), ("lightgcn", 30), ("mf:loss=bpr", 0.3), ("ptgnn:variant=plain,item_vectors=encoded", 1)],
)
def test_scores_that_blow_up_but_stay_finite_get_one_warning(community, model, rate, recwarn):
    ws.fit(community, model, epochs=3, patience=0)
    assert not [each for each in recwarn if "blew up" in str(each.message)]
    ws.fit(community, model, epochs=3, patience=0, learning_rate=rate)
    assert len([each for each in recwarn if "blew up" in str(each.message)]) == 1


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_an_unusable_device_is_refused(community, device):
    with pytest.raises(ws.WarmstartError, match="Use --device cpu"):
        ws.fit(community, "sgp", device=device)


def test_fitting_leaves_global_state_alone(community):
    def state():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    before = state()
    ws.fit(community, "sgp", epochs=1, dropout=0.2)
    assert state() == before


def test_the_progress_bar_goes_to_a_terminal_only(community, capsys, monkeypatch):
    ws.fit(community, "mf", epochs=1)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    ws.fit(community, "mf", epochs=1)
    printed = capsys.readouterr()
    assert "epoch 1/1" in printed.err
    assert printed.out == ""
