"""True counts against those that the probabilities predict."""

from __future__ import annotations

from typing import Any

import numpy as np

from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.largest import largest
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, ORANGE, Axes
from ufim.plot._inputs import check_kind

_KINDS = (True, BLUE, "o", "held"), (False, ORANGE, "X", "missed")  # of point


def validation(
    checked: Itemsets | Rules, n: int = 2_000, *, n_named: int = 5, ax: Axes | None = None
) -> Axes:
    """Plot each itemset's true count against its expected support, with the predicted interval.

    Parameters
    ----------
    checked : Itemsets or Rules
        From `ufim.validate`.
    n : int, default 2,000
        The most itemsets to draw: those with the most expected support. The legend counts all.
    n_named : int, default 5
        How many of the worst misses to number, and spell out under the plot.
    ax : matplotlib.axes.Axes, optional
    """
    check_kind(checked, "the result of ufim.validate", Itemsets | Rules, "held")
    shown = checked._take(largest(checked.expected_support, check_whole("n", n)))
    # A miss is measured in widths of its interval.
    errors = abs(shown.true_count - shown.expected_support) / (shown.high - shown.low + 1)
    worst = largest(errors, n, ~shown.held)
    named: Any = shown._take(worst[: check_whole("n_named", n_named, least=0)])
    level = f"{100 * checked.parameters['level']:g}%"
    note = (
        f"If the probabilities are calibrated and the items independent, {level} or more of the "
        "intervals are expected to hold the true count."
    )
    if n < len(checked):
        note += f" Only the {len(shown):,} commonest are drawn."
    facts = [f": {row.true_count:,} against {row.low:,} to {row.high:,}" for row in named]
    ax = canvas.axes_naming(ax, named, facts, (6.5, 6), note)
    canvas.number_points(ax, named.expected_support, named.true_count)
    ax.margins(0.08)
    size = np.clip(60 / np.sqrt(len(shown) + 1), 1.5, 5)  # so that a crowd can be seen through
    for is_held, colour, marker, verb in _KINDS:
        rows = shown[shown.held == is_held]
        label = f"{verb}: {np.count_nonzero(checked.held == is_held):,} of {len(checked):,}"
        ax.vlines(rows.expected_support, rows.low, rows.high, color=colour, alpha=0.3, linewidth=2)
        ax.plot(rows.expected_support, rows.true_count, marker, color=colour, ms=size, label=label)
    if len(shown):
        counts = np.r_[shown.low, shown.high, shown.true_count, shown.expected_support]
        low, high = counts.min(), counts.max(initial=1)
        if high > canvas.RANGE_FOR_LOG_AXES * max(shown.expected_support.min(), 1):
            ax.set_xscale("symlog", linthresh=1, linscale=0.3)
            ax.set_yscale("symlog", linthresh=1, linscale=0.3)
        ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, zorder=0)
    ax.set(xlabel="expected support (transactions)", ylabel="true count")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.yaxis.set_major_formatter("{x:,.10g}")
    ax.legend(title=f"The {level} interval", loc="upper left", fontsize="small")
    canvas.explain_if_empty(ax, checked)
    return ax
