"""This module loads Hugging Face models and tokenizers, and runs no code that comes with them."""

import codecs
import re
from collections.abc import Collection, Iterable
from typing import Any

from kibitz.errors import InputError, import_extra
from kibitz.text.tokenizers import SPACE, Tokenizer

# A symbol of a fairseq dictionary has no white space, and is none of `<s>` and its like.
_TO_ESCAPE = re.compile(r"[\s%<]")
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_TAG = re.compile(r"<.+>|\[.+\]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffd]")
# Byte-level BPE spells a printable byte as itself, and the others as characters from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


def load_pretrained(source: str, auto_class: str, kind: str) -> tuple[Any, Any, Collection[str]]:
    """Return the tokenizer, the model, and the names of missing weights (initialised at random)."""
    transformers = import_extra("transformers", "hub")
    import torch

    try:
        model, report = getattr(transformers, auto_class).from_pretrained(
            source, trust_remote_code=False, weights_only=True, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # each underlying library raises its own type for a bad file
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        problem = f"is not a folder or Hugging Face name of a usable text {kind} ({reason})"
        raise InputError(source, problem) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(source, "has no tokenizer; save it in the model's folder")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return tokenizer, model.float().eval().to(device), report["missing_keys"]


class BackboneTokenizer(Tokenizer):
    """This tokenizer is a Hugging Face `tokenizer.json`, which is data and runs no code.

    A token's surface has each byte of a partial character as a lone surrogate, in the manner of
    Python's `surrogateescape`. `decode` joins those into characters again.
    """

    name = "backbone"

    def __init__(self, model: bytes = b"") -> None:
        super().__init__(model)
        library = import_extra("tokenizers", "pretrained")
        try:
            self._inner = library.Tokenizer.from_buffer(model)
        except Exception as error:  # the library raises no narrower type
            raise ValueError("its tokenizer cannot be read") from error
        self._inner.no_padding()
        self._inner.no_truncation()
        # If a viewer types <|im_end|>, it stays text. Qwen does not mark <tool_call> as special.
        added = (each.content for each in self._inner.get_added_tokens_decoder().values())
        self._inner.add_special_tokens(list(filter(_TAG.fullmatch, added)))
        self._inner.encode_special_tokens = True
        ids = range(max(self._inner.get_vocab().values()) + 1)
        tokens = [self._inner.id_to_token(index) or "" for index in ids]
        self._symbols = [_escaped(token) or f"%{index}" for index, token in enumerate(tokens)]
        is_byte_level = "ByteLevel" in repr(self._inner.decoder)
        self._surfaces = {
            symbol: _bytes_of(token, is_byte_level).decode(errors="surrogateescape")
            for symbol, token in zip(self._symbols, tokens, strict=True)
        }
        first = self._symbols[self._inner.encode("a", add_special_tokens=False).ids[0]]
        self._space = "" if self.surface(first).startswith(" ") else " "  # Phi-3's adds its own

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return BackboneTokenizer, (self.model,)

    def counts(self) -> dict[str, int]:
        """Return the symbols in the backbone's order, with 0 for those that no comment may hold."""
        added = self._inner.get_added_tokens_decoder()
        return {
            symbol: int(bool(surface) and index not in added and not _CONTROL.search(surface))
            for index, (symbol, surface) in enumerate(self._surfaces.items())
        }

    def encode(self, text: str) -> list[str]:
        """Split a text as it stands after a speaker's name and a colon, so with a space first."""
        ids = self._inner.encode(self._space + text, add_special_tokens=False).ids
        return [self._symbols[index] for index in ids]

    def surface(self, token: str) -> str:
        return self._surfaces.get(token, token)

    def decode(self, tokens: Iterable[str]) -> str:
        """Join the tokens. A character that was cut off at the length limit is left out."""
        return self._bytes(tokens).decode(errors="ignore").strip()

    def words(self, tokens: Iterable[str]) -> list[str]:
        """Return a text for each token. A split character goes to the token that completes it."""
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        return [decoder.decode(self._bytes([token])).strip() for token in tokens]

    def _bytes(self, tokens: Iterable[str]) -> bytes:
        return "".join(map(self.surface, tokens)).encode(errors="surrogateescape")


def _escaped(token: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"%{ord(found[0]):x};", token)


def _bytes_of(token: str, is_byte_level: bool) -> bytes:
    if is_byte_level and all(char in _BYTE_OF for char in token):
        return bytes(_BYTE_OF[char] for char in token)
    if byte := _BYTE_TOKEN.fullmatch(token):
        return bytes.fromhex(byte[1])
    return token.replace(SPACE, " ").encode()
