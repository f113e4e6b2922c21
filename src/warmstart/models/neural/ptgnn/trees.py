"""A batch of sampled neighbourhoods is held as trees in flat arrays, without padding."""

from dataclasses import dataclass

import numpy as np

from warmstart.arrays import Array
from warmstart.caching import cached_property

# These are the types of edge between a child and its parent. Each type is aggregated separately.
INTERACTION, FRIENDSHIP, IMPLICIT = range(3)
NO_NODE = -1


@dataclass(frozen=True, eq=False)
class SampledTrees:
    """Each array has an entry for each position in the trees, ordered by hop and then by parent."""

    nodes: Array
    """Items are numbered after the users. A root whose own vector must not be read is `NO_NODE`."""
    is_item: Array
    parents: Array
    """This is the position of the parent, or a root's own position."""
    links: Array
    weights: Array
    """The backbone multiplies a child by this, within the mean over its parent's edges of the same type."""
    ends: Array
    """Each hop ends at one of these positions. Hop 0 is the roots."""

    @property
    def roots(self) -> int:
        return int(self.ends[0])

    @property
    def depth(self) -> int:
        return len(self.ends) - 1

    def hop(self, number: int) -> slice:
        return slice(self.ends[number - 1] if number else 0, self.ends[number])

    @cached_property
    def root_of(self) -> Array:
        """This is the root above each position."""
        roots = self.parents.copy()
        for number in range(2, self.depth + 1):
            roots[self.hop(number)] = roots[self.parents[self.hop(number)]]
        return roots

    def pruned(self, kept: Array) -> "SampledTrees":
        """Keep only the `kept` positions, which must include their own parents."""
        counts = np.concatenate([[0], np.cumsum(kept)])
        parents = counts[self.parents[kept]]
        return SampledTrees(
            self.nodes[kept], self.is_item[kept], parents, self.links[kept], self.weights[kept], counts[self.ends]
        )
