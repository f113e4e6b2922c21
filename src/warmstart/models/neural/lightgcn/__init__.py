"""LightGCN (He et al., SIGIR 2020): E = (I + L + ... + L^K) E0 / (K + 1), trained with BPR.

L is the user-item graph, normalised symmetrically, with no self-loops and no weights. L2 is on E0.
"""
