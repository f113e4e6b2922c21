import numpy as np
from scoring import fitted, scores

from warmstart.arrays import row
from warmstart.models.classic.ials import IALSConfig, half_sweep


def test_each_half_sweep_of_ials_lowers_the_loss_over_all_cells_and_enough_steps_reach_its_minimum(data, rows):
    config = IALSConfig(dim=4, confidence=3, l2=2)
    users, items = (np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32) for count in rows.shape)

    def loss():
        return ((1 + 3 * rows) * (rows - users @ items.T) ** 2).sum() + 2 * ((users**2).sum() + (items**2).sum())

    losses = [loss()]
    for _ in range(4):
        items = half_sweep(data.audiences, users, items, config, 1)
        losses.append(loss())
        users = half_sweep(data.interactions, items, users, config, 8)
        losses.append(loss())
    assert losses == sorted(losses, reverse=True)
    assert np.allclose(((1 + 3 * rows) * (rows - users @ items.T)) @ items, 2 * users, atol=1e-4)


def test_ials_gives_a_newcomer_with_a_users_items_that_users_scores(data):
    model = fitted(data, "ials")
    assert np.allclose(scores(model, data, row(data.interactions, 4)), scores(model, data, user=4), atol=1e-5)
