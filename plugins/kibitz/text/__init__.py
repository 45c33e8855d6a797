"""Text to token ids and back."""

from kibitz.text.tokenizers import TOKENIZERS, Tokenizer
from kibitz.text.vocabulary import Vocabulary

__all__ = ["TOKENIZERS", "Tokenizer", "Vocabulary"]
