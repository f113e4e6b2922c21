"""GraphRec (Fan et al., WWW 2019): attention over a user's items, their friends and an item's users, then a perceptron.

For implicit data there is one constant opinion, which is a bias, and the loss is BCE. Every neighbour is used, with
no sampling. While a pair is being trained on, it is hidden from both of its ends, or the edge would leak its label.
"""
