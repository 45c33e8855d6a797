"""This module writes a report as one HTML file that needs no network and runs no script."""

import random
from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from kibitz.errors import InputError
from kibitz.evaluation.markup import BASELINES, MARK
from kibitz.evaluation.report import Report
from kibitz.evaluation.tables import tabulate
from kibitz.formats import clean_text
from kibitz.outputs import check_file_name, write_file
from kibitz.plots import require_plot_extra

_CASES_SHOWN = 4
_SUFFIXES = (".html", ".htm")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "data"),
    autoescape=True,
    finalize=lambda value: clean_text(value) if type(value) is str else value,
)
_TEMPLATES.globals.update(MARK=MARK, BASELINES=BASELINES, b64encode=b64encode)
_TEMPLATES.filters["clean"] = clean_text


def check_page_path(path: Path, embedder: str | None = None) -> None:
    """Refuse what `write_page` would refuse, before the work of an evaluation."""
    check_file_name(path)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(path, "the page's name must end in .html")
    require_plot_extra()
    if embedder is not None:
        from kibitz.evaluation.page_pictures import load_encoder

        load_encoder(embedder)


def write_page(report: Report, path: Path, embedder: str | None = None) -> None:
    """Write the page. For the t-SNE, a Hugging Face `embedder` replaces TF-IDF of characters."""
    check_page_path(path, embedder)
    from kibitz.evaluation.page_pictures import draw_pictures  # needs the extra, just checked

    write_file(path, as_html(report, draw_pictures(report, embedder)).encode())


def as_html(report: Report, pictures: dict[str, Any] | None = None) -> str:
    """Return the page. `pictures` comes from `draw_pictures`."""
    models = [row for row in report.models if row.samples]
    rows = models or [row for row in report.baselines if row.samples]
    count = min((len(row.samples) for row in rows), default=0)
    return _TEMPLATES.get_template("report.html").render(
        document=tabulate(report),
        **pictures or {},
        rows=rows,
        kind="" if models else "baseline",
        count=count,
        chosen=sorted(random.Random(0).sample(range(count), min(_CASES_SHOWN, count))),
    )
