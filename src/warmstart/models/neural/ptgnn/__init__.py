"""PT-GNN (Hao et al., WSDM 2021): pre-training a graph network to rebuild cold users and items."""
