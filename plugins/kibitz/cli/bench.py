"""`kibitz bench` times the models and prints a table."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_MODELS = "sotvae,stream_lm,sarn,sotvae_small,stream_lm_small,sarn_small"
_COLUMNS = {
    "model": ("Model", ""),
    "activity": ("Job", ""),
    "system": ("System", ""),
    "precision": ("Precision", ""),
    "threads": ("Threads", ""),
    "rate": ("A second", ",.1f"),
    "unit": ("Of", ""),
    "times_plain": ("× plain", ".1f"),
    "times_stock": ("× stock", ".1f"),
    "times_ctranslate2": ("× CTranslate2", ".2f"),
    "matrix_share": ("Matrix rate", ".0%"),
    "memory": ("Peak GB", ".1f"),
}


def bench(
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
    models: Annotated[str, Option(help="With commas between.")] = _MODELS,
    only: Annotated[str, Option(help="With commas between.")] = "training,ranking,generation",
    seconds: Annotated[float, Option(min=0, max=3600, help="To time each job for.")] = 4,
    tiny: Annotated[bool, Option("--tiny", help="Only check that it runs, on toy sizes.")] = False,
    serve: Annotated[
        Path | None, Option(metavar="MODEL", help="Time `kibitz serve` with this model instead.")
    ] = None,
    live: Annotated[
        tuple[Path, Path] | None,
        Option(metavar="MODEL COMMENTS", help="Time a two-hour live stream of a file's comments."),
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Time a pretrained model instead.")
    ] = None,
    peer: Annotated[
        list[Path] | None,
        Option(exists=True, help="That model as a GGUF file or a CTranslate2 folder; repeatable."),
    ] = None,
) -> None:
    """Time training, ranking and generation beside references and peers."""
    if serve:
        from kibitz.bench.serving import measure_serving

        print(json.dumps(measure_serving(serve), indent=2))
        return
    if backbone:
        from kibitz.bench.backbone import measure_backbone

        found = measure_backbone(backbone, peer or [], only.split(","), seconds)
        print(json.dumps(found, indent=2) if as_json else _table(found["rows"]))
        return
    if live:
        from kibitz.bench.live import measure_live

        print(json.dumps(measure_live(*live), indent=2))
        return
    from kibitz.bench.suite import run_suite

    found = run_suite(models.split(","), only.split(","), seconds, tiny)
    print(
        json.dumps(found, indent=2) if as_json else _table(found["rows"]) + _note(found["machine"])
    )


def _table(rows: list[dict[str, Any]]) -> str:
    """Return a Markdown table, padded so that it also reads as plain text."""
    from tabulate import tabulate

    columns = {key: each for key, each in _COLUMNS.items() if any(key in row for row in rows)}
    cells = [
        [format(row[key], style) if key in row else "" for key, (_, style) in columns.items()]
        for row in rows
    ]
    titles = [title for title, _ in columns.values()]
    return tabulate(cells, titles, "github", disable_numparse=True)


def _note(machine: dict[str, Any]) -> str:
    rates = ", ".join(f"{rate:,.0f} in {name}" for name, rate in machine["gigaflops"].items())
    return (
        f"\n\n{machine['device']}, torch {machine['torch']}. One large layer, in GFLOP/s: {rates}."
    )
