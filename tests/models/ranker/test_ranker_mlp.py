import numpy as np

from warmstart.models.ranker.mlp import NumpyMLP
from warmstart.models.ranker.training.scorer import sampled_softmax_gradient


def random_network(seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    shapes = (values.shape for values in NumpyMLP.initialised((4, 6, 5, 1), rng).parameters)
    return NumpyMLP([rng.standard_normal(shape).astype(dtype) / 2 for shape in shapes])


def test_gradients_of_the_sampled_softmax_loss_equal_torchs():
    import torch

    rng, network = np.random.default_rng(0), random_network(0, np.float64)
    inputs, offsets, weights = rng.standard_normal((12, 4)), rng.standard_normal(12), rng.random(12)
    labels, episodes = np.arange(12) % 3 == 0, np.repeat([0, 1], 6)
    parameters = [torch.tensor(values, requires_grad=True) for values in network.parameters]
    a, b, c, d, e, f = parameters
    odds = ((((torch.tensor(inputs) @ a + b).relu() @ c + d).relu() @ e + f)[:, 0] + torch.tensor(offsets)).exp()
    negatives = [odds[(episodes == episode) & ~labels].sum() for episode in episodes]
    sum(-weights[i] * (odds[i] / (odds[i] + negatives[i])).log() for i in np.flatnonzero(labels)).backward()
    ours = network.gradients(
        inputs, lambda outputs: sampled_softmax_gradient(outputs, offsets, labels, episodes, weights)
    )
    for gradient, reference in zip(ours, parameters, strict=True):
        np.testing.assert_allclose(gradient, reference.grad, atol=1e-9)


def test_an_ensemble_gives_the_mean_of_its_members_outputs():
    members, inputs = [random_network(seed) for seed in range(3)], np.random.default_rng(0).random((4, 9), np.float32)
    np.testing.assert_allclose(
        NumpyMLP.ensemble(members)(inputs), np.mean([m(inputs) for m in members], axis=0), atol=1e-5
    )
