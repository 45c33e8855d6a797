"""`kibitz score`: the text metrics for comments from anywhere, with no model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kibitz.cli import flags
from kibitz.errors import InputError

if TYPE_CHECKING:
    from kibitz.evaluation.report import Report
    from kibitz.metrics import Sample, WordVectors

LOW_COVERAGE = 0.9


def score(
    file: Annotated[
        Path, typer.Argument(help='JSON lines of {"hypotheses": [...], "references": [...]}.')
    ],
    as_json: flags.AsJson = False,
    format: flags.Format = None,
    vectors: flags.Vectors = None,
    seed: Annotated[int, typer.Option(min=0, help="For the intervals and the baselines.")] = 0,
) -> None:
    """Score generated comments against real ones, with intervals and trivial baselines."""
    from kibitz.evaluation.tables import choose_format
    from kibitz.metrics import read_samples, read_vectors

    chosen = choose_format(format, as_json)
    samples = read_samples(file)
    report = _report(file, samples, None if vectors is None else read_vectors(vectors), seed)
    flags.show(report, chosen)


def _report(
    file: Path, samples: list["Sample"], vectors: "WordVectors | None", seed: int
) -> "Report":
    from kibitz.evaluation.report import Outcome, Report, signature
    from kibitz.metrics import TOKENIZATION, text_measures
    from kibitz.metrics.bootstrap import RESAMPLES
    from kibitz.metrics.rouge import ROUGE_VARIANT
    from kibitz.metrics.trivial import trivial_baselines

    groups = [sample.group for sample in samples]
    notes = [*_notes(samples), *([] if vectors is None else _coverage(file, samples, vectors))]
    trivial = trivial_baselines(samples, seed)
    name = f"./{file.name}" if file.name in trivial else file.name

    model, *baselines = (
        Outcome(label, text_measures(answers, vectors), answers)
        for label, answers in {name: samples, **trivial}.items()
    )
    row, *rows = (outcome.row(model, groups, seed) for outcome in (model, *baselines))

    settings = {
        "lines": len(samples),
        "hypotheses": _span([len(sample.hypotheses) for sample in samples]),
        "references": _span([len(sample.references) for sample in samples]),
        "groups": _group_count(samples),
        "tok": TOKENIZATION,
        "rouge": ROUGE_VARIANT,
        **({} if vectors is None else {"vectors": vectors.name}),
        "resamples": RESAMPLES,
        "seed": seed,
    }
    return Report(signature(settings), [row], rows, name if rows else None, notes=notes)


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
