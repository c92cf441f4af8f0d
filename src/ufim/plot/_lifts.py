"""A forest plot: each row's lift, with its interval."""

from __future__ import annotations

import numpy as np

from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, ORANGE, Axes
from ufim.plot._inputs import check_kind, first_rows

_MOST_RANGE = 1000  # of the axis, on either side of 1, so that a lift near 0 does not take it all


def lifts(found: Itemsets | Rules, n: int = 15, *, ax: Axes | None = None) -> Axes:
    """Plot each row's lift with its interval: that of the scores, and any estimated true one.

    Parameters
    ----------
    found : Itemsets or Rules
        From `ufim.surprising`, `ufim.contrast` or `ufim.significance`, or from `ufim.estimate`.
    n : int, default 15
        How many to show, from the first row that has a lift. Several groups share them equally.
    ax : matplotlib.axes.Axes, optional
    """
    is_estimated = "true_lift" in getattr(found, "columns", ())
    wanted = "findings, or the result of ufim.significance or ufim.estimate"
    check_kind(found, wanted, Itemsets | Rules, "true_lift" if is_estimated else "lift_low")
    shown = first_rows(found[~np.isnan(found.lift)], check_whole("n", n))
    ax = canvas.axes_with_rows(ax, shown)
    series, notes = [("lift", BLUE, "of the scores")], []
    if "lift_low" in found.columns:
        notes.append("The 95% intervals of the scores' lifts do not allow for the search.")
    if is_estimated:
        series.append(("true_lift", ORANGE, "true, estimated"))
        level, size = 100 * found.parameters["level"], found.parameters["n_labelled"]
        notes.append(f"The true lifts have {level:g}% intervals, from {size:,} labelled rows.")

    # Each series has three rows: the lifts, and the ends of their intervals, if it has those.
    ends = np.array([
        [shown.columns.get(name + end, shown.lift) for end in ("", "_low", "_high")]
        for name, *_ in series
    ])  # fmt: skip
    drawn = ends[(ends > 1 / _MOST_RANGE) & np.isfinite(ends)]
    left, right = drawn.min(initial=1) / 1.2, drawn.max(initial=1) * 1.2
    for place, (_, colour, label) in enumerate(series):
        values, *interval = ends[place].clip(left, right)
        canvas.mark_rows(ax, values, interval, colour, label, 0.3 * place - 0.15 * is_estimated)
    if ((ends < left) | (ends > right)).any():
        notes.append("Marks that touch an edge go on beyond it.")
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set(xscale="log", xlim=(left, right), xlabel="lift (1 is chance)")
    canvas.round_log_ticks(ax.xaxis, left, right)
    return canvas.finish_rows(ax, shown, " ".join(notes))
