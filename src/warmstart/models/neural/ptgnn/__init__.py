"""PT-GNN (Hao et al., WSDM 2021) pre-trains a graph network to reconstruct the embeddings of cold nodes."""
