"""`kibitz evaluate` measures models on a prepared folder, and `score` comments from anywhere."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kibitz.cli import flags
from kibitz.decoding.options import MAX_LATENTS, Options, Ranking
from kibitz.errors import InputError


@flags.with_flags(Options, only=["source"])
@flags.with_flags(Ranking)
def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A prepared folder.")],
    path: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]MODEL[,option=value]",
            help="A row of the table; repeat it for more. Options, such as top_p=0.9, apply to "
            "that row alone. Models that share a NAME are seeds of one row, with mean and spread.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(help="random, rarest, popular or overlap: the row to test against.")
    ] = None,
    split: Annotated[str, Option(help="Tune on valid, and read test once.")] = "test",
    limit: Annotated[
        int, Option(min=0, max=flags.MAX_COUNT, help="Moments or posts to sample; 0 takes all.")
    ] = 2000,
    candidates: Annotated[
        str,
        Option(
            help="Where decoys come from: later (in the same video), same-video (earlier too), "
            "or livebot: the published protocol, which leaks."
        ),
    ] = "later",
    without: Annotated[
        list[str] | None,
        Option(
            metavar="comments|speech|frames",
            help="An input that no row is given, word overlap included; repeat it for more.",
        ),
    ] = None,
    only: Annotated[
        str, Option(help="The parts to run, with commas between.")
    ] = "ranking,writing,latents",
    n: Annotated[
        int | None,
        Option(
            "-n", min=1, max=MAX_LATENTS, help="Comments to write: one a class, or 5 for a post."
        ),
    ] = None,
    oversample: Annotated[
        int | None, Option(help="Choose them from so many times more, as `comment` does with 4.")
    ] = None,
    precision: Annotated[
        str | None, Option(help="auto, fp32, bf16, fp16 (for a GPU) or int8 (for a CPU).")
    ] = None,
    labeller: Annotated[
        str | None, Option(metavar="SPEC", help="Judges Control; by default, the data's own.")
    ] = None,
    vectors: flags.Vectors = None,
    seed: Annotated[
        int, Option(min=0, max=flags.MAX_SEED, help="For the sample, decoys, ties and intervals.")
    ] = 1,
    as_json: flags.AsJson = False,
    format: flags.Format = None,
    html: Annotated[Path | None, Option(help="Also write a page with pictures.")] = None,
    embedder: Annotated[
        str | None, Option(help="A Hugging Face encoder for the page's t-SNE.")
    ] = None,
    samples: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save what each model wrote, for `score` and `human`."),
    ] = None,
    **options: Any,
) -> None:
    """Rank and write with models, beside trivial baselines, with intervals and paired tests."""
    from kibitz.evaluation import page, protocol
    from kibitz.evaluation.entry import Entry
    from kibitz.evaluation.tables import choose_format
    from kibitz.metrics import write_samples

    chosen = choose_format(format, as_json)
    if html:
        page.check_page_path(html, embedder)
    if samples and samples.is_file():
        raise InputError(samples, "is a file; name a folder")
    given = options | {"oversample": oversample, "precision": precision}
    shared = {name: value for name, value in given.items() if value is not None}
    parts = [part.strip() for part in only.lower().split(",")]
    left_out = [name.strip().lower() for name in without or ()]
    report = protocol.evaluate(
        data,
        [Entry.parse(text, shared) for text in path or ()],
        baseline,
        protocol.Protocol(split, limit, candidates, parts, n, labeller, vectors, seed, left_out),
    )
    flags.print_report(report, chosen)
    if html:
        page.write_page(report, html, embedder)
    for number, row in enumerate(report.models, 1):
        if samples and row.samples:
            name = row.name if re.fullmatch(r"\w[\w .+-]*", row.name) else f"model-{number}"
            write_samples(samples / f"{name}.jsonl", row.samples)
    for row in report.baselines:  # a blind reading needs this control
        if samples and row.samples and row.name == baseline == "random":
            write_samples(samples / "random.jsonl", row.samples)


def score(
    file: Annotated[
        Path, Argument(help='JSON lines of {"hypotheses": [...], "references": [...]}.')
    ],
    as_json: flags.AsJson = False,
    format: flags.Format = None,
    vectors: flags.Vectors = None,
    seed: Annotated[
        int, Option(min=0, max=flags.MAX_SEED, help="For the intervals and the baselines.")
    ] = 0,
) -> None:
    """Score generated comments against real ones, with intervals and trivial baselines."""
    from kibitz.evaluation.samples_report import score_samples
    from kibitz.evaluation.tables import choose_format
    from kibitz.metrics import read_samples, read_vectors

    chosen = choose_format(format, as_json)
    samples = read_samples(file)
    report = score_samples(file, samples, None if vectors is None else read_vectors(vectors), seed)
    flags.print_report(report, chosen)
