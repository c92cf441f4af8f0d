"""Partitions whose values are checked, whose transactions are whole, and whose model is known."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._backends import tuning
from ufim._base.ragged import NO_CODES, Codes, runs_of
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.hierarchy import Forest, links_of
from ufim._data.labels import arrange
from ufim._data.model import Model
from ufim._data.relations import Relations
from ufim._data.roster import Roster
from ufim._data.transactions import Transactions
from ufim.dask.groups import GroupPasses
from ufim.dask.model import ByPartition, PartitionModel, joined
from ufim.dask.passes import Answer, RawPartitions, Scheduler, merged
from ufim.dask.placement import Placement
from ufim.dask.readers import Reader
from ufim.dask.spanning import Regrouping
from ufim.dask.survey import Survey, merge_surveys, survey


class Surveyed:
    """Making one takes a pass, and more where transactions span partitions or groups show."""

    def __init__(
        self,
        raw: RawPartitions,
        reader: Reader,
        model: Model,
        roster: Roster | None,
        scheduler: Scheduler,
    ) -> None:
        self._scheduler, self.placement = scheduler, Placement(raw, model.counts, scheduler)
        self._model = PartitionModel(model.existence, model.counts, model.is_auto)
        self.layout = reader.layout._replace(transactions=None if roster is None else roster.size)
        found = self._survey(reader.is_long, roster)
        self.items = arrange(found.items)[0] if reader.sorts_items else found.items
        regrouping = Regrouping(self.items, self._model.columns, reader.policy)
        self.placement.join_transactions(regrouping, found.extents)
        if self.placement.is_regrouped:
            found = self._survey()
        self._n_read = [size.n_read for size in found.sizes]
        self._n_empty = 0 if roster is None else roster.n_missing(sum(self._n_read))
        if not model.is_auto:
            self.relations = self._declared(model.exclusive)
        else:
            self.relations = Relations(self._groups().find() if found.may_have_groups else ())
        self._model = self._model._replace(seeks_groups=False, leaves=self.items)
        self._keep(found)

    def with_groups(self, groups: Any) -> Surveyed:
        grouped = copy.copy(self)
        grouped.relations = self._declared(groups)
        return grouped

    def with_hierarchy(self, hierarchy: Any) -> Surveyed:
        """It takes a pass, to sketch the parents."""
        leaves, relations = self._model.leaves, self.relations
        groups = tuple(tuple(c for c in group if c < len(leaves)) for group in relations.groups)
        links = chain(relations.hierarchy(self.items).items(), links_of(hierarchy))
        forest = Forest(leaves, Relations(groups, are_declared=relations.are_declared), links)
        grown = copy.copy(self)
        grown._model = self._model._replace(forest=forest)
        grown.items, grown.relations = forest.items, forest.relations
        grown._keep(grown._survey())
        return grown

    def weighted(self, weights: NDArray[np.float64]) -> Surveyed:
        """The same transactions, with their existence multiplied by these. It takes a pass."""
        self.refuse_added_rows()
        weighted = copy.copy(self)
        weighted._model = self._model._replace(weights=self.by_partition(weights))
        weighted._keep(weighted._survey())
        return weighted

    @property
    def _has_existence(self) -> bool:
        return self._model.existence is not None or self._model.weights is not None

    def run(
        self,
        name: str,
        job: Callable[..., Answer],
        merge: Callable[[Answer, Answer], Answer],
        items: Codes,
        n_threads: int,
        *vectors: NDArray[Any],
        least_size: int = 0,
    ) -> Answer:
        """Make one pass, as `Passes.run` describes."""
        labels = [self.items[code] for code in items.tolist()]
        select = partial(self._model.select, labels, list(map(self.by_partition, vectors)))
        to_read, finish = self._model.labels_to_read(labels), partial(_on_joined, job)
        answers = self.placement.whole().each(name, select, to_read, self._runs(least_size), finish)
        answer: Answer = self._scheduler.compute([merged(name, merge, answers)], n_threads)[0]
        if self._n_empty and vectors:  # empty transactions matter only through their values
            selected = self._empty(len(labels)), *(each[-self._n_empty :] for each in vectors)
            return merge(answer, finish([selected]))
        return answer

    def by_partition(self, vector: NDArray[Any]) -> ByPartition:
        """Cut up a vector in a `Database`'s order. The last piece is for the added empty rows."""
        n_rows = self._n_rows.sum()
        placed = np.concatenate([self.placement.as_placed(vector[:n_rows]), vector[n_rows:]])
        return np.split(placed, np.cumsum(self._n_rows))

    def refuse_added_rows(self) -> None:
        """Raise if some transactions are in no partition, and so cannot be given values."""
        if self._n_empty:
            raise ValueError(
                "strata and outcomes cannot be matched with the empty transactions that "
                "transactions= adds to partitions; give them a row each, with the probability 0"
            )

    def probabilities(self, label: Any) -> NDArray[np.float64]:
        """An item's in each transaction, given that it exists."""
        code = np.array([self.items.index(label)], np.int32)
        found = np.concatenate(self.run("item", _first_column, list.__add__, code, sys.maxsize))
        return self.placement.as_in_a_database(found)

    def gather(self, n_threads: int) -> Database:
        """All the data, in this process."""
        codes = np.arange(len(self.items), dtype=np.int32)
        found = self.run("gather", _as_list, list.__add__, codes, n_threads)
        if self._n_empty:
            found.append(self._empty(len(codes)))
        return Database._of(joined(found)._replace(items=self.items, relations=self.relations))

    def _empty(self, n_items: int) -> Transactions:
        """Return the empty transactions that `transactions=` adds, which are in no partition."""
        nothing = SparseEntries(np.zeros(self._n_empty + 1, np.int64), NO_CODES, np.empty(0))
        existence = np.ones(self._n_empty) if self._has_existence else None
        return Transactions(nothing, tuple(range(n_items)), existence=existence)

    def _runs(self, least_size: int) -> list[slice]:
        """Return the runs of neighbouring partitions that one task joins."""
        size = max(min(least_size, tuning.USUAL_PARTITION_SIZE), tuning.LEAST_TASK_SIZE)
        return runs_of(self._sizes, size)

    def _survey(self, is_long: bool = False, roster: Roster | None = None) -> Survey:
        job = partial(survey, self._model, is_long, roster)
        answers = self.placement.whole().each("survey", job)
        return self._scheduler.compute([merged("survey", merge_surveys, answers)])[0]

    def _keep(self, found: Survey) -> None:
        totals = found.totals_of(self.items)
        self.item_sketches = totals[:, :-1].copy()
        _, self._n_rows, n_entries = np.array(found.sizes, np.int64).T
        self._sizes = self._n_rows + n_entries
        self.most_rows = max(int(self._n_rows[run].sum()) for run in self._runs(0))
        self.n_transactions = int(self._n_rows.sum()) + self._n_empty
        self.size = int(self._sizes.sum()) + self._n_empty
        self.are_always_certain = (totals[:, -1] == self.n_transactions) & (not self._has_existence)
        self.expected_n_transactions: float = self.n_transactions
        if self._has_existence:
            self.expected_n_transactions = float(found.expected_n_transactions + self._n_empty)

    def _groups(self) -> GroupPasses:
        return GroupPasses(self.placement.whole(), self.items, self._n_read, self._scheduler)

    def _declared(self, given: Any) -> Relations:
        relations = Database([], self.items, exclusive=given)._relations
        self._groups().check(relations.groups)
        return relations


def _on_joined(job: Callable[..., Answer], selected: list[tuple[Any, ...]]) -> Answer:
    """Join what `PartitionModel.select` gave for neighbouring partitions, and run a job on that."""
    parts, *vectors = zip(*selected, strict=True)
    return job(Database._of(joined(list(parts))), *map(np.concatenate, vectors))


def _first_column(database: Database) -> list[NDArray[np.float64]]:
    return [database._transactions.entries.product(np.zeros(1, np.int32), 1)]


def _as_list(database: Database) -> list[Transactions]:
    return [database._transactions]
