"""This module holds the tokenizers, which split a text into tokens and join them again."""

import io
import logging
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jieba
import sentencepiece

from kibitz.errors import KibitzError

jieba.setLogLevel(logging.WARNING)

# fairseq splits on spaces, so a space is stored as this mark at the start of the next token.
SPACE = "▁"
_NOT_BETWEEN_LATIN_WORDS = re.compile(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")
_EMOTE, _INNER_CAPITAL = re.compile(r"(?a)(?=\w*[A-Z])\w{3,40}"), re.compile(r"[a-z0-9][A-Z]")
_MIN_EMOTE_COUNT = 5
_MAX_PIECES = 1_000_000  # sentencepiece never considers more


class Tokenizer(ABC):
    """A Tokenizer splits text so that joining the tokens' surface forms gives the text back."""

    name: str

    def __init__(self, model: bytes = b"") -> None:
        self.model = model  # the serialised result of `fit`

    @classmethod
    def fit(cls, texts: Iterator[str], vocab_size: int) -> "Tokenizer":
        return cls()

    @abstractmethod
    def encode(self, text: str) -> list[str]: ...

    def surface(self, token: str) -> str:
        """Return the text that a token stands for, with the space before it if there is one."""
        return token.replace(SPACE, " ")

    def decode(self, tokens: Iterable[str]) -> str:
        return "".join(map(self.surface, tokens)).strip()

    def words(self, tokens: Iterable[str]) -> list[str]:
        """Return a text for each token, to show to a person."""
        return [self.surface(token).strip() for token in tokens]


class SpaceTokenizer(Tokenizer):
    """This tokenizer splits at white space."""

    name = "space"

    def encode(self, text: str) -> list[str]:
        return text.split()

    def surface(self, token: str) -> str:
        return " " + token


class JiebaTokenizer(Tokenizer):
    """This tokenizer splits Chinese into words with jieba, and marks the spaces."""

    name = "jieba"

    def encode(self, text: str) -> list[str]:
        tokens: list[str] = []
        for phrase in text.split():
            first, *rest = jieba.cut(phrase)
            tokens += [SPACE + first if tokens else first, *rest]
        return tokens


class SentencePieceTokenizer(Tokenizer):
    """This tokenizer learns subwords from the training texts with SentencePiece."""

    name = "spm"

    def __init__(self, model: bytes = b"") -> None:
        super().__init__(model)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def fit(cls, texts: Iterator[str], vocab_size: int) -> Tokenizer:
        # A space before the first word would cost every Chinese comment a token.
        return cls._trained(texts, vocab_size, add_dummy_prefix=False)

    @classmethod
    def _trained(
        cls, texts: Iterator[str], vocab_size: int, whole: Sequence[str] = (), **settings: Any
    ) -> Tokenizer:
        """Fit the pieces. The first words of `whole` are not split, up to a quarter of them all."""
        model, kept = io.BytesIO(), list(whole[: vocab_size // 4])
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=texts,
                model_writer=model,
                vocab_size=min(vocab_size, _MAX_PIECES),
                hard_vocab_limit=False,  # a small corpus gets fewer pieces
                user_defined_symbols=kept,
                normalization_rule_name="identity",  # NFKC would rewrite Chinese punctuation
                minloglevel=2,
                **settings,
            )
        except RuntimeError as error:
            if not (needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error))):
                raise KibitzError(f"sentencepiece failed on these texts: {error}") from error
            characters = int(needed[1]) - len(kept)
            raise KibitzError(
                f"sentencepiece cannot fit {vocab_size} pieces to these texts: it needs one for "
                "each common character, so raise --vocab-size to "
                f"{characters + min(len(whole), (characters - 1) // 3)}"
            ) from error
        return cls(model.getvalue())

    def encode(self, text: str) -> list[str]:
        return self._processor.encode(" ".join(text.split()), out_type=str)


class ChatTokenizer(SentencePieceTokenizer):
    """This tokenizer learns subwords for chat with spaces, and keeps its common emotes whole.

    An emote is a word with a capital inside it, such as catJAM, or one that is also sent alone.
    """

    name = "chat"

    @classmethod
    def fit(cls, texts: Iterator[str], vocab_size: int) -> Tokenizer:
        messages = list(texts)
        alone = {text for text, count in Counter(messages).items() if count >= _MIN_EMOTE_COUNT}
        words = Counter(word for text in messages for word in text.split())
        emotes = [
            SPACE + word
            for word, count in words.most_common()
            if count >= _MIN_EMOTE_COUNT and _EMOTE.fullmatch(word)
            if word in alone or _INNER_CAPITAL.search(word)
        ]
        return cls._trained(iter(messages), vocab_size, emotes)


class PresplitTokenizer(Tokenizer):
    """This tokenizer serves corpora that come already split into words.

    Training keeps the corpus's own words. Users read and type text without spaces between words, so
    new text is split by jieba. Spaces are not marked, because such a corpus's dictionary has no
    marked words.
    """

    name = "presplit"

    def encode(self, text: str) -> list[str]:
        return [word for phrase in text.split() for word in jieba.cut(phrase)]

    def surface(self, token: str) -> str:
        return token

    def decode(self, tokens: Iterable[str]) -> str:
        return unsplit(" ".join(tokens))


def unsplit(text: str) -> str:
    """Remove all spaces but those between Latin words: `up 主 so cool ！` gives `up主so cool！`."""
    return _NOT_BETWEEN_LATIN_WORDS.sub("", text)


PRESPLIT = PresplitTokenizer.name
_CHOICES = (JiebaTokenizer, SentencePieceTokenizer, ChatTokenizer, SpaceTokenizer)
# Users choose from TOKENIZERS. Only a benchmark's corpus is presplit.
TOKENIZERS: dict[str, type[Tokenizer]] = {kind.name: kind for kind in _CHOICES}
CORPUS_TOKENIZERS: dict[str, type[Tokenizer]] = {**TOKENIZERS, PRESPLIT: PresplitTokenizer}
