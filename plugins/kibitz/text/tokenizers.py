"""This module holds the tokenizers. Joining the surfaces of a text's tokens gives the text back.

Training keeps the corpus's words. Everyone else reads and types text with no spaces between them.
"""

import io
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import jieba
import sentencepiece

from kibitz.errors import KibitzError

jieba.setLogLevel(logging.WARNING)

# fairseq splits on spaces, so a space travels as this mark on the token after it.
SPACE = "▁"


class Tokenizer(ABC):
    name: str

    def __init__(self, model: bytes = b"") -> None:
        self.model = model  # whatever `fit` learned

    @classmethod
    def fit(cls, texts: Iterator[str], vocab_size: int) -> "Tokenizer":
        return cls()

    @abstractmethod
    def encode(self, text: str) -> list[str]: ...

    def surface(self, token: str) -> str:
        """What a token adds to the text, with the space before it if there is one."""
        return token.replace(SPACE, " ")

    def decode(self, tokens: Iterable[str]) -> str:
        return "".join(map(self.surface, tokens)).strip()


class SpaceTokenizer(Tokenizer):
    name = "space"

    def encode(self, text: str) -> list[str]:
        return text.split()

    def surface(self, token: str) -> str:
        return " " + token


class JiebaTokenizer(Tokenizer):
    name = "jieba"

    def encode(self, text: str) -> list[str]:
        tokens: list[str] = []
        for phrase in text.split():
            first, *rest = jieba.cut(phrase)
            tokens += [SPACE + first if tokens else first, *rest]
        return tokens


class SentencePieceTokenizer(Tokenizer):
    name = "spm"

    def __init__(self, model: bytes = b"") -> None:
        super().__init__(model)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def fit(cls, texts: Iterator[str], vocab_size: int) -> Tokenizer:
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=texts,
                model_writer=model,
                vocab_size=vocab_size,
                hard_vocab_limit=False,  # a small corpus gets fewer pieces
                normalization_rule_name="identity",  # NFKC would rewrite Chinese punctuation
                add_dummy_prefix=False,  # it would cost every Chinese comment a token
                minloglevel=2,
            )
        except RuntimeError as error:
            raise KibitzError(
                f"sentencepiece cannot fit {vocab_size} pieces to these texts: it needs one for "
                "each common character, so raise --vocab-size"
            ) from error
        return cls(model.getvalue())

    def encode(self, text: str) -> list[str]:
        return self._processor.encode(" ".join(text.split()), out_type=str)


TOKENIZERS: dict[str, type[Tokenizer]] = {
    JiebaTokenizer.name: JiebaTokenizer,
    SentencePieceTokenizer.name: SentencePieceTokenizer,
    SpaceTokenizer.name: SpaceTokenizer,
}


_NOT_BETWEEN_LATIN_WORDS = re.compile(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")


def unsplit(text: str) -> str:
    """`up 主 so cool ！` as `up主so cool！`."""
    return _NOT_BETWEEN_LATIN_WORDS.sub("", text)


class PresplitTokenizer(Tokenizer):
    """Splits new text by jieba. Unlike `jieba`, it has no mark for a space, as such corpora have
    none: a marked word would be missing from their dictionaries."""

    name = "presplit"

    def encode(self, text: str) -> list[str]:
        return [word for phrase in text.split() for word in jieba.cut(phrase)]

    def surface(self, token: str) -> str:
        return token

    def decode(self, tokens: Iterable[str]) -> str:
        return unsplit(" ".join(tokens))


PRESPLIT = PresplitTokenizer.name
CORPUS_TOKENIZERS: dict[str, type[Tokenizer]] = {**TOKENIZERS, PRESPLIT: PresplitTokenizer}
