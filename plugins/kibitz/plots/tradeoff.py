"""Quality against diversity."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import colormaps

from kibitz.plots.charts import GREY, WIDTH, new_chart

# The two cycles differ in length, so that a pair of colour and shape is slow to come again.
_COLOURS = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
_SHAPES = "osD^vP<X"
_LEGEND_WIDTH, _LINE_HEIGHT = 2.6, 0.26


def plot_tradeoff(
    names: Sequence[str], sameness: np.ndarray, quality: np.ndarray, baseline: Sequence[bool]
) -> bytes:
    """`sameness` and `quality` are [names, 3]: a value, and the ends of its interval."""
    with new_chart(names) as chart:
        labels = [chart.label(name, _LEGEND_WIDTH) for name in names]
        lines = sum(label.count("\n") + 1 for label in labels)
        chart.figure.set_size_inches(WIDTH, max(4.2, _LINE_HEIGHT * lines))
        axes = chart.figure.add_subplot()
        colours, shapes, points = cycle(_COLOURS), cycle(_SHAPES), []
        for (x, left, right), (y, low, high), hollow in zip(
            sameness, quality, baseline, strict=True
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
        # Named afterwards, since a legend drops a label that starts with an underscore.
        legend = chart.figure.legend(points, ["x"] * len(points), loc="outside right upper")
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        return chart.svg()
