import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from noto_cjk_sans_otc import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from kibitz.errors import KibitzError
from kibitz.plots.attention import check_plot_path, plot_attention

pytestmark = pytest.mark.filterwarnings("error:Glyph")  # matplotlib's own notice of a missing one


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Plot to `plot.png`, and give the figure that was saved."""
    figures, save = [], Figure.savefig

    def record(figure, *args, **options):
        figures.append(figure)
        save(figure, *args, **options)

    def plot(*args, **options):
        plot_attention(tmp_path / "plot.png", *args, **options)
        return figures[-1]

    monkeypatch.setattr(Figure, "savefig", record)
    return plot


def shape(ink):
    return np.asarray(ink.crop(ink.getbbox()).resize((16, 16)), dtype=float).ravel()


def test_chinese_looks_as_pillow_draws_it_with_no_such_font_installed(draw, tmp_path, monkeypatch):
    draw(["a"], [])  # registers the packaged font, which later tests need as well
    kept = [f for f in fontManager.ttflist if f.name == "DejaVu Sans" or "kibitz-font" in f.fname]
    monkeypatch.setattr(fontManager, "ttflist", kept)
    characters = "天气门直體の한□"
    font = ImageFont.truetype(str(FONT_PATH), 30, index=2)
    assert font.getname()[0] == "Noto Sans CJK SC"
    expected = []
    for character in characters:
        ink = Image.new("L", (60, 60))
        ImageDraw.Draw(ink).text((5, 5), character, fill=255, font=font)
        expected.append(shape(ink))
    for index, character in enumerate(characters):
        draw([character], [])
        red, green, _ = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB"), int).T
        drawn = shape(Image.fromarray(np.uint8(red - green).T))  # only the first word is red
        likeness = [np.corrcoef(drawn, each)[0, 1] for each in expected]
        assert np.argmax(likeness) == index and likeness[index] > 0.7


def test_one_warning_names_what_no_font_has(draw, caplog):
    draw(["好", "\u0378", "❤\ufe0f😂"], [("\u0378\u0379", [1, 0, 0])] * 2)
    [warning] = caplog.messages
    assert warning.count("U+") == 2 and "U+0378" in warning and "U+0379" in warning


def test_bars_have_their_words_colours_and_weights(draw):
    figure = draw(["a", "b", "c"], [("hello", [1, 4, 2])])
    bars = figure.artists[0]
    colours = [text.get_color() for text in figure.texts[1:4]]
    assert len(set(colours)) == 3
    assert np.allclose(bars.get_facecolor()[1:, :3], colours)
    heights = np.array([path.get_extents().height for path in bars.get_paths()[1:]])
    assert np.allclose(heights / heights[0], [1, 4, 2])


def test_a_picture_is_shown_upright_and_in_shape_with_what_it_adds(draw, tmp_path):
    picture = Image.new("RGB", (90, 30), "blue")
    picture.paste("lime", (0, 0, 90, 15))
    figure = draw([], [("one", []), ("two", [])], pictures=[(np.asarray(picture), [2.5, -0.5])])
    assert {"+2.5 nats", "-0.5 nats"} <= {text.get_text() for text in figure.texts}
    page = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB"))
    lime, blue = (np.flatnonzero((page[:, 100] == c).all(1)) for c in ([0, 255, 0], [0, 0, 255]))
    assert lime.max() < blue.min() and len(lime) == pytest.approx(2 * 390 / 6, abs=12)


@pytest.mark.parametrize(("generated", "mark"), [(True, "Generated reply 1"), (False, "Reply 1")])
def test_generated_replies_are_marked(draw, generated, mark):
    figure = draw(["a"], [("", [0])], generated=generated)
    assert mark in [text.get_text() for text in figure.texts]


def test_long_texts_stay_apart_and_on_the_page(draw):
    words = ["天气", "wonderful", ",", "I"] * 25 + ["w" * 200]
    figure = draw(words, [("很好，" * 30 + "so long " * 9 + "h" * 90, [1] * len(words))] * 2)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.texts]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize(("suffix", "start"), [("PNG", b"\x89PNG"), ("svg", b"<?"), ("pdf", b"%P")])
def test_text_is_never_markup(tmp_path, suffix, start):
    path = tmp_path / "new" / f"plot.{suffix}"
    with matplotlib.rc_context({"text.usetex": True}):
        plot_attention(path, [r"$\nope{$", "好"], [("$^^$ <b> -->", [1, 2])])
        assert matplotlib.rcParams["text.usetex"]
    assert path.read_bytes().startswith(start)
    assert list(path.parent.iterdir()) == [path]


def test_what_cannot_be_drawn_is_refused(tmp_path):
    with pytest.raises(KibitzError, match=r"\.png, \.svg, \.pdf"):
        check_plot_path(tmp_path / "plot.jpg")
    with pytest.raises(KibitzError, match="no words"):
        plot_attention(tmp_path / "plot.png", [], [])
    with pytest.raises(KibitzError, match="not finite"):
        plot_attention(tmp_path / "plot.png", ["a"], [("b", [float("nan")])])
    with pytest.raises(ValueError, match="2 weights for 1 words"):
        plot_attention(tmp_path / "plot.png", ["a"], [("b", [1, 2])])


@pytest.mark.parametrize("module", ["matplotlib", "noto_cjk_sans_otc"])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(KibitzError, match=r"\[plot\]"):
        check_plot_path(tmp_path / "plot.png")


def test_the_module_imports_without_the_extra_since_every_reply_imports_it():
    code = "import sys; sys.modules['matplotlib'] = None; import kibitz.plots.attention"
    subprocess.run([sys.executable, "-c", code], check=True)
