"""NGCF (Wang et al., SIGIR 2019): E' = LeakyReLU((L + I) E W1 + (LE * E) W2), then dropout and unit rows.

Layers 0 to K are joined end to end and trained with BPR. The later layers have unit length, so L2 on the joined rows
acts on layer 0 alone.
"""
