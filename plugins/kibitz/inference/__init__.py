"""Trained models as Python objects: what `kibitz.load` returns, and what the commands call."""
