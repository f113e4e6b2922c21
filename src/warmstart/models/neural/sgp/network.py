"""In pre-training (Eq. 3), users' vectors are propagated over the similarity graph, and items' are not."""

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
        self._factor, self._config, self._rng = factor, config, rng

    def encode(self) -> tuple[Tensor, Tensor]:
        mask = self._dropout_mask()
        layer: Tensor = self.users
        total = layer
        for _ in range(self._config.layers):
            messages = layer if mask is None else layer * mask
            layer = self._factor.times(self._factor.times(messages, transposed=True))
            total = total + layer
        return layer if self._config.readout == "last" else total / (self._config.layers + 1), self.items

    def _dropout_mask(self) -> Tensor | None:
        """Under node dropout, a dropped user sends no message in this step, and the rest are scaled by 1 / (1 - p)."""
        if not self.training or not self._config.dropout:
            return None
        kept = self._rng.random((len(self.users), 1)) >= self._config.dropout
        return torch.tensor(kept / (1 - self._config.dropout), dtype=torch.float32, device=self.users.device)
