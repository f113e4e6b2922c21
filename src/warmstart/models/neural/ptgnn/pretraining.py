"""Pre-training learns, in four stages, to reconstruct a well-observed node's vector from a few neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from warmstart.arrays import Array
from warmstart.models.neural.ptgnn.config import PTGNNConfig
from warmstart.models.neural.ptgnn.masking import NeighbourMasking, batches
from warmstart.models.neural.ptgnn.network import PTGNNNetwork
from warmstart.models.neural.ptgnn.objective import EpisodeLoss, Episodes, objective
from warmstart.models.neural.ptgnn.tensors import tensor_like
from warmstart.models.neural.ptgnn.trees import SampledTrees
from warmstart.training.learners import Sampler
from warmstart.training.trainer import StoppingMetric, Trainer

VALIDATION_SHARE, VALIDATION_EPISODES = 0.1, 512
# The pretext task has far fewer targets than fine-tuning has pairs, and shows sooner that it has stopped improving.
SHARE_OF_PATIENCE = 1 / 3
# Soft updates keep raising the cosine by tiny amounts, so without a minimum gain the joint stage dominates the fit.
MIN_JOINT_GAIN = 0.0005


@dataclass(frozen=True)
class PretextTask:
    """An episode's loss is one minus the cosine of the predicted vector with the ground truth."""

    masking: NeighbourMasking
    truth: Array
    """It has a vector for each node, but only those of `targets` are read."""
    targets: Array
    depth: int | None = None

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Episodes]:
        is_item = self.targets >= self.masking.graph.first_item
        for pair in zip_longest(batches(self.targets[~is_item], rng), batches(self.targets[is_item], rng)):
            yield from (self.episodes(nodes, rng) for nodes in pair if nodes is not None)

    def episodes(self, nodes: Array, rng: np.random.Generator) -> Episodes:
        forest = self.masking.graph.sample_trees(self.masking.k_shot_targets(nodes, rng), rng, self.depth)
        return Episodes(forest, lambda vectors: 1 - cosine_similarity(vectors, tensor_like(vectors, self.truth[nodes])))

    def split(self, rng: np.random.Generator) -> tuple["PretextTask", "PretextTask"]:
        """Split the targets into a training task and a validation task."""
        held, rest = np.split(rng.permutation(self.targets), [max(1, int(VALIDATION_SHARE * len(self.targets)))])
        return replace(self, targets=rest), replace(self, targets=held)

    def metric(self, predict: Callable[[SampledTrees], Tensor], rng: np.random.Generator) -> StoppingMetric:
        """Measure the mean cosine on a fixed set of episodes, which repeat the targets where those are few."""
        targets = np.resize(rng.permutation(self.targets), VALIDATION_EPISODES)
        fixed = list(replace(self, targets=targets).epoch(rng, torch.device("cpu")))

        @torch.no_grad()
        def cosine() -> float:
            return 1 - torch.cat([episodes.losses(predict(episodes.forest)) for episodes in fixed]).mean().item()

        return StoppingMetric(cosine)


@dataclass(frozen=True)
class SoftUpdate:
    """After each epoch, every parameter keeps only a share of its change."""

    task: Sampler
    network: PTGNNNetwork
    share: float

    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterator[Episodes]:
        before = [weights.detach().clone() for weights in self.network.parameters()]
        yield from self.task.epoch(rng, device)
        for weights, old in zip(self.network.parameters(), before, strict=True):
            weights.detach().copy_(old.lerp(weights.detach(), self.share))


class Pretraining:
    def __init__(
        self,
        network: PTGNNNetwork,
        task: PretextTask,
        held_out: PretextTask | None,
        config: PTGNNConfig,
        trainer: Trainer,
    ) -> None:
        self._network, self._config = network, config
        self._trainer = replace(trainer, patience=int(np.ceil(trainer.patience * SHARE_OF_PATIENCE)))
        self._rng = trainer.run.rng
        self._task, self._held_out = task, held_out

    def run(self) -> None:
        """Run the stages that the variant has."""
        if self._network.meta_learner is not None:
            self.train_meta_learner()
        self.train_encoder()
        if self._network.sampler is not None:
            self.train_sampler()
            self.train_jointly()

    def train_meta_learner(self) -> None:
        network, task = self._network, replace(self._task, depth=1)
        loss = EpisodeLoss(network, network.estimate)
        self._train("meta learner", loss, task, network.estimate, network.meta_learner)

    def train_encoder(self) -> None:
        network = self._network
        parts = network.encoder, network.table
        self._train("encoder", EpisodeLoss(network, network.encode), self._task, network.encode, *parts)

    def train_sampler(self) -> None:
        network = self._network
        loss, rate = objective(network, self._rng("rollouts")), self._config.sampler_learning_rate
        self._train("sampler", loss, self._task, network.predict, network.sampler, rate=rate)

    def train_jointly(self) -> None:
        network = self._network
        task = SoftUpdate(self._task, network, self._config.soft_update)
        loss = objective(network, self._rng("joint rollouts"))
        self._train("joint", loss, task, network.predict, network, min_delta=MIN_JOINT_GAIN)

    def _train(
        self,
        stage: str,
        loss: EpisodeLoss,
        task: Sampler,
        predict: Callable[[SampledTrees], Tensor],
        *trainable: torch.nn.Module | Tensor | None,
        rate: float | None = None,
        min_delta: float = 0.0,
    ) -> None:
        self._network.requires_grad_(False)
        for part in trainable:
            assert part is not None
            part.requires_grad_(True)
        metric = None if self._held_out is None else self._held_out.metric(predict, self._rng("held-out episodes"))
        metric = metric and replace(metric, min_delta=min_delta)
        self._trainer.train(metric, stage, loss, task, rate or self._config.pretrain_learning_rate)
        self._network.requires_grad_(True)
