"""This module reads a timed comment from a row of a table, of JSON or of XML, in any layout."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from kibitz.formats.comment import DRAWING, DRAWING_MODES, NOT_VIEWERS, CommentFile
from kibitz.formats.fields import (
    NAMES,
    Columns,
    as_text,
    build_comment,
    fields_by_name,
    lookup,
    normalize_heading,
)
from kibitz.formats.odd_entries import AMBIGUOUS_TIME, MISSING_FIELD, OddEntry
from kibitz.formats.times import check_time, parse_end, parse_seconds

_UNIT_NAMES = {unit: tuple(names) for unit, names in NAMES["units"].items()}
_UNITS = ("", "s", *_UNIT_NAMES["s"], *_UNIT_NAMES["ms"])
_TIMES = [name for name, field in fields_by_name("comments").items() if field == "time"]
_FIELDS = fields_by_name("comments") | {name + unit: "time" for name in _TIMES for unit in _UNITS}
_ENDS = {name + unit: kind for name, kind in fields_by_name("subtitles").items() for unit in _UNITS}
_SENDER = re.compile(r"(sender|user|author|commenter)(name|displayname)?|displayname")
_VIEWER_TYPES = {normalize_heading(key): {"", *kinds} for key, kinds in NAMES["viewers"].items()}
_SCRIPT_STARTS = ("@", "＠", "/")  # a niconico video's owner starts player commands with these
_OPERATOR_CODES = ("2", "3", "6", "7")  # values of niconico's `premium` that no viewer has


class Layout(NamedTuple):
    """A Layout gives paths for `lookup`. The same keys as a table's headings mean the same."""

    time: str
    text: str
    unit: str = "s"
    rows: str = ""  # where a JSON document lists the rows; a bare list of rows is read too
    marks: Sequence[str] = ()  # keys that a row must also have, if its time's name is a common one
    mode: str = ""  # where a row says if it is text or drawing code
    start: str = ""  # where the document gives the time at which its video starts
    omits_zero: bool = False  # whether a row at time 0 has no time
    has_lists: bool = False  # whether a row may be a list of the values that `marks` names
    end: str = ""  # where a subtitle ends, if its key is none of the usual ones


LAYOUTS = [Layout(**each) for each in NAMES["layouts"].values()]


class Choice(NamedTuple):
    """A Choice holds the columns and the unit that the user named."""

    time: str | None = None
    text: str | None = None
    unit: str | None = None


