"""Labellers, which put texts in ordered sentiment classes."""

from kibitz.sentiment.classes import class_index, class_names
from kibitz.sentiment.labeller import Labeller, Labels
from kibitz.sentiment.lexicon import DEFAULT_ADVICE
from kibitz.sentiment.spec import load_labeller

__all__ = ["DEFAULT_ADVICE", "Labeller", "Labels", "class_index", "class_names", "load_labeller"]
