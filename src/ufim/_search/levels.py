"""Itemsets as the searches hold them, and hand them over.

A `Level` is a matrix of itemsets of one length, with a row of statistics for each. A `Search`
yields them in `Batch`es. The functions here join, sort and compare such matrices.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ufim._base.itemset_table import ItemsetTable
from ufim._base.progress import Callback, Progress
from ufim._base.ragged import Codes, Floats
from ufim._search.ordering import lexicographic_order, mark_items
from ufim._search.query import Query
from ufim._search.reporter import Reporter

StatsRows = NDArray[np.float64]
N_STATS = 4  # the doubles of the kernels' `Stats`
MEAN, VARIANCE, SUPPORT, FREQUENTNESS = range(N_STATS)


class Level(NamedTuple):
    """Itemsets of one length as rows of items, and a row of stats for each."""

    rows: Codes
    stats: StatsRows

    @classmethod
    def empty(cls, length: int) -> Self:
        return cls(np.empty((0, length), np.int32), np.empty((0, N_STATS)))

    @property
    def length(self) -> int:
        return self.rows.shape[1]

    def ascending(self) -> "Level":
        """Sort the items within each row."""
        return Level(np.sort(self.rows, axis=1), self.stats)

    def select(self, chosen: NDArray[Any]) -> "Level":
        """Keep the rows with these indices, or under this mask."""
        if chosen.dtype == bool:
            return self if chosen.all() else self.select(np.flatnonzero(chosen))
        return Level(self.rows.take(chosen, axis=0), self.stats.take(chosen, axis=0))


class Batch(NamedTuple):
    """What a search found since its last batch. Rows are ascending codes, in any order."""

    levels: list[Level]
    n_counted: int = 0  # and not held, by a search that only counts
    longest: int = 0  # the length of some frequent itemset, wanted or not
    fraction: float | None = None  # of the search that is done, if that is known
    irregular: bool = False  # the measure may not have been anti-monotone; see normal.py
    n_pending: int = 0  # found, but left for a later batch

    @property
    def n_itemsets(self) -> int:
        return self.n_counted + sum(len(level.rows) for level in self.levels)

    @property
    def n_bytes(self) -> int:
        return sum(level.rows.nbytes + level.stats.nbytes for level in self.levels)


class Search(Protocol):
    """One run of a query."""

    def batches(self, size: int) -> Iterator[Batch]:
        """Yield at about `size` itemsets, and often enough, if empty, to show progress."""

    def narrow(self, query: Query) -> None:
        """Between batches: go on with a higher threshold, or with fewer of its ties."""


def batch_from(reporters: list[Reporter], held_too: bool = True) -> Batch:
    """Take what the reporters have counted and, if asked, what they hold."""
    longest = max(reporter.longest for reporter in reporters)
    if not reporters[0].stores:
        return Batch([], sum(reporter.take_count() for reporter in reporters), longest)
    levels = [Level(*level) for reporter in reporters if held_too for level in reporter.take()]
    return Batch(levels, longest=longest, n_pending=sum(each.n_held for each in reporters))


def with_progress(batches: Iterator[Batch], report: Callback | None) -> Iterator[Batch]:
    """Pass the batches on, and report the running total with each."""
    total = 0
    for batch in batches:
        total += batch.n_itemsets
        if report is not None:
            report(Progress(total + batch.n_pending, batch.fraction))
        yield batch


def count(batches: Iterator[Batch], limit: float) -> int:
    """Count the itemsets, but stop at some number above `limit`."""
    total = 0
    for batch in batches:
        if (total := total + batch.n_itemsets) > limit:
            break
    return total


def within_limits(query: Query, lengths: Any, stats: StatsRows) -> NDArray[np.bool_]:
    """Say whether itemsets are frequent and short enough. Top-k tightens both as it goes."""
    criterion, support = query.criterion, stats[:, SUPPORT]
    is_above = criterion.least_tie(support) > criterion.min_count
    most = np.where(is_above, query.max_len, min(query.max_len, query.max_len_at_threshold))
    return (support >= criterion.least_support) & (lengths <= most)


def beats(query: Query, supersets: Floats, subsets: Floats) -> NDArray[np.bool_]:
    """Say, from their supports, whether each superset shows that its subset is not wanted."""
    if query.target == "maximal":
        return supersets >= query.criterion.least_support
    # The supports must be equal, and one that is not anti-monotone could have risen.
    least_tie = query.criterion.least_tie
    return (supersets >= least_tie(subsets)) & (subsets >= least_tie(supersets))


def unbeaten(query: Query, level: Level, above: Level) -> Level:
    """Keep the level's itemsets that none of the frequent ones `above`, one longer, beats."""
    if len(level.rows) == 0 or len(above.rows) == 0:
        return level
    is_beaten = np.zeros(len(level.rows) + 1, bool)  # the last is for subsets that the level lacks
    supports, supports_above = level.stats[:, SUPPORT].copy(), above.stats[:, SUPPORT].copy()
    for subsets in ItemsetTable(level.rows).find_subsets(above.rows):
        if query.target == "closed":  # otherwise it is enough that they are frequent
            subsets = subsets[beats(query, supports_above, supports.take(subsets))]
        is_beaten[subsets] = True
    return level.select(~is_beaten[:-1])


def with_items(items: Codes, rows: Codes) -> Codes:
    """Put the same items before each row."""
    return np.hstack([np.tile(items, (len(rows), 1)), rows]) if len(items) else rows


def join(parts: list[Level]) -> Level:
    if len(parts) == 1:
        return parts[0]
    return Level(*map(np.concatenate, zip(*parts, strict=True)))


def by_length(levels: list[Level]) -> list[Level]:
    """Join the levels that have the same length, and return the shortest first."""
    parts: dict[int, list[Level]] = {}
    for level in levels:
        parts.setdefault(level.length, []).append(level)
    return [join(parts[length]) for length in sorted(parts)]


def order_of(rows: Codes, n_values: int) -> NDArray[np.int64]:
    """Return the lexicographic order of rows whose values are below n_values."""
    return lexicographic_order(rows, np.arange(n_values, dtype=np.int32), n_values.bit_length())


def distinct_rows(rows: Codes, n_values: int) -> tuple[Codes, NDArray[np.int64]]:
    """Return the distinct rows in lexicographic order, and where each given row went."""
    order = order_of(rows, n_values)
    ordered = rows.take(order, axis=0)
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new], places


def in_rank_order(
    answer: Callable[[Codes], NDArray[Any]], rows: Codes, by_rank: Codes, ranks: Codes
) -> NDArray[Any]:
    """Answer once for each distinct row, sorted by rank so that neighbours share their prefixes."""
    ranked, places = distinct_rows(np.sort(ranks[rows], axis=1), len(by_rank))
    return answer(by_rank[ranked]).take(places, axis=0)


def used_items(n_items: int, rows: Codes) -> Codes:
    """Return the items that occur in any of the rows, which may be padded with -1."""
    is_used = np.zeros(n_items, np.uint8)
    mark_items(rows, is_used)
    return np.flatnonzero(is_used).astype(np.int32)
