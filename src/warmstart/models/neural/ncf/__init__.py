"""NCF, in its NeuMF form (He et al., WWW 2017): s = h . (p * q ; MLP(p2 ; q2)) + b, trained with BCE.

Each branch has its own tables and is pre-trained alone. They are then joined with their output weights halved, and
trained together.
"""
