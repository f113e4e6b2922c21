"""Column 0 of a loss's scores is the observed item, and the loss is a mean over the observed pairs."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from warmstart.training.operators import unit_length, weighted_squares


def bce(scores: Tensor, has_negatives: Tensor) -> Tensor:
    """In binary cross-entropy on logits, the observed item is a 1 and each negative a 0."""
    return (softplus(-scores[:, 0]).sum() + (softplus(scores[:, 1:]) * has_negatives).sum()) / len(scores)


def bpr(scores: Tensor, has_negatives: Tensor) -> Tensor:
    """In Bayesian personalised ranking, the observed item should outscore each negative."""
    return (softplus(scores[:, 1:] - scores[:, :1]) * has_negatives).mean()


def info_nce(anchors: Tensor, others: Tensor, temperature: float, partners: Tensor | None = None) -> Tensor:
    """Each anchor should pick out its partner among `others` by cosine: by default, the row of its own number."""
    partners = torch.arange(len(anchors), device=anchors.device) if partners is None else partners
    return cross_entropy((unit_length(anchors) / temperature) @ unit_length(others).T, partners)


def squared_rows(table: Tensor, rows: Tensor) -> Tensor:
    """Sum the squared norms of `table[rows]`, without gathering the rows."""
    counts = torch.bincount(rows.flatten(), minlength=len(table)).to(table.dtype)
    return weighted_squares(table, counts)


LOSSES = {"bce": bce, "bpr": bpr}
