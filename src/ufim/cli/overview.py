"""What ``ufim info`` says about a database."""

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
from ufim._results.output.tables import aligned, printed

_STRONGEST_ITEMS = 10
_RESULT_SIZES = (10, 100, 1_000, 10_000)
_GROUPS_SHOWN = 5
_SECONDS_FOR_THRESHOLDS = 3.0


def overview(db: ufim.Database, options: dict[str, Any]) -> Iterator[str]:
    """Yield paragraphs, the quickest first. `options` go to the miner."""
    paragraphs = db.layout.facts() if db.layout else [], list(_model(db)), list(_shape(db))
    yield "\n\n".join(map(_table, filter(None, paragraphs)))
    if not db._transactions.entries.n_entries:
        return
    items = ufim.mine(db, top_k=_STRONGEST_ITEMS, max_len=1, **options)
    if not len(items):
        yield f"\n{items!r}\nLower --tau, or use --measure expected."
        return
    yield f"\nThe strongest items ({items._describe('measure', 'tau')}):"
    names = "itemsets", "support", "expected_support", "probabilistic_support"
    yield aligned(printed(items._columns(names), shorten=True))
    yield "\nThresholds, and the frequent itemsets that they give:"
    yield from _thresholds(db, options)


def _table(facts: list[tuple[str, str]]) -> str:
    room = max(len(heading) for heading, _ in facts)
    return "\n".join(f"{heading:{room}}  {printable(text)}" for heading, text in facts)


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


def _shape(db: ufim.Database) -> Iterator[tuple[str, str]]:
    """How large the data is, and what its probabilities are like."""
    n, entries, caveat = len(db), db._transactions.entries, db.layout and db.layout.caveat
    yield "transactions", f"{n:,} ({caveat})" if caveat else f"{n:,}"
    yield "items", f"{db.n_items:,}"
    yield "entries", f"{entries.n_entries:,}"
    if not entries.n_entries:
        return
    lengths, least, most, total, n_certain = entries.row_lengths(), 1.0, 0.0, 0.0, 0
    for block in entries.values():
        least, most = min(least, block.min()), max(most, block.max())
        total, n_certain = total + block.sum(dtype=float), n_certain + (block == 1).sum()
    yield "density", f"{100 * entries.n_entries / (n * db.n_items):.3g}%"
    means = f"mean {lengths.mean():,.2f}, expected {total / n:,.2f}"
    yield "transaction length", f"{lengths.min():,} to {lengths.max():,}, {means}"
    yield "probabilities", f"{least:.4g} to {most:.4g}, mean {total / entries.n_entries:.4g}"
    yield "certain entries", f"{n_certain:,}"


def _thresholds(db: ufim.Database, options: dict[str, Any]) -> Iterator[str]:
    """The thresholds for as many of the result sizes as can be found in a few seconds."""
    deadline = time.monotonic() + _SECONDS_FOR_THRESHOLDS

    def watch(_: ufim.Progress) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    sizes = []
    with suppress(TimeoutError):
        for size in _RESULT_SIZES:
            best = ufim.mine(db, top_k=size, progress=watch, **options)
            sizes.append(size)
    if sizes:
        yield _threshold_table(best, sizes)
    if size not in sizes:
        yield f"The threshold for {size:,} takes longer to find: ufim mine --top-k {size}"


def _threshold_table(best: ufim.Itemsets, sizes: list[int]) -> str:
    supports, n, rows = best[best._ranking], best.source.expected_n_transactions, {}
    for size in sizes:
        support = supports[min(size, len(best)) - 1].item()
        threshold = support if isinstance(support, int) else rounded_down(support)
        n_found = np.count_nonzero(supports >= threshold * (1 - TIE))
        # More may tie with the last of those that were mined.
        rows[threshold] = f"at least {n_found:,}" if n_found == sizes[-1] else f"{n_found:,}"
    counts = ["--min-count", *(f"{count:.12g}" for count in rows)]
    shares = ["share of transactions", *(f"{count / n:.4g}" for count in rows)]
    return aligned([(cells, "right") for cells in (counts, shares, ["itemsets", *rows.values()])])
