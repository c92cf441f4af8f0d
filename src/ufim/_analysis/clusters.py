"""Which rows may be alike: the caller's clusters, or blocks where the rows' order shows that.

A series whose neighbours are alike goes with any other such series by accident. So "auto" looks at
each item's autocorrelation, with the next row and within blocks of rows. It decides once for all
the itemsets, since deciding for each lets too much through.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.row_sums import RowSums
from ufim._analysis.supports import SupportTable
from ufim._analysis.variables import Outcome, Strata, groups_of, strata_of
from ufim._backends.backend import Backend
from ufim._backends.plan import backend_of
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import SCREENING_SLACK
from ufim._data.database import Database
from ufim._data.entries import DenseEntries
from ufim._data.split_sums import Neighbours
from ufim._results.heading import counted

BLOCKS_NOTE = "Neighbouring rows are alike, so the test took them in blocks"
FEWEST_CLUSTERS = 8  # with fewer, their spread says too little to test anything
_STANDARD_ERRORS = 5  # by which an autocorrelation must exceed 0
_ACCIDENTS = 4  # so many pairs of entries in one block are no evidence, however rare their item is
_HARMLESS_INFLATION = 0.1  # the share by which two items' drifts may raise their pair's variance
_MOST_PERSISTENCE = 0.45  # at which blocks of √n rows were found to be too short


class Grouping(NamedTuple):
    """One call's table of supports, with its strata and clusters, and how a result shows those."""

    table: SupportTable
    variables: dict[str, Any]  # the strata and the outcome, which a result keeps
    parameters: dict[str, Any]

    def notes(self, n_set_aside: int) -> tuple[str, ...]:
        """Return a title's sentences on the rows that were left out, or taken in blocks."""
        notes, outcome = [], self.variables["outcome"]
        if outcome is not None and not outcome.is_known.all():
            unknown = counted(int(np.sum(~outcome.is_known)), "transaction")
            notes.append(f"It leaves out {unknown} without an outcome.")
        if self.parameters["clusters"] == "blocks":
            advice = "; if their order means nothing, give clusters=False"
            found = counted(n_set_aside, "finding") + advice if n_set_aside else "no findings"
            notes.append(f"{BLOCKS_NOTE}, which set aside {found}.")
        return tuple(notes)


def grouping_of(
    backend: Backend, strata: Any, clusters: Any, exclude: Codes, outcome: Outcome | None = None
) -> Grouping:
    """Read `strata`, and `clusters`: "auto", False, or any of the forms of `strata`."""
    source, strata = backend.source, strata_of(backend.source, strata)
    if outcome is not None and not outcome.is_known.all():  # the other rows get the weight 0
        backend = backend_of(source._weighted(outcome.is_known.astype(np.float64)), backend.threads)
    rows, alike, shown = RowSums.of(backend, strata), None, cast(Any, False)
    if isinstance(clusters, str) and clusters == "auto":
        alike = _blocks_if_ordered(rows, outcome, exclude)
        shown = alike and "blocks"
    elif clusters is not None and clusters is not False:
        alike = _given_clusters(source, clusters, outcome)
        shown = alike.names
    parameters = {"strata": strata and strata.names, "n_strata": strata and strata.n_groups}
    parameters |= {"clusters": shown, "n_clusters": alike and alike.n_groups}
    table = SupportTable(replace(rows, clusters=alike or rows.clusters))
    return Grouping(table, {"strata": strata, "outcome": outcome}, parameters)


def _given_clusters(source: Any, given: Any, outcome: Outcome | None) -> Strata:
    if given is True:
        raise ValueError('clusters is "auto", False, a vector or names of columns, not True')
    codes, n_clusters, _ = clusters = groups_of(source, "clusters", given)
    if outcome is not None:
        n_clusters = int(np.count_nonzero(np.bincount(codes[outcome.is_known])))
    if n_clusters < FEWEST_CLUSTERS:
        raise ValueError(
            f"clusters: {n_clusters} are too few to test anything, which takes at least "
            f"{FEWEST_CLUSTERS}; to compare rows within a few large groups, give those as strata"
        )
    return clusters


