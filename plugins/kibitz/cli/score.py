"""`kibitz score`: the text metrics for comments from anywhere, with no model."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kibitz.errors import InputError

if TYPE_CHECKING:
    from kibitz.evaluation.report import Report
    from kibitz.metrics import Sample, WordVectors

LOW_COVERAGE = 0.9


def score(
    file: Annotated[
        Path, typer.Argument(help='JSON lines of {"hypotheses": [...], "references": [...]}.')
    ],
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    format: Annotated[
        str | None, typer.Option(help="terminal (the default), markdown, latex or json.")
    ] = None,
    vectors: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A word2vec, GloVe or fastText text file. Adds Average, Extrema and Greedy.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the intervals and the baselines.")] = 0,
) -> None:
    """Score generated comments against real ones, with intervals and trivial baselines."""
    from kibitz.evaluation.tables import choose_format, render
    from kibitz.metrics import read_samples, read_vectors

    chosen = choose_format(format, as_json)
    samples = read_samples(file)
    report = _report(file, samples, None if vectors is None else read_vectors(vectors), seed)
    # Tables and JSON are UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(render(report, chosen).encode(errors="replace") + b"\n")


def _report(
    file: Path, samples: list["Sample"], vectors: "WordVectors | None", seed: int
) -> "Report":
    from kibitz.evaluation.report import Report, Row
    from kibitz.metrics import TOKENIZATION, compare, estimate, text_measures
    from kibitz.metrics.bootstrap import RESAMPLES
    from kibitz.metrics.trivial import trivial_baselines

    groups = [sample.group for sample in samples]
    notes = [*_notes(samples), *([] if vectors is None else _coverage(file, samples, vectors))]
    trivial = trivial_baselines(samples, seed)
    name = f"./{file.name}" if file.name in trivial else file.name

    ours = text_measures(samples, vectors)
    model = Row(name, {key: estimate(ours[key], groups, seed) for key in ours}, samples=samples)
    baselines = []
    for baseline, answers in trivial.items():
        theirs = text_measures(answers, vectors)
        estimates = {key: estimate(theirs[key], groups, seed) for key in ours}
        differences = {key: compare(theirs[key], ours[key], groups, seed) for key in ours}
        baselines.append(Row(baseline, estimates, differences, answers))

    settings = {
        "lines": len(samples),
        "hypotheses": _span([len(sample.hypotheses) for sample in samples]),
        "references": _span([len(sample.references) for sample in samples]),
        "groups": _group_count(samples),
        "tok": TOKENIZATION,
        **({} if vectors is None else {"vectors": vectors.name}),
        "resamples": RESAMPLES,
        "seed": seed,
    }
    signature = "|".join(f"{key}:{value}" for key, value in settings.items())
    return Report(signature, [model], baselines, name if baselines else None, notes=notes)


def _span(counts: list[int]) -> str:
    return str(counts[0]) if min(counts) == max(counts) else f"{min(counts)}-{max(counts)}"


def _group_count(samples: list["Sample"]) -> int:
    named = [sample.group for sample in samples if sample.group is not None]
    return len(set(named)) + len(samples) - len(named)


def _notes(samples: list["Sample"]) -> Iterator[str]:
    from kibitz.metrics.bootstrap import FEW_GROUPS

    groups = _group_count(samples)
    if len(samples) == 1:
        yield "One line gives no intervals and no baselines, and its CIDEr is always 0."
    elif groups == 1:
        yield "All the lines are of one group, so the intervals speak for that group alone."
    elif groups < FEW_GROUPS:
        yield f"With only {groups} lines or groups to resample, the intervals are too narrow."
    if all(len(sample.hypotheses) == 1 for sample in samples):
        yield "BLEU_self is left out: no line has two hypotheses."


def _coverage(file: Path, samples: list["Sample"], vectors: "WordVectors") -> Iterator[str]:
    from kibitz.metrics.sample import tokenized

    share = vectors.coverage([text for each in tokenized(samples) for text in each.references])
    if not share:
        raise InputError(file, "has no reference with a word in --vectors; check their language")
    if share < LOW_COVERAGE:
        yield f"The vectors cover only {share:.0%} of the references' tokens."
