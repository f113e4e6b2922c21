"""Our sparse product beside torch's, on the similarity factor of a real graph.

python benchmarks/sparse_product.py FOLDER
"""

import argparse
import timeit
from pathlib import Path

import torch

import warmstart as ws
from warmstart.models.neural.sgp.similarity import similarity_factor
from warmstart.training.operators import SparseOperator


def main(folder: Path) -> None:
    factor = similarity_factor(ws.Dataset.load(folder / "interactions.tsv", folder / "friends.tsv"), "both")
    dense = torch.randn(factor.shape[1], 32, generator=torch.Generator().manual_seed(0))
    ours = SparseOperator(factor, torch.device("cpu"))
    parts = map(torch.from_numpy, (factor.indptr, factor.indices, factor.data))
    csr = torch.sparse_csr_tensor(*parts, factor.shape, check_invariants=True)

    def seconds(product) -> float:
        return min(timeit.repeat(product, number=20, repeat=7))

    own = seconds(lambda: ours.times(dense))
    for name, matrix in (("COO", csr.to_sparse_coo().coalesce()), ("CSR", csr)):
        torch.testing.assert_close(ours.times(dense), matrix @ dense)
        print(f"{seconds(lambda matrix=matrix: matrix @ dense) / own:.1f} times as fast as torch's {name} product")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
