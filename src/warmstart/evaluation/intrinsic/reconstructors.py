"""Ways to rebuild the test nodes' vectors. None of them sees their ground truth."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg import orthogonal_procrustes

from warmstart.arrays import Array, row_means
from warmstart.evaluation.intrinsic.split import ReconstructionSplit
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
from warmstart.training.trainer import StoppingMetric, Trainer

MOST_ANCHORS = 1000


def second_fit(split: ReconstructionSplit) -> Array:
    vectors: Array = split.inputs[split.test]
    return vectors


def mean_of_neighbours(split: ReconstructionSplit) -> Array:
    interactions = split.data.interactions
    graph = sp.block_array([[None, interactions], [interactions.T, None]], format="csr")
    return row_means(graph[split.test], split.inputs)


def mean_of_targets(split: ReconstructionSplit) -> Array:
    return np.tile(split.truth[split.training].mean(axis=0), (len(split.test), 1))


BASELINES = second_fit, mean_of_neighbours, mean_of_targets


class Reconstructor:
    """It trains one backbone and variant of PT-GNN on one split."""

    def __init__(self, split: ReconstructionSplit, config: PTGNNConfig, run: Run) -> None:
        self._split, self._run = split, run
        self._config = config.model_copy(update={"shots": split.shots, "item_users": split.shots})
        self._masking = NeighbourMasking(NodeGraph(split.data, self._config))
        self.network = PTGNNNetwork(self._config, split.inputs, run.rng("network"))

    def train(self) -> None:
        split, config, network = self._split, self._config, self.network
        trainer = Trainer(self._run, config.epochs, config.patience)
        if config.pretrains:
            task = PretextTask(self._masking, split.truth, split.training)
            held_out = replace(task, targets=split.validation) if config.patience else None
            Pretraining(network, task, held_out, config, trainer).run()
            return
        # Stopping on the very measure of the test gives BPR alone its best chance.
        metric = StoppingMetric(
            lambda: float(cosines(self.predict(split.validation), split.truth[split.validation]).mean())
        )
        ranking = FineTuningTask(split.data, self._masking, network, None, config)
        loss = objective(network, self._run.rng("rollouts"))
        trainer.train(metric if config.patience else None, "BPR", loss, ranking, config.learning_rate)

    def predict(self, nodes: Array) -> Array:
        vectors = self._encode(nodes)
        if self._config.pretrains:
            return vectors
        # BPR has no reason to keep the ground truth's axes.
        anchors = self._run.rng("anchors").permutation(self._split.training)[:MOST_ANCHORS]
        rotation, _ = orthogonal_procrustes(self._encode(anchors), self._split.truth[anchors])
        rotated: Array = vectors @ rotation
        return rotated

    def _encode(self, nodes: Array) -> Array:
        graph, rng, vectors = self._masking.graph, self._run.rng("predictions"), []
        for part in np.split(nodes, range(BATCH, len(nodes), BATCH)):
            targets = Targets(part, part >= graph.first_item, graph.interactions.draw(part, graph.shots, rng))
            vectors.append(to_numpy(self.network.predict(graph.sample_trees(targets, rng))))
        return np.vstack(vectors)
