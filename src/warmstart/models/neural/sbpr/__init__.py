"""SBPR (Zhao, McAuley and King, CIKM 2014): own items above friends' items, and those above the rest.

The score is MF's. The first margin is divided by one more than the number of friends who have the item. A user whose
friends add no item is trained with plain BPR.
"""
