"""This module reads the four rating scales, and the answers that raters give on them."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

_BLANKS = {"", "-", "–", "—", "/", "n/a", "#n/a", "na", "nan", "null"}
_WHOLE_NUMBER = re.compile(r"\+?0*([0-9])(?:[.,]0*)?(?:e\+?0+)?\s*(?:分|/\s*5)?")


@dataclass(frozen=True)
class Scale:
    """A Scale is what raters are shown and asked, and the answers that they may give."""

    name: str
    shown: Sequence[str]  # the columns that hold comments
    answers: Mapping[str, Sequence[str]]
    figures: Mapping[str, tuple[str, Sequence[int]]]
    task: str  # the instructions for raters

    @property
    def questions(self) -> list[str]:
        """Return the columns that raters fill."""
        return list(dict.fromkeys(question for question, _ in self.figures.values()))

    def read(self, cell: str) -> int | None:
        """Return an answer's index, or None for a blank. Anything else raises ValueError."""
        text = unicodedata.normalize("NFKC", cell).strip().casefold()
        if text in _BLANKS:
            return None
        text = text.strip("'.。")
        if number := _WHOLE_NUMBER.fullmatch(text):
            text = number[1]
        for index, (answer, others) in enumerate(self.answers.items()):
            if text == answer.casefold() or text in others:
                return index
        *first, last = self.answers
        raise ValueError(f"is {reprlib.repr(cell.strip())}; write {', '.join(first)} or {last}")


_DEFINED = yaml.safe_load((Path(__file__).parents[1] / "data/scales.yaml").read_bytes())
SCALES = {name: Scale(name, **parts) for name, parts in _DEFINED.items()}
ASPECTS, GRADES, PAIRWISE, READING = SCALES.values()
