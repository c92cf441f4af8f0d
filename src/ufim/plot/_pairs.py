"""A heat map of the lift of pairs of items."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ufim._analysis.significance import significance
from ufim._backends.plan import backend_of
from ufim._base.checks import check_whole
from ufim._base.threads import Threads, thread_count
from ufim._results.itemsets import Itemsets
from ufim._results.largest import largest
from ufim._results.row import labels_of
from ufim._results.sets import Sets
from ufim._search.constraints import Constraints
from ufim._search.evaluator import ANY_SUPPORT
from ufim._search.levels import MEAN, VARIANCE
from ufim.plot import _canvas as canvas
from ufim.plot._canvas import Axes

_MOST_ITEMS_WITH_NUMBERS = 20
_LEAST_COLOUR_RANGE = 1.5  # so that lifts near 1 look as weak as they are
_ALPHA = 0.05
_FADED, _FADED_INK = 0.2, "#999999"  # the opacity and the text of a cell that is not significant


def pair_lifts(
    data: Any,
    n: int = 20,
    *,
    items: Iterable[Hashable] | None = None,
    strata: Any = None,
    clusters: Any = "auto",
    n_jobs: int | None = -1,
    ax: Axes | None = None,
) -> Axes:
    """Plot the lift of every pair of some items: their expected support over chance.

    A pair is faded unless it differs from chance, at the level 0.05 over all the pairs shown.

    Parameters
    ----------
    data : Itemsets, Database, or what Database takes
        Of a result, only the items in its itemsets are shown.
    n : int, default 20
        How many of the commonest items to show. Those with a high lift are put side by side.
    items : iterable of labels, optional
        Show these instead, in this order.
    strata, clusters
        As for `ufim.surprising`.
    n_jobs : int, default -1
        Threads, as for `ufim.mine`.
    ax : matplotlib.axes.Axes, optional
    """
    source, n = canvas.source_of(data), check_whole("n", n)
    options = {"strata": strata, "clusters": clusters, "correction": "bonferroni", "n_jobs": n_jobs}
    with Threads(thread_count(n_jobs)) as threads:
        backend = backend_of(source, threads)
        if items is None:
            means = np.where(backend.means > 0, backend.means, np.nan)
            if isinstance(data, Itemsets):
                means[np.bincount(data.codes, minlength=len(means)) == 0] = np.nan
            codes = largest(means, n).astype(np.int32)
        else:
            codes = source.codes(dict.fromkeys(labels_of(items)))
        lifts, p_values = _tested(backend, codes, **options)
    labels = canvas.short_labels((source.items[code] for code in codes.tolist()), 36)
    side = max(3.5, min(0.36 * len(codes), 14)) + 0.07 * max(map(len, labels), default=0)
    ax = canvas.axes_for(ax, side + 0.4, side + 1.4)
    if len(codes) < 2:
        is_empty = isinstance(data, Itemsets) and not len(data)
        return canvas.say(ax, data._title() if is_empty else "There is no pair of items to show.")
    order = _chained(lifts) if items is None else np.arange(len(codes))
    cells = np.ix_(order, order)
    _draw(ax, lifts[cells], p_values[cells] > _ALPHA, [labels[i] for i in order])
    return ax


def _tested(backend: Any, codes: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return symmetric matrices of the lifts, and of their p-values on either side of chance.

    Both have NaN on the diagonal, and where no pair can occur.
    """
    source, (lifts, p_values) = backend.source, np.full((2, len(codes), len(codes)), np.nan)
    pairs = np.column_stack(np.triu_indices(len(codes), 1))
    pairs = pairs[Constraints(source._relations, len(source.items)).allow(codes[pairs])]
    if len(pairs):
        rows = np.sort(codes[pairs])
        sets, stats = Sets.of_rows(source.items, rows), backend.judge(rows, ANY_SUPPORT, True)
        columns = {"expected_support": stats[:, MEAN], "variance": stats[:, VARIANCE]}
        found = Itemsets(source, sets.offsets, sets.codes, columns, {})
        above, below = (significance(found, alternative=x, **options) for x in ("greater", "less"))
        for a, b in (pairs.T, pairs.T[::-1]):
            lifts[a, b] = above.lift
            p_values[a, b] = 2 * np.minimum(above.adjusted_p_value, below.adjusted_p_value)
    return lifts, p_values


def _chained(lifts: np.ndarray) -> np.ndarray:
    """Order the items so that each is followed by the remaining one that has most lift with it."""
    nearness, order = np.nan_to_num(lifts), [0]
    while len(order) < len(lifts):
        nearness[:, order[-1]] = -1
        order.append(int(nearness[order[-1]].argmax()))
    return np.array(order)


def _draw(ax: Axes, lifts: np.ndarray, is_faded: np.ndarray, labels: list[str]) -> None:
    from matplotlib import colormaps, colors

    # Pairs that hardly ever meet have lifts near 0, which must not wash out the others. Nor must
    # the high lifts that chance gives to rare items.
    most = np.nan_to_num(lifts).max(where=~is_faded, initial=_LEAST_COLOUR_RANGE)
    scale = colors.LogNorm(1 / most, most)
    palette = colormaps["RdBu_r"].with_extremes(bad="#cccccc")
    image = ax.imshow(np.maximum(lifts, 1 / most), palette, scale, aspect="auto")
    ax.imshow(np.dstack([np.ones((*lifts.shape, 3)), is_faded * (1 - _FADED)]), aspect="auto")
    bar = ax.figure.colorbar(image, ax=ax, label="lift", shrink=0.7, extend="min")
    canvas.round_log_ticks(bar.ax.yaxis, 1 / most, most)
    places, style = range(len(labels)), {"fontsize": "small", **canvas.AS_TEXT}
    ax.set_xticks(places, labels, rotation=60, ha="right", rotation_mode="anchor", **style)
    ax.set_yticks(places, labels, **style)
    ax.spines[:].set_visible(False)
    if len(labels) <= _MOST_ITEMS_WITH_NUMBERS:
        for y, x in np.argwhere(~np.isnan(lifts)):
            lift = lifts[y, x]
            colour = canvas.INK if most**-0.6 < lift < most**0.6 else "white"
            colour = _FADED_INK if is_faded[y, x] else colour
            text = f"{lift:.{1 if lift < 10 else 0}f}"
            ax.text(x, y, text, ha="center", va="center", fontsize="x-small", color=colour)
    note = f"Faded: not significant at {_ALPHA}, allowing for all these pairs."
    if np.isnan(lifts).sum() > len(lifts):
        note += " Grey: the items exclude or contain each other, or one never occurs."
    canvas.footnote(ax, note)
