import random
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from helpers import dataset
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

import warmstart as ws
from warmstart.arrays import from_rows, row_sizes
from warmstart.data.splits import KNOWN_USER, hold_out, sample_rows
from warmstart.metrics import ndcg
from warmstart.training.factors import Factors
from warmstart.training.losses import squared_rows
from warmstart.training.operators import SparseOperator, _to_torch
from warmstart.training.run import Run
from warmstart.training.sampling import PairBatch, PairSampler
from warmstart.training.trainer import Gauge, Trainer

CPU = torch.device("cpu")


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
    assert climb(trainer.replay()) == 3
    (report,) = trainer.run.reports
    assert (report.epochs, report.best_epoch, report.validation_ndcg, report.hit_cap) == (5, 3, 0.5, False)


def test_a_model_that_has_not_passed_popularity_gets_longer():
    assert climb(scripted([0.1, 0.05, 0.05, 0.05, 0.05, 0.3, 0.2, 0.2])) == 6


@pytest.mark.parametrize(("least_gain", "kept"), [(0.0, 4), (0.01, 2)])
def test_a_rise_under_min_delta_does_not_keep_a_stage_going(least_gain, kept):
    network, scores = Climber(), iter([0.2, 0.3, 0.301, 0.302, 0.1, 0.1])
    gauge = Gauge(lambda: next(scores), least_gain=least_gain)
    scripted([]).train_by(gauge, "stage", network, SimpleNamespace(epoch=lambda *_: [None]), 1.0)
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


def test_an_epoch_visits_each_pair_once_with_true_negatives_even_beside_a_user_who_has_everything():
    owned = [[0, 1, 3, 4], [1], [0, 3, 4], []]
    batches = list(PairSampler(from_rows(owned, 6), 30, 3).epoch(np.random.default_rng(0), CPU))
    users, items, has_negatives = (torch.cat(parts).tolist() for parts in zip(*batches, strict=True))
    assert sorted((u, row[0]) for u, row in zip(users, items, strict=True)) == [
        (u, i) for u in range(4) for i in owned[u]
    ]
    for user, row, (flag,) in zip(users, items, has_negatives, strict=True):
        assert flag == (user != 0)
        assert user == 0 or set(row[1:]) == {0, 1, 3, 4} - set(owned[user])


@pytest.mark.parametrize("loss", ["bce", "bpr"])
def test_losses_and_gradients_equal_their_plain_torch_forms(loss):
    rng = np.random.default_rng(0)
    network = Factors(rng.normal(size=(3, 4)), rng.normal(size=(5, 4)), loss, 0.1)
    batch = PairBatch(
        torch.tensor([0, 0, 2]), torch.tensor([[0, 1, 1], [4, 2, 3], [1, 0, 0]]), torch.tensor([[1.0], [1], [0]])
    )
    users, items = network.users[batch.users], network.items[batch.items]
    chances = (users[:, None] * items).sum(2).sigmoid()
    if loss == "bce":
        wanted = -(chances[:, 0].log().sum() + (1 - chances[:2, 1:]).log().sum()) / 3
    else:
        wanted = -(chances.logit()[:2, :1] - chances.logit()[:2, 1:]).sigmoid().log().sum() / 6
    wanted = wanted + 0.1 * (users.square().sum(1).mean() + items.square().sum(2).mean())
    actual = network(batch)
    torch.testing.assert_close(actual, wanted)
    tables = list(network.parameters())
    torch.testing.assert_close(torch.autograd.grad(actual, tables), torch.autograd.grad(wanted, tables))


def test_the_sparse_form_for_other_devices_multiplies_as_the_kernel_does():
    matrix = sp.random_array((6, 9), density=0.4, rng=0, dtype=np.float32).tocsr()
    dense = torch.arange(18.0).reshape(9, 2)
    torch.testing.assert_close(torch.sparse.mm(_to_torch(matrix, CPU), dense), SparseOperator(matrix, CPU).times(dense))


def test_ndcg_equals_scikit_learns():
    rng = np.random.default_rng(0)
    scores, truth = rng.random((30, 40)), rng.random((30, 40)) < rng.random((30, 1))
    truth[:, 39] = True
    assert ndcg(np.argsort(-scores)[:, :10], sp.csr_array(truth)).mean() == pytest.approx(
        ndcg_score(truth, scores, k=10)
    )
    assert ndcg(np.full((30, 10), -1), sp.csr_array(truth)).max() == 0


@given(st.integers(0, 1000))
def test_no_answer_reaches_training_or_its_own_query(community, seed):
    holdout = hold_out(community, np.random.default_rng(seed), 40, 60)
    train, newcomers, known = holdout.train, holdout.queries["3 items"], holdout.queries[KNOWN_USER]
    gone = np.flatnonzero(train.activity == 0)
    assert len(gone) == len(newcomers) == 40
    assert train.friends[gone].nnz == train.friends[:, gone].nnz == 0
    assert train.interactions[known.users].multiply(known.relevant).nnz == 0
    assert (
        train.interactions.nnz + newcomers.history.nnz + newcomers.relevant.nnz + known.relevant.nnz
        == community.interactions.nnz
    )
    for cases in holdout.queries.values():
        assert cases.history.multiply(cases.relevant).nnz == cases.friends[:, gone].nnz == 0
        assert row_sizes(cases.relevant).min() > 0


def test_pairs_that_must_be_kept_stay_in_training(community):
    rng = np.random.default_rng(0)
    keep = sample_rows(community.interactions, np.arange(500) % 9, rng)
    assert hold_out(community, rng, 100, 500, keep).train.interactions.multiply(keep).nnz == keep.nnz


def test_too_little_data_to_validate_on_is_said():
    with pytest.warns(ws.WarmstartWarning, match="too few to validate on"):
        model = ws.fit(dataset({"a": "xy", "b": "yz"}), "mf")
    assert model.describe()["training"][0]["epochs"] == 50


def test_a_model_that_validates_below_popularity_is_said_to(community):
    with pytest.warns(ws.WarmstartWarning, match="worse than popularity"):
        ws.fit(community, "mf", epochs=1, learning_rate=1e-9)


def test_the_l2_of_a_batch_has_the_value_and_gradient_of_its_gathered_rows():
    table, rows = torch.arange(12.0).view(4, 3).requires_grad_(), torch.tensor([[0, 2], [2, 3]])
    ours, plain = 0.5 * squared_rows(table, rows), 0.5 * table[rows].square().sum()
    assert ours.item() == pytest.approx(plain.item())
    assert torch.allclose(torch.autograd.grad(ours, table)[0], torch.autograd.grad(plain, table)[0])
