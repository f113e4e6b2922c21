"""The pre-training network (Eq. 3): users' vectors spread over the similarity graph; items' do not."""

import numpy as np
import torch
from torch import Tensor

from warmstart.arrays import Array
from warmstart.models.neural.sgp.config import SGPConfig
from warmstart.training.factors import Factors
from warmstart.training.operators import SparseOperator


class SocialFactors(Factors):
    def __init__(
        self, users: Array, items: Array, factor: SparseOperator, config: SGPConfig, rng: np.random.Generator
    ) -> None:
        super().__init__(users, items, "bce", config.pretrain_l2)
        self._factor = factor
        self._config = config
        self._rng = rng

    def encode(self) -> tuple[Tensor, Tensor]:
        senders = self._senders()
        layer: Tensor = self.users
        total = layer
        for _ in range(self._config.layers):
            messages = layer if senders is None else layer * senders
            layer = self._factor.times(self._factor.times(messages, transposed=True))
            total = total + layer
        return layer if self._config.readout == "last" else total / (self._config.layers + 1), self.items

    def _senders(self) -> Tensor | None:
        """Node dropout: a dropped user sends nothing in this step, and the rest are scaled up to make it good."""
        if not self.training or not self._config.dropout:
            return None
        kept = self._rng.random((len(self.users), 1)) >= self._config.dropout
        return torch.tensor(kept / (1 - self._config.dropout), dtype=torch.float32, device=self.users.device)
