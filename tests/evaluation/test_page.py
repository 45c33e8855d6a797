import base64
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.page import as_html, check_page_path, write_page
from kibitz.evaluation.page_pictures import character_vectors, load_encoder, measure_spread
from kibitz.evaluation.report import Report, ReportRow
from kibitz.metrics import Estimate, Sample
from tests.evaluation.markup_reader import parse
from tests.metrics.corpora import corpus

NAME = "_模型 <i>$\\oops$</i>"
COMMENT = '<img src="x.png"> &amp; </td>'
FIGURES = {"bleu_ref@1": Estimate(30, 28, 32), "bleu_self@1": Estimate(12, 10, 14)}
SENTIMENTS = ("negative", "neutral", "positive")


def page_of(report, folder):
    write_page(report, folder / "report.html")
    return parse((folder / "report.html").read_text(encoding="utf-8"))


def pictures(page):
    """Each picture's lettering by its title. matplotlib notes every text in a comment."""
    found = {}
    for image in page.all("img"):
        svg = base64.b64decode(image.attributes["src"].split(",")[1]).decode()
        assert set(re.findall(r'href="(#|data:|[^"]*)', svg)) <= {"#", "data:"}
        found[image.attributes["alt"]] = re.findall("<!-- (.*) -->", svg)
    return found


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    samples = [
        replace(each, hypotheses=[each.hypotheses[0], COMMENT, ""], context=f"{COMMENT}\n好")
        for each in corpus("chinese")
    ]
    dull = [replace(each, hypotheses=["哈哈", "\u200b"]) for each in samples]
    report = Report(
        "split:test",
        [ReportRow(NAME, FIGURES, samples=samples, confusion=[[7, 2, 1], [0, 0, 0], [1, 0, 3]])],
        [
            ReportRow("popular", FIGURES, samples=dull),
            ReportRow("rarest", {"mrr": Estimate(0.1, 0, 0.2)}),
        ],
        sentiments=SENTIMENTS,
        notes=["The published protocol leaks."],
    )
    return page_of(report, tmp_path_factory.mktemp("page"))


def test_the_page_stands_alone(page):
    assert not {"script", "link", "iframe", "a", "object"} & {each.tag for each in page.all()}
    sources = [each.attributes["src"] for each in page.all() if "src" in each.attributes]
    assert [source.split(",")[0] for source in sources] == ["data:image/svg+xml;base64"] * 4
    assert not re.search(r"url\(|@import", page.all("style")[0].text)
    assert "split:test" in page.text


def test_a_warning_stands_above_the_figures(page):
    assert page.text.index("protocol leaks") < page.text.index("MRR")


def test_the_four_pictures_show_the_report(page):
    tradeoff, spread, counts, confusion = pictures(page).values()
    assert tradeoff[-2].startswith("_模型") and tradeoff[-1] == "popular"
    assert "0.0, or 0.00 of uniform" in spread  # the baseline only ever wrote one comment
    assert "Real comments" in spread
    assert [text for text in counts if text.startswith("mean")] == ["mean 2.00", "mean 1.00"]
    assert [text for text in confusion if text.isdigit()] == ["70", "20", "10", "25", "0", "75"]
    assert set(SENTIMENTS) <= set(confusion)


def test_comments_and_names_stay_text(page):
    assert [each.text for each in page.all("li")].count(COMMENT) == 4
    assert f"{COMMENT} / 好" in [each.text for each in page.all("td")]
    assert {NAME, f"{NAME} generated"} <= {each.text for each in page.all("th")}


def test_a_retrieved_comment_is_marked():
    row = ReportRow("mixed", samples=[Sample(["new", "old"], ["real"], retrieved=[False, True])])
    page = parse(as_html(Report("s", [row], [])))
    assert [each.text for each in page.all("li")] == ["real", "new", "old retrieved"]
    assert "mixed generated and retrieved" in page.text


def test_a_report_that_only_ranks_has_its_table_and_no_picture(tmp_path):
    page = page_of(Report("s", [], [ReportRow("rarest", {"mrr": Estimate(0.1, 0, 0.2)})]), tmp_path)
    assert "0.100" in page.all("table")[0].text
    assert not page.all("img")


def test_a_model_that_writes_nothing_is_shown_as_such(tmp_path):
    row = ReportRow("mute", samples=[Sample(["", ""], ["好"])], confusion=[[0, 0], [0, 0]])
    [counts] = pictures(page_of(Report("s", [row], []), tmp_path)).values()
    assert "mean 0.00" in counts


def test_the_distance_is_the_mean_over_pairs_and_grows_with_variety():
    varied = [text for each in corpus("english") for text in each.references]
    spread = measure_spread([varied, ["so so"] * 18 + ["so so so"] * 2], character_vectors)
    points = spread.points[0]
    total = np.linalg.norm(points[:, None] - points, axis=2).sum()
    assert spread.distances[0] == pytest.approx(total / len(points) / (len(points) - 1), rel=1e-4)
    assert spread.distances[0] > 5 * spread.distances[1] > 0
    assert measure_spread([["a", "b"], ["a", "c"]], character_vectors) is None


def test_an_encoder_embeds_a_comment_alike_whatever_stands_beside_it(tmp_path):
    transformers = pytest.importorskip("transformers")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "好", "看"]
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    sizes = {"hidden_size": 12, "intermediate_size": 8, "max_position_embeddings": 16}
    config = transformers.BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)

    embed = load_encoder(str(tmp_path))
    short, long = embed(["好", "好看" * 50])
    np.testing.assert_allclose(short, embed(["好"])[0], atol=1e-5)
    assert not np.allclose(short, long, atol=1e-2)
    with pytest.raises(InputError, match="usable text encoder"):
        check_page_path(tmp_path / "report.html", str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "is a folder"),
        ("report.pdf", "must end in .html"),
        ("file/a/r.html", "cannot be written: Not a directory"),
    ],
)
def test_a_bad_path_is_refused_beforehand(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_page_path(tmp_path / name)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "noto_cjk_sans_otc", None)
    with pytest.raises(KibitzError, match=r"pip install '\.\[plot\]'"):
        check_page_path(tmp_path / "report.html")
