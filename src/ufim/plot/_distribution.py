"""The distribution of one itemset's support."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.evaluation import evaluate
from ufim._results.itemsets import Itemsets
from ufim._results.row import labels_of
from ufim._results.source import in_memory
from ufim._search.options import DEFAULTS
from ufim._stats import distribution
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, INK, ORANGE, PALE, Axes
from ufim.plot._inputs import source_of

_BELOW_LEGEND = 0.77  # of the axes' height
_VISIBLE_MASS = 1e-4  # of the mode's


def support_distribution(
    data: Any,
    itemset: Iterable[Hashable] | Hashable,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    tau: float | None = None,
    n_jobs: int | None = -1,
    ax: Axes | None = None,
) -> Axes:
    """Plot the exact distribution of an itemset's support, with the normal curve.

    Parameters
    ----------
    data : Itemsets, Database, or what Database takes
        A result lends its threshold and `tau` as defaults.
    itemset : iterable of labels, one label, or a row of a result
        It need not be frequent.
    min_support, min_count : optional
        The threshold, as for `ufim.mine`. The mass that reaches it is shaded.
    tau : float, default 0.9
        The probabilistic support at this probability is marked.
    n_jobs : int, default -1
        Threads, as for `ufim.mine`.
    ax : matplotlib.axes.Axes, optional
    """
    db = in_memory(source_of(data), "this plot")
    defaults = data.parameters if isinstance(data, Itemsets) else {}
    if min_support is None and min_count is None and defaults.get("min_count"):
        min_count = math.ceil(defaults["min_count"])
    if tau is None:
        tau = defaults.get("tau") or DEFAULTS["tau"]
    labels = labels_of(itemset)
    found = evaluate(db, [labels], min_support, min_count=min_count, tau=tau, n_jobs=n_jobs)
    row, threshold = found[0], found.parameters.get("min_count")

    mass = distribution.support_distribution(db.probabilities(labels))
    visible = np.flatnonzero(mass >= mass.max() * _VISIBLE_MASS)
    counts = np.arange(visible[0], visible[-1] + 1)
    edges = np.append(counts, counts[-1] + 1) - 0.5
    ax = canvas.axes_for(ax, 4.4)
    ax.stairs(mass[counts], edges, fill=True, color=PALE, label="exact distribution")
    if threshold is not None:
        label = f"P(support ≥ {threshold:,}) {_probability(row.frequentness)}"
        ax.stairs(mass[counts] * (counts >= threshold), edges, fill=True, color=BLUE, label=label)
        label = f"minimum support {threshold:,}"
        ax.axvline(threshold - 0.5, ymax=_BELOW_LEGEND, color=INK, linewidth=1, label=label)
    label = f"probabilistic support {row.probabilistic_support:,} at τ = {tau:.10g}"
    support = row.probabilistic_support or 0
    ax.axvline(support, ymax=_BELOW_LEGEND, color=INK, linestyle=":", label=label)
    if row.variance > 0:
        x = np.linspace(edges[0], edges[-1], 400)
        exponent = -((x - row.expected_support) ** 2) / (2 * row.variance)
        density = np.exp(exponent) / math.sqrt(2 * math.pi * row.variance)
        ax.plot(x, density, color=ORANGE, label="normal approximation")
    ax.set(xlabel="support (transactions)", ylabel="probability", ylim=(0, 1.45 * mass.max()))
    ax.locator_params(axis="x", integer=True)
    ax.set_title(canvas.caption(row.items, 60), **canvas.AS_TEXT)
    ax.legend(loc="upper center", ncols=2, fontsize="small", frameon=False)
    canvas.footnote(ax, canvas.assumptions(db))
    return ax


def _probability(p: float | None) -> str:
    """Return "= " and four digits, or a bound where they would round to a certainty."""
    return "> 0.9999" if p is not None and 0.9999 < p < 1 else f"= {p:.4g}"
