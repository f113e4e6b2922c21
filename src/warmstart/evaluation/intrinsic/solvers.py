"""Ways to rebuild the test nodes' vectors. None of them is shown the answers."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import orthogonal_procrustes

from warmstart.arrays import Array, row_means
from warmstart.evaluation.intrinsic.exam import Puzzle
from warmstart.metrics import cosines
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.finetuning import FineTuningTask
from warmstart.models.neural.ptgnn.graph import NodeGraph, Targets
from warmstart.models.neural.ptgnn.masking import BATCH, NeighbourMasking
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.objective import objective
from warmstart.models.neural.ptgnn.pretraining import PretextTask, Pretraining
from warmstart.training.operators import to_numpy
from warmstart.training.run import Run
from warmstart.training.trainer import Gauge, Trainer

MOST_ANCHORS = 1000


def second_fit(puzzle: Puzzle) -> Array:
    vectors: Array = puzzle.inputs[puzzle.test]
    return vectors


def mean_of_neighbours(puzzle: Puzzle) -> Array:
    interactions = puzzle.data.interactions
    graph = sp.block_array([[None, interactions], [interactions.T, None]], format="csr")
    return row_means(graph[puzzle.test], puzzle.inputs)


def mean_of_targets(puzzle: Puzzle) -> Array:
    return np.tile(puzzle.truth[puzzle.training].mean(axis=0), (len(puzzle.test), 1))


REFERENCES = second_fit, mean_of_neighbours, mean_of_targets


class Solver:
    """A backbone and variant, trained on one puzzle."""

    def __init__(self, puzzle: Puzzle, config: PTGNNConfig, run: Run) -> None:
        self._puzzle, self._run = puzzle, run
        self._config = config.model_copy(update={"shots": puzzle.shots})
        self._masking = NeighbourMasking(NodeGraph(puzzle.data, self._config))
        self.network = PTGNNNetwork(self._config, puzzle.inputs, run.rng("network"))

    def train(self) -> None:
        puzzle, config, network = self._puzzle, self._config, self.network
        trainer = Trainer(self._run, config.epochs, config.patience)
        if config.pretrains:
            task = PretextTask(self._masking, puzzle.truth, puzzle.training)
            held_out = replace(task, targets=puzzle.validation) if config.patience else None
            Pretraining(network, task, held_out, config, trainer).run()
            return
        # Stopping on the very measure of the test gives BPR alone its best chance.
        gauge = Gauge(lambda: float(cosines(self.predict(puzzle.validation), puzzle.truth[puzzle.validation]).mean()))
        ranking = FineTuningTask(puzzle.data, self._masking, network, None, config)
        loss = objective(network, self._run.rng("rollouts"))
        trainer.train_by(gauge if config.patience else None, "BPR", loss, ranking, config.learning_rate)

    def predict(self, nodes: Array) -> Array:
        vectors = self._encode(nodes)
        if self._config.pretrains:
            return vectors
        # BPR has no reason to keep the ground truth's axes.
        anchors = self._run.rng("anchors").permutation(self._puzzle.training)[:MOST_ANCHORS]
        rotation, _ = orthogonal_procrustes(self._encode(anchors), self._puzzle.truth[anchors])
        rotated: Array = vectors @ rotation
        return rotated

    def _encode(self, nodes: Array) -> Array:
        graph, rng, vectors = self._masking.graph, self._run.rng("predictions"), []
        for part in np.split(nodes, range(BATCH, len(nodes), BATCH)):
            targets = Targets(part, part >= graph.first_item, graph.interactions.draw(part, graph.shots, rng))
            vectors.append(to_numpy(self.network.predict(graph.sample_trees(targets, rng))))
        return np.vstack(vectors)
