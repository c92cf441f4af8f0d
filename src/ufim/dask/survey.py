"""The first pass: check every value, and find the items and sketch each of them."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._backends.local import Local
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.groups.search import may_show_a_group
from ufim._data.layout import errors_in
from ufim._data.roster import Roster
from ufim._search.evaluator import ANY_SUPPORT
from ufim.dask.model import PartitionModel
from ufim.dask.spanning import Extent, extent_of

_ORDER = 4


class Size(NamedTuple):
    """Of one partition."""

    n_read: int  # transactions, before `counts` repeats them
    n_transactions: int
    n_entries: int


class Survey(NamedTuple):
    """What is known of some partitions."""

    items: tuple[Any, ...]  # in order of first appearance
    # For each item: its sketch, then the rows of the partitions in which it is certain throughout.
    totals: NDArray[np.float64]
    sizes: list[Size]
    expected_n_transactions: Fraction  # exact, so that the partitions' order cannot show in it
    may_have_groups: bool
    extents: list[Extent]  # of a long table's partitions

    def totals_of(self, items: tuple[Any, ...]) -> NDArray[np.float64]:
        """The totals in the order of `items`, which has all of these and maybe more."""
        if items == self.items:
            return self.totals
        position = dict(zip(items, range(len(items)), strict=True))
        totals = np.zeros((len(items), self.totals.shape[1]))
        totals[[position[label] for label in self.items]] = self.totals
        return totals


def survey(
    model: PartitionModel, is_long: bool, roster: Roster | None, as_read: Database, number: int
) -> Survey:
    if roster is not None:
        with errors_in(f"partition {number}"):
            roster.check(as_read.transaction_ids)
    transactions = model.apply(as_read, number)
    database = Database._of(transactions)
    n, items = len(database), np.arange(database.n_items, dtype=np.int32)[:, np.newaxis]
    local = Local(database, Threads(1))
    sketches = local.evaluator(items).sketches(items, ANY_SUPPORT, _ORDER)
    totals = np.column_stack([sketches, n * local.totals.are_perfect(items[:, 0])])
    return Survey(
        database.items,
        totals,
        [Size(len(as_read), n, transactions.entries.n_entries)],
        Fraction(n) if database.existence is None else _exact_sum(database.existence),
        model.seeks_groups and may_show_a_group(as_read._transactions.entries, as_read.n_items),
        [extent_of(as_read, number, model.columns)] if is_long and len(as_read) else [],
    )


def _exact_sum(values: NDArray[np.float64]) -> Fraction:
    """To twice the digits of a float."""
    rounded = math.fsum(values)
    return Fraction(rounded) + Fraction(math.fsum(np.append(values, -rounded)))


def merge_surveys(a: Survey, b: Survey) -> Survey:
    items = a.items if a.items == b.items else tuple(dict.fromkeys(a.items + b.items))
    return Survey(
        items,
        a.totals_of(items) + b.totals_of(items),
        a.sizes + b.sizes,
        a.expected_n_transactions + b.expected_n_transactions,
        a.may_have_groups or b.may_have_groups,
        a.extents + b.extents,
    )
