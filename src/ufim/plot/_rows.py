"""Plots with a row for each itemset or rule, which has dots and their intervals."""

from collections import defaultdict
from itertools import count
from statistics import NormalDist
from typing import Any

import numpy as np

from ufim._analysis.validation import check_level, support_intervals
from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, INK, ORANGE, Axes, best_rows, check_kind

_ON_MEANS = "The search favours extreme means. Measure them again on new rows with ufim.evaluate."
_MOST_RANGE = 1000  # of the axis, on either side of 1, so that a lift near 0 does not take it all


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
    best = best_rows(itemsets, itemsets[itemsets._ranking], n)
    ends = support_intervals(best, check_level(level), n_jobs)
    ax = _axes_with_rows(ax, best)
    label = f"expected support, with {100 * level:g}% interval"
    _mark(ax, best.expected_support, ends, BLUE, label)
    if (supports := best.probabilistic_support) is not None:
        ax.plot(supports, range(len(best)), "|", color=INK, label="probabilistic support")
    ax.set_xlabel("support (transactions)")
    return _finish_rows(ax, best, canvas.assumptions(itemsets.source))


def contrast(found: Itemsets, n: int = 15, *, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """Plot the outcome's rate where each itemset is present and where it is not, with intervals.

    A numeric outcome has its means instead, without intervals.

    Parameters
    ----------
    found : Itemsets
        From `ufim.contrast`. With strata, the rate without an itemset is adjusted to the strata
        of the transactions with it, and has no interval.
    n : int, default 15
        How many to show, from the first row on. Several groups share them equally.
    level : float, default 0.9
        Of Wilson's intervals, which take the expected supports for sample sizes.
    ax : matplotlib.axes.Axes, optional
    """
    name = "mean" if "mean" in getattr(found, "columns", ()) else "rate"
    check_kind(found, "the result of ufim.contrast", Itemsets, f"other_{name}")
    level, shown = check_level(level), _first_rows(found, n)
    own, other, n_holding = shown[name], shown[f"other_{name}"], shown.expected_support
    has_strata, is_rate = found.parameters.get("n_strata"), name == "rate"
    own_ends = _wilson(own, n_holding, level) if is_rate else None
    # The contrast left out the rows without an outcome. A stored result does not know them.
    known = found._variables["outcome"].is_known.mean() if found._variables.get("outcome") else 1
    n_lacking = known * found.source.expected_n_transactions - n_holding
    other_ends = _wilson(other, n_lacking, level) if is_rate and not has_strata else None

    ax = _axes_with_rows(ax, shown)
    _mark(ax, own, own_ends, BLUE, "with the itemset")
    _mark(ax, other, other_ends, GREY, "without it, in like strata" if has_strata else "without it")
    outcome = "the group" if "group" in shown.columns else found.parameters.get("outcome")
    outcome = "the outcome" if outcome is None else outcome
    ax.set_xlabel(f"{name} of {canvas.short_labels([outcome], 50)[0]}", **canvas.AS_TEXT)
    if not is_rate:
        ax.hlines(range(len(shown)), own, other, color=GREY, linewidth=0.8)
        return _finish_rows(ax, shown, _ON_MEANS)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1) if len(shown) else 1)
    ax.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")
    note = f"{100 * level:g}% Wilson intervals. They assume calibrated probabilities and "
    note += "independent rows, and do not allow for the search, which favours extreme rates."
    if has_strata:
        note += " The adjusted rates have none."
    return _finish_rows(ax, shown, note)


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
    shown = _first_rows(found[~np.isnan(found.lift)], n)
    ax = _axes_with_rows(ax, shown)
    series, notes = [("lift", BLUE, "of the scores")], []
    if "lift_low" in found.columns:
        notes.append("The 95% intervals of the scores' lifts do not allow for the search.")
    if is_estimated:
        series.append(("true_lift", ORANGE, "true, estimated"))
        level, size = 100 * found.parameters["level"], found.parameters["n_labelled"]
        notes.append(f"The true lifts have {level:g}% intervals, from {size:,} labelled rows.")

    # Each series has three rows: the lifts, and the ends of their intervals, if it has those.
    names = [(name, f"{name}_low", f"{name}_high") for name, *_ in series]
    ends = np.array([[shown.columns.get(name, shown.lift) for name in three] for three in names])
    drawn = ends[(ends > 1 / _MOST_RANGE) & np.isfinite(ends)]
    left, right = drawn.min(initial=1) / 1.2, drawn.max(initial=1) * 1.2
    for place, (_, colour, label) in enumerate(series):
        values, *interval = ends[place].clip(left, right)
        _mark(ax, values, interval, colour, label, 0.3 * place - 0.15 * is_estimated)
    if ((ends < left) | (ends > right)).any():
        notes.append("Marks that touch an edge go on beyond it.")
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set(xscale="log", xlim=(left, right), xlabel="lift (1 is chance)")
    canvas.round_log_ticks(ax.xaxis, left, right)
    return _finish_rows(ax, shown, " ".join(notes))


def _wilson(rate: np.ndarray, size: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Wilson's interval for each rate, seen in a sample of that size."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = size * rate + z**2 / 2
    half_width = z * np.sqrt(np.maximum(size * rate * (1 - rate), 0) + z**2 / 4)
    return (centre - half_width) / (size + z**2), (centre + half_width) / (size + z**2)


def _first_rows(found: Any, n: int) -> Any:
    """Choose the first row of each group, then the second, and so on, and keep their order."""
    if "group" not in found.columns:
        return found[: check_whole("n", n)]
    counters: dict[str, Any] = defaultdict(count)
    rank_in_group = [next(counters[group]) for group in found.group]
    return found[np.sort(np.argsort(rank_in_group, kind="stable")[: check_whole("n", n)])]


def _axes_with_rows(ax: Axes | None, shown: Any) -> Axes:
    """Return axes with a result's captioned rows at y = 0, 1, ..., from the top down."""
    texts = canvas.captions(shown)
    n_breaks = max((text.count("\n") for text in texts), default=0)
    height = 1.6 + (0.3 + 0.2 * n_breaks) * max(len(texts), 3)
    ax = canvas.axes_for(ax, height, 10 if max(map(len, texts), default=0) > 35 else 7.5)
    ax.set_yticks(np.arange(len(texts)), texts, **canvas.AS_TEXT)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    return ax


def _mark(ax: Axes, values: Any, ends: Any, colour: str, label: str, shift: float = 0) -> None:
    """Draw a dot on each row, and a band between the low and high `ends`, unless those are None."""
    y = np.arange(len(values)) + shift
    if ends is not None:
        ax.hlines(y, *ends, color=colour, alpha=0.3, linewidth=6)
    # A dot may lie on the frame. With no dot, an unclipped line would upset the layout.
    ax.plot(values, y, "o", color=colour, ms=5, label=label, zorder=3, clip_on=not len(y))


def _finish_rows(ax: Axes, shown: Any, note: str) -> Axes:
    """Add the legend and the footnote to axes with rows, and return them."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize="small", frameon=False)
    canvas.footnote(ax, note)
    return ax if len(shown) else canvas.say(ax, shown._title())
