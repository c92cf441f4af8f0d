"""Partitions whose values are checked, whose transactions are whole, and whose model is known."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ufim._base.ragged import NO_CODES, Codes
from ufim._base.runs import runs_of
from ufim._data import entries, exclusive
from ufim._data.database import Database
from ufim._data.entries import SparseEntries
from ufim._data.hierarchy import Forest, links_of
from ufim._data.labels import arrange
from ufim._data.model import Model
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions
from ufim._search.constraints import Constraints
from ufim.dask import spanning
from ufim.dask.groups import GroupPasses
from ufim.dask.model import PartitionModel, joined
from ufim.dask.passes import Answer, RawPartitions, Scheduler, merged
from ufim.dask.readers import Reader
from ufim.dask.survey import Survey, merge_surveys, survey

# Sizes are entries plus transactions, at about 12 bytes each.
_LEAST_TASK_SIZE = 1 << 16  # smaller neighbours are joined, since a task costs more than they do
_MOST_JOINED_SIZE = 1 << 22  # about that of a usual partition


class Surveyed:
    """Making one takes a pass, and more where transactions span partitions or groups show."""

    def __init__(
        self,
        raw: RawPartitions,
        reader: Reader,
        model: Model,
        scheduler: Scheduler,
        n_declared: int | None,
    ) -> None:
        self._raw, self._scheduler = raw, scheduler
        self._shuffled: spanning.Shuffled | None = None
        self._model = PartitionModel(model.existence, model.counts, model._is_auto)
        self.layout = getattr(reader, "layout", None)
        found = self._survey(reader.is_long)
        self.items = arrange(found.items)[0] if reader.sorts_items else found.items
        if self._join_transactions(reader, found):
            found = self._survey(False)
        self.relations = self._find_groups(model, found)
        self._model = self._model._replace(seeks_groups=False, leaves=self.items)
        self._keep(found)
        n_found = int(self._n_rows.sum())
        self.n_transactions = n_found if n_declared is None else n_declared
        self._n_empty = self.n_transactions - n_found  # which a long table cannot show
        if self._n_empty < 0:
            raise ValueError(f"transactions={n_declared:,}, but the table has {n_found:,}")
        if self.layout is not None:
            self.layout = self.layout._replace(transactions=n_declared)

    def with_hierarchy(self, hierarchy: Any) -> Surveyed:
        """It takes a pass, to sketch the parents."""
        leaves, relations = self._model.leaves, self.relations
        groups = tuple(tuple(c for c in group if c < len(leaves)) for group in relations.groups)
        links = chain(relations.hierarchy(self.items).items(), links_of(hierarchy))
        forest = Forest(leaves, Relations(groups, are_declared=relations.are_declared), links)
        grown = copy.copy(self)
        grown._model = self._model._replace(forest=forest)
        grown.items, grown.relations = forest.items, forest.relations
        grown._keep(grown._survey(False))
        return grown

    @property
    def expected_n_transactions(self) -> float:
        return self.n_transactions if self._model.existence is None else self._sum_of_existence

    @property
    def universal(self) -> Codes:
        if self._model.existence is not None:
            return NO_CODES
        items = np.arange(len(self.items), dtype=np.int32)
        are_unrivalled = Constraints(self.relations, len(items)).are_unrivalled(items)
        return items[(self._n_certain == self.n_transactions) & are_unrivalled]

    @property
    def is_small(self) -> bool:
        """Whether all the data together is no more than a usual partition."""
        return bool(self._sizes.sum() + self._n_empty <= _MOST_JOINED_SIZE)

    def run(
        self,
        name: str,
        job: Callable[[Database], Answer],
        merge: Callable[[Answer, Answer], Answer],
        items: Codes,
        n_threads: int,
        least_size: int = 0,
    ) -> Answer:
        labels = [self.items[code] for code in items.tolist()]
        answers = self._whole().each(
            name,
            partial(self._model.select, labels),
            self._model.labels_to_read(labels),
            self._runs(least_size),
            partial(_on_joined, job),
        )
        return self._scheduler.limited_to(n_threads).compute([merged(name, merge, answers)])[0]

    def gather(self, n_threads: int) -> Database:
        """All the data, in this process."""
        codes = np.arange(len(self.items), dtype=np.int32)
        found = self.run("gather", _as_list, list.__add__, codes, n_threads)
        whole = joined(found)._replace(items=self.items, relations=self.relations)
        if self._n_empty:
            nothing = SparseEntries(np.zeros(self._n_empty + 1, np.int64), NO_CODES, np.empty(0))
            whole = whole._replace(entries=entries.concat([whole.entries, nothing]))
        return Database._of(whole)

    def release(self) -> None:
        """Give up the shuffled copy, if there is one. Later passes shuffle for themselves."""
        if self._shuffled is not None:
            self._shuffled.release()

    def _whole(self) -> RawPartitions:
        return self._raw if self._shuffled is None else self._shuffled.partitions()

    def _runs(self, least_size: int) -> list[slice]:
        return runs_of(self._sizes, max(min(least_size, _MOST_JOINED_SIZE), _LEAST_TASK_SIZE))

    def _survey(self, is_long: bool) -> Survey:
        answers = self._whole().each("survey", partial(survey, self._model, is_long))
        return self._scheduler.compute([merged("survey", merge_surveys, answers)])[0]

    def _keep(self, found: Survey) -> None:
        totals = found.totals_of(self.items)
        self.item_sketches, self._n_certain = totals[:, :-1].copy(), totals[:, -1].copy()
        _, self._n_rows, n_entries = np.array(found.sizes, np.int64).T
        self._sizes = self._n_rows + n_entries
        self.most_rows = max(int(self._n_rows[run].sum()) for run in self._runs(0))
        self._sum_of_existence = float(found.expected_n_transactions)

    def _join_transactions(self, reader: Reader, found: Survey) -> bool:
        """Put each transaction in one partition; return whether any may have moved."""
        regrouping = spanning.Regrouping(self.items, self._model.columns, reader.policy)
        shared = spanning.seams(found.extents)
        if shared is None:
            self._shuffled = spanning.Shuffled(
                self._raw, regrouping, found.extents, self._scheduler
            )
        elif shared:
            self._raw = spanning.stitched(self._raw, regrouping, found.extents, shared)
        return shared != set()

    def _find_groups(self, model: Model, found: Survey) -> Relations:
        passes = GroupPasses(self._whole(), self.items, self._scheduler)
        if model._is_auto:
            n_rows = [size.n_read for size in found.sizes]
            return Relations(passes.find(n_rows) if found.may_have_groups else ())
        groups = exclusive.declared_groups(model.exclusive, self.items)
        passes.check(groups)
        return Relations(groups, are_declared=True)


def _on_joined(job: Callable[[Database], Answer], parts: list[Transactions]) -> Answer:
    return job(Database._of(joined(parts)))


def _as_list(database: Database) -> Sequence[Transactions]:
    return [database._transactions]
