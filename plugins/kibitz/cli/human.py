"""`kibitz human` writes sheets for a blind human evaluation, and reports the ratings."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from kibitz.cli import flags

log = logging.getLogger(__name__)

app = typer.Typer(help="Have people rate the models' comments, blind.", no_args_is_help=True)


@app.command()
def export(
    files: Annotated[
        list[Path],
        typer.Argument(help="A file for each model, as kibitz evaluate --samples writes them."),
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the sheet and its key.")],
    scale: Annotated[
        Literal["aspects", "grades", "pairwise", "reading"],
        typer.Option(
            help="aspects: 1 to 5 for fluency, relevance, correctness and diversity. "
            "grades: bad, normal or good. pairwise: the first model against each of the others. "
            "reading: whether one comment of each is well formed, and fits."
        ),
    ],
    real: Annotated[bool, typer.Option("--real", help="Have the real comments rated too.")] = False,
    limit: Annotated[
        int,
        typer.Option(
            min=1, max=flags.MAX_COUNT, metavar="N", help="The most cases to draw, at random."
        ),
    ] = 200,
    seed: Annotated[
        int,
        typer.Option(min=0, max=flags.MAX_SEED, metavar="N", help="For the draw and the shuffle."),
    ] = 1,
) -> None:
    """Write a shuffled sheet for raters, their instructions, and a key that they must not get."""
    from kibitz.evaluation.human.export import RATERS_FOLDER, export, read_cases
    from kibitz.evaluation.human.sheets import KEY_FILE, SCALES

    cases = read_cases(files, real)
    key = export(cases, SCALES[scale], out, limit, seed)
    drawn = len({item.case for item in key.items.values()})
    log.info("Wrote %d rows, for %d of %d cases.", len(key.items), drawn, len(cases))
    log.info(
        "Give each rater a copy of %s. Keep %s from them.", out / RATERS_FOLDER, out / KEY_FILE
    )


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="The folder that kibitz human export wrote.")],
    sheets: Annotated[list[Path], typer.Argument(help="The filled sheets, one for each rater.")],
    as_json: flags.AsJson = False,
    format: flags.Format = None,
) -> None:
    """Give each model's mean ratings with intervals, and the raters' agreement."""
    from kibitz.evaluation.human.results import read_results
    from kibitz.evaluation.tables import choose_format

    chosen = choose_format(format, as_json)
    flags.print_report(read_results(folder, sheets), chosen)
