"""This package compares models and trivial baselines. Start at `evaluate` in protocol.py."""
