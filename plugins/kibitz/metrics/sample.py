"""This module defines the samples that the text metrics score, and reads them from JSON Lines."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.fields import Fields, as_text
from kibitz.formats.jsonl import read_rows
from kibitz.formats.textfile import packed
from kibitz.metrics.tokens import Tokens, tokenize
from kibitz.outputs import write_file

MAX_LENGTH = 2_000  # characters in a text
MAX_HYPOTHESES = 200  # on a line; BLEU_self takes time in the square of their number

_PRINTED_LIST = re.compile(r"""\[(["']).*["']\]""")
_NUMBER = re.compile("0|[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Sample:
    """A Sample holds what a model wrote and what people wrote, for one moment or post."""

    hypotheses: list[str]
    references: list[str]
    context: str = ""
    group: int | str | None = None  # its video or post, which the bootstrap resamples whole
    # This says of each hypothesis whether a person wrote it. It is empty if none did.
    retrieved: Sequence[bool] = field(default=(), compare=False)

    def origins(self) -> list[str]:
        flags = self.retrieved or [False] * len(self.hypotheses)
        return ["retrieved" if flag else "generated" for flag in flags]


@dataclass(frozen=True)
class Tokenized:
    """This is a `Sample` whose texts are split into tokens."""

    hypotheses: list[Tokens]
    references: list[Tokens]  # none is empty

    @property
    def comparable(self) -> list[Tokens]:
        """Return the hypotheses if there is a reference to compare them with, and else none."""
        return self.hypotheses if self.references else []


def tokenized(samples: Iterable[Sample]) -> list[Tokenized]:
    @cache
    def split(text: str) -> Tokens:
        return tuple(tokenize(text))

    return [
        Tokenized([*map(split, each.hypotheses)], [*filter(None, map(split, each.references))])
        for each in samples
    ]


def read_samples(path: Path | str) -> list[Sample]:
    samples = []
    for line, row in read_rows(Path(path)):
        try:
            samples.append(_parse_sample(Fields(row, "samples")))
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    if not samples:
        raise InputError(path, 'is empty; a line is {"hypotheses": [...], "references": [...]}')
    return samples


def write_samples(path: Path | str, samples: Iterable[Sample]) -> None:
    """Write the samples as JSON Lines, gzipped if the name ends in .gz."""
    rows = [vars(each) | {"origins": each.origins()} for each in samples]
    for row in rows:
        row |= {} if any(row.pop("retrieved")) else {"generated": True}
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    data = lines.encode(errors="backslashreplace")  # half a surrogate pair becomes its JSON escape
    write_file(Path(path), packed(data, Path(path)))


def _parse_sample(fields: Fields) -> Sample:
    hypotheses, references = (_checked_texts(fields, key) for key in ("hypotheses", "references"))
    if not hypotheses:
        raise ValueError('has no hypothesis; write [""] where the model wrote nothing')
    if len(hypotheses) > MAX_HYPOTHESES:
        raise ValueError(f"has {len(hypotheses):,} hypotheses; keep at most {MAX_HYPOTHESES}")
    if not any(map(tokenize, references)):
        raise ValueError("has no reference with any text in it; give one, or drop the line")
    context, group = fields.get("context"), as_text(fields.get("group"), "group")
    lines = _texts(context.splitlines() if isinstance(context, str) else context, "context")
    is_number = _NUMBER.fullmatch(group)  # so that the number 7 and the string "7" are one group
    references, context = list(filter(None, references)), "\n".join(filter(None, lines))
    return Sample(hypotheses, references, context, int(group) if is_number else group or None)


def _checked_texts(fields: Fields, name: str) -> list[str]:
    texts = _texts(fields[fields.first_key(name)], name)
    # CSV turns a list into such a string. Scored as one text, it gives plausible, wrong figures.
    if isinstance(fields[name], str) and _PRINTED_LIST.fullmatch(texts[0]):
        raise ValueError(f'"{name}" is a list inside a string; write it as a JSON array')
    if (longest := max(map(len, texts), default=0)) > MAX_LENGTH:
        raise ValueError(f'"{name}" has a text of {longest:,} characters, over {MAX_LENGTH:,}')
    return texts


def _texts(value: object, name: str) -> list[str]:
    """Return a field as a list of texts. The file may give a list or a single text."""
    if isinstance(value, list):
        return [as_text(entry, f"{name}[{index}]") for index, entry in enumerate(value)]
    return [] if value is None else [as_text(value, name)]
