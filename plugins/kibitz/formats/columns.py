"""This module finds the column of each field in a table or a JSON row, from the headings."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from kibitz.errors import InputError
from kibitz.formats.comment import Comment, clean_text
from kibitz.formats.fields import SYNONYMS, build_comment, standard_name, text_field
from kibitz.formats.times import parse_time

_REQUIRED = ("time", "text")
_MILLISECONDS = ("ms", "msec", "millis", "milliseconds", "毫秒")
_UNITS = ("", "s", "sec", "secs", "seconds", "inseconds", "秒", *_MILLISECONDS)
_COMMENT_SYNONYMS = SYNONYMS | {
    "time": {name + unit for name in ("time", *SYNONYMS["time"]) for unit in _UNITS},
    "generated": set(),
}
_PUNCTUATION = re.compile(r"""[\s_"'#:*.()\[\]-]""")


class MissingColumn(InputError):
    """This error says that a file has no column of times, or no column of texts."""


class Columns:
    """Columns locates each field by the user's choice, else its own name, else a synonym."""

    def __init__(self, synonyms: Mapping[str, set[str]], chosen: Mapping[str, str | None]) -> None:
        self._synonyms = synonyms
        self.chosen = {field: name for field, name in chosen.items() if name is not None}
        self.locate = lru_cache(maxsize=64)(self._locate)  # most rows have the same headings

    def field_values(self, headings: Sequence[str], cells: Sequence[object]) -> dict[str, object]:
        """Return a row's values by field. Raise ValueError if two columns of one field differ."""
        fields = {}
        for field, positions in self.locate(tuple(headings)).items():
            first, *others = (cells[i] if i < len(cells) else "" for i in positions)
            for i, other in zip(positions[1:], others, strict=True):
                if other != first:
                    raise ValueError(
                        f'"{headings[positions[0]]}" and "{headings[i]}" differ; '
                        f'remove one, or rename one to "{field}"'
                    )
            fields[field] = first
        return fields

    def describe_missing(self, field: str, headings: Sequence[str]) -> str:
        """Return the error message for headings that lack `field`."""
        listed = ", ".join(reprlib.repr(heading) for heading in headings[:20] if heading)
        return f'has no "{self.chosen.get(field, field)}" among {listed or "its keys"}'

    def _locate(self, headings: tuple[str, ...]) -> dict[str, list[int]]:
        """Return the indices of each field's columns, for the fields that have any."""
        names = [normalize_heading(heading) for heading in headings]
        positions = {
            field: [i for i, name in enumerate(names) if name == normalize_heading(wanted)]
            for field, wanted in self.chosen.items()
        }
        taken = {i for indices in positions.values() for i in indices}
        for i, name in enumerate(names):
            field = standard_name(name, self._synonyms)
            if field is None or field in self.chosen or i in taken:
                continue
            if name == field or field not in names:
                positions.setdefault(field, []).append(i)
        return {field: indices for field, indices in positions.items() if indices}


class CommentColumns(Columns):
    """CommentColumns turns rows into timed comments. A header needs a time and a text column."""

    def __init__(self, time: str | None = None, text: str | None = None) -> None:
        super().__init__(_COMMENT_SYNONYMS, {"time": time, "text": text})

    def is_header(self, headings: Sequence[str]) -> bool:
        return all(field in self.locate(tuple(headings)) for field in _REQUIRED)

    def header_problem(self, headings: Sequence[str]) -> str:
        """Return the error message for headings that `is_header` rejects."""
        field = next(field for field in _REQUIRED if field not in self.locate(tuple(headings)))
        advice = "" if field in self.chosen else f"; name one with --{field}-column"
        return self.describe_missing(field, headings) + advice

    def time_column(self, headings: Sequence[str]) -> int:
        return self.locate(tuple(headings))["time"][0]

    def parse_row(
        self, headings: Sequence[str], cells: Sequence[object], line: int | None
    ) -> Comment:
        """Return the comment in a row below a valid header. A bad row raises ValueError."""
        fields = self.field_values(headings, cells)
        unit = normalize_heading(headings[self.time_column(headings)])
        time = parse_time(fields["time"], 1000 if unit.endswith(_MILLISECONDS) else 1)
        return build_comment(time, text_field(fields, "text"), fields, line)


def normalize_heading(heading: str) -> str:
    """Return a heading in lower case and normal width, without spaces or punctuation."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", clean_text(heading)).casefold())
