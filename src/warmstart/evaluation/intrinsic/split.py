"""The ground truth, and the cut graphs in which it is to be rebuilt."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.linalg import orthogonal_procrustes

from warmstart.arrays import Array, binary, row_sizes
from warmstart.data.dataset import Dataset
from warmstart.data.splits import sample_rows, unfriend
from warmstart.evaluation.intrinsic.options import SHOTS
from warmstart.evaluation.split import split_rng
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.fitting import VALIDATION_SIZE
from warmstart.models.neural.ptgnn.teacher import train_teacher
from warmstart.models.neural.ptgnn.thresholds import well_observed
from warmstart.training.passes import fit_passes
from warmstart.training.run import Run

TEST_SHARE, VALIDATION_SHARE = 0.3, 0.07


@dataclass(frozen=True, eq=False)
class ReconstructionSplit:
    """This is all that a model may see. Nodes are numbered as one range: the users, and then the items."""

    data: Dataset
    """Validation and test nodes keep `shots` neighbours. There are no friendships."""
    shots: int
    inputs: Array
    """These are the teacher's vectors from a second fit, on the cut graph, rotated onto the ground truth."""
    truth: Array
    """The ground truth is zero except for the training and validation nodes."""
    training: Array
    validation: Array
    test: Array


@dataclass(frozen=True, eq=False)
class ReconstructionScenario:
    name: str
    unit: str
    split: ReconstructionSplit
    test_truth: Array


def make_scenarios(data: Dataset, config: PTGNNConfig, seed: int, run: Run) -> Iterator[ReconstructionScenario]:
    """`seed` draws the split. Each kind of node of which enough are well observed is cut in turn, to each size."""
    for part, trainer in fit_passes(data, run, config.epochs, config.patience, validation_size=VALIDATION_SIZE):
        truth = train_teacher(part, config, trainer)
    # The seed differs, because the same random start would hand the second fit a part of the ground truth.
    second = replace(trainer, run=replace(run, seed=int(run.rng("second fit").integers(2**62))))
    warm = well_observed(data, config)
    kinds = {"user": warm[warm < len(data.users)], "item": warm[warm >= len(data.users)]}
    for (unit, nodes), shots in product(kinds.items(), SHOTS):
        if len(nodes):
            split = split_nodes(data, truth, nodes, shots, seed, lambda cut: train_teacher(cut, config, second))
            yield ReconstructionScenario(f"{unit}s, {shots} neighbours", unit, split, truth[split.test])


def split_nodes(
    data: Dataset, truth: Array, nodes: Array, shots: int, seed: int, learn: Callable[[Dataset], Array]
) -> ReconstructionSplit:
    """Split `nodes`, which are all of one kind, and cut those that are not for training."""
    sizes = np.round(np.array([TEST_SHARE, VALIDATION_SHARE]) * len(nodes)).astype(int)
    test, validation, training = map(np.sort, np.split(split_rng(seed, "targets").permutation(nodes), sizes.cumsum()))
    cut = _cut(data, np.concatenate([test, validation]), shots, split_rng(seed, "neighbours"))
    inputs = learn(cut)
    visible = np.zeros_like(truth)
    visible[training], visible[validation] = truth[training], truth[validation]
    rotation, _ = orthogonal_procrustes(inputs[training], truth[training])
    cut = replace(cut, friends=unfriend(cut.friends, np.arange(len(data.users))))
    return ReconstructionSplit(cut, shots, inputs @ rotation, visible, training, validation, test)


def _cut(data: Dataset, nodes: Array, shots: int, rng: np.random.Generator) -> Dataset:
    of_users = nodes[0] < len(data.users)
    matrix = data.interactions if of_users else binary(data.audiences)
    quota = row_sizes(matrix)
    quota[nodes if of_users else nodes - len(data.users)] = shots
    kept = sample_rows(matrix, quota, rng)
    return replace(
        data.restricted_to(kept if of_users else binary(kept.T.tocsr())), friends=unfriend(data.friends, nodes)
    )
