"""This package turns text into token ids and back, and searches texts by TF-IDF."""

from kibitz.text.tokenizers import TOKENIZERS, Tokenizer
from kibitz.text.vocabulary import Vocabulary

__all__ = ["TOKENIZERS", "Tokenizer", "Vocabulary"]
