"""This module writes a blind sheet of the models' comments, with instructions and a key."""

import csv
import logging
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.human.sheets import ASPECTS, GRADES, PAIRWISE, READING, Item, Key, Scale
from kibitz.formats import clean_text
from kibitz.metrics import Sample, read_samples
from kibitz.outputs import atomic_folder

log = logging.getLogger(__name__)

REAL = "real comments"
RATERS_FOLDER, SHEET_FILE, INSTRUCTIONS_FILE = "for-raters", "sheet.csv", "instructions.txt"
COMMENTS = 5  # rated for each system and case, as in the SARN paper

_MAX_CELL_LENGTH = 16_000  # characters; more might not fit a cell in Excel
_TAG_LETTERS = "bcdfghjkmnpqrstvwxz"  # no vowels, or Excel might read an id as a date
_INSTRUCTIONS = Path(__file__).parents[1] / "data" / INSTRUCTIONS_FILE

Sides = list[tuple[str, list[str]]]  # a system and its comments, for each column of comments


class CaseComments(NamedTuple):
    """This holds what each system (a model, or real people) wrote for one moment or post."""

    number: int
    context: str
    group: str | None
    comments: dict[str, Sequence[str]]  # by system


SheetRow = tuple[CaseComments, Sides]  # one thing to rate


def read_cases(paths: Sequence[Path], real: bool) -> list[CaseComments]:
    """Read one samples file for each system. With `real`, the references are one more system."""
    files: dict[str, Sequence[Sample]] = {}
    for path in paths:
        name = clean_text(Path(path.name.removesuffix(".gz")).stem)
        if name in files or (real and name == REAL):
            raise InputError(path, f'would be a second system named "{name}"; rename the file')
        files[name] = read_samples(path)
    first, *others = files.values()
    for path, samples in zip(paths[1:], others, strict=True):
        _check_same_cases(path, samples, paths[0], first)

    cases = []
    for number, sample in enumerate(first):
        comments = {name: samples[number].hypotheses for name, samples in files.items()}
        group = None if sample.group is None else str(sample.group)
        people = {REAL: sample.references} if real else {}
        cases.append(CaseComments(number, sample.context, group, {**comments, **people}))
    return cases


def _check_same_cases(
    path: Path, samples: Sequence[Sample], first_path: Path, first: Sequence[Sample]
) -> None:
    advice = "write all the files with one run of kibitz evaluate --samples"
    if len(samples) != len(first):
        problem = f"has {len(samples)} cases, and {first_path} has {len(first)}"
        raise InputError(path, f"{problem}; {advice}")
    for number, pair in enumerate(zip(samples, first, strict=True), start=1):
        if len({(each.context, each.group, tuple(each.references)) for each in pair}) > 1:
            problem = f"case {number} has another context or other references than in {first_path}"
            raise InputError(path, f"{problem}; {advice}")


def export(cases: list[CaseComments], scale: Scale, out: Path, limit: int, seed: int) -> Key:
    systems = list(cases[0].comments)
    if scale is PAIRWISE and len(systems) < 2:
        raise KibitzError("pairs need two systems; give a second file, or --real")
    rng = random.Random(seed)
    usable = _with_several_comments(cases) if scale is ASPECTS else cases
    if not any(case.context for case in usable):
        log.warning("The samples have no context, so raters cannot tell whether a comment fits.")
    shuffled: list[SheetRow] = []
    for case in rng.sample(usable, min(limit, len(usable))):
        own = [(case, sides) for sides in _sides_of_rows(case, scale, rng)]
        shuffled += rng.sample(own, len(own))

    tag, digits = _id_tag(scale, shuffled), len(str(len(shuffled)))
    rows = {f"{tag}-{n:0{digits}}": row for n, row in enumerate(shuffled, start=1)}
    items = {
        name: Item(case.number, case.group, tuple(system for system, _ in sides))
        for name, (case, sides) in rows.items()
    }
    key = Key(scale, systems, items, seed)
    # An earlier export is never replaced: ratings may be in it, and raters' sheets need its key.
    with atomic_folder(out, is_ours=lambda _: False) as folder:
        key.save(folder)
        (folder / RATERS_FOLDER).mkdir()
        _write_sheet(folder / RATERS_FOLDER / SHEET_FILE, scale, rows)
        instructions = _INSTRUCTIONS.read_text("utf-8").format(sheet=SHEET_FILE, task=scale.task)
        (folder / RATERS_FOLDER / INSTRUCTIONS_FILE).write_text(instructions, encoding="utf-8-sig")
    return key


def _id_tag(scale: Scale, rows: list[SheetRow]) -> str:
    """Return letters that depend on the whole export, so that a sheet fits no other key."""
    # This text must never change: a lost key is made again by repeating the export.
    form = "Entry(case=Case(number={!r}, context={!r}, group={!r}, comments={!r}), sides={!r})"
    content = ", ".join(form.format(*case, sides) for case, sides in rows)
    return "".join(random.Random(f"({scale.name!r}, [{content}])").choices(_TAG_LETTERS, k=5))


def _with_several_comments(cases: list[CaseComments]) -> list[CaseComments]:
    usable = [case for case in cases if min(map(len, case.comments.values())) > 1]
    if not usable:
        short = min(cases[0].comments, key=lambda name: len(cases[0].comments[name]))
        raise KibitzError(
            f'in every case a system, such as "{short}", has a single comment, and diversity '
            "needs two; leave that system out, or use another --scale"
        )
    if len(usable) < len(cases):
        log.warning("Cases left out, where a system has one comment: %d", len(cases) - len(usable))
    return usable


def _sides_of_rows(case: CaseComments, scale: Scale, rng: random.Random) -> Iterator[Sides]:
    """Yield what each row of a case shows. Sets are of one size, or they would reveal a system."""
    first, size = next(iter(case.comments)), min(COMMENTS, *map(len, case.comments.values()))
    for system, comments in case.comments.items():
        if scale is ASPECTS:
            yield [(system, rng.sample(comments, size))]
        elif scale is GRADES:
            for comment in rng.sample(comments, min(COMMENTS, len(comments))):
                yield [(system, [comment])]
        elif scale is READING:
            yield [(system, [rng.choice(comments)])]
        elif system != first:
            yield rng.sample([(x, [rng.choice(case.comments[x])]) for x in (first, system)], 2)


def _write_sheet(path: Path, scale: Scale, rows: dict[str, SheetRow]) -> None:
    """Write the CSV file. No cell has a line break, so a line in an error is a spreadsheet row."""
    has_source = any(case.group for case, _ in rows.values())
    # Without the byte-order mark, Excel takes the file to be in the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["id", *["source"] * has_source, "context", *scale.shown, *scale.questions])
        for name, (case, sides) in rows.items():
            source = [_quoted([case.group]) if case.group else ""] * has_source
            context = _quoted(case.context.splitlines())
            shown = [_quoted(comments) for _, comments in sides]
            sheet.writerow([name, *source, context, *shown, *[""] * len(scale.questions)])


def _quoted(texts: Sequence[str]) -> str:
    """Quote texts, so that no spreadsheet reads =1+1 as a formula, 1/2 as a date or 0233 as 233."""
    quoted = (f"“{text}”" if text else "(empty)" for text in map(clean_text, texts))
    return "  ".join(quoted)[:_MAX_CELL_LENGTH]
