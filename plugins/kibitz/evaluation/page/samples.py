"""A few cases that nobody picked, with what each model wrote for them."""

import random
from collections.abc import Sequence

from kibitz.evaluation.markup.html import escape
from kibitz.evaluation.report import Report, Row

CASES = 4
_MOST_COMMENTS = 10
_MOST_CONTEXT = 400  # characters


def samples_section(report: Report) -> str:
    rows, kind = [row for row in report.models if row.samples], "generated"
    if not rows:
        rows, kind = [row for row in report.baselines if row.samples], "baseline"
    if not rows:
        return ""
    count = min(len(row.samples) for row in rows)
    chosen = sorted(random.Random(0).sample(range(count), min(CASES, count)))
    return "\n".join(
        [
            "<section><h2>Samples</h2>",
            f'<p class="legend">{len(chosen)} of {count:,} cases, drawn at random and not picked. '
            "Shaded rows come from the data.</p>",
            *(_case(rows, kind, index) for index in chosen),
            "</section>",
        ]
    )


def _case(rows: list[Row], kind: str, index: int) -> str:
    case, lines = rows[0].samples[index], []
    if context := " / ".join(case.context.splitlines()):
        if len(context) > _MOST_CONTEXT:
            context = f"{context[: _MOST_CONTEXT // 2]} … {context[-_MOST_CONTEXT // 2 :]}"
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
    shown = [escape(text) or "<i>empty</i>" for text in texts[:_MOST_COMMENTS]]
    if len(texts) > len(shown):
        shown.append(f"<i>{len(texts) - len(shown)} more</i>")
    return f"<ul>{''.join(f'<li>{each}</li>' for each in shown)}</ul>"
