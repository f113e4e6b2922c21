"""DiffNet++ (Wu et al., TKDE 2020): influence from friends and interest from items diffuse together, under attention.

In each layer a user adds an attention-weighted mix of two attention-weighted means, of their friends and of their
items; an item adds one of its users. Layers 0 to K are joined end to end and trained with BPR, without side features.
"""