class Header(Columns):
    """A Header reads the rows that have one set of headings, or of JSON keys."""

    def __init__(self, headings: tuple[str, ...], choice: Choice) -> None:
        self.names = list(map(normalize_heading, headings))
        chosen = {"time": choice.time, "text": choice.text}
        named = {field: self._heading(name) for field, name in chosen.items()}
        self.layout = next((e for e in LAYOUTS if self._fits(e, named["time"])), None)
        self._inner: dict[str, str] = {}  # the path to a field's value inside its cell
        if self.layout:
            for field, path in (("time", self.layout.time), ("text", self.layout.text)):
                if (heading := self._heading(path)) == named[field] or chosen[field] is None:
                    chosen[field], self._inner[field] = heading, path.partition(".")[2]
        super().__init__(headings, _FIELDS, **chosen)
        self.missing = [field for field in chosen if field not in self.positions]
        name = "" if "time" in self.missing else self.names[self.positions["time"][0]]
        # A known unit yields only to one that is given together with the column's name.
        by_name = next((unit for unit, ends in _UNIT_NAMES.items() if name.endswith(ends)), None)
        stated = (named["time"] and choice.unit) or by_name
        self.unit = stated or (self.layout.unit if self.layout else choice.unit)
        self._is_unit_presumed = self.layout and not stated and self.unit != "s"
        self._ignores_unit = choice.unit not in (None, self.unit)
        self._senders = list(filter(_SENDER.fullmatch, self.names))
        usual_end = next(filter(_ENDS.get, self.names), "")
        self._end = (self.layout and self.layout.end) or usual_end

    def problem(self) -> str:
        """Return the error message for a header that has a `missing` field."""
        field = self.missing[0]
        advice = "" if field in self.chosen else f"; name one with --{field}-column"
        return self.describe_missing(field) + advice

    def add(self, cells: Sequence[Any], line: int | None, to: CommentFile, parent: Any) -> None:
        """Add a row, or raise ValueError. `parent` is the JSON object that lists it, if any."""
        if self.missing:
            raise OddEntry(MISSING_FIELD, self.problem())
        fields = self.values(cells)
        for field, path in self._inner.items():
            if path.isdecimal() or (path and isinstance(fields[field], dict | list)):
                fields[field] = lookup({"cell": fields[field]}, f"cell.{path}")
        text, row = as_text(fields["text"]), dict(zip(self.names, cells, strict=False))
        if reason := self.layout and _reason_to_leave_out(row, text, self.layout, parent):
            to.skipped[reason] += 1
            return
        if self._ignores_unit:
            to.warnings.add(f"read in its own unit, {self.unit}; --time-unit needs --time-column")
        # Kibitz's own tables and JSON Lines are not searched for notices, so they read back alike.
        if row.keys() <= fields.keys() and ("generated" in row or type(cells[0]) is float):
            to.has_final_texts = True
        else:
            to.lacks_unit = not self.unit and ":" not in str(fields["time"])
        comment = build_comment(self._time(fields["time"], parent), text, fields, line)
        if self._end:
            since = comment.time if _ENDS.get(self._end) == "duration" else 0
            end = parse_end(lookup(row, self._end), comment.time - since, self.unit)
            comment = replace(comment, end=end and round(since + end, 3))
        senders = [name for key in self._senders for name in _names(row.get(key)) if name]
        to.add(comment, list(map(str, senders)) if self._senders else None)

    def _time(self, value: object, parent: Any) -> float:
        if self.layout and self.layout.omits_zero and value in ("", None):
            return 0.0
        time = parse_seconds(value, self.unit)
        if self._is_unit_presumed and ":" not in str(value) and parse_seconds(value) % 1 > 0:
            problem = f"the time {value} has decimals, but this layout counts whole {self.unit}"
            raise OddEntry(AMBIGUOUS_TIME, f"{problem}; give both --time-column and --time-unit")
        if self.layout and self.layout.start and (start := lookup(parent, self.layout.start)):
            time = round(time - max(parse_seconds(start), 0), 3)
        # A site keeps the chat from before a video starts, so a negative time is no fault there.
        return time if self.layout and time < 0 else check_time(time, value, self.unit)

    def _heading(self, path: str | None) -> str | None:
        """Return the normalized heading that is the whole path, or else its first step."""
        names = (path, path.partition(".")[0]) if path else ()
        return next((name for name in map(normalize_heading, names) if name in self.names), None)

    def _fits(self, layout: Layout, named_time: str | None) -> bool:
        # A column that the user named, or else one called `time`, wins over the layout's own.
        keys = list(map(self._heading, (layout.time, layout.text, *layout.marks)))
        return all(keys) and (named_time or self._heading("time")) in (None, keys[0])


cached_header = lru_cache(maxsize=256)(Header)  # most rows have the same keys


def add_row(row: dict, choice: Choice, line: int | None, to: CommentFile, at: Any = None) -> None:
    """Add a row that has keys of its own, or raise ValueError. `at` is the object that lists it."""
    if "time" in cached_header(tuple(row), choice).missing:
        row = {e.time: 0 for e in LAYOUTS if e.omits_zero and e.marks[0] in row} | row
    cached_header(tuple(row), choice).add(list(row.values()), line, to, at)


def is_row(keys: Iterable[str], choice: Choice) -> bool:
    """Return whether these keys or headings name both a time and a text."""
    return not cached_header(tuple(keys), choice).missing


def _names(sender: Any) -> list[Any]:
    return [sender.get("name"), sender.get("display_name")] if type(sender) is dict else [sender]


def _reason_to_leave_out(row: Mapping[str, Any], text: str, layout: Layout, parent: Any) -> str:
    if layout.mode and str(lookup(row, layout.mode)) in DRAWING_MODES:
        return DRAWING
    if any(as_text(row.get(key), key) not in kinds for key, kinds in _VIEWER_TYPES.items()):
        return NOT_VIEWERS
    by_owner = lookup(parent, "fork") == "owner" or str(row.get("fork")) in ("1", "owner")
    by_owner = by_owner or str(row.get("premium")) in _OPERATOR_CODES
    return "player command" if by_owner and text.startswith(_SCRIPT_STARTS) else ""
