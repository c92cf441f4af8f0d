"""The first pass: check every value, and find the items and sketch each of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._backends.local import Local
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._search.query import LEAST_EXPECTED_SUPPORT
from ufim._stats.criterion import Criterion
from ufim.dask.spanning import Extent, extent_of

_ORDER = 4
_ANY_SUPPORT = Criterion("expected", LEAST_EXPECTED_SUPPORT, 1)


class Survey(NamedTuple):
    """What is known of some partitions."""

    items: tuple[Any, ...]  # in order of first appearance
    # For each item: its sketch, then the rows of the partitions in which it is certain throughout.
    totals: NDArray[np.float64]
    n_transactions: int
    most_transactions: int  # in one partition
    extents: list[Extent]  # of a long table's partitions

    def totals_of(self, items: tuple[Any, ...]) -> NDArray[np.float64]:
        """The totals in the order of `items`, which has all of these and maybe more."""
        if items == self.items:
            return self.totals
        position = dict(zip(items, range(len(items)), strict=True))
        totals = np.zeros((len(items), self.totals.shape[1]))
        totals[[position[label] for label in self.items]] = self.totals
        return totals


def survey(is_long: bool, database: Database, number: int) -> Survey:
    n, items = len(database), np.arange(database.n_items, dtype=np.int32)[:, np.newaxis]
    with Threads(1) as threads:
        local = Local(database, threads)
        sketches = local.evaluator(items).sketches(items, _ANY_SUPPORT, _ORDER)
        totals = np.column_stack([sketches, n * local.tally.are_perfect(items[:, 0])])
    extents = [extent_of(database, number)] if is_long and n else []
    return Survey(database.items, totals, n, n, extents)


def merge_surveys(a: Survey, b: Survey) -> Survey:
    items = tuple(dict.fromkeys(a.items + b.items))
    return Survey(
        items,
        a.totals_of(items) + b.totals_of(items),
        a.n_transactions + b.n_transactions,
        max(a.most_transactions, b.most_transactions),
        a.extents + b.extents,
    )
