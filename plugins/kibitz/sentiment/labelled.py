"""This module reads the texts that a labeller is fitted on: JSON lines of {"text", "label"}."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kibitz.errors import InputError, KibitzError
from kibitz.formats import jsonl
from kibitz.sentiment.labeller import SCALES, class_index, smallest_scale


@dataclass(frozen=True)
class LabelledTexts:
    """This record holds the training set of a labeller."""

    texts: list[str]
    indices: list[int]  # the class of each text
    classes: int
    empty: int  # the number of rows that were skipped because they have no text


def read_labelled(path: Path, classes: int | None = None) -> LabelledTexts:
    """Read the file, and require a text in each class. `classes` defaults to what labels need."""
    rows = list(_read_rows(path))
    kept = [(line, text, label) for line, text, label in rows if text]
    if not kept:
        raise InputError(path, 'has no labelled text; a line is like {"text": "wow", "label": 2}')
    if classes is None:
        classes = smallest_scale(label for _, _, label in kept)
    elif classes not in SCALES:
        raise KibitzError(f"a labeller is fitted on 2, 3, 5 or 10 classes, not {classes}")

    indices = []
    for line, _, label in kept:
        try:
            indices.append(class_index(label, classes))
        except KibitzError as error:
            raise InputError(path, str(error), line) from error

    if absent := sorted(set(range(classes)) - set(indices)):
        raise InputError(
            path,
            f"no text has the label {' or '.join(SCALES[classes][index] for index in absent)}; "
            f"each of the {classes} classes needs some, and indices start at 0 "
            f"(line {kept[indices.index(max(indices))][0]} has the highest label)",
        )
    return LabelledTexts([text for _, text, _ in kept], indices, classes, len(rows) - len(kept))


def _read_rows(path: Path) -> Iterator[tuple[int | None, str, str]]:
    for line, row in jsonl.read_rows(path):
        for key in ("text", "label"):
            if key not in row:
                raise InputError(path, f'has no "{key}"; a row needs "text" and "label"', line)
        text, label = row["text"], row["label"]
        if isinstance(text, list | dict | bool):
            raise InputError(path, f'"text" must be a string, not {text!r}', line)
        # A spreadsheet turns the comment 666 into a number, and the label 2 into 2.0.
        yield line, "" if text is None else str(text).strip(), str(label).removesuffix(".0")
