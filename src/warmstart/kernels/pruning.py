"""This is the sequential part of PT-GNN's neighbour sampler."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import serial


@serial
def decide_in_turn(
    trees: Array, vectors: Array, hidden: Array, first_layer: Array, second_layer: Array, thresholds: Array
) -> tuple[Array, Array]:
    """Keep each candidate whose logit reaches its threshold. One tree's candidates are adjacent, and are seen in turn.

    `hidden` is the policy's first layer without the state that depends on earlier decisions: the element-wise
    product of the candidate's direction with that of the mean kept so far. `first_layer` weights that product.
    Return the decisions and those products.
    """
    kept, products = np.zeros(len(trees), np.bool_), np.zeros_like(vectors)
    total = np.zeros(vectors.shape[1], np.float32)
    for candidate in range(len(trees)):
        if candidate and trees[candidate] != trees[candidate - 1]:
            total[:] = 0
        vector, product = vectors[candidate], products[candidate]
        own = others = 0.0
        for axis in range(len(total)):
            own += vector[axis] ** 2
            others += total[axis] ** 2
        scale = 1 / max(np.sqrt(own * others), 1e-12)
        for axis in range(len(total)):
            product[axis] = vector[axis] * total[axis] * scale
        logit = 0.0
        for unit in range(len(second_layer)):
            value = hidden[candidate, unit]
            for axis in range(len(total)):
                value += product[axis] * first_layer[unit, axis]
            logit += max(value, 0.0) * second_layer[unit]
        if logit >= thresholds[candidate]:
            kept[candidate] = True
            total += vector
    return kept, products
