"""Find or check exclusive groups in partitions, by fetching the rows that one machine would use.

The partitions must hold whole transactions, and all have the same items.
"""

from functools import partial
from typing import Any

import numpy as np

from ufim._data.entries import Entries, concat
from ufim._data.groups.declared import check_groups
from ufim._data.groups.search import Choice, find_groups
from ufim._data.groups.sums import RowNumbers, extreme_rows
from ufim._data.layout import errors_in
from ufim._data.relations import Groups
from ufim._data.transactions import Transactions
from ufim.dask.passes import Parts


def groups_in(parts: Parts, n_rows: list[int], n_items: int) -> Groups:
    """Return the groups that the same data would show in memory, given each partition's rows."""
    starts = np.cumsum([0, *n_rows])

    def take(rows: RowNumbers) -> Entries:
        numbers = np.searchsorted(starts, rows, "right") - 1

        def own(part: Transactions, number: int) -> Entries:
            return part.entries.take(rows[numbers == number] - starts[number]).sparse()

        runs = [slice(number, number + 1) for number in np.unique(numbers).tolist()]
        return concat(parts.scheduler.compute(parts.each("sample", own, runs=runs)))

    return find_groups(int(starts[-1]), n_items, take, partial(_chosen_rows, parts))


def check_groups_in(parts: Parts, groups: Groups, items: tuple[Any, ...]) -> None:
    """Refuse a group that exceeds 1. Its rounding is told from rows of all the partitions."""
    sample = _chosen_rows(parts, partial(extreme_rows, groups=groups, n_items=len(items)))

    def check(part: Transactions, number: int) -> None:
        with errors_in(f"partition {number}"):
            check_groups(part.entries, groups, items, sample)

    if sample.n_rows:
        parts.scheduler.compute(parts.each("check", check))


def _chosen_rows(parts: Parts, choice: Choice) -> Entries:
    """Choose rows in each partition, and then among those that were chosen."""

    def choose(entries: Entries) -> Entries:
        return entries.take(choice(entries)).sparse()

    chosen = parts.each("groups", lambda part, _: choose(part.entries))
    return parts.scheduler.merged("groups", lambda *both: choose(concat(both)), chosen)
