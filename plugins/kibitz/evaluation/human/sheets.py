"""This module defines the rating scales and a sheet's key, and reads a rater's filled sheet."""

import json
import re
import reprlib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from kibitz.errors import InputError
from kibitz.formats import clean_text
from kibitz.formats.fields import fields_by_name, normalize_heading
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.sheets import Row, read_table
from kibitz.formats.textfile import read_text

FORMAT_VERSION, KEY_FILE = 1, "key.json"

_FIELDS = fields_by_name("ratings")
_BLANKS = {"", "-", "–", "—", "/", "n/a", "#n/a", "na", "nan", "null"}
_WHOLE_NUMBER = re.compile(r"\+?0*([0-9])(?:[.,]0*)?(?:e\+?0+)?\s*(?:分|/\s*5)?")

# An answer's index on the scale, by the row's id and the question. Blanks are absent.
Ratings = dict[tuple[str, str], int]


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


class Item(NamedTuple):
    """An Item says which case and which systems one row of the sheet shows."""

    case: int  # its place in the samples files, from 0
    group: str | None  # the video or post, which intervals resample
    systems: tuple[str, ...]  # one for each column of comments


@dataclass
class Key:
    """A Key records whose comments each row of the sheet holds, which raters must not see."""

    scale: Scale
    systems: list[str]  # on the pairwise scale, the first is compared with each of the others
    items: dict[str, Item]  # by the row's id
    seed: int

    def save(self, folder: Path) -> None:
        items = {name: item._asdict() for name, item in self.items.items()}
        about = {"format_version": FORMAT_VERSION, "scale": self.scale.name, "seed": self.seed}
        content = about | {"systems": self.systems, "items": items}
        text = json.dumps(content, ensure_ascii=False, indent=1)
        (folder / KEY_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Key":
        path = folder / KEY_FILE
        if not path.is_file():
            raise InputError(folder, f"has no {KEY_FILE}; name the --out of kibitz human export")
        try:
            content = json.loads(read_text(path))
            if (version := content["format_version"]) != FORMAT_VERSION:
                problem = f"has format version {version}, and this Kibitz reads {FORMAT_VERSION}"
                raise InputError(path, problem)
            items = {
                name: Item(int(item["case"]), item["group"], tuple(item["systems"]))
                for name, item in content["items"].items()
            }
            key = cls(SCALES[content["scale"]], list(content["systems"]), items, content["seed"])
            sides = {len(item.systems) for item in items.values()}
            named = {system for item in items.values() for system in item.systems}
            if sides != {len(key.scale.shown)} or named != set(key.systems):
                raise ValueError("the items do not fit the scale or the systems")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            problem = "is damaged; exporting the same files with the same options makes it again"
            raise InputError(path, problem) from error
        return key


def read_sheet(path: Path, key: Key) -> Ratings:
    wanted = ("id", *key.scale.questions)
    ratings: Ratings = {}
    first_lines: dict[tuple[str, str], int] = {}
    for line, (written_id, *cells) in _records(path, wanted):
        name = unicodedata.normalize("NFKC", written_id).casefold()
        for question, cell in zip(key.scale.questions, cells, strict=True):
            try:
                answer = key.scale.read(cell)
            except ValueError as error:
                known = name in key.items  # for a row of totals, the id makes a clearer error
                problem = f'"{question}" {error}' if known else _unknown_id(written_id, key)
                raise InputError(path, problem, line) from error
            if answer is None:
                continue
            if name not in key.items:
                raise InputError(path, _unknown_id(written_id, key), line)
            if ratings.setdefault((name, question), answer) != answer:
                problem = f'{name} has another "{question}" on line {first_lines[name, question]}'
                raise InputError(path, f"{problem}; keep one, and give each rater a file", line)
            first_lines.setdefault((name, question), line)
    if not ratings:
        raise InputError(path, f"has no rating under {', '.join(key.scale.questions)}")
    return ratings


def _records(path: Path, wanted: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the wanted cells of each row below the header."""

    def is_header(cells: Sequence[str]) -> bool:
        return set(wanted) <= set(_column_names(cells))

    table = read_table(path, is_header, odd := OddEntries())
    if odd.counts:
        raise odd.error(path)
    if table.header is None:
        raise _no_header(table.rows, path, wanted)
    columns: list[int] = []
    width = 0
    for line, cells in (table.header, *table.rows):
        if is_header(cells):  # joined files bring a header each
            names = _column_names(cells)
            if twice := [name for name in wanted if names.count(name) > 1]:
                problem = f'has two columns "{twice[0]}"; give each rater a file'
                raise InputError(path, problem, line)
            columns, width = [names.index(name) for name in wanted], len(cells)
        elif any(map(clean_text, cells[width:])):
            problem = "has more cells than the header, so its ratings may be out of place"
            raise InputError(path, f"{problem}; give every column a heading", line)
        else:
            yield line, [clean_text(cells[at]) if at < len(cells) else "" for at in columns]


def _no_header(rows: list[Row], path: Path, wanted: tuple[str, ...]) -> InputError:
    for line, cells in rows:
        names = _column_names(cells)
        if 0 < len(missing := [name for name in wanted if name not in names]) < len(wanted):
            problem = f"the header lacks {', '.join(missing)}; is this the sheet of this export?"
            return InputError(path, problem, line)
    return InputError(path, f"has no header with the columns {', '.join(wanted)}")


def _column_names(cells: Sequence[str]) -> list[str | None]:
    return [_FIELDS.get(normalize_heading(cell)) for cell in cells]


def _unknown_id(written_id: str, key: Key) -> str:
    if not written_id:
        return "has a rating but no id; restore the id, or remove the row if it is a total"
    return (
        f"{reprlib.repr(written_id)} is not an id of this export, whose first is "
        f"{next(iter(key.items))}; name the folder that this sheet came from, or remove the row"
    )
