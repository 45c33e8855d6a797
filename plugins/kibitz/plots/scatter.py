"""Comments on a plane, as in Figure 4 of the So-TVAE paper."""

from collections.abc import Sequence

import numpy as np

from kibitz.plots.charts import BLUE, GREY, PALE, new_chart, panel_side

_DOT, _LARGEST_DOT = 7, 500  # areas, in square points


def plot_scatter(
    names: Sequence[str], points: Sequence[np.ndarray], distances: Sequence[float], uniform: float
) -> bytes:
    """A panel for each name's [comments, 2] points, over those of all the others."""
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
