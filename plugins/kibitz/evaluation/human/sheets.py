"""This module reads a rater's filled sheet, in the forms that spreadsheet programs save."""

import reprlib
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from kibitz.errors import InputError
from kibitz.evaluation.human.key import Key
from kibitz.formats import clean_text
from kibitz.formats.fields import fields_by_name, normalize_heading
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.sheets import Row, read_table

# An answer's index on the scale, by the row's id and the question. Blanks are absent.
Ratings = dict[tuple[str, str], int]

_FIELDS = fields_by_name("ratings")


def read_sheet(path: Path, key: Key) -> Ratings:
    wanted = ("id", *key.scale.questions)
    ratings: Ratings = {}
    first_lines: dict[tuple[str, str], int] = {}
    for line, (written_id, *cells) in _records(path, wanted):
        name = _normalized(written_id)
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


def _normalized(cell: str) -> str:
    return unicodedata.normalize("NFKC", clean_text(cell)).casefold()


def _unknown_id(written_id: str, key: Key) -> str:
    if not written_id:
        return "has a rating but no id; restore the id, or remove the row if it is a total"
    return (
        f"{reprlib.repr(written_id)} is not an id of this export, whose first is "
        f"{next(iter(key.items))}; name the folder that this sheet came from, or remove the row"
    )
