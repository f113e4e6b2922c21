"""LightGBM trains the LambdaMART trees in another process, and only their arrays come back."""

import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from warmstart.arrays import Array, Arrays
from warmstart.compute.threads import thread_count
from warmstart.errors import WarmstartError
from warmstart.kernels.scoring import ALL_LEAVES, tree_sums
from warmstart.models.ranker import lambdamart
from warmstart.models.ranker.stored import Stored

# The kernel has a bit for each leaf, and so takes at most 32.
LEAVES = 24
SETTINGS = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 20,
    "label_gain": list(range(32)),
    "eval_at": 10,
    "num_leaves": LEAVES,
    "min_data_in_leaf": 500,
    "lambda_l2": 50,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_WORKAROUND = "To fit without it, give --set without=trees."


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Stored):
    """The arrays are trees by nodes, or trees by leaves from left to right, as QuickScorer (`tree_sums`) needs."""

    features: Array
    thresholds: Array
    bitmasks: Array
    leaves: Array

    @classmethod
    def empty(cls, trees: int = 0) -> Self:
        nodes = trees, LEAVES - 1
        tests = np.zeros(nodes, np.int32), np.full(nodes, np.inf, np.float32), np.full(nodes, ALL_LEAVES)
        return cls(*tests, np.zeros((trees, LEAVES), np.float32))

    @classmethod
    def from_dump(cls, dump: Mapping[str, Any]) -> Self:
        """Read what `Booster.dump_model` returns."""
        ensemble = cls.empty(len(dump["tree_info"]))
        for tree, info in enumerate(dump["tree_info"]):
            ensemble.copy_branch(tree, info["tree_structure"], 0)
        return ensemble

    def copy_branch(self, tree: int, node: Mapping[str, Any], first: int) -> int:
        """Copy a branch whose leaves are numbered from `first`, and return the next number."""
        if "leaf_value" in node:
            self.leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle, place = self.copy_branch(tree, node["left_child"], first), (tree, node["split_index"])
        # The threshold is rounded down, so that single-precision inputs fall on the same side as in LightGBM.
        threshold = np.float32(node["threshold"])
        self.thresholds[place] = np.nextafter(threshold, -np.inf) if float(threshold) > node["threshold"] else threshold
        self.features[place] = node["split_feature"]
        self.bitmasks[place] = int(ALL_LEAVES) - (2**middle - 2**first)
        return self.copy_branch(tree, node["right_child"], middle)

    def __len__(self) -> int:
        return len(self.leaves)

    def __call__(self, inputs: Array) -> Array:
        """`inputs` is features by rows."""
        return tree_sums(inputs, self.features, self.thresholds, self.bitmasks, self.leaves)


def train_lambdamart(training: Arrays, validation: Arrays, trees: int, rate: float, seed: int) -> TreeEnsemble:
    """Each part has LightGBM's `label`, `group` and `init_score`, and `inputs`, which is rows by features."""
    with TemporaryDirectory(prefix="warmstart-") as scratch:
        folder = Path(scratch)
        chosen = {"num_iterations": trees, "learning_rate": rate, "seed": seed, "num_threads": thread_count()}
        (folder / "settings.json").write_text(json.dumps(SETTINGS | chosen), encoding="utf-8")
        for name, part in (("training", training), ("validation", validation)):
            np.savez(folder / name, allow_pickle=False, **part)
        command = [sys.executable, "-P", lambdamart.__file__, scratch]
        child = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
        cause = child.stderr.strip().rpartition("\n")[2] or f"its process ended with status {child.returncode}"
        if child.returncode == lambdamart.CANNOT_LOAD:
            raise WarmstartError(
                f"LightGBM, which trains the ranker's trees, cannot be loaded ({cause}). It needs OpenMP: run "
                f"`apt install libgomp1` on Debian or Ubuntu, or `brew install libomp` on macOS. {_WORKAROUND}"
            )
        if child.returncode:
            raise WarmstartError(
                f"LightGBM failed ({cause}). If memory ran out, give --set quality=fast. {_WORKAROUND}"
            )
        return TreeEnsemble.from_dump(json.loads((folder / "trees.json").read_text(encoding="utf-8")))
