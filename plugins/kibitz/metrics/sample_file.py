"""Samples in JSON Lines: {"hypotheses": [...], "references": [...]} on each line."""

import gzip
import json
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.fields import text_field, with_standard_names
from kibitz.formats.jsonl import read_rows
from kibitz.metrics.sample import Sample
from kibitz.metrics.tokens import tokenize
from kibitz.outputs import whole_file

MAX_LENGTH = 2_000  # characters in a text
MAX_CHARACTERS = 10_000_000  # in a file
# Each hypothesis meets every other text of its line, so time grows with the square of a line.
MAX_COMPARED = 100_000_000  # characters, summed over those pairs

_SYNONYMS = {
    "hypotheses": {"hypothesis", "hyps", "hyp", "hypos", "predictions", "prediction"},
    "references": {"reference", "refs", "ref"},
    "context": set(),
    "group": {"groupid"},
}


def read_samples(path: Path | str) -> list[Sample]:
    samples = []
    characters = compared = 0
    for line, row in read_rows(Path(path)):
        try:
            sample = _sample(row)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
        characters += sum(map(len, sample.hypotheses + sample.references))
        compared += _compared(sample)
        if characters > MAX_CHARACTERS:
            problem = f"takes the file past {MAX_CHARACTERS:,} characters; score fewer lines"
            raise InputError(path, problem, line)
        if compared > MAX_COMPARED:
            problem = f"takes the pairs of texts to compare past {MAX_COMPARED:,} characters"
            raise InputError(
                path, f"{problem}; score fewer hypotheses a line, or fewer lines", line
            )
        samples.append(sample)
    if not samples:
        raise InputError(path, 'is empty; a line is {"hypotheses": [...], "references": [...]}')
    return samples


def write_samples(path: Path | str, samples: Iterable[Sample]) -> None:
    """Gzipped if the name ends in .gz."""
    rows = ({**vars(sample), "generated": True} for sample in samples)
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    data = lines.encode(errors="backslashreplace")  # half a surrogate pair becomes its JSON escape
    with whole_file(Path(path)) as staged:
        staged.write_bytes(gzip.compress(data, mtime=0) if Path(path).suffix == ".gz" else data)


def _sample(row: Mapping[str, object]) -> Sample:
    fields = with_standard_names(row, _SYNONYMS)
    for name in ("hypotheses", "references"):
        if name not in fields:
            raise ValueError(f'has no "{name}"; its keys are {reprlib.repr(list(row))}')
    hypotheses, references = _texts(fields, "hypotheses"), _texts(fields, "references")
    if not hypotheses:
        raise ValueError('has no hypothesis; write [""] where the model wrote nothing')
    if not any(map(tokenize, references)):
        raise ValueError("has no reference with any text in it; give one, or drop the line")
    context = " ".join(_strings(fields, "context"))
    return Sample(hypotheses, list(filter(None, references)), context, _group(fields))


def _texts(fields: Mapping[str, object], name: str) -> list[str]:
    texts = _strings(fields, name)
    if (longest := max(map(len, texts), default=0)) > MAX_LENGTH:
        raise ValueError(f'"{name}" has a text of {longest:,} characters, over {MAX_LENGTH:,}')
    return texts


def _strings(fields: Mapping[str, object], name: str) -> list[str]:
    """A list of texts, or a single one."""
    value = fields.get(name)
    if not isinstance(value, list):
        return [] if value is None else [text_field(fields, name)]
    named = {f"{name}[{index}]": entry for index, entry in enumerate(value)}
    return [text_field(named, key) for key in named]


def _group(fields: Mapping[str, object]) -> int | str | None:
    """7 and "7" are one group."""
    group = text_field(fields, "group")
    if group.isdecimal() and len(group) < 19 and str(int(group)) == group:
        return int(group)
    return group or None


def _compared(sample: Sample) -> int:
    """The characters of both texts in every pair, and a few more for a pair's fixed cost."""
    count, texts = len(sample.hypotheses), sample.hypotheses + sample.references
    ours, both = (sum(len(text) + 5 for text in some) for some in (sample.hypotheses, texts))
    return ours * (len(texts) - 2) + both * count
