"""The tests of single models compare these small networks with dense references."""

import numpy as np
import torch

from warmstart.arrays import row_numbers
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.registry import choose_model, find_model
from warmstart.training.run import Run
from warmstart.training.sampling import PairBatch
from warmstart.training.trainer import Trainer

CPU = torch.device("cpu")


def start(name, data, **options):
    return FitPass(data, choose_model(name, {"dim": 4} | options).config, Trainer(Run(), 1))


def network(name, data, **options):
    """Return the untrained network that a model builds from these options."""

    class Untrained(FitPass):
        def train(self, stage, network, *_):
            return network

    fit = Untrained(**vars(start(name, data, **options)))
    return with_large_tables(find_model(name).learn(fit, fit.config))


def with_large_tables(result):
    """Put a network in eval mode, with tables that make every term matter and that depend only on their shapes."""
    for seed, table in enumerate((result.users, result.items)):
        table.data = torch.tensor(np.random.default_rng(seed).normal(size=table.shape), dtype=torch.float32)
    return result.eval()


def all_pairs(data, negatives=2):
    users, items = row_numbers(data.interactions), data.interactions.indices
    drawn = np.random.default_rng(0).integers(len(data.items), size=(len(users), negatives))
    return PairBatch(
        torch.tensor(users).long(), torch.tensor(np.column_stack([items, drawn])), torch.ones(len(users), 1)
    )


def dense(matrix):
    return torch.tensor(matrix.toarray(), dtype=torch.float32)


def by_rows(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp_min(1e-12)


def symmetric(matrix):
    return (matrix / (matrix.sum(1, keepdim=True) * matrix.sum(0)).sqrt()).nan_to_num()


def joint_graph(data, with_friends=False):
    rows = dense(data.interactions)
    top = torch.cat([dense(data.friends) * with_friends, rows], 1)
    return symmetric(torch.cat([top, torch.cat([rows.T, torch.zeros(rows.shape[1], rows.shape[1])], 1)]))


def mean_of_powers(graph, table, powers):
    return sum(torch.matrix_power(graph, power) @ table for power in powers) / len(powers)


def attend(attention, mask, centres, members):
    """Dense attention is a softmax over every pair's score, with non-edges masked."""
    hidden = (attention.centre(centres)[:, None] + attention.member(members)).relu()
    scores = (hidden @ attention.output.weight)[..., 0]
    return by_rows(scores.exp() * mask) @ members


def assert_same_with_gradients(actual, wanted, module):
    torch.testing.assert_close(actual, wanted, atol=1e-5, rtol=1e-4)
    probe = torch.tensor(np.random.default_rng(0).normal(size=actual.shape), dtype=torch.float32)
    weights = list(module.parameters())
    gradients = [
        torch.autograd.grad((value * probe).sum(), weights, materialize_grads=True) for value in (actual, wanted)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
