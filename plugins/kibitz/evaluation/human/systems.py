"""The comments to be rated, from a samples file for each model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats import clean_text
from kibitz.metrics import Sample, read_samples

REAL = "real comments"


class Case(NamedTuple):
    number: int
    context: str
    group: str | None
    comments: dict[str, Sequence[str]]  # by system


def read_cases(paths: Sequence[Path], real: bool) -> list[Case]:
    """With `real`, the references are one more system."""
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
        cases.append(Case(number, sample.context, group, {**comments, **people}))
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
