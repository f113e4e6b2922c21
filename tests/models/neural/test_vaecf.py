import numpy as np
import pytest
import torch
from scoring import fitted, scores

import warmstart as ws
from warmstart.arrays import row
from warmstart.models.neural.vaecf.model import VAEWeights
from warmstart.models.neural.vaecf.network import VAECFNetwork


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(120, 40, items_per_user=8, seed=2)


def test_vaecf_gives_a_newcomer_with_a_users_items_that_users_scores(data):
    model = fitted(data, "vaecf", epochs=2, patience=0)
    assert np.allclose(scores(model, data, row(data.interactions, 4)), scores(model, data, user=4), atol=1e-5)


def test_vaecf_has_nothing_per_user(data):
    assert not any(len(data.users) in array.shape for array in fitted(data, "vaecf", epochs=1, patience=0).weights)


def test_vaecf_loss_is_the_multinomial_likelihood_plus_the_weighted_divergence(data):
    options = {"dim": 3, "hidden": 5, "dropout": 0, "beta": 0.6, "anneal_epochs": 3}
    network = VAECFNetwork(data.interactions, np.random.default_rng(0), **options)
    twin = np.random.default_rng(1)
    twin.random(data.interactions.nnz)
    target = torch.tensor(data.interactions.toarray(), dtype=torch.float32)
    hidden = network.encoder(torch.nn.functional.normalize(target)).tanh()
    posterior = torch.distributions.Normal(network.mean(hidden), network.log_variance(hidden).exp().sqrt())
    code = posterior.mean + posterior.stddev * torch.tensor(twin.standard_normal((120, 3), np.float32))
    likelihood = (target * network.output(network.decoder(code).tanh()).softmax(1).log()).sum(1)
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum(1)
    for beta in (0.2, 0.4, 0.6, 0.6):
        network._rng = np.random.default_rng(1)
        torch.testing.assert_close(network(data.interactions), (beta * divergence - likelihood).mean())

    decoded = network.output(network.decoder(posterior.mean).tanh()).detach()
    weights = VAEWeights(*network.arrays())
    assert np.allclose(
        weights.last_hidden(data.interactions) @ weights.output + weights.output_bias, decoded, atol=1e-5
    )
