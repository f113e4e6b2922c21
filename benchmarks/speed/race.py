"""Training as a race: the seconds, without those spent on validating, until a validation NDCG@10 is reached."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

import warmstart as ws
from warmstart.data.splits import KNOWN_USER, hold_out
from warmstart.models.neural.embedding.fitting import FitPass
from warmstart.models.neural.sgp import stages
from warmstart.models.registry import choose_model
from warmstart.training.run import Run
from warmstart.training.trainer import Trainer
from warmstart.training.validation import Validation, ValidationScorer

VALIDATION_USERS, WIDTH = 3000, 64


class FinishedError(Exception):
    pass


@dataclass
class Curve:
    """A contender runs until it has reached `goal`, or has used its `budget` of seconds."""

    goal: float
    budget: float
    points: list[tuple[float, float]] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    def mark(self, validate: Callable[[], float]) -> float:
        seconds = time.perf_counter() - self.started
        self.points.append((seconds, score := validate()))
        self.started = time.perf_counter() - seconds
        if score >= self.goal or seconds > self.budget:
            raise FinishedError
        return score

    @property
    def best(self) -> float:
        return max(score for _, score in self.points)

    def seconds_to(self, target: float) -> float:
        return next((seconds for seconds, score in self.points if score >= target), np.inf)


class Track:
    """One split for all the contenders: some users lose a fifth of their items."""

    def __init__(self, data: ws.Dataset) -> None:
        holdout = hold_out(data, np.random.default_rng(0), 0, VALIDATION_USERS)
        self.validation = Validation(replace(holdout, queries={KNOWN_USER: holdout.queries[KNOWN_USER]}))
        self.train = holdout.train

    def ndcg(self, users: np.ndarray, items: np.ndarray) -> float:
        return self.validation.ndcg(
            ValidationScorer(lambda batch: users[batch.users].astype(np.float32), items.astype(np.float32))
        )

    def run(self, steps: Iterable[Callable[[], tuple]], goal: float = np.inf, budget: float = np.inf) -> Curve:
        """After some training, each step gives a function that returns the user and item vectors."""
        curve = Curve(goal, budget)
        with suppress(FinishedError):
            for vectors in steps:
                curve.mark(lambda vectors=vectors: self.ndcg(*vectors()))
        return curve

    def run_ours(self, spec: str, goal: float = np.inf, budget: float = np.inf) -> Curve:
        """Through the product's own trainer, with its early stopping."""
        choice = choose_model(spec, {"dim": WIDTH})
        config, curve = choice.config, Curve(goal, budget)

        class Timed(Trainer):
            def metric(self, *arguments):
                metric = super().metric(*arguments)
                return replace(metric, read=lambda: curve.mark(metric.read))

        current = FitPass(self.train, config, Timed(Run(), config.epochs, config.patience, self.validation))
        with suppress(FinishedError):
            if choice.name == "sgp":
                # Only the second stage's vectors are the model's, so the first runs to its end.
                curve.goal = np.inf
                pretrained = stages.pretrain(current, config)
                curve.goal, curve.points = goal, []
                stages.fine_tune(current, config, pretrained)
            else:
                choice.model_type.learn(current, config)
        return curve
