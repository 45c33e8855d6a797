"""`kibitz score` computes the text metrics for comments from anywhere, with no model."""

from pathlib import Path
from typing import Annotated

import typer

from kibitz.cli import flags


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
    from kibitz.evaluation.samples_report import score_samples
    from kibitz.evaluation.tables import choose_format
    from kibitz.metrics import read_samples, read_vectors

    chosen = choose_format(format, as_json)
    samples = read_samples(file)
    report = score_samples(file, samples, None if vectors is None else read_vectors(vectors), seed)
    flags.print_report(report, chosen)
