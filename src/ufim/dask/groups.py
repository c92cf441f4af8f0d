"""Fetch from partitions the rows by which exclusive groups are found or checked in memory."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ufim._base.ragged import offsets_of
from ufim._data.database import Database
from ufim._data.entries import Entries, concat
from ufim._data.groups.declared import check_groups
from ufim._data.groups.search import Choice, find_groups
from ufim._data.groups.sums import RowNumbers, extreme_rows
from ufim._data.layout import errors_in
from ufim._data.relations import Groups
from ufim.dask.passes import RawPartitions, Scheduler, merged

Items = tuple[Any, ...]


class GroupPasses:
    """The passes that finding and checking need, over partitions that hold whole transactions."""

    def __init__(
        self, raw: RawPartitions, items: Items, n_rows: list[int], scheduler: Scheduler
    ) -> None:
        self._raw, self._items, self._scheduler = raw, items, scheduler
        self._starts = offsets_of(np.array(n_rows))

    def find(self) -> Groups:
        """Return the groups that the same data would show in memory."""
        return find_groups(int(self._starts[-1]), len(self._items), self._take, self._choose)

    def check(self, groups: Groups) -> None:
        """Refuse a group that exceeds 1. Its rounding is told from rows of all partitions."""
        if groups:
            sample = self._choose(partial(extreme_rows, groups=groups, n_items=len(self._items)))
            if sample.n_rows:
                job = partial(_check, self._items, groups, sample)
                self._scheduler.compute(self._raw.each("check", job))

    def _take(self, rows: RowNumbers) -> Entries:
        """Fetch the rows at these ascending positions, from the partitions that have them."""
        numbers = np.unique(np.searchsorted(self._starts, rows, "right") - 1).tolist()
        job = partial(_take, self._items, rows, self._starts)
        parts = self._raw.each("sample", job, runs=[slice(at, at + 1) for at in numbers])
        return concat(self._scheduler.compute(parts))

    def _choose(self, choice: Choice) -> Entries:
        """Choose rows in each partition, and then among those that were chosen."""
        parts = self._raw.each("groups", partial(_choose_in_partition, self._items, choice))
        return self._scheduler.compute([merged("groups", partial(_choose, choice), parts)])[0]


def _take(
    items: Items, rows: RowNumbers, starts: RowNumbers, partition: Database, number: int
) -> Entries:
    own = rows[(rows >= starts[number]) & (rows < starts[number + 1])] - starts[number]
    return partition._transactions.among(items).entries.take(own).sparse()


def _choose_in_partition(items: Items, choice: Choice, partition: Database, _: int) -> Entries:
    entries = partition._transactions.among(items).entries
    return entries.take(choice(entries)).sparse()


def _choose(choice: Choice, *parts: Entries) -> Entries:
    entries = concat(parts)
    return entries.take(choice(entries))


def _check(items: Items, groups: Groups, sample: Entries, partition: Database, number: int) -> None:
    with errors_in(f"partition {number}"):
        check_groups(partition._transactions.among(items).entries, groups, items, sample)
