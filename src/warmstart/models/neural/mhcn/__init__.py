"""S2-MHCN (Yu et al., WWW 2021): convolution over three hypergraphs of motifs, with self-supervision.

The channels are social triangles, friends who share items, and strangers who share items. The last is nearly dense,
so we keep only each user's strongest ties in it. BPR is a mean; the self-supervised loss is a sum over all users.
"""
