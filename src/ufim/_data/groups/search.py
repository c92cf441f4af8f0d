"""Find the exclusive groups of data that is in memory or in partitions.

A sample of the rows suggests groups (`candidates.py`). Rows that hold its rare items are added to
it. All the data is then read for the rows in which the groups' sums are highest and lowest. Those
join the sample too, until it suggests nothing new. If it hints at a group but cannot prove it, a
larger one is taken. Partitions give the very rows that memory gives, and so the same answer.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ufim._data.entries import DenseEntries, Entries, concat
from ufim._data.groups import Flags
from ufim._data.groups.candidates import suggested_groups
from ufim._data.groups.sums import RowNumbers, as_matrix, extreme_rows, spread_rows
from ufim._data.relations import Groups

# Chooses some rows. Applied to its choices from each partition, it gives its choice from all.
Choice = Callable[[Entries], RowNumbers]

_FEWEST_ROWS = 8  # fewer can give no evidence that would do
_FIRST_ROWS = 256  # enough to prove most groups at once
_FIRST_CELLS = 1 << 17  # about a millisecond's work, which every wide table pays
_MOST_ROWS, _MOST_CELLS = 8192, 1 << 23  # of any sample
_EXTREME_ROWS = 16  # at each end of the sums of a group, or of a rare item's values
_COMMON_ROWS = 12  # an item that is uncertain in fewer rows of a sample is rare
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
        groups, has_hint, is_common = _suggested(sample, n_items, groups)
        if size >= n_rows:
            return groups
        rare = _rare_items(is_common, most if groups or has_hint else _FEW_RARE_ITEMS)
        sought = groups if not rare or groups == (tuple(range(n_items)),) else rare
        checked: set[tuple[int, ...]] = set()
        while sought:
            checked.update(sought)
            each = max(min(most // (2 * len(sought)), _EXTREME_ROWS), 1)
            more = choose(partial(extreme_rows, groups=sought, n_items=n_items, each=each))
            if more.n_rows:
                sample = concat([sample, more])
                groups, has_hint, _ = _suggested(sample, n_items, groups)
            sought = tuple(group for group in groups if group not in checked)
        if not has_hint or size >= most:
            return groups
        size = min(8 * size, most)


def may_show_a_group(entries: Entries, n_items: int) -> bool:
    """Return whether one partition gives any reason to look for groups in all of them."""
    if all(values.min() == 1 for values in entries.values()):
        return False
    size = _first_size(_MOST_ROWS, n_items)
    sample = entries.take(spread_rows(entries.n_rows, size))
    groups, has_hint, is_common = _suggested(sample, n_items)
    rare_rows = extreme_rows(entries, _rare_items(is_common, _FEW_RARE_ITEMS), n_items)
    return bool(entries.n_rows < size or groups or has_hint or len(rare_rows))


def _rare_items(is_common: Flags, most: int) -> Groups:
    """Return each item that is not common as a group of one, unless there are too many."""
    rare = np.flatnonzero(~is_common)
    return tuple(zip(rare.tolist())) if len(rare) <= most else ()


def _first_size(n_rows: int, n_items: int) -> int:
    """Return how many rows to look at first: more for more items, until the cells cost too much."""
    wanted = _FIRST_ROWS + min(n_items // 2, _FIRST_ROWS // 4)
    fewest = min(max(n_rows // 16, 3 * _FEWEST_ROWS), _FIRST_ROWS // 4)
    return max(min(wanted, _FIRST_CELLS // n_items), fewest)


def _suggested(sample: Entries, n_items: int, earlier: Groups = ()) -> tuple[Groups, bool, Flags]:
    """Return a sample's groups, whether more rows might show another, and its common items.

    Any other item is uncertain in too few rows to be placed.
    """
    if isinstance(sample, DenseEntries):
        counts = ((sample.columns > 0) & (sample.columns < 1)).sum(axis=1)
    else:
        counts = np.bincount(sample.indices[sample.data < 1], minlength=n_items)
    is_common = counts >= min(_COMMON_ROWS, sample.n_rows // 4)
    if not np.count_nonzero(counts):
        return (), False, is_common
    used, matrix = as_matrix(sample, n_items)
    seeds = [np.isin(used, group).nonzero()[0] for group in earlier]
    groups, has_hint = suggested_groups(matrix, is_common[used], seeds)
    codes = [used[group] for group in groups if len(group) > 1]
    # The items that the sample lacks join a group that has all the others. Where they are too many
    # to be sought, they join one that has most. The check against all rows may put them out again.
    for at, group in enumerate(codes):
        if len(group) == len(used) or (n_items**2 > _MOST_CELLS and 2 * len(group) > len(used)):
            codes[at] = np.append(group, np.setdiff1d(np.arange(n_items), used))
    return tuple(sorted(tuple(np.sort(group).tolist()) for group in codes)), has_hint, is_common
