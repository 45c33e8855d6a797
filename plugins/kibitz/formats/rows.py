"""A timed comment from a row of a table or of JSON. Bad rows raise ValueError."""

from collections.abc import Sequence

from kibitz.errors import InputError
from kibitz.formats.comment import Comment
from kibitz.formats.fields import SYNONYMS, Columns, annotated_comment, plain_name, text_field
from kibitz.formats.times import parse_time

_REQUIRED = ("time", "text")
_MILLISECONDS = ("ms", "msec", "millis", "milliseconds", "毫秒")
_UNITS = ("", "s", "sec", "secs", "seconds", "inseconds", "秒", *_MILLISECONDS)
_NAMES = SYNONYMS | {
    "time": {name + unit for name in ("time", *SYNONYMS["time"]) for unit in _UNITS},
    "generated": set(),
}


class MissingColumn(InputError):
    """A file has no column of times, or none of texts."""


class TimedColumns(Columns):
    def __init__(self, time: str | None = None, text: str | None = None) -> None:
        super().__init__(_NAMES, {"time": time, "text": text})

    def is_header(self, headings: Sequence[str]) -> bool:
        return all(field in self.locate(tuple(headings)) for field in _REQUIRED)

    def lack(self, headings: Sequence[str]) -> str:
        """What to say of headings that are no header."""
        field = next(field for field in _REQUIRED if field not in self.locate(tuple(headings)))
        advice = "" if field in self.chosen else f"; name one with --{field}-column"
        return self.missing(field, headings) + advice

    def comment(
        self, headings: Sequence[str], cells: Sequence[object], line: int | None
    ) -> Comment:
        """The comment in the cells below headings that are a header."""
        fields = self.pick(headings, cells)
        unit = plain_name(headings[self.locate(tuple(headings))["time"][0]])
        time = parse_time(fields["time"], 1000 if unit.endswith(_MILLISECONDS) else 1)
        return annotated_comment(time, text_field(fields, "text"), fields, line)
