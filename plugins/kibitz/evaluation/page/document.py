"""This module puts the HTML page together from its style, tables, pictures and samples."""

import base64
import random
from collections.abc import Sequence
from pathlib import Path

from kibitz.errors import InputError
from kibitz.evaluation.markup.html import as_html, escape
from kibitz.evaluation.page.embedding import load_encoder
from kibitz.evaluation.report import Report, ReportRow
from kibitz.evaluation.tables import tabulate
from kibitz.outputs import atomic_file
from kibitz.plots import require_plot_extra

_CASES_SHOWN = 4
_MAX_COMMENTS = 10
_MAX_CONTEXT = 400  # characters
_SUFFIXES = (".html", ".htm")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light; --grey: #5f6670; --rule: #dfe2e6; --tint: #f5f6f8; }
body {
  max-width: 62rem; margin: 2.5rem auto; padding: 0 1rem; color: #1a1d21; background: white;
  font: 15px/1.5 system-ui, "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif;
}
h1 { font-size: 1.7rem; }
h2 { margin: 2.8rem 0 0.3rem; font-size: 1.2rem; }
p, code, .case { overflow-wrap: anywhere; }
.legend { margin: 0.4rem 0; color: var(--grey); font-size: 0.9rem; }
.note {
  margin: 0.6rem 0; padding: 0.4rem 0.8rem; border-left: 3px solid #c98a12; background: #fdf7ea;
}
table { border-collapse: collapse; }
th { text-align: left; }
th[scope=row] { font-weight: normal; overflow-wrap: anywhere; }

.scroll { margin: 1.8rem 0; overflow-x: auto; }
.figures { border-block: 2px solid; font-variant-numeric: tabular-nums; }
.figures th, .figures td { padding: 0.25rem 0.55rem; vertical-align: top; }
.figures tr + tr { border-top: 1px solid var(--rule); }
.figures thead { border-bottom: 1px solid; font-size: 0.9rem; }
.figures th:first-child { width: 20rem; min-width: 9rem; }
.figures td, .figures th + th { text-align: center; white-space: nowrap; }
.figures small { display: block; color: var(--grey); font-size: 0.75rem; line-height: 1.1; }
.mark { display: inline-block; width: 0; color: #b3261e; font-weight: bold; }
.baselines { border-top: 1px solid; background: var(--tint); }
.baselines th[scope=rowgroup] { color: var(--grey); font-size: 0.8rem; }

img { display: block; max-width: 100%; margin: 1rem 0; }

.case { margin: 1.2rem 0; border: 1px solid var(--rule); border-radius: 6px; }
.case table { width: 100%; table-layout: fixed; }
.case tr + tr { border-top: 1px solid var(--rule); }
.case th, .case td { padding: 0.4rem 0.7rem; vertical-align: top; }
.case th { width: 30%; }
.case small, .case i { color: var(--grey); }
.case small { white-space: nowrap; }
.case .real { background: var(--tint); }
.case ul { display: flex; flex-wrap: wrap; gap: 0.3rem; margin: 0; padding: 0; list-style: none; }
.case li { padding: 0 0.5rem; border: 1px solid var(--rule); border-radius: 4px; background: #fff; }
@media print { section, .case, .scroll { break-inside: avoid; } }
"""
_HEAD = f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Kibitz evaluation</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>Kibitz evaluation</h1>"""


def check_page_path(path: Path, embedder: str | None = None) -> None:
    """Refuse what `write_page` would refuse, before the work of an evaluation."""
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(path, "the page's name must end in .html")
    if not (parent := next(each for each in path.absolute().parents if each.exists())).is_dir():
        raise InputError(path, f"cannot be written, since {parent} is a file")
    require_plot_extra()
    if embedder is not None:
        load_encoder(embedder)


def write_page(report: Report, path: Path, embedder: str | None = None) -> None:
    """Write the page. For the t-SNE, a Hugging Face `embedder` replaces TF-IDF of characters."""
    check_page_path(path, embedder)
    from kibitz.evaluation.page.pictures import draw_pictures  # needs the extra, just checked

    parts = [
        _HEAD,
        as_html(tabulate(report)),
        *(_picture(*picture) for picture in draw_pictures(report, embedder)),
        _samples_section(report),
        "</body>\n</html>\n",
    ]
    with atomic_file(path) as partial:
        partial.write_text("\n".join(parts), encoding="utf-8")


def _picture(title: str, caption: str, svg: bytes) -> str:
    return (
        f'<section><h2>{title}</h2><p class="legend">{escape(caption)}</p>\n'
        f'<img alt="{title}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
        "</section>"
    )


def _samples_section(report: Report) -> str:
    rows, kind = [row for row in report.models if row.samples], "generated"
    if not rows:
        rows, kind = [row for row in report.baselines if row.samples], "baseline"
    if not rows:
        return ""
    count = min(len(row.samples) for row in rows)
    chosen = sorted(random.Random(0).sample(range(count), min(_CASES_SHOWN, count)))
    return "\n".join(
        [
            "<section><h2>Samples</h2>",
            f'<p class="legend">{len(chosen)} of {count:,} cases, drawn at random and not picked. '
            "Shaded rows come from the data.</p>",
            *(_case(rows, kind, index) for index in chosen),
            "</section>",
        ]
    )


def _case(rows: list[ReportRow], kind: str, index: int) -> str:
    case, lines = rows[0].samples[index], []
    if context := " / ".join(case.context.splitlines()):
        if len(context) > _MAX_CONTEXT:
            context = f"{context[: _MAX_CONTEXT // 2]} … {context[-_MAX_CONTEXT // 2 :]}"
        lines.append(_line("Context", escape(context), "real"))
    if case.references:
        lines.append(_line("Real comments", _comments(case.references), "real"))
    for row in rows:
        source = f"{kind}, first seed" if row.seeds > 1 else kind
        heading = f"{escape(row.name)} <small>{source}</small>"
        lines.append(_line(heading, _comments(row.samples[index].hypotheses), kind))
    return "\n".join(['<div class="case"><table>', *lines, "</table></div>"])


def _line(heading: str, content: str, kind: str) -> str:
    return f'<tr class="{kind}"><th scope="row">{heading}</th><td>{content}</td></tr>'


def _comments(texts: Sequence[str]) -> str:
    shown = [escape(text) or "<i>empty</i>" for text in texts[:_MAX_COMMENTS]]
    if len(texts) > len(shown):
        shown.append(f"<i>{len(texts) - len(shown)} more</i>")
    return f"<ul>{''.join(f'<li>{each}</li>' for each in shown)}</ul>"
