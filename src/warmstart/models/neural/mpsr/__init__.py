"""A reconstruction of MPSR (Liu et al., Neurocomputing 2022) from its abstract: these equations are not the authors'.

Items are clustered into groups. Each group is a perspective, and so is the whole catalogue. In each, a user trusts a
friend by how many of its items the friend has, and vectors of half the width spread over trust and interactions. A
score adds the dot products of the whole perspective and of the item's own.
"""
