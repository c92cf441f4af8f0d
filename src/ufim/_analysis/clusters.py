"""Which rows may be alike: the caller's clusters, or blocks where the rows' order shows that.

A series whose neighbours are alike goes with any other such series by accident. So "auto" looks at
each item's autocorrelation, and decides once for all the itemsets: deciding for each lets too much
through.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis import tuning_findings as tuning
from ufim._analysis.row_sums import RowSums
from ufim._analysis.variables import Outcome, Strata, groups_of
from ufim._backends.plan import backend_of
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import SCREENING_SLACK
from ufim._data.database import Database
from ufim._data.entries import DenseEntries
from ufim._data.split_sums import Neighbours

BLOCKS_NOTE = "Neighbouring rows are alike, so the test took them in blocks"
FEWEST_CLUSTERS = 8  # with fewer, their spread says too little to test anything
_STANDARD_ERRORS = 5  # by which an autocorrelation must exceed 0


class Clusters(NamedTuple):
    """The rows with their clusters, and what a result says of those."""

    rows: RowSums
    shown: Any = None  # the option's value: the columns' names, "blocks" or False

    @property
    def parameters(self) -> dict[str, Any]:
        n_clusters = self.rows.n_clusters
        return {"clusters": self.shown, "n_clusters": n_clusters if n_clusters > 1 else None}

    def notes(self, n_set_aside: int) -> tuple[str, ...]:
        """Return the sentence for a title that says that blocks were used."""
        if self.shown != "blocks":
            return ()
        findings = "finding" if n_set_aside == 1 else "findings"
        note = (
            f"{BLOCKS_NOTE}, which set aside "
            f"{n_set_aside:,} {findings}; if their order means nothing, give clusters=False."
        )
        return (note,)


def clusters_of(
    given: Any,
    rows: RowSums,
    strata: Strata | None,
    outcome: Outcome | None,
    exclude: Codes,
) -> Clusters:
    """Read `clusters`: "auto", False, or any of the forms of `strata`."""
    if given is None or given is False:
        return Clusters(rows, False)
    if given is True:
        raise ValueError('clusters is "auto", False, a vector or names of columns, not True')
    if isinstance(given, str) and given == "auto":
        return _blocks_if_ordered(rows, strata, outcome, exclude)
    codes, n_clusters, names = groups_of(rows.backend.source, "clusters", given)
    if outcome is not None:
        n_clusters = int(np.count_nonzero(np.bincount(codes[outcome.is_known])))
    if n_clusters < FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters: {n_clusters} are too few to test anything, which takes at least "
            f"{FEWEST_CLUSTERS}; to compare rows within a few large groups, give those as strata"
        )
    return Clusters(rows.given(cluster=codes), names)


def _blocks_if_ordered(
    rows: RowSums, strata: Strata | None, outcome: Outcome | None, exclude: Codes
) -> Clusters:
    """Use blocks of √n rows if two of the items and the outcome are autocorrelated."""
    source, n = rows.backend.source, rows.n_rows
    layout, within = source.layout, np.zeros(n, np.int32) if strata is None else strata.codes
    if n < FEWEST_CLUSTERS**2 or (layout and layout.counts is not None):
        return Clusters(rows)
    n_placed, surveyed = n, rows
    if layout and layout.transactions:  # which adds the empty ones at the end, out of their order
        n_placed = len(np.trim_zeros(rows.by_row(_fingerprints), "b"))
        surveyed = rows.given(stratum=2 * within + (np.arange(n) >= n_placed))
    n_series = _count_series(surveyed, np.setdiff1d(np.arange(len(source.items)), exclude))
    if outcome is not None and n_series == 1:
        n_series += _is_series(outcome, within, rows)
    if n_series < 2 or _is_tally(rows, within, outcome):
        return Clusters(rows)
    n_blocks = math.isqrt(n)
    blocks = [np.arange(m) * n_blocks // max(m, 1) for m in (n_placed, n - n_placed)]
    return Clusters(rows.given(cluster=np.concatenate(blocks, dtype=np.int32)), "blocks")


def _count_series(rows: RowSums, items: np.ndarray) -> int:
    """Count the items with a clear lag-1 autocorrelation within strata, but stop early at two."""
    if not len(items):
        return 0
    strata = rows.variables.get("stratum")
    sizes = np.array([rows.n_rows]) if strata is None else np.bincount(strata, None, rows.n_strata)
    sizes, n_series = np.maximum(sizes, 1), 0
    step = max(tuning.SUPPORTS_AT_ONCE // (4 * len(sizes)), 1)
    for start in range(0, len(items), step):
        paths = items[start : start + step].astype(np.int32).reshape(-1, 1, 1)
        found = rows.reduce(Neighbours, paths, (len(sizes), 4))
        sums, squares, products, squared_products = np.moveaxis(found, 2, 0)
        deviations = np.maximum(squares - sums**2 / sizes, SCREENING_SLACK * squares)
        excess = products - sums**2 / sizes + deviations / np.maximum(sizes - 1, 1)
        # A few rare entries that happen to be neighbours are no series: they widen the error.
        usual = (squares**2 / sizes).sum(axis=1)
        widening = np.maximum(squared_products.sum(axis=1), usual) / np.where(usual > 0, usual, 1)
        errors = np.sqrt((deviations**2 / sizes).sum(axis=1) * widening)
        n_series += int(np.sum(excess @ (sizes > 2) > _STANDARD_ERRORS * errors))
        if n_series >= 2:
            break
    return n_series


def _is_series(outcome: Outcome, strata: np.ndarray, rows: RowSums) -> bool:
    """Return whether the outcome, or any of its classes, is autocorrelated."""
    known = outcome.is_known
    for _, values in outcome.each():
        values = values[known] - values[known].min()
        alone = Database((values / values.max())[:, np.newaxis], exclusive=False)
        surveyed = RowSums(backend_of(alone, rows.backend.threads), None)
        if _count_series(surveyed.given(stratum=strata[known]), np.arange(1)):
            return True
    return False


def _is_tally(rows: RowSums, strata: np.ndarray, outcome: Outcome | None) -> bool:
    """Return whether most rows repeat the one before, and equal rows are never apart."""
    prints = rows.by_row(_fingerprints) + math.pi * strata
    if outcome is not None:
        prints += math.e * np.where(outcome.is_known, outcome.values, -math.tau)
    firsts = prints[np.flatnonzero(np.diff(prints, prepend=np.nan))]
    return 2 * len(firsts) <= len(prints) and len(np.unique(firsts)) == len(firsts)


def _fingerprints(database: Database) -> Floats:
    """Return a number for each row, which is all but sure to differ where the rows do."""
    entries = database._transactions.entries
    salts = 1 + np.sin(1.0 + np.arange(database.n_items) ** 2) ** 2
    if isinstance(entries, DenseEntries):
        prints = np.zeros(len(database))
        for salt, column in zip(salts, entries.matrix.T, strict=True):
            prints += np.multiply(column, salt, dtype=np.float64)
        return prints
    terms = np.append(salts.take(entries.indices) * entries.data, 0)
    return np.where(entries.row_lengths(), np.add.reduceat(terms, entries.indptr[:-1]), 0)
