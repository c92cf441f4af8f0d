"""What ``ufim info`` says about a database."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import ufim
from ufim._base.tolerances import TIE
from ufim._data.labels import listed
from ufim._results.heading import rounded_down
from ufim._results.output.escaping import printable
from ufim._results.output.tables import PrintedColumn, aligned, printed

_STRONGEST_ITEMS = 10
_RESULT_SIZES = (10, 100, 1_000, 10_000)
_GROUPS_SHOWN = 5
_SECONDS_FOR_THRESHOLDS = 3.0


class _OutOfTime(Exception):
    """Ends a search that would keep the user waiting."""


def overview(db: ufim.Database, options: dict[str, Any]) -> Iterator[str]:
    """Yield paragraphs, the quickest first. `options` go to the miner."""
    layout = db.layout
    if layout is not None and layout.facts():
        yield _table(layout.facts()) + "\n"
    if model := list(_model(db)):
        yield _table(model) + "\n"
    yield _table(_shape(db, layout.caveat if layout is not None else ""))
    if not db._transactions.entries.n_entries:
        return
    items = ufim.mine(db, top_k=_STRONGEST_ITEMS, max_len=1, **options)
    if not len(items):
        yield f"\n{items!r}\nLower --tau, or use --measure expected."
        return
    yield f"\nThe strongest items ({items._describe('measure', 'tau')}):"
    yield aligned(
        printed(
            items._columns(("itemsets", "support", "expected_support", "probabilistic_support")),
            shorten=True,
        )
    )
    yield "\nThresholds, and the frequent itemsets that they give:"
    yield _thresholds(db, options)


def _table(facts: list[tuple[str, str]]) -> str:
    headings, texts = [heading for heading, _ in facts], [printable(text) for _, text in facts]
    return aligned([PrintedColumn(headings, True), PrintedColumn(texts, True)])


def _model(db: ufim.Database) -> Iterator[tuple[str, str]]:
    """How the probabilities depend on each other, where they do."""
    groups, hierarchy = db.exclusive, db.hierarchy
    origin = "" if db._relations.are_declared else "; found in the data"
    for group in groups[:_GROUPS_SHOWN]:
        yield "exclusive group", f"{listed(group)} ({len(group):,} items{origin})"
    if len(groups) > _GROUPS_SHOWN:
        yield "exclusive groups", f"{len(groups):,} in all"
    if db.existence is not None:
        yield "existence", f"{db.expected_n_transactions:,.2f} transactions are expected to be real"
    if parents := list(dict.fromkeys(hierarchy.values())):
        yield "hierarchy", f"{len(hierarchy):,} items under the parents {listed(parents)}"


def _shape(db: ufim.Database, caveat: str) -> list[tuple[str, str]]:
    n, entries = db.n_transactions, db._transactions.entries
    facts = {
        "transactions": f"{n:,} ({caveat})" if caveat else f"{n:,}",
        "items": f"{db.n_items:,}",
        "entries": f"{entries.n_entries:,}",
    }
    if entries.n_entries:
        lengths = entries.row_lengths()
        lowest, highest, sums, n_certain = zip(
            *(
                (p.min(), p.max(), p.sum(dtype=float), np.count_nonzero(p == 1))
                for p in entries.values()
            ),
            strict=True,
        )
        facts |= {
            "density": f"{100 * entries.n_entries / (n * db.n_items):.3g}%",
            "transaction length": (
                f"{lengths.min():,} to {lengths.max():,}, mean {lengths.mean():,.2f}, "
                f"expected {sum(sums) / n:,.2f}"
            ),
            "probabilities": (
                f"{min(lowest):.4g} to {max(highest):.4g}, mean {sum(sums) / entries.n_entries:.4g}"
            ),
            "certain entries": f"{sum(n_certain):,}",
        }
    return list(facts.items())


def _thresholds(db: ufim.Database, options: dict[str, Any]) -> str:
    """The thresholds for as many of the result sizes as can be found in a few seconds."""
    deadline = time.monotonic() + _SECONDS_FOR_THRESHOLDS

    def watch(_: ufim.Progress) -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime

    best, sizes = None, []
    with suppress(_OutOfTime):
        for size in _RESULT_SIZES:
            best = ufim.mine(db, top_k=size, progress=watch, **options)
            sizes.append(size)
    lines = [] if best is None else [_threshold_table(best, sizes)]
    if len(sizes) < len(_RESULT_SIZES):
        size = _RESULT_SIZES[len(sizes)]
        lines.append(f"The threshold for {size:,} takes longer to find: ufim mine --top-k {size}")
    return "\n".join(lines)


def _threshold_table(best: ufim.Itemsets, sizes: list[int]) -> str:
    supports = best[best._ranking]
    rows = {}
    for size in sizes:
        support = supports[min(size, len(best)) - 1].item()
        threshold = support if isinstance(support, int) else rounded_down(support)
        n_found = np.count_nonzero(supports >= threshold * (1 - TIE))
        # More may tie with the last of those that were mined.
        rows[threshold] = f"at least {n_found:,}" if n_found == sizes[-1] else f"{n_found:,}"
    n = best.source.expected_n_transactions
    return aligned(
        [
            PrintedColumn(["--min-count", *(f"{count:.12g}" for count in rows)]),
            PrintedColumn(["share of transactions", *(f"{count / n:.4g}" for count in rows)]),
            PrintedColumn(["itemsets", *rows.values()]),
        ]
    )
