"""The sentiment asked for against the sentiment given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kibitz.plots.charts import new_chart, panel_side

_MOST_CLASSES_WITH_FIGURES = 5
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


def plot_confusion(
    names: Sequence[str], matrices: Sequence[np.ndarray], classes: Sequence[Sequence[str]]
) -> bytes:
    """Each name has a matrix of counts, [asked for, given], and the names of its classes."""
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
            if len(own) <= _MOST_CLASSES_WITH_FIGURES:
                for (asked, given), share in np.ma.ndenumerate(shares):
                    ink = "white" if share > 55 else "black"
                    place = middles[given], middles[asked]
                    axes.text(*place, f"{share:.0f}", ha="center", va="center", color=ink, size=9)
        if max(map(len, classes)) > _MOST_CLASSES_WITH_FIGURES:
            chart.figure.colorbar(image, ax=panels, shrink=0.6, label="% of the row")
        chart.figure.supxlabel("Given by the labeller")
        chart.figure.supylabel("Asked for")
        return chart.svg()
