"""UltraGCN (Mao et al., CIKM 2021): plain dot products, with the graph's structure moved into the loss.

It has no layers. The loss is summed over the batch, and L2 is on the whole tables. Unlike the authors, we draw
negatives only from items that the user lacks.
"""
