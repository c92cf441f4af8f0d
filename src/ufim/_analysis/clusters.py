"""Which rows may be alike: the caller's clusters, or blocks where the rows' order shows that.

A series whose neighbours are alike goes with any other such series by accident. So "auto" looks at
each item's autocorrelation, with the next row and within blocks of rows. It decides once for all
the itemsets, since deciding for each lets too much through.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.row_sums import RowSums
from ufim._analysis.variables import Outcome, groups_of
from ufim._backends.backend import Backend
from ufim._backends.plan import backend_of
from ufim._base.ragged import Codes, Floats
from ufim._base.threads import Threads
from ufim._base.tolerances import SCREENING_SLACK
from ufim._data.database import Database
from ufim._data.entries import DenseEntries
from ufim._data.neighbours import neighbour_sums
from ufim._results.heading import counted

BLOCKS_NOTE = "Neighbouring rows are alike, so the test took them in blocks"
FEWEST_CLUSTERS = 8  # with fewer, their spread says too little to test anything
_STANDARD_ERRORS = 5  # by which an autocorrelation must exceed 0
_ACCIDENTS = 4  # so many pairs of entries in one block are no evidence, however rare their item is
_HARMLESS_INFLATION = 0.1  # the share by which two items' drifts may raise their pair's variance
_MOST_PERSISTENCE = 0.45  # at which blocks of √n rows were found to be too short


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
        if not n_set_aside:
            return (f"{BLOCKS_NOTE}, which set aside no findings.",)
        set_aside = f"which set aside {counted(n_set_aside, 'finding')}"
        return (f"{BLOCKS_NOTE}, {set_aside}; if their order means nothing, give clusters=False.",)


def clusters_of(given: Any, rows: RowSums, outcome: Outcome | None, exclude: Codes) -> Clusters:
    """Read `clusters`: "auto", False, or any of the forms of `strata`."""
    if given is None or given is False:
        return Clusters(rows, False)
    if given is True:
        raise ValueError('clusters is "auto", False, a vector or names of columns, not True')
    if isinstance(given, str) and given == "auto":
        return _blocks_if_ordered(rows, outcome, exclude)
    codes, n_clusters, names = groups_of(rows.backend.source, "clusters", given)
    if outcome is not None:
        n_clusters = int(np.count_nonzero(np.bincount(codes[outcome.is_known])))
    if n_clusters < FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters: {n_clusters} are too few to test anything, which takes at least "
            f"{FEWEST_CLUSTERS}; to compare rows within a few large groups, give those as strata"
        )
    return Clusters(rows.given(cluster=codes), names)


def _blocks_if_ordered(rows: RowSums, outcome: Outcome | None, exclude: Codes) -> Clusters:
    """Use blocks of √n or 2√n rows if two of the items and the outcome are autocorrelated."""
    backend, n, within = rows.backend, rows.n_rows, rows.variables["stratum"]
    layout, items = backend.source.layout, np.arange(len(backend.source.items), dtype=np.int32)
    if n < FEWEST_CLUSTERS**2 or (layout and layout.counts is not None):
        return Clusters(rows)
    n_placed, strata = n, within
    if layout and layout.transactions:  # which adds the empty ones at the end, out of their order
        n_placed = len(np.trim_zeros(rows.by_row(_fingerprints), "b"))
        strata = 2 * within + (np.arange(n) >= n_placed)
    series = _persistences(backend, strata, np.isin(items, exclude, invert=True))
    if outcome is not None and series:
        series += _of_outcome(outcome, within, backend.threads)
    if len(series) < 2 or _is_tally(rows, within, outcome):
        return Clusters(rows)
    # It takes two series to go together, so the second most persistent one sets the length.
    n_blocks = math.isqrt(n)
    if sorted(series)[-2] > _MOST_PERSISTENCE:
        n_blocks = max(n_blocks // 2, FEWEST_CLUSTERS)
    blocks = [np.arange(m) * n_blocks // max(m, 1) for m in (n_placed, n - n_placed)]
    return Clusters(rows.given(cluster=np.concatenate(blocks, dtype=np.int32)), "blocks")


def _persistences(backend: Backend, strata: np.ndarray, is_wanted: np.ndarray) -> list[float]:
    """Return a number for each wanted item that is clearly autocorrelated within strata.

    It is the correlation of two rows in a block of √n, as a share of that of two neighbours.
    """
    n, n_blocks, series = len(strata), math.isqrt(len(strata)), []
    cells = np.bincount(strata * np.int64(n_blocks) + np.arange(n) * n_blocks // n).nonzero()[0]
    sizes = np.maximum(np.bincount(strata), 1)
    freedom = np.maximum(np.bincount(cells // n_blocks) - 1, 0)
    items, keys = np.arange(len(is_wanted), dtype=np.int32), strata * np.int64(n) + np.arange(n)
    step = max(tuning.SUPPORTS_AT_ONCE // (5 * len(sizes)), 1)
    for start in range(0, len(items), step):
        chosen = items[start : start + step]
        found = backend.sum_over_parts(partial(_survey, n, len(sizes), chosen), items, keys)
        sums, squares, products, squared_products, in_cells = found[is_wanted[chosen]].transpose(
            2, 0, 1
        )
        by_means = sums**2 / sizes
        deviations = np.maximum(squares - by_means, SCREENING_SLACK * squares)
        variances = deviations / np.maximum(sizes - 1, 1)
        # With the next row. Rare entries that happen to be neighbours widen the error.
        with_next = (products - by_means + variances) @ (sizes > 2)
        usual = (squares**2 / sizes).sum(axis=1)
        widening = np.maximum(squared_products.sum(axis=1), usual) / np.where(usual > 0, usual, 1)
        is_clear = with_next > _STANDARD_ERRORS * np.sqrt(variances**2 @ sizes * widening)
        # Within blocks, which shows a slow drift under much noise.
        in_blocks = (in_cells - by_means).sum(axis=1) - variances @ freedom
        errors = np.sqrt(2 * variances**2 @ freedom)
        by_chance = _STANDARD_ERRORS * errors + 2 * _ACCIDENTS * len(cells) / n
        harmless = deviations.sum(axis=1) * math.sqrt(_HARMLESS_INFLATION * n_blocks / n)
        is_clear |= in_blocks > np.maximum(by_chance, harmless)
        series += (in_blocks[is_clear] / np.maximum(with_next, in_blocks)[is_clear]).tolist()
    return series


def _survey(n: int, n_strata: int, items: Codes, part: Database, keys: np.ndarray) -> Floats:
    """Return one part's `neighbour_sums`. A row's key is its stratum times n, plus its position."""
    order = np.argsort(keys, kind="stable").astype(np.int64, copy=False)
    blocks = keys[order] * math.isqrt(n) // n  # which are numbered through all the strata
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    stops, strata = np.append(starts[1:], len(keys))[: len(starts)], keys[order[starts]] // n
    lasts = stops[strata.searchsorted(strata, "right") - 1] - 1
    neighbours = np.where(np.diff(strata, prepend=-1), lasts, starts - 1)
    cells = np.column_stack([starts, stops, strata, neighbours]).astype(np.int64)
    sums = np.zeros((len(items), n_strata, 5))
    neighbour_sums(part._transactions.entries, order, cells, items[0], sums)
    return sums


def _of_outcome(outcome: Outcome, strata: np.ndarray, threads: Threads) -> list[float]:
    """Return the outcome's persistence if it is a series, or that of its first such class."""
    known = outcome.is_known
    for _, values in outcome.each():
        values = values[known] - values[known].min()
        alone = Database((values / values.max())[:, np.newaxis], exclusive=False)
        series = _persistences(backend_of(alone, threads), strata[known], np.ones(1, bool))
        if series:
            return series
    return []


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
