"""An outcome's rate, or its mean, with and without each itemset."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from ufim._analysis.validation import check_level
from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, Axes
from ufim.plot._inputs import check_kind, first_rows

_ON_MEANS = "The search favours extreme means. Measure them again on new rows with ufim.evaluate."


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
    level, shown = check_level(level), first_rows(found, check_whole("n", n))
    own, other, n_holding = shown[name], shown[f"other_{name}"], shown.expected_support
    has_strata, is_rate = found.parameters.get("n_strata"), name == "rate"
    own_ends = _wilson(own, n_holding, level) if is_rate else None
    n_lacking = _n_with_outcome(found) - n_holding
    other_ends = _wilson(other, n_lacking, level) if is_rate and not has_strata else None

    ax = canvas.axes_with_rows(ax, shown)
    canvas.mark_rows(ax, own, own_ends, BLUE, "with the itemset")
    label = "without it, in like strata" if has_strata else "without it"
    canvas.mark_rows(ax, other, other_ends, GREY, label)
    outcome = "the group" if "group" in shown.columns else found.parameters.get("outcome")
    outcome = "the outcome" if outcome is None else outcome
    ax.set_xlabel(f"{name} of {canvas.short_labels([outcome], 50)[0]}", **canvas.AS_TEXT)
    if not is_rate:
        ax.hlines(range(len(shown)), own, other, color=GREY, linewidth=0.8)
        return canvas.finish_rows(ax, shown, _ON_MEANS)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1) if len(shown) else 1)
    ax.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")
    note = (
        f"{100 * level:g}% Wilson intervals. They assume calibrated probabilities and "
        "independent rows, and do not allow for the search, which favours extreme rates."
    )
    if has_strata:
        note += " The adjusted rates have none."
    return canvas.finish_rows(ax, shown, note)


def _n_with_outcome(found: Any) -> float:
    """Return the expected number of transactions that the contrast did not leave out."""
    outcome = found._variables.get("outcome")  # which a stored result lacks
    share = 1 if outcome is None else outcome.is_known.mean()
    return float(share * found.source.expected_n_transactions)


def _wilson(rate: np.ndarray, size: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Wilson's interval for each rate, seen in a sample of that size."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = size * rate + z**2 / 2
    half_width = z * np.sqrt(np.maximum(size * rate * (1 - rate), 0) + z**2 / 4)
    return (centre - half_width) / (size + z**2), (centre + half_width) / (size + z**2)
