"""A reconstruction of SCDSR (Luo et al., 2022) from the SGP paper's outline: these equations are not the authors'.

LightGCN runs on one graph of friendships and interactions. For bridge users, who have both, a contrastive loss ties
the view from the interactions alone to the view from the friendships alone.
"""
