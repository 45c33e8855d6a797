"""How many of a case's comments are not empty, after Figure 3 of the So-TVAE paper."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kibitz.plots.charts import WIDTH, new_chart

_NAME_WIDTH, _BAR_HEIGHT = 2.6, 0.4  # inches
_NARROWEST_LABELLED = 4  # percent


def plot_counts(names: Sequence[str], counts: Sequence[np.ndarray]) -> bytes:
    """`counts` holds, for each name, the number of non-empty comments in each case."""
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
        key = chart.figure.colorbar(
            scale, ax=axes, location="top", shrink=0.4, ticks=MaxNLocator(integer=True), pad=0.02
        )
        key.set_label("Non-empty comments")
        key.minorticks_off()
        return chart.svg()
