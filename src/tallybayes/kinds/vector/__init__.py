"""Vectors, such as embeddings: Gaussian in each class, with one covariance that all share."""
