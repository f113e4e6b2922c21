"""Choosing the next options to try. The choice depends only on the trials so far, so a search can resume."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from pydantic import TypeAdapter

from warmstart.evaluation.configfile import Trial
from warmstart.evaluation.specs import ModelSpec
from warmstart.training.run import Run

# The trials of a round are chosen without each other's scores, so they can run at once. The first round's are random.
ROUND = 4
# The defaults were chosen on validation data, so a few trials are best spent within this factor of them.
NEAR = 4
COUNTS = "layers", "negatives"


@dataclass(frozen=True)
class SearchSpace:
    """A point in it is a tuple of positions, one on each axis."""

    axes: dict[str, list[Any]]
    defaults: dict[str, Any]

    @classmethod
    def of(cls, model: ModelSpec, to_try: Mapping[str, Sequence[Any]], grid: bool) -> Self:
        defaults, axes = model.choice.config.model_dump(mode="json"), {}
        for name, declared in to_try.items():
            values = TypeAdapter(list[Any]).dump_python(list(declared), mode="json")
            # Outside the paper's grid the default is a value too, so that the search can learn from its trial.
            if name not in model.options and values:
                values += [defaults[name]] if name in defaults and not grid else []
                values = [value for place, value in enumerate(values) if value not in values[:place]]
                axes[name] = sorted(values) if _are_numbers(values) else values
        return cls(axes, {name: defaults.get(name) for name in axes})

    def propose(self, trials: Sequence[Trial], seed: int) -> dict[str, Any] | None:
        """Return the defaults first, then points that are not yet tried, and None when there are no more."""
        if not trials:
            return {}
        tried = {self._point_of(trial.options) for trial in trials} - {None}
        earlier = trials[: len(trials) // ROUND * ROUND]
        scores = {point: trial.score for trial in earlier if (point := self._point_of(trial.options)) is not None}
        sizes = [len(values) for values in self.axes.values()]
        if len(tried) >= math.prod(sizes):
            return None
        rng = Run(seed).rng(f"trial {len(trials)}")
        point = self._ask_optuna(scores, int(rng.integers(2**31)))
        # The same options would give the same score.
        while point in tried:
            point = tuple(rng.integers(sizes).tolist())
        return {name: values[place] for (name, values), place in zip(self.axes.items(), point, strict=True)}

    def near_defaults(self) -> Self:
        """Keep the step sizes and L2s that are within a factor of `NEAR` of their defaults."""
        near = {
            name: [each for each in values if default / NEAR <= each <= default * NEAR]
            for name, values in self.axes.items()
            if name.endswith(("learning_rate", "l2")) and (default := self.defaults[name])
        }
        return replace(self, axes=self.axes | near)

    def past_edge(self, trials: Sequence[Trial]) -> dict[str, Any] | None:
        """Return the best trial's options, with one number moved past all that were tried. None ends the search."""
        return next((options for _, options in self._edges(trials) if options is not None), None)

    def at_edge(self, trials: Sequence[Trial]) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._edges(trials)))

    def _edges(self, trials: Sequence[Trial]) -> Iterator[tuple[str, dict[str, Any] | None]]:
        """Yield each number whose best value is the lowest or highest tried, with the next options if there are any."""
        best = max(trials, key=lambda trial: -math.inf if trial.score is None else trial.score, default=None)
        if best is None or best.score is None:
            return
        for name, values in self.axes.items():
            won, *tried = ((self.defaults | trial.options)[name] for trial in (best, *trials))
            if not _are_numbers([*values, *tried]):
                continue
            lower, higher = [each for each in values if each < won], [each for each in values if each > won]
            # Nothing lies under zero, or under a count of one.
            is_least = won == 0 or (won == 1 and name in COUNTS)
            if won == min(tried) and (lower or not is_least):
                yield name, best.options | {name: lower[-1]} if lower else None
            if won == max(tried):
                yield name, best.options | {name: higher[0]} if higher else None

    def _point_of(self, options: Mapping[str, Any]) -> tuple[int, ...] | None:
        values = self.defaults | dict(options)
        if all(value in self.axes.get(name, ()) for name, value in values.items()):
            return tuple(axis.index(values[name]) for name, axis in self.axes.items())
        return None

    def _ask_optuna(self, tried: Mapping[tuple[int, ...], float | None], seed: int) -> tuple[int, ...]:
        distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(axis) - 1) if _are_numbers(axis) else CategoricalDistribution(range(len(axis)))
            for name, axis in self.axes.items()
        }
        sampler = optuna.samplers.TPESampler(n_startup_trials=ROUND, seed=seed)
        with _quiet_optuna():
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for point, score in tried.items():
                # A failure counts as the worst score, which steers the search away from it.
                params = dict(zip(self.axes, point, strict=True))
                study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=score or 0))
            asked = study.ask(distributions).params
        return tuple(asked[name] for name in self.axes)


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
