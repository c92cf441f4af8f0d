"""The itemsets with the most support."""

from __future__ import annotations

import numpy as np

from ufim._analysis.validation import check_level, support_intervals
from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.largest import largest
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, INK, PALE, Axes
from ufim.plot._inputs import check_kind


def top_itemsets(
    itemsets: Itemsets,
    n: int = 15,
    *,
    level: float = 0.9,
    n_jobs: int | None = -1,
    ax: Axes | None = None,
) -> Axes:
    """Plot the itemsets with the most support, each with an exact interval.

    Parameters
    ----------
    itemsets : Itemsets
    n : int, default 15
        How many to show, by probabilistic support, or by expected support under that measure.
    level : float, default 0.9
        The support lies in its interval with at least this probability, if the data's
        probabilities are calibrated and its model is right.
    n_jobs : int, default -1
        Threads, as for `ufim.mine`.
    ax : matplotlib.axes.Axes, optional
    """
    check_kind(itemsets, "a miner's Itemsets", Itemsets)
    best = itemsets._take(largest(itemsets[itemsets._ranking], check_whole("n", n)))
    low, high = support_intervals(best, check_level(level), n_jobs)
    ax = canvas.axes_with_rows(ax, canvas.captions(best))
    y = np.arange(len(best))
    ax.hlines(y, low, high, color=PALE, linewidth=7, label=f"{100 * level:g}% interval")
    ax.plot(best.expected_support, y, "o", color=BLUE, markersize=5, label="expected support")
    if best.probabilistic_support is not None:
        ax.plot(best.probabilistic_support, y, "|", color=INK, label="probabilistic support")
    ax.set_xlabel("support (transactions)")
    canvas.legend_above(ax)
    canvas.footnote(ax, canvas.assumptions(itemsets.source))
    canvas.explain_if_empty(ax, itemsets)
    return ax