def _blocks_if_ordered(rows: RowSums, outcome: Outcome | None, exclude: Codes) -> Strata | None:
    """Return blocks of √n or 2√n rows if two of the items and the outcome are autocorrelated."""
    n, layout = rows.n_rows, rows.backend.source.layout
    if n < FEWEST_CLUSTERS**2 or (layout and layout.counts is not None):
        return None
    n_placed, strata = n, rows.strata
    if layout and layout.transactions:  # which adds the empty ones at the end, out of their order
        n_placed = len(np.trim_zeros(rows.by_row(_fingerprints), "b"))
        strata = Strata(2 * strata.codes + (np.arange(n) >= n_placed), 2 * strata.n_groups)
    series = _persistences(replace(rows, strata=strata), np.delete(rows.all_items, exclude))
    if outcome is not None and series:
        series += _of_outcome(outcome, rows)
    if len(series) < 2 or _is_tally(rows, outcome):
        return None
    # It takes two series to go together, so the second most persistent one sets the length.
    n_blocks = math.isqrt(n)
    if sorted(series)[-2] > _MOST_PERSISTENCE:
        n_blocks = max(n_blocks // 2, FEWEST_CLUSTERS)
    return Strata(np.append(_blocks(n_placed, n_blocks), _blocks(n - n_placed, n_blocks)), n_blocks)


def _blocks(n_rows: int, n_blocks: int) -> Codes:
    return (np.arange(n_rows) * n_blocks // max(n_rows, 1)).astype(np.int32)


def _persistences(rows: RowSums, items: Codes) -> list[float]:
    """Return a number for each item that is clearly autocorrelated within strata.

    It is the correlation of two rows in a block of √n, as a share of that of two neighbours.
    Two items that are very persistent settle the matter, so the others may then be left out.
    """
    n, n_blocks, series = rows.n_rows, math.isqrt(rows.n_rows), list[float]()
    rows = replace(rows, clusters=Strata(_blocks(n, n_blocks), n_blocks))
    cells, stratum_of_cell, _ = rows.cells
    has_rows = np.bincount(cells.codes, minlength=cells.n_groups) > 0
    freedom = np.maximum(np.bincount(stratum_of_cell, has_rows) - 1, 0)
    sizes = np.maximum(np.bincount(rows.strata.codes, minlength=len(freedom)), 1)
    step = max(tuning.SUPPORTS_AT_ONCE // (5 * len(sizes)), 1)
    for chosen in np.split(items, range(tuning.FIRST_SURVEYED, len(items), step)):
        if not len(chosen) or sum(each > _MOST_PERSISTENCE for each in series) >= 2:
            break
        found = rows.reduce(Neighbours, chosen.reshape(-1, 1, 1), (len(sizes), 5))
        sums, squares, products, squared_products, in_cells = found.transpose(2, 0, 1)
        by_means = sums**2 / sizes
        deviations = np.maximum(squares - by_means, SCREENING_SLACK * squares)
        variances = deviations / np.maximum(sizes - 1, 1)
        # With the next row. Rare entries that happen to be neighbours widen the error.
        with_next = (products - by_means + variances).sum(axis=1, where=sizes > 2)
        usual = (squares**2 / sizes).sum(axis=1)
        widening = np.maximum(squared_products.sum(axis=1), usual) / np.where(usual > 0, usual, 1)
        errors = np.sqrt((variances**2 * sizes).sum(axis=1) * widening)
        is_clear = with_next > _STANDARD_ERRORS * errors
        # Within blocks, which shows a slow drift under much noise.
        in_blocks = (in_cells - by_means - variances * freedom).sum(axis=1)
        errors = np.sqrt(2 * (variances**2 * freedom).sum(axis=1))
        by_chance = _STANDARD_ERRORS * errors + 2 * _ACCIDENTS * has_rows.sum() / n
        harmless = deviations.sum(axis=1) * math.sqrt(_HARMLESS_INFLATION * n_blocks / n)
        is_clear |= in_blocks > np.maximum(by_chance, harmless)
        series += (in_blocks[is_clear] / np.maximum(with_next, in_blocks)[is_clear]).tolist()
    return series


def _of_outcome(outcome: Outcome, rows: RowSums) -> list[float]:
    """Return the outcome's persistence if it is a series, or that of its first such class."""
    known = outcome.is_known
    for _, values in outcome.each():
        values = values[known] - values[known].min()
        alone = Database((values / values.max())[:, np.newaxis], exclusive=False)
        strata = rows.strata._replace(codes=rows.strata.codes[known])
        surveyed = RowSums.of(backend_of(alone, rows.backend.threads), strata)
        series = _persistences(surveyed, surveyed.all_items)
        if series:
            return series
    return []


def _is_tally(rows: RowSums, outcome: Outcome | None) -> bool:
    """Return whether most rows repeat the one before, and equal rows are never apart."""
    prints = rows.by_row(_fingerprints) + math.pi * rows.strata.codes
    if outcome is not None:
        prints += math.e * np.where(outcome.is_known, outcome.values, -math.tau)
    firsts = prints[np.flatnonzero(np.diff(prints, prepend=np.nan))]
    return 2 * len(firsts) <= len(prints) and len(np.unique(firsts)) == len(firsts)


def _fingerprints(database: Database) -> Floats:
    """Return a number for each row, which is all but sure to differ where the rows do."""
    entries, prints = database._transactions.entries, np.zeros(len(database))
    salts = 1 + np.sin(1.0 + np.arange(database.n_items) ** 2) ** 2
    if isinstance(entries, DenseEntries):
        for salt, column in zip(salts, entries.matrix.T, strict=True):
            prints += np.multiply(column, salt, dtype=np.float64)
        return prints
    terms, is_filled = salts[entries.indices], entries.row_lengths() > 0
    terms *= entries.data
    prints[is_filled] = np.add.reduceat(terms, entries.indptr[:-1][is_filled])
    return prints
