"""This module draws the charts of an evaluation's page, as SVG."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context, style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kibitz.formats import clean_text
from kibitz.plots.layout import Drawing
from kibitz.plots.rendering import Typeface

WIDTH = 10  # inches
BLUE, GREY, PALE = "#1f62a8", "#5f6670", "#dfe2e6"

_TEXT_SIZE = 10
_MAX_LABEL_LINES = 2
_MAX_PANELS_PER_ROW = 4
_RC_PARAMS = {
    "font.size": _TEXT_SIZE,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.titlesize": _TEXT_SIZE,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": False,
    "figure.labelsize": _TEXT_SIZE,
    "grid.color": PALE,
    "legend.frameon": False,
    "svg.hashsalt": "kibitz",  # or the same chart would differ from run to run
}
_MAX_ANNOTATED_CLASSES = 5
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_NAME_WIDTH, _BAR_HEIGHT = 2.6, 0.4  # inches
_NARROWEST_LABELLED = 4  # percent of the bar
_DOT, _LARGEST_DOT = 7, 500  # areas, in square points
# The two cycles differ in length, so that a pair of colour and shape is slow to come again.
_COLOURS = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
_SHAPES = "osD^vP<X"
_LEGEND_WIDTH, _LINE_HEIGHT = 2.6, 0.26  # inches


class Chart:
    """A Chart is a matplotlib figure, with the fonts that its labels need."""

    def __init__(self, typeface: Typeface) -> None:
        self.figure = Figure(layout="constrained")
        self._typeface = typeface

    def label(self, name: str, inches: float) -> str:
        """Fit a name into two lines. A long one keeps its end, since paths differ there."""
        max_width = 72 * inches
        drawing = Drawing(max_width, self._typeface.width)
        text = self._typeface.drawable(clean_text(name))
        while len(lines := drawing.wrap(text, _TEXT_SIZE, max_width)) > _MAX_LABEL_LINES:
            text = "…" + text[max(2, sum(map(len, lines[_MAX_LABEL_LINES:]))) :]
        return "\n".join(lines)

    def panels(self, count: int, side: float, caption: float) -> list[Axes]:
        """Add square panels in rows of about equal length, with `caption` inches above each."""
        rows = math.ceil(count / _MAX_PANELS_PER_ROW)
        columns = math.ceil(count / rows)
        self.figure.set_size_inches(columns * side, rows * (side + caption))
        return [self.figure.add_subplot(rows, columns, n + 1, box_aspect=1) for n in range(count)]

    def svg(self) -> bytes:
        """Return the chart as SVG. Letters become outlines, so the reader needs no font."""
        file = io.BytesIO()
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        self.figure.savefig(file, format="svg", dpi=192, metadata=blank, bbox_inches="tight")
        return file.getvalue()


@contextmanager
def new_chart(names: Iterable[str]) -> Iterator[Chart]:
    """Yield a chart that can show these names, whatever the user's matplotlibrc says."""
    with style.context("default"):
        typeface = Typeface(map(clean_text, names))
        with rc_context({**_RC_PARAMS, "font.family": typeface.families}):
            yield Chart(typeface)


def panel_side(count: int) -> float:
    """Return a panel's side in inches. Panels are larger when there are few."""
    return WIDTH / min(max(count, 3), _MAX_PANELS_PER_ROW)


def plot_confusion(
    names: Sequence[str], matrices: Sequence[np.ndarray], classes: Sequence[Sequence[str]]
) -> bytes:
    """Draw each name's confusion matrix, from counts of shape [class asked for, class given]."""
    side = panel_side(len(names))
    with new_chart([*names, *(name for own in classes for name in own)]) as chart:
        panels = chart.panels(len(names), side, caption=0.3)
        for axes, name, counts, own in zip(panels, names, matrices, classes, strict=True):
            # Dividing by zero masks a class that was never asked for.
            shares = 100 * np.ma.divide(counts, counts.sum(axis=1, keepdims=True))
            image = axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=100, ec="white", lw=0.5)
            middles, labels = np.arange(len(own)) + 0.5, [chart.label(each, 1.2) for each in own]
            axes.set_xticks(middles, labels, size=9, **(_SLANTED if len(labels[0]) > 2 else {}))
            axes.set_yticks(middles, labels, size=9)
            axes.invert_yaxis()
            axes.set_title(chart.label(name, side - 0.9))
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
            if len(own) <= _MAX_ANNOTATED_CLASSES:
                for (asked, given), share in np.ma.ndenumerate(shares):
                    ink = "white" if share > 55 else "black"
                    place = middles[given], middles[asked]
                    axes.text(*place, f"{share:.0f}", ha="center", va="center", color=ink, size=9)
        if max(map(len, classes)) > _MAX_ANNOTATED_CLASSES:
            chart.figure.colorbar(image, ax=panels, shrink=0.6, label="% of the row")
        chart.figure.supxlabel("Given by the labeller")
        chart.figure.supylabel("Asked for")
        return chart.svg()


