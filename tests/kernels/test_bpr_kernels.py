import numpy as np
import torch

import warmstart as ws
from warmstart.kernels.bpr import BPRSettings, BPRTables, train_epoch, train_step
from warmstart.training.factors import BiasedFactors
from warmstart.training.sampling import PairBatch


def test_a_bpr_step_follows_the_gradient_of_the_loss_that_adam_trains():
    rng, l2, rate = np.random.default_rng(0), 0.03, 0.1
    network = BiasedFactors(rng.normal(size=(1, 32)), rng.normal(size=(7, 32)) / 3, "bpr", l2)
    start = [weights.detach().numpy().copy() for weights in (network.users, network.items, network.bias[:, 0])]
    items = torch.tensor([[positive, 3, 4, 5, 6] for positive in range(3)])
    (3 * network(PairBatch(torch.zeros(3, dtype=int), items, torch.ones(3, 1)))).backward()
    tables = BPRTables(*map(np.copy, start), np.ones(1, np.float32), np.ones(7, np.float32))
    train_step(0, np.arange(7, dtype=np.uint32), 3, tables, BPRSettings(rate, l2, 4), np.empty((3, 7), np.float32))
    squares = tables.user_squares[:, None], tables.item_squares[:, None], tables.item_squares
    gradients = network.users.grad, network.items.grad, network.bias.grad[:, 0]
    for after, before, sums, gradient in zip(tables, start, squares, gradients, strict=False):
        np.testing.assert_allclose(after - before, -rate / np.sqrt(sums) * gradient.numpy(), atol=1e-5)


def test_a_bpr_epoch_visits_every_pair_once_and_never_draws_a_users_own_item():
    pairs = ws.Dataset.synthetic(2, 600, items_per_user=300).interactions[[0]]
    tables = BPRTables(
        *(np.zeros(shape, np.float32) for shape in ((1, 16), (600, 16), 600)),
        *(np.ones(n, np.float32) for n in (1, 600)),
    )
    seeds, order = (
        np.random.default_rng(0).integers(2**64, size=(3, 3), dtype=np.uint64),
        np.arange(600, dtype=np.int32),
    )
    train_epoch(pairs.indptr, pairs.indices, np.zeros(1, int), order, seeds, tables, BPRSettings(1e-6, 0.0, 64))
    # With all scores equal, a pair's gradient at its item's score is a half.
    np.testing.assert_allclose(tables.item_squares[pairs.indices], 1.25, rtol=1e-4)
    assert np.array_equal(np.flatnonzero(tables.biases > 0), pairs.indices) and (tables.biases < 0).sum() > 100


def test_vectors_stay_short_where_every_user_has_many_items():
    model = ws.fit(ws.Dataset.synthetic(100, 300, items_per_user=150), "mf", loss="bpr", epochs=3, patience=0)
    assert np.square(model.fitted.model.space.items).sum(axis=1).mean() < 50
