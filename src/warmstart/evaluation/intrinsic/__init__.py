"""PT-GNN's intrinsic task: how well is a node's vector rebuilt from a few neighbours?"""
