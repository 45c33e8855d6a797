import json
import re

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from kibitz.evaluation.page import as_html
from kibitz.evaluation.report import Report, ReportRow
from kibitz.evaluation.tables import render
from kibitz.metrics import ORDER, Difference, Estimate, describe, in_order
from tests.evaluation.markup_reader import parse

ODD_NAMES = [
    "<b>a</b> &amp; <script>b</script>",
    "a|b \\| `c` *d* _e_ ~~f~~ snake_case",
    "[red]x[/red] [link](x) ![image](x) $x$ #1 50%",
    "模型 :smile: \\",
]


def report_of(first="sotvae", second="plain"):
    def figures(mrr):
        return {"empty": Estimate(2, 1, 3), "mrr": Estimate(mrr, mrr - 0.01, mrr + 0.01)}

    differences = {"mrr": Difference(-0.1, -0.2, 0, p=0.01), "empty": Difference(0, -1, 1, p=0.9)}
    return Report(
        signature=f"split:test|of:{first}",
        models=[ReportRow(first, figures(0.4)), ReportRow(second, figures(0.3), differences)],
        baselines=[ReportRow("rarest", {"mrr": Estimate(0.1, 0.1, 0.1)})],
        anchor=first,
        notes=[f"About {first}"],
    )


def from_markdown(report):
    reader = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parse(reader.render(render(report, "markdown")))


def from_html(report):
    return parse(as_html(report))


def rows_of(table):
    return [[cell.text for cell in row.children if cell.text] for row in table.all("tr")]


@pytest.mark.parametrize("read", [from_markdown, from_html])
def test_a_table_for_each_group_with_intervals_marks_and_baselines(read):
    ranking, diversity = read(report_of()).all("table")
    assert rows_of(ranking) == [
        ["Ranking", "MRR ↑"],
        ["sotvae", "0.400 (0.390, 0.410)"],
        ["plain", "0.300* (0.290, 0.310)"],
        ["Trivial baselines"],
        ["rarest", "0.100 (0.100, 0.100)"],
    ]
    assert rows_of(diversity) == [
        ["Diversity", "Empty ↓"],
        ["sotvae", "2.0 (1.0, 3.0)"],
        ["plain", "2.0 (1.0, 3.0)"],
    ]


@pytest.mark.parametrize("read", [from_markdown, from_html])
@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text(read, name):
    page = read(report_of(name))
    assert rows_of(page.all("table")[0])[1] == [name, "0.400 (0.390, 0.410)"]
    for place in (f"differs from {name} in", f"of:{name}", f"About {name}"):
        assert place in page.text


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text_in_a_terminal(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    printed = render(report_of(name, "two\nlines\x1b"), "terminal")
    assert re.search(rf"^{re.escape(name)} +0\.400 \(0\.390, 0\.410\)$", printed, re.MULTILINE)
    assert re.search(r"^two lines +0\.300\* ", printed, re.MULTILINE)
    assert "\x1b" not in printed


def test_names_stay_text_in_latex():
    lines = render(report_of(r"[1] a_b & 5% $x^2$ #{\input} ~ --kl <`>"), "latex").splitlines()
    assert lines[lines.index(r"\midrule") + 1 :][:3] == [
        r"{[}1{]} a\_b \& 5\% \$x\textasciicircum{}2\$ \#\{\textbackslash{}input\} "
        r"\textasciitilde{} -{}-kl \textless{}\textasciigrave{}\textgreater{} & 0.400 \\",
        r" & {\scriptsize (0.390, 0.410)} \\",
        r"plain & 0.300\rlap{*} \\",
    ]
    assert not any(r"\input" in line for line in lines)


def every_metric():
    figures = {key: Estimate(12, 11, 13) for key in ORDER}
    return Report(
        "s", [ReportRow("很长的名字" * 9, figures), ReportRow("short", {"mr": figures["mr"]})], []
    )


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_terminal_of_any_width_shows_every_figure_whole(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    printed = render(every_metric(), "terminal")
    assert max(map(cell_len, printed.splitlines())) <= width
    assert len(re.findall(r"\(11[.0]*, 13[.0]*\)", printed)) == len(ORDER) + 1
    assert all(describe(key).label in printed for key in ORDER)


def test_latex_is_ascii_for_ascii_names_and_split_to_fit_a_page():
    report = every_metric()
    report.models[0].name = "long"
    latex = render(report, "latex")
    columns = [len(each) for each in re.findall(r"\\begin\{tabular\}\{l(c+)\}", latex)]
    assert latex.isascii()
    assert sum(columns) == len(ORDER) and max(columns) <= 5


def test_html_is_split_to_fit_the_page():
    columns = [len(rows_of(table)[0]) - 1 for table in from_html(every_metric()).all("table")]
    assert sum(columns) == len(ORDER) and max(columns) <= 6


def test_json_keeps_full_figures():
    found = json.loads(render(report_of(), "json"))
    assert found["metrics"]["empty"] == {"value": 2, "low": 1, "high": 3}
    assert found["differences"]["plain"]["mrr"]["p"] == 0.01


def test_every_format_shows_the_spread_across_seeds(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    report = report_of()
    report.models[0].by_seed = {"mrr": [0.38, 0.4, 0.42], "empty": [2.0, 2.0, 2.0]}
    for page in (from_markdown(report), from_html(report)):
        assert rows_of(page.all("table")[0])[1:3] == [
            ["sotvae", "0.400 ± 0.020 (0.390, 0.410)"],
            ["plain", "0.300* (0.290, 0.310)"],
        ]
        assert "across seeds (sotvae: 3)" in page.text
    assert "0.400 ± 0.020 (0.390, 0.410)" in render(report, "terminal")
    assert (
        r"sotvae & 0.400 $\pm$ 0.020 \\" in (latex := render(report, "latex")) and latex.isascii()
    )
    assert json.loads(render(report, "json"))["metrics"]["mrr"]["std"] == pytest.approx(0.02)
    assert "seeds" not in render(report_of(), "terminal")


def test_a_level_or_a_class_follows_its_metric():
    keys = in_order(["new", "kl_word", "perplexity", "kl", "control_positive", "mrr"])
    labels = ["MRR", "Control (positive)", "KL", "KL (word)", "Perplexity", "new"]
    assert [describe(key).label for key in keys] == labels
