"""A learner is a model with its optimiser. It runs one epoch at a time, and its state is plain arrays."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import torch

from warmstart.arrays import Array, Arrays
from warmstart.errors import WarmstartError
from warmstart.training.operators import to_numpy

# Weights this large overflow the first product that they enter.
LARGEST_WEIGHT = 1e12
BLOWN_UP = 10
"""An epoch's mean loss is never so many times the untrained network's, unless the steps are too large."""
REMEDY = "Lower that stage's learning rate or L2 with --set."


class Sampler(Protocol):
    def epoch(self, rng: np.random.Generator, device: torch.device) -> Iterable[Any]: ...


class Learner(Protocol):
    def run_epoch(self, rng: np.random.Generator, when: str) -> bool:
        """Return whether the scores have blown up, though they are finite."""

    def weights(self) -> Arrays:
        """Return a copy."""

    def set_weights(self, weights: Mapping[str, Array]) -> None: ...

    def optimiser_state(self) -> Arrays:
        """Return everything else that the next epoch depends on."""

    def set_optimiser_state(self, arrays: Mapping[str, Array]) -> None: ...


class AdamLearner:
    """The network maps a batch to its loss. Between epochs it is in eval mode."""

    def __init__(self, network: torch.nn.Module, sampler: Sampler, learning_rate: float, device: torch.device) -> None:
        self._network, self._sampler, self._device = network.to(device).eval(), sampler, device
        self._optimiser = torch.optim.Adam(network.parameters(), lr=learning_rate, fused=True)
        self._first_loss: float | None = None

    def run_epoch(self, rng: np.random.Generator, when: str) -> bool:
        self._network.train()
        losses = []
        with torch.enable_grad():
            for batch in self._sampler.epoch(rng, self._device):
                self._optimiser.zero_grad()
                loss = self._network(batch)
                losses.append(loss.item())
                if not math.isfinite(losses[-1]):
                    raise diverged(f"the loss became {losses[-1]} in {when}")
                # A batch of trees without branches reaches no weights.
                if loss.requires_grad:
                    loss.backward()
                    self._optimiser.step()
        self._network.eval()
        # No loss is computed after the last step, so the weights themselves are checked.
        if not all(weights.detach().abs().max() < LARGEST_WEIGHT for weights in self._network.parameters()):
            raise diverged(f"the weights grew without bound in {when}")
        self._first_loss = self._first_loss or max([1.0, *losses[:1]])
        return sum(losses) > BLOWN_UP * self._first_loss * len(losses)

    def weights(self) -> Arrays:
        return weights_of(self._network)

    def set_weights(self, weights: Mapping[str, Array]) -> None:
        set_weights(self._network, weights)

    def optimiser_state(self) -> Arrays:
        states = self._optimiser.state_dict()["state"]
        return {
            f"{number}.{name}": to_numpy(value) for number, state in states.items() for name, value in state.items()
        }

    def set_optimiser_state(self, arrays: Mapping[str, Array]) -> None:
        states: dict[int, dict[str, torch.Tensor]] = {}
        for key, array in arrays.items():
            number, _, name = key.partition(".")
            states.setdefault(int(number), {})[name] = torch.from_numpy(array)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": states})


def weights_of(network: torch.nn.Module) -> Arrays:
    return {name: np.array(to_numpy(tensor)) for name, tensor in network.state_dict().items()}


def set_weights(network: torch.nn.Module, weights: Mapping[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def diverged(symptom: str) -> WarmstartError:
    return WarmstartError(f"training diverged: {symptom}. {REMEDY}")
