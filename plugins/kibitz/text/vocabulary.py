"""This module numbers a tokenizer's tokens in the same way as fairseq's `Dictionary`."""

from collections.abc import Iterable, Mapping

from kibitz.text.pretrained import BackboneTokenizer
from kibitz.text.tokenizers import Tokenizer

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
BOS, PAD, EOS, UNK = range(len(SPECIALS))
SEPARATOR = "<sep>"  # stands between the comments of a context
_RESERVED = (*SPECIALS, SEPARATOR)


class Vocabulary:
    """A Vocabulary turns text into token ids and back. Models get their special ids from it."""

    pad, eos = PAD, EOS

    def __init__(self, tokenizer: Tokenizer, counts: Mapping[str, int]) -> None:
        """`counts` holds the tokens that follow fairseq's special tokens, in id order."""
        self.tokenizer = tokenizer
        self.counts = dict(counts)
        self.symbols = [*SPECIALS, *counts]
        # If a viewer types "</s>", it must be an unknown word and not the end of the comment.
        self.word_ids = {word: n for n, word in enumerate(self.symbols) if word not in _RESERVED}

    @classmethod
    def most_common(
        cls, tokenizer: Tokenizer, counts: Mapping[str, int], size: int
    ) -> "Vocabulary":
        """Keep the most frequent tokens, up to `size` symbols including the special ones."""
        words = [word for word, count in counts.items() if count and word not in _RESERVED]
        words.sort(key=lambda word: (-counts[word], word))
        kept = {word: counts[word] for word in words[: size - len(_RESERVED)]}
        return cls(tokenizer, {SEPARATOR: 0, **kept})

    @classmethod
    def of_backbone(cls, tokenizer_json: bytes) -> "Vocabulary":
        """Return a pretrained model's tokens, in its own order after the special ones."""
        tokenizer = BackboneTokenizer(tokenizer_json)
        return cls(tokenizer, {SEPARATOR: 0, **tokenizer.counts()})

    @property
    def is_pretrained(self) -> bool:
        """Tell whether this is a backbone's vocabulary, which reads any prepared folder's texts."""
        return isinstance(self.tokenizer, BackboneTokenizer)

    @classmethod
    def from_listing(cls, tokenizer: Tokenizer, listing: str) -> "Vocabulary":
        rows = (line.rsplit(" ", 1) for line in listing.split("\n") if line)
        return cls(tokenizer, {word: int(count) for word, count in rows})

    def listing(self) -> str:
        """Return the text of a fairseq `dict.txt`, which `from_listing` reads back."""
        return "".join(f"{word} {count}\n" for word, count in self.counts.items())

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def separator(self) -> int:
        return self.symbols.index(SEPARATOR)

    def encode(self, text: str) -> list[int]:
        return [self.word_ids.get(token, UNK) for token in self.tokenizer.encode(text)]

    def unknown_share(self, texts: Iterable[str]) -> float:
        """Return the share of the texts' characters that are in tokens which it does not have."""
        tokens = [token for text in texts for token in self.tokenizer.encode(text)]
        sizes = [len(self.tokenizer.surface(token).strip()) for token in tokens]
        unknown = (n for token, n in zip(tokens, sizes, strict=True) if token not in self.word_ids)
        return sum(unknown) / max(sum(sizes), 1)

    def decode(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode(self.symbols[i] for i in ids if i not in (PAD, EOS))
