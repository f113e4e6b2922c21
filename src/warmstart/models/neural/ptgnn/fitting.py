"""A fit trains the teacher, pre-trains the network on its embeddings, and then fine-tunes it."""

from dataclasses import replace

import numpy as np

from warmstart.arrays import Array
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.finetuning import FineTuningTask, ItemEmbeddings
from warmstart.models.neural.ptgnn.graph import NodeGraph
from warmstart.models.neural.ptgnn.inference import Inference
from warmstart.models.neural.ptgnn.masking import NeighbourMasking
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.objective import objective
from warmstart.models.neural.ptgnn.pretraining import PretextTask, Pretraining
from warmstart.models.neural.ptgnn.scaling import QueryScaling, calibrate
from warmstart.models.neural.ptgnn.teacher import train_teacher
from warmstart.models.neural.ptgnn.thresholds import scarcity, well_observed
from warmstart.training.operators import to_numpy
from warmstart.training.passes import fit_passes
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer
from warmstart.training.validation import ValidationScorer

# Each validation query is a tree to be encoded, and together they cost more than an epoch.
VALIDATION_SIZE, VALIDATES_EVERY = 1 / 3, 3


def fit(data: Dataset, config: PTGNNConfig, run: Run) -> tuple[PTGNNNetwork, Array, Array, QueryScaling]:
    """Return the network, each item's vector and bias, and the scale of a query's vector."""
    targets, scaling = np.empty(0, np.int64), QueryScaling()
    if config.pretrains and config.stages != "teacher":
        for problem in scarcity(data, config):
            warn(f"{problem} Until then, pre-training goes without them.")
        targets = well_observed(data, config)
    for part, trainer in fit_passes(data, run, config.epochs, config.patience, validation_size=VALIDATION_SIZE):
        truth = train_teacher(part, config, trainer)
        masking = NeighbourMasking(NodeGraph(part, config))
        network = PTGNNNetwork(config, truth, run.rng("network"))
        # Validation hides all the interactions of some users.
        present = targets[masking.graph.interactions.degrees[targets] > 0]
        if len(present) > 1:
            task, held_out = PretextTask(masking, truth, present), None
            if trainer.validation is not None:
                task, held_out = task.split(run.rng("held-out targets"))
            Pretraining(network, task, held_out, config, trainer).run()
        vectors, biases = _fine_tune(part, masking, network, truth[len(data.users) :], config, trainer)
        if trainer.validation is not None and config.item_vectors == "learned":
            encode = Inference(masking.graph, network, run.seed).users_batched
            scaling = calibrate(trainer.validation, encode, vectors, biases)
    return network, vectors, biases, scaling


def _fine_tune(
    data: Dataset, masking: NeighbourMasking, network: PTGNNNetwork, start: Array, config: PTGNNConfig, trainer: Trainer
) -> tuple[Array, Array]:
    embeddings = ItemEmbeddings(start, data.popularity) if config.item_vectors == "learned" else None
    inference = Inference(masking.graph, network, trainer.run.seed)

    def items() -> tuple[Array, Array]:
        if embeddings is None:
            return inference.trained_items(), np.zeros(len(data.items), np.float32)
        return to_numpy(embeddings.vectors), to_numpy(embeddings.biases)

    def scorer() -> ValidationScorer:
        return ValidationScorer.biased(inference.users_batched, *items())

    if config.stages == "all":
        loss = objective(network, trainer.run.rng("fine-tuning rollouts"), *filter(None, [embeddings]))
        task = FineTuningTask(data, masking, network, embeddings, config)
        metric = trainer.metric(scorer, VALIDATES_EVERY)
        if metric is not None and embeddings is None:
            # Rare items start with the longest encodings and fill every list, so NDCG is flat while the loss falls.
            metric = replace(metric, early_patience=np.inf)
        trainer.train(metric, "fine-tuning", loss, task, config.learning_rate)
    return items()
