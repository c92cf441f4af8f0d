"""What came nearest, where a query for itemsets of some length finds none."""

from __future__ import annotations

import math

import numpy as np

from ufim._backends.backend import Backend, expected_supports
from ufim._base.ragged import Codes
from ufim._results.output.escaping import shown_set
from ufim._search.levels import SUPPORT
from ufim._search.query import Query

# An explanation must not cost much more than the empty answer did.
_MOST_PRODUCTS = 50_000_000  # itemsets times transactions
_NARROWEST, _WIDEST = 8, 128


def nearest_itemset(backend: Backend, query: Query) -> tuple[str, ...]:
    """A sentence on the strongest itemset of the shortest length that the query allows, or none."""
    length = max(query.min_len, len(query.include))
    if length == 1 and not len(query.include):
        return ()
    row, is_best = _beam_search(backend, query, length)
    if row is None:
        return (f"No such itemset of {length:,} items can occur.",) if is_best else ()
    support = backend.judge(row[np.newaxis], query.criterion, True)[0, SUPPORT]
    itemset = shown_set([backend.source.items[code] for code in row.tolist()])
    kind = "expected" if query.criterion.measure == "expected" else "probabilistic"
    scope = "" if is_best else " that a short search found"
    return (
        f"The strongest itemset of length {length:,}{scope}, {itemset}, "
        f"has {kind} support {support:.10g}.",
    )


def _beam_search(backend: Backend, query: Query, length: int) -> tuple[Codes | None, bool]:
    """An itemset of high expected support, if any, and whether all that was left out has less."""
    means = backend.means.copy()
    means[query.exclude] = means[query.include] = 0
    n_steps = length - len(query.include)
    if n_steps > np.count_nonzero(means):
        return None, True
    affordable = _MOST_PRODUCTS // max(backend.source.n_transactions * n_steps**2, 1)
    width = min(max(math.isqrt(affordable), _NARROWEST), _WIDEST)
    commonest = np.argsort(-means, kind="stable")[: np.count_nonzero(means)].astype(np.int32)
    items, others = np.split(commonest, [width + n_steps])
    most_left_out = means[others].max(initial=0) if n_steps else 0
    beam, best = query.include[np.newaxis], math.inf
    for step in range(n_steps):
        rows = np.column_stack([np.repeat(beam, len(items), axis=0), np.tile(items, len(beam))])
        rows.sort(axis=1)
        rows = np.unique(rows[np.diff(rows).all(axis=1)], axis=0)
        rows = rows[query.constraints.allow(rows)]
        supports = expected_supports(backend, rows) if len(rows) else np.empty(0)
        order = np.argsort(-supports, kind="stable")[: np.count_nonzero(supports)]
        if not len(order):
            return None, most_left_out == 0
        kept, left_out = np.split(order, [width + n_steps if step == 0 else width])
        most_left_out = supports[left_out].max(initial=most_left_out)
        beam, best = rows[kept], supports[kept[0]]
    return beam[0], most_left_out <= best
