"""The page, put together and saved."""

import base64
from pathlib import Path

from kibitz.errors import InputError
from kibitz.evaluation.markup.html import as_html, escape
from kibitz.evaluation.page.embedding import load_encoder
from kibitz.evaluation.page.samples import samples_section
from kibitz.evaluation.page.style import STYLE
from kibitz.evaluation.report import Report
from kibitz.evaluation.tables import tabulate
from kibitz.outputs import whole_file
from kibitz.plots import require_plot_extra

_SUFFIXES = (".html", ".htm")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_HEAD = f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Kibitz evaluation</title>
<style>{STYLE}</style>
</head>
<body>
<h1>Kibitz evaluation</h1>"""


def check_page_path(path: Path, embedder: str | None = None) -> None:
    """Refuse what `write_page` would refuse, before the work of an evaluation."""
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(path, "the page's name must end in .html")
    if not (above := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise InputError(path, f"cannot be written, since {above} is a file")
    require_plot_extra()
    if embedder is not None:
        load_encoder(embedder)


def write_page(report: Report, path: Path, embedder: str | None = None) -> None:
    """`embedder` is a Hugging Face encoder for the t-SNE, in place of TF-IDF of characters."""
    check_page_path(path, embedder)
    from kibitz.evaluation.page.pictures import draw_pictures  # the extra is now known to be there

    parts = [
        _HEAD,
        as_html(tabulate(report)),
        *(_picture(*picture) for picture in draw_pictures(report, embedder)),
        samples_section(report),
        "</body>\n</html>\n",
    ]
    with whole_file(path) as partial:
        partial.write_text("\n".join(parts), encoding="utf-8")


def _picture(title: str, caption: str, svg: bytes) -> str:
    return (
        f'<section><h2>{title}</h2><p class="legend">{escape(caption)}</p>\n'
        f'<img alt="{title}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
        "</section>"
    )
