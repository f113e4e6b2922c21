"""A fit trains the teacher, pre-trains the network on its embeddings, and then fine-tunes it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.data.dataset import Dataset
from warmstart.errors import warn
from warmstart.models.neural.embedding.transfer import Transfer
from warmstart.models.neural.ptgnn.config import PRETRAINING_OPTIONS, PTGNNConfig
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
from warmstart.training.learners import REMEDY, set_weights, weights_of
from warmstart.training.operators import to_numpy
from warmstart.training.passes import fit_passes
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer
from warmstart.training.validation import ValidationScorer

# Each validation query is a tree to be encoded, and together they cost more than an epoch.
VALIDATION_SIZE, VALIDATES_EVERY = 1 / 3, 3
SATURATED = 1e-6
"""An activation this near a whole number is at its bound."""


class Fitted(NamedTuple):
    weights: Arrays
    vectors: Array
    biases: Array
    scaling: QueryScaling
    pretrained: Arrays
    """These are the weights before fine-tuning."""


def fit(data: Dataset, config: PTGNNConfig, run: Run, saved: tuple[Arrays, Transfer] | None = None) -> Fitted:
    """`saved` has the weights of an earlier pre-training, which then takes the place of all stages but the last."""
    targets, scaling, seen = np.empty(0, np.int64), QueryScaling(), None if saved is None else saved[1].learned_pairs
    if saved is None and config.pretrains and config.stages != "teacher":
        for problem in scarcity(data, config):
            warn(f"{problem} Until then, pre-training goes without them.")
        targets = well_observed(data, config)
    for part, trainer in fit_passes(data, run, config.epochs, config.patience, seen, VALIDATION_SIZE):
        start = train_teacher(part, config, trainer) if saved is None else np.vstack(saved[1].vectors_for(part))
        masking = NeighbourMasking(NodeGraph(part, config))
        network = PTGNNNetwork(config, start, run.rng("network"))
        if saved is None:
            options = tuple(getattr(config, name) for name in ("stages", *PRETRAINING_OPTIONS))
            pretrained = trainer.cached(options, partial(_pretrain, network, masking, start, targets, config, trainer))
        else:
            pretrained = saved[0] | {"table": start.astype(np.float32)}
        # Only fine-tuning trains the projection, whose start depends on the activation.
        set_weights(network.cpu(), pretrained | {"projection": to_numpy(network.projection)})
        vectors, biases = _fine_tune(part, masking, network, start[len(data.users) :], config, trainer)
        if trainer.validation is not None and config.item_vectors == "learned":
            encode = Inference(masking.graph, network, run.seed).users_batched
            scaling = calibrate(trainer.validation, encode, vectors, biases)
    # The activation bounds the loss, so the trainer cannot see that these weights have blown up.
    if config.item_vectors == "encoded" and np.median(np.abs(vectors - vectors.round())) < SATURATED:
        warn(f"the scores blew up in fine-tuning, and most items now look alike. {REMEDY}")
    return Fitted(weights_of(network), vectors, biases, scaling, pretrained)


def _pretrain(
    network: PTGNNNetwork,
    masking: NeighbourMasking,
    truth: Array,
    targets: Array,
    config: PTGNNConfig,
    trainer: Trainer,
) -> Arrays:
    # Validation hides all the interactions of some users.
    if len(present := targets[masking.graph.interactions.degrees[targets] > 0]) > 1:
        task, held_out = PretextTask(masking, truth, present), None
        if trainer.validation is not None:
            task, held_out = task.split(trainer.run.rng("held-out targets"))
        Pretraining(network, task, held_out, config, trainer).run()
    return weights_of(network)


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
        if embeddings is None and trainer.validation is not None:
            trainer = replace(trainer, validation=trainer.validation.of_newcomers())
        trainer.train(trainer.metric(scorer, VALIDATES_EVERY), "fine-tuning", loss, task, config.learning_rate)
    return items()
