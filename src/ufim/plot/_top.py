"""The itemsets with the most support."""

from __future__ import annotations

from ufim._analysis.validation import check_level, support_intervals
from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.largest import largest
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, INK, Axes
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
    ends = support_intervals(best, check_level(level), n_jobs)
    ax = canvas.axes_with_rows(ax, best)
    label = f"expected support, with {100 * level:g}% interval"
    canvas.mark_rows(ax, best.expected_support, ends, BLUE, label)
    if best.probabilistic_support is not None:
        label = "probabilistic support"
        ax.plot(best.probabilistic_support, range(len(best)), "|", color=INK, label=label)
    ax.set_xlabel("support (transactions)")
    return canvas.finish_rows(ax, best, canvas.assumptions(itemsets.source))
