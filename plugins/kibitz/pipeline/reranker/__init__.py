"""This package holds the learned reranker. `evaluation/reranker_fitting.py` fits it."""
