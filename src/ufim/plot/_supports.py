"""Plots that help to choose a threshold: one support's distribution, and numbers of itemsets."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ufim._analysis.evaluation import evaluate
from ufim._analysis.mining import count, mine
from ufim._results.itemsets import Itemsets
from ufim._results.row import Labels, labels_of
from ufim._results.source import in_memory
from ufim._search.options import DEFAULTS, TargetName
from ufim._stats import distribution
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import BLUE, INK, ORANGE, PALE, Axes, source_of

_BELOW_LEGEND = 0.77  # of the axes' height
_VISIBLE_MASS = 1e-4  # of the mode's
_MOST_ITEMSETS_BY_DEFAULT = 50_000
_N_THRESHOLDS = 12


def support_distribution(
    data: Any,
    itemset: Labels,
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
        # Four digits must not round to a certainty.
        value = "> 0.9999" if 0.9999 < row.frequentness < 1 else f"= {row.frequentness:.4g}"
        label = f"P(support ≥ {threshold:,}) {value}"
        ax.stairs(mass[counts] * (counts >= threshold), edges, fill=True, color=BLUE, label=label)
        label = f"minimum support {threshold:,}"
        ax.axvline(threshold - 0.5, ymax=_BELOW_LEGEND, color=INK, linewidth=1, label=label)
    label = f"probabilistic support {row.probabilistic_support:,} at τ = {tau:.10g}"
    ax.axvline(row.probabilistic_support, ymax=_BELOW_LEGEND, color=INK, linestyle=":", label=label)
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


def itemset_counts(
    data: Any,
    min_counts: Iterable[float] | None = None,
    *,
    targets: Sequence[TargetName] = ("frequent", "closed", "maximal"),
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot how many itemsets each threshold gives.

    Parameters
    ----------
    data : Database, or what Database takes
    min_counts : iterable of numbers, optional
        The thresholds, in transactions. By default there are twelve, from the strongest itemset's
        support down to where there are about 50,000 frequent itemsets.
    targets : sequence of {"frequent", "closed", "maximal"}
        One line is drawn for each.
    ax : matplotlib.axes.Axes, optional
    **options
        For `ufim.count`, such as `tau`, `measure`, `max_len` and `n_jobs`.
    """
    db = in_memory(source_of(data), "this plot")
    thresholds = _thresholds(db, options) if min_counts is None else sorted(min_counts)
    chosen: Any = [targets] if isinstance(targets, str) else list(targets)
    lines = [[count(db, min_count=t, target=x, **options) for t in thresholds] for x in chosen]
    ax = canvas.axes_for(ax, 4.2)
    # Lines often coincide, so each is thinner than the one beneath it.
    for i, counts in enumerate(lines):
        ax.plot(thresholds, counts, "o-", linewidth=3 / (i + 1), ms=16 / (i + 2), label=chosen[i])
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    if thresholds and thresholds[-1] > canvas.RANGE_FOR_LOG_AXES * thresholds[0]:
        ax.set_xscale("log")
    ax.set(xlabel="min_count (transactions)", ylabel="itemsets", ylim=(0, None))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def _thresholds(db: Any, options: dict[str, Any]) -> list[float]:
    """Spread thresholds between the supports of the first and the last of the best itemsets."""
    best = mine(db, top_k=_MOST_ITEMSETS_BY_DEFAULT, **options)
    supports = best[best._ranking]
    if len(best) == _MOST_ITEMSETS_BY_DEFAULT:
        supports = supports[supports > supports[-1]]  # any number may tie with the last
    if not len(supports):
        raise ValueError("this data suggests no range of thresholds; give min_counts")
    steps = np.geomspace(supports[-1], supports[0], _N_THRESHOLDS)
    return np.unique(steps if supports.dtype.kind == "f" else steps.round().astype(int)).tolist()
