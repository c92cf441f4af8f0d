"""Plots of supports and thresholds. They need matplotlib, the ``plot`` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ufim._analysis.evaluation import evaluate
from ufim._analysis.mining import count, mine
from ufim._data.database import Database, as_database
from ufim._results.itemsets import Itemsets, labels_of
from ufim._stats import distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["itemset_counts", "support_distribution", "top_itemsets"]

_BLUE, _PALE, _ORANGE, _INK = "#2f6db5", "#bccbdd", "#d9731a", "#222222"
_BELOW_LEGEND = 0.77  # of the axes' height
_VISIBLE_MASS = 1e-4  # of the mode's
_MOST_ITEMSETS_BY_DEFAULT = 50_000


def support_distribution(
    data: Any,
    itemset: Iterable[Hashable] | Hashable,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    tau: float | None = None,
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
    ax : matplotlib.axes.Axes, optional
    """
    db = _database(data)
    defaults = data.parameters if isinstance(data, Itemsets) else {}
    if min_support is None and min_count is None and defaults.get("min_count"):
        min_count = math.ceil(defaults["min_count"])
    tau = (defaults.get("tau") or 0.9) if tau is None else tau
    labels = labels_of(itemset)
    found = evaluate(db, [labels], min_support=min_support, min_count=min_count, tau=tau)
    row, threshold = found[0], found.parameters.get("min_count")

    mass = distribution.support_distribution(db.probabilities(labels))
    visible = np.flatnonzero(mass >= mass.max() * _VISIBLE_MASS)
    counts = np.arange(visible[0], visible[-1] + 1)
    edges = np.append(counts, counts[-1] + 1) - 0.5
    ax = _axes(ax, 4.2)
    ax.stairs(mass[counts], edges, fill=True, color=_PALE, label="exact distribution")
    if threshold is not None:
        label = f"P(support ≥ {threshold:,}) {_probability(row.frequentness)}"
        ax.stairs(mass[counts] * (counts >= threshold), edges, fill=True, color=_BLUE, label=label)
        label = f"minimum support {threshold:,}"
        ax.axvline(threshold - 0.5, ymax=_BELOW_LEGEND, color=_INK, linewidth=1, label=label)
    label = f"probabilistic support {row.probabilistic_support:,} at τ = {tau:.10g}"
    support = row.probabilistic_support or 0
    ax.axvline(support, ymax=_BELOW_LEGEND, color=_INK, linestyle=":", label=label)
    if row.variance > 0:
        x = np.linspace(edges[0], edges[-1], 400)
        exponent = -((x - row.expected_support) ** 2) / (2 * row.variance)
        density = np.exp(exponent) / math.sqrt(2 * math.pi * row.variance)
        ax.plot(x, density, color=_ORANGE, label="normal approximation")
    ax.set(xlabel="support (transactions)", ylabel="probability", ylim=(0, 1.45 * mass.max()))
    ax.locator_params(axis="x", integer=True)
    ax.set_title(_caption(row.items, 60), parse_math=False, usetex=False)
    ax.legend(loc="upper center", ncols=2, fontsize="small", frameon=False)
    return ax


def top_itemsets(
    itemsets: Itemsets, n: int = 15, *, level: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Plot the itemsets with the most support, each with an exact interval.

    Parameters
    ----------
    itemsets : Itemsets
    n : int, default 15
        How many to show, by probabilistic support, or by expected support under that measure.
    level : float, default 0.9
        The support lies in its interval with at least this probability.
    ax : matplotlib.axes.Axes, optional
    """
    if not isinstance(itemsets, Itemsets):
        raise TypeError(f"top_itemsets takes a miner's Itemsets, not a {type(itemsets).__name__}")
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1 (0.9 for 90%), not {level!r}")
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n!r}")
    db = _database(itemsets)
    best = itemsets.sort_by(itemsets._ranking, descending=True).head(n)
    sets = list(best.itemsets)
    low, high = (
        evaluate(db, sets, tau=tau)["probabilistic_support"]
        for tau in ((1 + level) / 2, (1 - level) / 2)
    )
    y = np.arange(len(best))
    captions = [_caption(items, 50) for items in sets]
    n_breaks = max((caption.count("\n") for caption in captions), default=0)
    ax = _axes(ax, 1.2 + (0.3 + 0.2 * n_breaks) * len(best), 10 if n_breaks else 7.5)
    ax.hlines(y, low, high, color=_PALE, linewidth=7, label=f"{100 * level:g}% interval")
    ax.plot(best.expected_support, y, "o", color=_BLUE, markersize=5, label="expected support")
    if best.probabilistic_support is not None:
        ax.plot(best.probabilistic_support, y, "|", color=_INK, label="probabilistic support")
    ax.set_yticks(y, captions, parse_math=False, usetex=False)
    ax.set(xlabel="support (transactions)", ylim=(max(len(best), 1) - 0.4, -0.6))
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize="small", frameon=False)
    return ax


def itemset_counts(
    data: Any,
    min_counts: Iterable[float] | None = None,
    *,
    targets: Sequence[str] = ("frequent", "closed", "maximal"),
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
        For `ufim.count`, such as `tau`, `measure` and `max_len`.
    """
    db = _database(data)
    thresholds = _thresholds(db, options) if min_counts is None else sorted(min_counts)
    lines = {
        target: [count(db, min_count=t, target=target, **options) for t in thresholds]
        for target in ([targets] if isinstance(targets, str) else targets)
    }
    ax = _axes(ax, 4.2)
    # Lines often coincide, so each is thinner than the one beneath it.
    for i, (target, counts) in enumerate(lines.items()):
        ax.plot(
            thresholds,
            counts,
            "o-",
            linewidth=3 / (i + 1),
            markersize=8 / (1 + i / 2),
            label=target,
        )
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    if thresholds and thresholds[-1] > 30 * thresholds[0]:
        ax.set_xscale("log")
    ax.set(xlabel="min_count (transactions)", ylabel="itemsets", ylim=(0, None))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def _thresholds(db: Database, options: dict[str, Any]) -> list[float]:
    best = mine(db, top_k=_MOST_ITEMSETS_BY_DEFAULT, **options)
    supports = best[best._ranking]
    if len(best) == _MOST_ITEMSETS_BY_DEFAULT:
        supports = supports[supports > supports[-1]]  # any number may tie with the last
    if not len(supports):
        raise ValueError("this data suggests no range of thresholds; give min_counts")
    steps = np.geomspace(supports[-1], supports[0], 12)
    return np.unique(steps if supports.dtype.kind == "f" else steps.round().astype(int)).tolist()


def _database(data: Any) -> Database:
    if not isinstance(data, Itemsets):
        return as_database(data)
    if not isinstance(data.source, Database):
        raise TypeError("plots need the transactions in one Database, and these are partitioned")
    return data.source


def _axes(ax: Axes | None, height: float, width: float = 7.5) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("plots need matplotlib: pip install matplotlib") from error
    ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _caption(items: tuple[Any, ...], width: int) -> str:
    import textwrap

    from ufim._results.output.escaping import shown_label

    text = "{" + ", ".join(map(shown_label, items)) + "}"
    return textwrap.fill(text, width, max_lines=4, placeholder=" ...}")


def _probability(p: float | None) -> str:
    """Four digits that never round to a certainty."""
    return "> 0.9999" if p is not None and 0.9999 < p < 1 else f"= {p:.4g}"
