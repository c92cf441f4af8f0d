"""Plots with a point for each itemset or rule. A few points are numbered, and named below."""

from typing import Any

import numpy as np

from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim._results.rules import Rules
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, ORANGE, Axes, best_rows, check_kind

_KINDS = (True, BLUE, "o", "held"), (False, ORANGE, "X", "missed")  # of point


def rules(found: Rules, n: int = 10_000, *, n_named: int = 5, ax: Axes | None = None) -> Axes:
    """Plot a point for each rule at its support and confidence, coloured by its lift.

    Parameters
    ----------
    found : Rules
    n : int, default 10,000
        The most rules to draw: those with the highest lift.
    n_named : int, default 5
        How many of the highest to number, and spell out under the plot.
    ax : matplotlib.axes.Axes, optional
    """
    check_kind(found, "the Rules of association_rules", Rules)
    best = best_rows(found, found.lift, n)
    named = best[: check_whole("n_named", n_named, least=0)]
    ax = _axes_naming(ax, named, [f", lift {lift:.3g}" for lift in named.lift], (7.5, 4.6))
    ax.set(xlabel="support (share of transactions)", ylabel="confidence")
    ax.grid(alpha=0.3)
    if not len(best):
        return ax if len(found) else canvas.say(ax, found._title())
    drawn = best[::-1]  # the highest lift lies on top
    colours = canvas.colours_for(drawn.lift)
    ax.scatter(drawn.support, drawn.confidence, 20, colours.to_rgba(drawn.lift), zorder=2)
    ax.figure.colorbar(colours, ax=ax, label="lift")
    ax.margins(0.09)
    if len(best) < len(found):
        title = f"The {len(best):,} of {len(found):,} rules with the highest lift"
        ax.set_title(title, fontsize="medium")
    _number_points(ax, named.support, named.confidence)
    return ax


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
    shown = best_rows(checked, checked.expected_support, n)
    # A miss is measured in widths of its interval.
    errors = abs(shown.true_count - shown.expected_support) / (shown.high - shown.low + 1)
    errors[shown.held] = np.nan
    named = best_rows(shown, errors, n)[: check_whole("n_named", n_named, least=0)]
    level = f"{100 * checked.parameters['level']:g}%"
    note = f"If the probabilities are calibrated and the items independent, {level} or more of the "
    note += "intervals are expected to hold the true count."
    if n < len(checked):
        note += f" Only the {len(shown):,} commonest are drawn."
    facts = [f": {row.true_count:,} against {row.low:,} to {row.high:,}" for row in named]
    ax = _axes_naming(ax, named, facts, (6.5, 6), note)
    _number_points(ax, named.expected_support, named.true_count)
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
    return ax if len(checked) else canvas.say(ax, checked._title())


def _axes_naming(ax: Axes | None, named: Any, facts: list[str], size: Any, *notes: str) -> Axes:
    """Return axes of a width and height, whose footnote numbers some rows and a fact about each."""
    lines = [f"{i + 1}. {text}{facts[i]}" for i, text in enumerate(canvas.captions(named))]
    ax = canvas.axes_for(ax, size[1] + 0.14 * sum(1 + len(line) // 90 for line in lines), size[0])
    canvas.footnote(ax, *notes, *lines)
    return ax


def _number_points(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Number some points from 1. They may share a place, so each number has its own direction."""
    pointer = {"arrowstyle": "-", "color": GREY, "linewidth": 0.7, "shrinkA": 0}
    style: Any = {"ha": "center", "va": "center", "size": "small", "textcoords": "offset points"}
    if not len(x):
        return
    # The directions go round in the order in which the points surround their centre.
    angles = np.arctan2(*((axis - axis.mean()) / (axis.std() or 1) for axis in (y, x)))
    directions = angles.min() + 2 * np.pi * angles.argsort().argsort() / len(x)
    for number, point in enumerate(zip(x, y, strict=True), 1):
        offset = 20 * np.cos(directions[number - 1]), 20 * np.sin(directions[number - 1])
        ax.annotate(str(number), point, offset, arrowprops=pointer, **style)
