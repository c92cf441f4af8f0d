"""How the number of itemsets depends on the threshold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ufim._analysis.mining import count, mine
from ufim._data.database import Database
from ufim._results.source import in_memory
from ufim._search.options import TargetName
from ufim.plot._canvas import RANGE_FOR_LOG_AXES, Axes, axes_for
from ufim.plot._inputs import source_of

_MOST_ITEMSETS_BY_DEFAULT = 50_000
_N_THRESHOLDS = 12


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
    chosen: Any = [targets] if isinstance(targets, str) else targets
    lines = {
        target: [count(db, min_count=t, target=target, **options) for t in thresholds]
        for target in chosen
    }
    ax = axes_for(ax, 4.2)
    # Lines often coincide, so each is thinner than the one beneath it.
    for i, (target, counts) in enumerate(lines.items()):
        width, size = 3 / (i + 1), 8 / (1 + i / 2)
        ax.plot(thresholds, counts, "o-", linewidth=width, markersize=size, label=target)
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    if thresholds and thresholds[-1] > RANGE_FOR_LOG_AXES * thresholds[0]:
        ax.set_xscale("log")
    ax.set(xlabel="min_count (transactions)", ylabel="itemsets", ylim=(0, None))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def _thresholds(db: Database, options: dict[str, Any]) -> list[float]:
    """Spread thresholds between the supports of the first and the last of the best itemsets."""
    best = mine(db, top_k=_MOST_ITEMSETS_BY_DEFAULT, **options)
    supports = best[best._ranking]
    if len(best) == _MOST_ITEMSETS_BY_DEFAULT:
        supports = supports[supports > supports[-1]]  # any number may tie with the last
    if not len(supports):
        raise ValueError("this data suggests no range of thresholds; give min_counts")
    steps = np.geomspace(supports[-1], supports[0], _N_THRESHOLDS)
    if supports.dtype.kind != "f":
        steps = steps.round().astype(int)
    return np.unique(steps).tolist()
