"""Find the exclusive groups of data that is in memory or in partitions.

A sample of the rows suggests groups (`candidates.py`). Rows that hold its rare items are added to
it. All the data is then read for the rows in which the groups' sums are highest and lowest. Those
join the sample too, until it suggests nothing new. If it hints at a group but cannot prove it, a
larger one is taken. Partitions give the very rows that memory gives, and so the same answer.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ufim._data.entries import DenseEntries, Entries, concat
from ufim._data.groups.candidates import suggested_groups
from ufim._data.groups.sums import RowNumbers, as_matrix, extreme_rows, spread_rows
from ufim._data.relations import Groups

# Chooses some rows. Applied to its choices from each partition, it gives its choice from all.
Choice = Callable[[Entries], RowNumbers]

_FEWEST_ROWS = 8  # fewer can give no evidence that would do
_FIRST_ROWS = 256  # enough to prove most groups at once
_FIRST_CELLS = 1 << 18  # about a millisecond's work, which every wide table pays
_MOST_ROWS, _MOST_CELLS = 8192, 1 << 23  # of any sample
_ROWS_OF_EACH_ITEM = 32  # that a sample seeks, if it has under half as many
_FEW_RARE_ITEMS = 32  # more are sought only once there is a sign of a group


def groups_in(entries: Entries, n_items: int) -> Groups:
    """Return the groups of data in memory."""

    def take(rows: RowNumbers) -> Entries:
        return entries if len(rows) == entries.n_rows else entries.take(rows)

    return find_groups(entries.n_rows, n_items, take, lambda choice: take(choice(entries)))


def find_groups(
    n_rows: int,
    n_items: int,
    take: Callable[[RowNumbers], Entries],
    choose: Callable[[Choice], Entries],
) -> Groups:
    """Return the groups of data from which `take` and `choose` fetch rows."""
    if n_rows < _FEWEST_ROWS or n_items < 2:
        return ()
    size = _first_size(n_rows, n_items)
    most = min(max(_MOST_CELLS // n_items, _FIRST_ROWS), _MOST_ROWS)
    groups: Groups = ()
    while True:
        sample = take(spread_rows(n_rows, size))
        groups, has_hint = _suggested(sample, n_items, groups)
        if size >= n_rows:
            return groups
        rare, has_all = _rare_items(sample, n_items), groups == (tuple(range(n_items)),)
        if not has_all and 0 < len(rare) <= (most if groups or has_hint else _FEW_RARE_ITEMS):
            more = choose(partial(_rows_holding, rare, n_items, most))
            if more.n_rows:
                sample = concat([sample, more])
                groups, has_hint = _suggested(sample, n_items, groups)
        checked: set[tuple[int, ...]] = set()
        while not checked.issuperset(groups):
            checked.update(groups)
            extremes = choose(partial(extreme_rows, groups=groups, n_items=n_items))
            if extremes.n_rows:
                sample = concat([sample, extremes])
                groups, has_hint = _suggested(sample, n_items, groups)
        if not has_hint or size >= most:
            return groups
        size = min(8 * size, most)


def may_show_a_group(entries: Entries, n_items: int) -> bool:
    """Return whether one partition gives any reason to look for groups in all of them."""
    if all(values.min() == 1 for values in entries.values()):
        return False
    size = _first_size(_MOST_ROWS, n_items)
    sample = entries.take(spread_rows(entries.n_rows, size))
    if entries.n_rows < size or any(_suggested(sample, n_items)):
        return True
    rare = _rare_items(sample, n_items)
    is_sought = 0 < len(rare) <= _FEW_RARE_ITEMS
    return is_sought and len(_rows_holding(rare, n_items, len(rare), entries)) > 0


def _first_size(n_rows: int, n_items: int) -> int:
    """Return how many rows to look at first: more for more items, until the cells cost too much."""
    wanted = _FIRST_ROWS + min(n_items // 2, _FIRST_ROWS // 4)
    fewest = min(max(n_rows // 16, 3 * _FEWEST_ROWS), _FIRST_ROWS // 4)
    return max(min(wanted, _FIRST_CELLS // n_items), fewest)


def _suggested(sample: Entries, n_items: int, earlier: Groups = ()) -> tuple[Groups, bool]:
    """Return the groups that a sample shows, and whether more rows might show another."""
    if not isinstance(sample, DenseEntries) and sample.data.min(initial=1) == 1:
        return (), False
    used, matrix = as_matrix(sample, n_items)
    groups, has_hint = suggested_groups(matrix, [np.isin(used, g).nonzero()[0] for g in earlier])
    codes = [used[group] for group in groups if len(group) > 1]
    # The items that the sample lacks join a group that has all the others. Where they are too many
    # to be sought, they join one that has most. The check against all rows may put them out again.
    for at, group in enumerate(codes):
        if len(group) == len(used) or (n_items**2 > _MOST_CELLS and 2 * len(group) > len(used)):
            codes[at] = np.append(group, np.setdiff1d(np.arange(n_items), used))
    return tuple(sorted(tuple(np.sort(group).tolist()) for group in codes)), has_hint


def _rare_items(sample: Entries, n_items: int) -> RowNumbers:
    """Return the items that are uncertain in too few rows of the sample to be placed."""
    if isinstance(sample, DenseEntries):
        counts = ((sample.columns > 0) & (sample.columns < 1)).sum(axis=1)
    else:
        counts = np.bincount(sample.indices[sample.data < 1], minlength=n_items)
    return np.flatnonzero(counts < _ROWS_OF_EACH_ITEM // 2)


def _rows_holding(items: RowNumbers, n_items: int, most: int, entries: Entries) -> RowNumbers:
    """Choose the first rows in which each of these items is uncertain; at most so many in all."""
    each = min(most // len(items), _ROWS_OF_EACH_ITEM)
    if isinstance(entries, DenseEntries):
        columns = (entries.columns[item] for item in items)
        rows = np.concatenate([np.flatnonzero((x > 0) & (x < 1))[:each] for x in columns])
    else:
        at = np.flatnonzero(np.bincount(items, minlength=n_items).astype(bool)[entries.indices])
        at = at[entries.data[at] < 1]
        at = at[np.argsort(entries.indices[at], kind="stable")]
        codes = entries.indices[at]
        at = at[np.arange(len(at)) - np.searchsorted(codes, codes) < each]
        rows = np.searchsorted(entries.indptr, at, "right") - 1
    return np.unique(rows)
