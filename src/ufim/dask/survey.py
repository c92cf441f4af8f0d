"""The first pass: check every value, and find the items and sketch each of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from ufim._backends.local import Local
from ufim._base.ragged import Floats
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.groups.search import may_show_a_group
from ufim._data.layout import errors_in
from ufim._data.roster import Roster
from ufim._data.transactions import Transactions
from ufim._search.evaluator import ANY_SUPPORT
from ufim.dask.model import PartitionModel
from ufim.dask.passes import Parts
from ufim.dask.spanning import Ends, ends_of

_ORDER = 4  # of the items' sketches


class Survey(NamedTuple):
    """What is known of some partitions."""

    items: tuple[Any, ...]  # in order of first appearance
    # For each item: its sketch, then the rows of the partitions in which it is certain throughout.
    totals: Floats
    n_read: list[int]  # each partition's transactions, before `counts` repeats them
    n_rows: list[int]  # and afterwards
    n_entries: list[int]
    existence: list[float]  # terms whose exact sum is that of the transactions' existence
    may_have_groups: list[bool]
    ends: list[Ends]  # of a long table's partitions

    def totals_of(self, items: tuple[Any, ...]) -> Floats:
        """Return the totals in the order of `items`, which has all of these and maybe more."""
        if items == self.items:
            return self.totals
        position = dict(zip(items, range(len(items)), strict=True))
        totals = np.zeros((len(items), self.totals.shape[1]))
        totals[[position[label] for label in self.items]] = self.totals
        return totals


def survey(
    parts: Parts,
    model: PartitionModel,
    seeks_groups: bool = False,
    is_long: bool = False,
    roster: Roster | None = None,
) -> Survey:
    """Make the pass. It also checks the ids against the roster, if there is one."""

    def survey_one(as_read: Transactions, number: int) -> Survey:
        if roster is not None:
            with errors_in(f"partition {number}"):
                roster.check(as_read.make_ids and as_read.make_ids())
        part, n_read = model.apply(as_read, number), as_read.entries.n_rows
        local = Local(Database._of(part), Threads(1))
        items = np.arange(len(part.items), dtype=np.int32)[:, np.newaxis]
        sketches = local.evaluator(items).sketches(items, ANY_SUPPORT, _ORDER)
        return Survey(
            part.items,
            np.column_stack([sketches, part.entries.n_rows * local.are_always_certain]),
            [n_read],
            [part.entries.n_rows],
            [part.entries.n_entries],
            [] if part.existence is None else _sum_in_two_terms(part.existence),
            [seeks_groups and may_show_a_group(as_read.entries, len(as_read.items))],
            [ends_of(as_read, number)] if is_long and n_read else [],
        )

    return parts.scheduler.merged("survey", _merged, parts.each("survey", survey_one))


def _sum_in_two_terms(values: Floats) -> list[float]:
    """Return the sum and what rounding took from it, so that no cut into partitions can show."""
    rounded = math.fsum(values)
    return [rounded, math.fsum(np.append(values, -rounded))]


def _merged(a: Survey, b: Survey) -> Survey:
    items = a.items if a.items == b.items else tuple(dict.fromkeys(a.items + b.items))
    lists: Any = map(list.__add__, a[2:], b[2:])
    return Survey(items, a.totals_of(items) + b.totals_of(items), *lists)