def plot_counts(names: Sequence[str], counts: Sequence[np.ndarray]) -> bytes:
    """Draw a stacked bar for each name, from its number of non-empty comments in each case."""
    levels = max(1, *(int(own.max()) for own in counts)) + 1
    shares = np.array([100 * np.bincount(own, minlength=levels) / len(own) for own in counts])
    shades = np.linspace(0.15, 0.85, levels)
    colours = colormaps["Blues"](shades)
    places = np.arange(len(names))
    with new_chart(names) as chart:
        chart.figure.set_size_inches(WIDTH, 1.2 + _BAR_HEIGHT * len(names))
        axes = chart.figure.add_subplot()
        for level, (widths, ends) in enumerate(zip(shares.T, shares.cumsum(1).T, strict=True)):
            bars = axes.barh(places, widths, 0.75, ends - widths, color=colours[level], ec="white")
            labels = [str(level) if width >= _NARROWEST_LABELLED else "" for width in widths]
            ink = "white" if shades[level] > 0.55 else "black"
            axes.bar_label(bars, labels, label_type="center", color=ink)
        axes.set_yticks(places, [chart.label(name, _NAME_WIDTH) for name in names])
        axes.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5), xlabel="Share of cases")
        axes.xaxis.set_major_formatter(PercentFormatter())
        means = axes.secondary_yaxis("right")
        means.set_yticks(places, [f"mean {own.mean():.2f}" for own in counts])
        for each in (axes, means):
            each.tick_params(axis="y", length=0)
            each.spines[["left", "right"]].set_visible(False)
        scale = ScalarMappable(
            BoundaryNorm(np.arange(levels + 1) - 0.5, levels), ListedColormap(colours)
        )
        colorbar = chart.figure.colorbar(
            scale, ax=axes, location="top", shrink=0.4, ticks=MaxNLocator(integer=True), pad=0.02
        )
        colorbar.set_label("Non-empty comments")
        colorbar.minorticks_off()
        return chart.svg()


def plot_scatter(
    names: Sequence[str], points: Sequence[np.ndarray], distances: Sequence[float], uniform: float
) -> bytes:
    """Draw a panel for each name's [comments, 2] points, with all other points in grey."""
    all_x, all_y = np.unique(np.concatenate(points), axis=0).T
    side = panel_side(len(names))
    with new_chart(names) as chart:
        panels = chart.panels(len(names), side, caption=0.5)
        for axes, name, own, distance in zip(panels, names, points, distances, strict=True):
            places, counts = np.unique(own, axis=0, return_counts=True)
            x, y = places.T
            areas = np.minimum(_DOT * counts, _LARGEST_DOT)
            axes.scatter(all_x, all_y, s=_DOT, color=PALE, lw=0, rasterized=True)
            axes.scatter(x, y, s=areas, color=BLUE, lw=0, alpha=0.7, rasterized=True)
            axes.set(xticks=[], yticks=[], title=chart.label(name, side - 0.2))
            axes.set_aspect("equal", adjustable="datalim")
            axes.set_xlabel(f"{distance:.1f}, or {distance / uniform:.2f} of uniform", color=GREY)
            axes.spines[:].set(visible=True, color=PALE)
        return chart.svg()


def plot_tradeoff(
    names: Sequence[str], bleu_self: np.ndarray, bleu_ref: np.ndarray, baseline: Sequence[bool]
) -> bytes:
    """Plot quality against diversity. Each array is [names, 3]: a value and its interval."""
    with new_chart(names) as chart:
        labels = [chart.label(name, _LEGEND_WIDTH) for name in names]
        lines = sum(label.count("\n") + 1 for label in labels)
        chart.figure.set_size_inches(WIDTH, max(4.2, _LINE_HEIGHT * lines))
        axes = chart.figure.add_subplot()
        colours, shapes, points = cycle(_COLOURS), cycle(_SHAPES), []
        for (x, left, right), (y, low, high), hollow in zip(
            bleu_self, bleu_ref, baseline, strict=True
        ):
            colour = GREY if hollow else next(colours)
            axes.plot([left, right], [y, y], [x, x], [low, high], color=colour, lw=1, alpha=0.6)
            face = "white" if hollow else colour
            points += axes.plot(x, y, next(shapes), color=colour, mfc=face, ms=8, zorder=3)
        axes.update_datalim([(0, 0)])
        axes.margins(0.06)
        axes.autoscale_view()
        axes.grid()
        axes.set_xlabel("BLEU_self@1 (further left is more diverse)")
        axes.set_ylabel("BLEU_ref@1 (higher is closer to real comments)")
        # The labels are set afterwards, since a legend drops one that starts with an underscore.
        legend = chart.figure.legend(points, ["x"] * len(points), loc="outside right upper")
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        return chart.svg()
