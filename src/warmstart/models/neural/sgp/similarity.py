"""Social similarity (Eqs. 1 and 2) is held as a sparse factor, because the matrix itself is far too large.

With C the friend vectors scaled to unit length, the similarity is C Cᵀ: one account with 100,000 followers would
give it ten billion entries. Eq. 2 as printed scales by that matrix's diagonal, which is all ones, so we take the
usual normalisation by its row sums D instead. Then L = B Bᵀ with B = D^-1/2 C, which has one entry per edge.
"""

from typing import Literal, TypeAlias

import scipy.sparse as sp

from warmstart.arrays import Sparse, binary, inverse, row_sizes, scale_rows
from warmstart.data.dataset import Dataset

Trust: TypeAlias = Literal["outgoing", "incoming", "both", "mutual"]


def similarity_factor(data: Dataset, trust: Trust) -> Sparse:
    """Return B. On directed data `trust` says what users are compared by; `both` adds the two similarities."""
    ties = data.friends
    if not data.directed or trust == "outgoing":
        views = [ties]
    elif trust == "mutual":
        views = [binary(ties + ties.T)]
    else:
        views = [ties.T.tocsr()] if trust == "incoming" else [ties, ties.T.tocsr()]
    unit = sp.hstack([scale_rows(view, inverse(row_sizes(view), 0.5)) for view in views], format="csr")
    return scale_rows(unit, inverse(unit @ unit.sum(axis=0), 0.5))
