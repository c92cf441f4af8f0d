"""The survey, and the passes that follow it.

The survey is the first pass: it checks every value, finds the items and sketches each of them.
Later passes then go over partitions whose transactions are whole, and whose model is known.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._backends import tuning
from ufim._backends.local import Local, only_items
from ufim._base.ragged import NO_CODES, Codes, Floats, runs_of
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.entries import SparseEntries, concat
from ufim._data.groups.search import may_show_a_group
from ufim._data.layout import errors_in
from ufim._data.roster import Roster
from ufim._data.transactions import Transactions
from ufim._search.evaluator import ANY_SUPPORT
from ufim.dask.model import PartitionModel
from ufim.dask.passes import Answer, Parts
from ufim.dask.placement import Ends, Placement, ends_of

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
    lists: Any = map(operator.add, a[2:], b[2:])
    return Survey(items, a.totals_of(items) + b.totals_of(items), *lists)


class Surveyed:
    """Makes the passes that a backend needs, and knows what the survey found under this model.

    `n_empty` more transactions, which `transactions=` adds, come last and are in no partition.
    """

    def __init__(
        self, placement: Placement, model: PartitionModel, found: Survey, n_empty: int
    ) -> None:
        self.placement, self.model, self.n_empty = placement, model, n_empty
        self.items = model.leaves if model.forest is None else model.forest.items
        self._n_rows, self._sizes = found.n_rows, np.add(found.n_rows, found.n_entries)
        self.n_transactions = sum(found.n_rows) + n_empty
        n_existing = math.fsum([*found.existence, n_empty])
        self.expected_n_transactions = n_existing if found.existence else self.n_transactions
        self.size = int(self._sizes.sum()) + n_empty  # entries plus transactions
        # The most that a job is given, unless it asks for `least_size`.
        self.most_rows = max(sum(found.n_rows[run]) for run in self._runs(0))
        totals = found.totals_of(self.items)
        self.item_sketches = totals[:, :-1].copy()
        self.are_always_certain = totals[:, -1] == self.n_transactions

    def run(
        self,
        n_threads: int,
        name: str,
        job: Callable[..., Answer],
        merge: Callable[[Answer, Answer], Answer],
        items: Codes,
        least_size: int = 0,
        vector: NDArray[Any] | None = None,
    ) -> Answer:
        """Merge the job's answers for all partitions, which have only `items`, numbered from 0.

        The job is given a partition, and its share of any `vector`. Neighbours are joined until
        they have `least_size` entries, as far as memory allows.
        """
        labels, model = [self.items[code] for code in items.tolist()], self.model
        shares = [] if vector is None else [self.by_partition(vector)]
        parts, to_read = self.placement.whole(), set(labels)
        if model.forest is not None and not to_read.issubset(model.leaves):
            to_read = set(model.leaves)  # since a parent is made from its descendants

        def select(part: Transactions, number: int) -> tuple[Any, ...]:
            return only_items(model.apply(part, number), labels), *(s[number] for s in shares)

        def run_on_joined(selected: list[tuple[Any, ...]]) -> Answer:
            neighbours, *pieces = zip(*selected, strict=True)
            return job(Database._of(_joined(neighbours)), *map(np.concatenate, pieces))

        answers = parts.each(name, select, to_read, self._runs(least_size), run_on_joined)
        answer = parts.scheduler.merged(name, merge, answers, n_threads)
        if self.n_empty and shares:  # empty transactions matter only through their values
            empty = Database._of(self._empty(len(labels)))
            return merge(answer, job(empty, *(each[-1] for each in shares)))
        return answer

    def by_partition(self, vector: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut up a vector in a `Database`'s order. The last piece is for the added empty rows."""
        own, added = np.split(vector, [sum(self._n_rows)])
        return [*np.split(self.placement.as_placed(own), np.cumsum(self._n_rows)[:-1]), added]

    def gather(self, items: Codes, n_threads: int) -> Transactions:
        """Fetch all the transactions, in the partitions' order, with only `items`."""
        parts = self.run(n_threads, "gather", lambda db: [db._transactions], operator.add, items)
        if self.n_empty:
            parts.append(self._empty(len(items)))
        return _joined(parts)

    def _empty(self, n_items: int) -> Transactions:
        nothing = SparseEntries(np.zeros(self.n_empty + 1, np.int64), NO_CODES, np.empty(0))
        return Transactions(nothing, tuple(range(n_items)))

    def _runs(self, least_size: int) -> list[slice]:
        """Return the runs of neighbouring partitions that one task joins."""
        size = max(min(least_size, tuning.USUAL_PARTITION_SIZE), tuning.LEAST_TASK_SIZE)
        return runs_of(self._sizes, size)


def _joined(parts: Sequence[Transactions]) -> Transactions:
    """Join partitions that have the same items. Added empty transactions surely exist."""
    if len(parts) == 1:
        return parts[0]
    joined = Transactions(concat([part.entries for part in parts]), parts[0].items)
    if parts[0].existence is None:
        return joined
    existence = [np.ones(p.entries.n_rows) if p.existence is None else p.existence for p in parts]
    return joined._replace(existence=np.concatenate(existence))
