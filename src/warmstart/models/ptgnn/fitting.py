"""The whole course: the teacher, pre-training and fine-tuning."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.models.ptgnn.confidence import Confidence, calibrate
from warmstart.models.ptgnn.config import PTGNNConfig
from warmstart.models.ptgnn.finetuning import Catalogue, Ranking
from warmstart.models.ptgnn.graph import Graph
from warmstart.models.ptgnn.inference import Inference
from warmstart.models.ptgnn.masking import Masking
from warmstart.models.ptgnn.network import Network
from warmstart.models.ptgnn.objective import objective
from warmstart.models.ptgnn.pretraining import Pretraining, Reconstruction
from warmstart.models.ptgnn.teacher import teach
from warmstart.models.ptgnn.thresholds import scarcity, well_observed
from warmstart.training.course import passes
from warmstart.training.operators import to_numpy
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer
from warmstart.training.validation import Scorer

# Each validation query is a tree to be encoded, and together they cost more than an epoch.
VALIDATION_SIZE, VALIDATES_EVERY = 1 / 3, 3


def fit(data: Dataset, config: PTGNNConfig, run: Run) -> tuple[Network, Array, Array, Confidence]:
    """The network, each item's vector and bias, and the scale of a query's vector."""
    targets, confidence = np.empty(0, np.int64), Confidence()
    if config.pretrains and config.stages != "teacher":
        for complaint in scarcity(data, config):
            warn(f"{complaint} Until then, pre-training goes without them.")
        targets = well_observed(data, config)
    for part, trainer in passes(data, run, config.epochs, config.patience, validation_size=VALIDATION_SIZE):
        truth = teach(part, config, trainer)
        masking = Masking(Graph(part, config))
        network = Network(config, truth, run.rng("network"))
        # Validation hides some users whole.
        present = targets[masking.graph.interactions.degrees[targets] > 0]
        if len(present) > 1:
            task, held_out = Reconstruction(masking, truth, present), None
            if trainer.validation is not None:
                task, held_out = task.split(run.rng("held-out targets"))
            Pretraining(network, task, held_out, config, trainer).run()
        vectors, biases = _fine_tune(part, masking, network, truth[len(data.users) :], config, trainer)
        if trainer.validation is not None and config.item_vectors == "learned":
            encode = Inference(masking.graph, network, run.seed).users_quickly
            confidence = calibrate(trainer.validation, encode, vectors, biases)
    return network, vectors, biases, confidence


def _fine_tune(
    data: Dataset, masking: Masking, network: Network, start: Array, config: PTGNNConfig, trainer: Trainer
) -> tuple[Array, Array]:
    catalogue = Catalogue(start, data.popularity) if config.item_vectors == "learned" else None
    inference = Inference(masking.graph, network, trainer.run.seed)

    def items() -> tuple[Array, Array]:
        if catalogue is None:
            return inference.trained_items(), np.zeros(len(data.items), np.float32)
        return to_numpy(catalogue.vectors), to_numpy(catalogue.biases)

    def scorer() -> Scorer:
        return Scorer.biased(inference.users_quickly, *items())

    if config.stages == "all":
        loss = objective(network, trainer.run.rng("fine-tuning rollouts"), *filter(None, [catalogue]))
        task = Ranking(data, masking, network, catalogue, config)
        gauge = trainer.gauge(scorer, VALIDATES_EVERY)
        if gauge is not None and catalogue is None:
            # Rare items start with the longest encodings and fill every list, so NDCG is flat while the loss falls.
            gauge = replace(gauge, early_patience=np.inf)
        trainer.train_by(gauge, "fine-tuning", loss, task, config.learning_rate)
    return items()
