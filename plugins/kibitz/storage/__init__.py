"""This package reads and writes checkpoints, exports, rerankers and indexes."""
