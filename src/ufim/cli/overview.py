"""What ``ufim info`` says about a database."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import ufim
from ufim._results.output.tables import Column, aligned, text_table

_STRONGEST_ITEMS = 10
_RESULT_SIZES = (10, 100, 1_000, 10_000)


def overview(db: ufim.Database, options: dict[str, Any]) -> Iterator[str]:
    """Yield paragraphs, the quickest first. `options` go to the miner."""
    yield _shape(db)
    if not len(db.data):
        return
    items = ufim.mine(db, top_k=_STRONGEST_ITEMS, max_len=1, **options)
    if not len(items):
        yield f"\n{items!r}\nLower --tau, or use --measure expected."
        return
    yield f"\nThe strongest items ({items._describe('measure', 'tau')}):"
    yield text_table(items, ("itemsets", "support", "expected_support", "probabilistic_support"))
    yield "\nThresholds, and the frequent itemsets that they give:"
    yield _thresholds(ufim.mine(db, top_k=_RESULT_SIZES[-1], **options))


def _shape(db: ufim.Database) -> str:
    n, p = db.n_transactions, db.data
    facts = {"transactions": f"{n:,}", "items": f"{db.n_items:,}", "entries": f"{len(p):,}"}
    if len(p):
        lengths = np.diff(db.indptr)
        facts |= {
            "density": f"{100 * len(p) / (n * db.n_items):.3g}%",
            "transaction length": (
                f"{lengths.min():,} to {lengths.max():,}, mean {lengths.mean():,.2f}, "
                f"expected {p.sum() / n:,.2f}"
            ),
            "probabilities": f"{p.min():.4g} to {p.max():.4g}, mean {p.mean():.4g}",
            "certain entries": f"{np.count_nonzero(p == 1):,}",
        }
    return aligned([Column(list(facts), True), Column(list(facts.values()), True)])


def _thresholds(best: ufim.Itemsets) -> str:
    supports = best[best._ranking]
    rows = {}
    for size in _RESULT_SIZES:
        threshold = _rounded_down(supports[min(size, len(best)) - 1].item())
        n_found = np.count_nonzero(supports >= threshold)
        # More may tie with the last of those that were mined.
        rows[threshold] = (
            f"at least {n_found:,}" if n_found == _RESULT_SIZES[-1] else f"{n_found:,}"
        )
    n = best.source.n_transactions
    return aligned(
        [
            Column(["--min-count", *(f"{count:.12g}" for count in rows)]),
            Column(["share of transactions", *(f"{count / n:.4g}" for count in rows)]),
            Column(["itemsets", *rows.values()]),
        ]
    )


def _rounded_down(support: float) -> float:
    """Six digits of an expected support, which still admit the itemset that has it."""
    if isinstance(support, int) or support < 1e-300:
        return support
    scale = 10.0 ** (5 - math.floor(math.log10(support)))
    return min(support, math.floor(support * scale) / scale)
