"""An outcome's rate with and without each itemset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, repeat
from statistics import NormalDist
from typing import Any

import numpy as np

from ufim._analysis.validation import check_level
from ufim._base.checks import check_whole
from ufim._results.itemsets import Itemsets
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, GREY, Axes
from ufim.plot._inputs import check_kind


def contrast(found: Itemsets, n: int = 15, *, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """Plot the outcome's rate where each itemset is present and where it is not, with intervals.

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
    check_kind(found, "the result of ufim.contrast", Itemsets, "other_rate")
    level, shown = check_level(level), _first_rows(found, check_whole("n", n))
    prefixes = [""] * len(shown)
    if "group" in shown.columns:
        prefixes = [f"{group}: " for group in canvas.short_labels(shown.group, 30)]
    captions = list(map(canvas.caption, shown.itemsets, repeat(50), prefixes))
    ax = canvas.axes_with_rows(ax, captions)
    y, n_holding = np.arange(len(shown)), shown.expected_support
    band: dict[str, Any] = {"alpha": 0.3, "linewidth": 7}
    dot: dict[str, Any] = {"markersize": 5, "clip_on": not len(shown)}
    ax.hlines(y, *_wilson(shown.rate, n_holding, level), color=BLUE, **band)
    ax.plot(shown.rate, y, "o", color=BLUE, label="with the itemset", **dot)
    if found.parameters.get("n_strata"):
        label, caveat = "without it, in like strata", " The adjusted rates have none."
    else:
        label, caveat = "without it", ""
        n_lacking = found.source.expected_n_transactions - n_holding
        ax.hlines(y, *_wilson(shown.other_rate, n_lacking, level), color=GREY, **band)
    ax.plot(shown.other_rate, y, "o", color=GREY, label=label, **dot)
    outcome = "the group" if "group" in shown.columns else found.parameters.get("outcome")
    outcome = "the outcome" if outcome is None else outcome
    ax.set_xlabel(f"rate of {canvas.short_labels([outcome], 50)[0]}", **canvas.AS_TEXT)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1) if len(shown) else 1)
    ax.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")
    canvas.legend_above(ax)
    canvas.footnote(
        ax,
        f"{100 * level:g}% Wilson intervals. They assume calibrated probabilities and a random "
        f"sample, and do not allow for the search, which favours high rates.{caveat}",
    )
    canvas.explain_if_empty(ax, found)
    return ax


def _first_rows(found: Itemsets, n: int) -> Itemsets:
    """Choose the first row of each group, then the second, and so on, and keep their order."""
    if "group" not in found.columns:
        return found[:n]
    counters: dict[str, Iterator[int]] = defaultdict(count)
    rank_in_group = [next(counters[group]) for group in found.group]
    return found[np.sort(np.argsort(rank_in_group, kind="stable")[:n])]


def _wilson(rate: np.ndarray, size: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Wilson's interval for each rate, seen in a sample of that size."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = size * rate + z**2 / 2
    half_width = z * np.sqrt(np.maximum(size * rate * (1 - rate), 0) + z**2 / 4)
    return (centre - half_width) / (size + z**2), (centre + half_width) / (size + z**2)
