"""The papers' level-wise search, over any store that can judge candidates."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Protocol

import numpy as np

from ufim._base.ragged import Codes
from ufim._base.row_index import RowIndex
from ufim._base.threads import Threads
from ufim._search.apriori import Candidates
from ufim._search.levels import SUPPORT, Batch, Level, Stats, batch_of, join, order_of
from ufim._search.limits import TooManyItemsetsError
from ufim._search.normal import Judge, subsets_pass
from ufim._search.query import Query
from ufim._stats.criterion import Criterion


class Store(Protocol):
    """The data, as one level-wise run needs it."""

    @property
    def required(self) -> Codes:
        """The items in every wanted itemset: see `required_items`."""

    @property
    def universal(self) -> Codes:
        """The items that are certain in every transaction."""

    @property
    def ranked(self) -> Codes:
        """The other items that may be frequent and are not excluded, rarest first."""

    @property
    def rows_per_call(self) -> int:
        """How many rows to gather for `judge`, whose calls are dear; 0 if threads may share it."""

    @property
    def judge(self) -> Judge:
        """Stats for rows whose items are in the order of `required`, then of `ranked`."""

    def pairs(self, criterion: Criterion) -> Level | None:
        """The frequent sets of `required` and two more items, if there is a shortcut to them."""


def required_items(query: Query, universal: Codes, n_transactions: int) -> Codes:
    """An item that is certain everywhere is in every closed and every maximal itemset."""
    if query.target == "frequent" or n_transactions < query.criterion.mean_floor:
        return query.include
    return np.union1d(query.include, np.setdiff1d(universal, query.exclude))


class LevelWise:
    """One run of a query. It holds two levels, whose rows are positions in `store.ranked`."""

    def __init__(self, store: Store, query: Query, threads: Threads) -> None:
        self._store, self._query, self._threads = store, query, threads

    def raise_threshold(self, criterion: Criterion, max_len_at_threshold: int) -> None:
        self._query = self._query._replace(
            criterion=criterion, max_len_at_threshold=max_len_at_threshold
        )

    def batches(self, size: int) -> Iterator[Batch]:
        n_required = len(self._store.required)
        level = Level(np.empty((1, 0), np.int32), np.full((1, 4), np.inf))
        if n_required:
            level = self._frequent(level.rows)
        while len(level.rows):
            length = n_required + level.length
            above = None
            if self._query.target != "frequent":
                above = yield from self._next_level(level)
            if length >= self._query.min_len:
                wanted = self._within_limits(
                    level if above is None else self._unbeaten(level, above)
                )
                for start in range(0, len(wanted.rows), size):
                    rows = np.sort(self._codes(wanted.rows[start : start + size]), axis=1)
                    part = Level(rows, wanted.stats[start : start + size])
                    yield batch_of([part], longest=length)
            if length >= self._query.max_len:
                return
            if above is None:
                above = yield from self._next_level(self._within_limits(level))
            level = self._within_limits(above)

    def _codes(self, rows: Codes) -> Codes:
        required, codes = self._store.required, self._store.ranked[rows]
        if len(required) == 0:
            return codes
        return np.hstack([np.tile(required, (len(rows), 1)), codes])

    def _within_limits(self, level: Level) -> Level:
        query, length = self._query, len(self._store.required) + level.length
        support = level.stats[:, SUPPORT]
        wanted = (support >= query.criterion.least_support) & (length <= query.max_len)
        if length > query.max_len_at_threshold:
            wanted &= query.criterion.least_tie(support) > query.criterion.min_count
        return level.select(wanted)

    def _frequent(self, rows: Codes, stats: Stats | None = None) -> Level:
        criterion, store = self._query.criterion, self._store
        if stats is None:
            if rows.shape[1] == 2:  # a longer candidate's pairs have all passed
                rows = rows[self._query.constraints.allow(store.ranked[rows])]
            stats = store.judge(self._codes(rows), criterion)
        level = Level(rows, stats).select(stats[:, SUPPORT] >= criterion.least_support)
        # Apriori-Gen has seen to every subset, except those that lack a required item.
        if criterion.measure == "normal" and (len(store.required) or level.length == 2):
            coded = Level(self._codes(level.rows), level.stats)
            return level.select(subsets_pass(coded, criterion, store.judge, store.universal))
        return level

    def _next_level(self, level: Level) -> Generator[Batch, None, Level]:
        store, query = self._store, self._query
        if level.length == 0:
            return self._frequent(np.arange(len(store.ranked), dtype=np.int32)[:, np.newaxis])
        if level.length == 1 and (pairs := store.pairs(query.criterion)) is not None:
            return self._frequent(*self._ranked_pairs(pairs))
        parts = [Level(np.empty((0, level.length + 1), np.int32), np.empty((0, 4)))]
        n_found = 0
        for found in self._gathered(level) if store.rows_per_call else self._threaded(level):
            parts += found
            n_found += sum(len(part.rows) for part in found)
            if n_found > query.max_itemsets:
                raise TooManyItemsetsError.over(query)
            yield batch_of([], longest=len(store.required) + level.length, n_pending=n_found)
        return join(parts)

    def _threaded(self, level: Level) -> Iterator[list[Level]]:
        count = self._threads.count
        candidates = Candidates(level.rows, 1 if count == 1 else 4 * count)
        for start in range(0, len(candidates.chunks), 8 * count):
            yield self._threads.map(
                lambda chunk: self._frequent(candidates.generate(chunk)),
                candidates.chunks[start : start + 8 * count],
                parallel=len(level.rows) > 30,
            )

    def _gathered(self, level: Level) -> Iterator[list[Level]]:
        candidates = Candidates(level.rows)
        held: list[Codes] = []
        for chunk in candidates.chunks:
            held.append(candidates.generate(chunk))
            if sum(map(len, held)) >= self._store.rows_per_call or chunk is candidates.chunks[-1]:
                yield [self._frequent(np.concatenate(held))]
                held.clear()

    def _ranked_pairs(self, pairs: Level) -> Level:
        ranked = self._store.ranked
        ranks = np.full(max(pairs.rows.max(initial=0), ranked.max(initial=0)) + 1, -1, np.int32)
        ranks[ranked] = np.arange(len(ranked))
        rows = np.ascontiguousarray(np.sort(ranks[pairs.rows], axis=1)[:, -2:])
        return Level(rows, pairs.stats).select(order_of(rows, len(ranked)))

    def _unbeaten(self, level: Level, above: Level) -> Level:
        """The closed, or maximal, itemsets of a level."""
        criterion = self._query.criterion
        beaten = np.zeros(len(level.rows), bool)
        index = RowIndex(level.rows) if level.length else None
        for column in range(above.length):
            subsets = np.zeros(len(above.rows), int)
            if index is not None:
                subsets = index.find_without(above.rows, column)
            beats = subsets >= 0
            if self._query.target == "closed":
                theirs, ours = level.stats[subsets, SUPPORT], above.stats[:, SUPPORT]
                beats &= (ours >= criterion.least_tie(theirs)) & (
                    theirs >= criterion.least_tie(ours)
                )
            beaten[subsets[beats]] = True
        return level.select(~beaten)
