"""A batch of sampled trees, without padding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warmstart.arrays import Array

# How a child is linked to its parent. Each kind of link is aggregated apart.
INTERACTION, FRIENDSHIP, IMPLICIT = range(3)
NO_NODE = -1


@dataclass(frozen=True, eq=False)
class SampledTrees:
    """One entry per place in any tree: hop by hop, and within a hop in the order of the parents."""

    nodes: Array
    """Users, then items, numbered as one. `NO_NODE` for a root whose own vector is not to be read."""
    is_item: Array
    parents: Array
    """The place of the parent; a root's own."""
    links: Array
    weights: Array
    """The backbone's factor on this child, within the mean over its parent's links of the same kind."""
    ends: Array
    """Where each hop ends. Hop 0 is the roots."""

    @property
    def roots(self) -> int:
        return int(self.ends[0])

    @property
    def depth(self) -> int:
        return len(self.ends) - 1

    def hop(self, number: int) -> slice:
        return slice(self.ends[number - 1] if number else 0, self.ends[number])

    @cached_property
    def trees(self) -> Array:
        """The root above each place."""
        trees = self.parents.copy()
        for number in range(2, self.depth + 1):
            trees[self.hop(number)] = trees[self.parents[self.hop(number)]]
        return trees

    def pruned(self, kept: Array) -> "SampledTrees":
        """Only the `kept` places, which include the parents of all of them."""
        counts = np.concatenate([[0], np.cumsum(kept)])
        parents = counts[self.parents[kept]]
        return SampledTrees(
            self.nodes[kept], self.is_item[kept], parents, self.links[kept], self.weights[kept], counts[self.ends]
        )
