"""SGL (Wu et al., SIGIR 2021): LightGCN, with a contrastive loss between two graphs that each lose some edges.

Both losses are means. Each anchor is contrasted with all users or all items, as in the paper, but the anchors are a
sample of the batch's, which bounds the memory.
"""
