"""A handle on partitioned data: what opens it, what it tells of itself, and how it is pickled."""

import os
import sys
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np

from ufim._backends import tuning
from ufim._backends.backend import Backend
from ufim._base.checks import check_choice
from ufim._base.ragged import NO_CODES, Floats
from ufim._base.threads import Threads, thread_count
from ufim._data.aligned import RowMatcher
from ufim._data.database import Database, Duplicates, Missing, ValueKind
from ufim._data.hierarchy import Forest, links_of
from ufim._data.labels import arrange
from ufim._data.layout import TABLE_FORMATS, Layout, requested_in
from ufim._data.model import Model, describe_model
from ufim._data.relations import Relations
from ufim._data.roster import Roster
from ufim._data.source import Source
from ufim.dask.backend import Gathered, Partitioned
from ufim.dask.groups import check_groups_in, groups_in
from ufim.dask.model import PartitionModel, with_vectors_as_columns, with_vectors_beside
from ufim.dask.parquet import absolute
from ufim.dask.passes import Parts, Scheduler
from ufim.dask.placement import Placement, Regrouping, ids_of
from ufim.dask.readers import open_partitions
from ufim.dask.survey import Surveyed, survey
from ufim.dask.version_0_1 import fields_of_0_1


class Partitions(Source):
    """Transactions that stay in their partitions. Making one checks every value, in one pass.

    The miners of `ufim.dask` make one for themselves; make your own to mine the same data more
    than once. It is also the ``source`` of their results.

    Parameters
    ----------
    data : Dask dataframe, Dask array or path
        A table; an array with a row for each transaction; or a Parquet file, folder or glob,
        which every worker must be able to read. It is read again for each level of the search, so
        it must not change.
    items : iterable of labels, optional
        Labels for the columns of an array.
    format : {"wide", "long", "baskets", "categorical", "conditions"}, optional
    transaction, item, probability, item_separator, ignore, transactions, missing, duplicates
        As for `ufim.read`.
    transpose, values, bins, sd, categories
        As for `ufim.read`, but nothing is learnt from all the rows: give cut points and categories,
        such as the ``layout.options`` of a sample. An error says what to do in other cases.
    exclusive : "auto", bool or list of groups of items, default "auto"
        As for `ufim.Database`.
    existence, counts : column name or vector, optional
        As for `ufim.Database`. A vector is a Dask Series for a dataframe, and any for an array.
    hierarchy : dict, or (child, parent) pairs, optional
        As for `with_hierarchy`.
    client : distributed.Client, optional
        By default Dask's current client or, with none, its local scheduler.
    n_jobs : int, default -1
        The most threads of the local scheduler, each of which holds one partition at a time.

    Attributes
    ----------
    items : tuple
        The labels, in the order that a `Database` of the same data would have.
    n_transactions, n_items, n_partitions : int
    expected_n_transactions : float
    layout : Layout
        How the data was read. A pickle of 0.2.0 or earlier does not say, and gives None.
    """

    def __init__(
        self,
        data: Any,
        items: Iterable[Hashable] | None = None,
        *,
        format: str | None = None,
        transaction: Any = None,
        item: Any = None,
        probability: Any = None,
        item_separator: str | None = None,
        ignore: Any = None,
        transpose: bool = False,
        values: ValueKind = "probabilities",
        bins: Any = None,
        sd: Any = None,
        categories: Any = None,
        transactions: Any = None,
        missing: Missing = "error",
        duplicates: Duplicates = "error",
        exclusive: Any = "auto",
        existence: Any = None,
        counts: Any = None,
        hierarchy: Any = None,
        client: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        if format is not None:
            check_choice("format", format, (*TABLE_FORMATS, "parquet"))
        if isinstance(items, Iterable) and not isinstance(items, str):
            items = tuple(items)
        scheduler = Scheduler(client, thread_count(n_jobs))
        links = [] if hierarchy is None else list(links_of(hierarchy))
        data, per_row = with_vectors_as_columns(data, {"existence": existence, "counts": counts})
        asked = requested_in(locals() | per_row)
        parts, layout = open_partitions(data, items, asked, scheduler)
        model = Model(exclusive, asked.existence, asked.counts)
        vectors = {k: v for k, v in per_row.items() if v is not None and k not in model.columns}
        if vectors:
            parts = with_vectors_beside(data, parts, vectors)
            model = model._replace(**{option: option for option in vectors})
        roster = None if transactions is None else Roster(transactions, layout.transaction or ())
        layout = layout._replace(transactions=None if roster is None else roster.size)

        # These say how to open the data again.
        self._data: Any = absolute(data) if isinstance(data, str | os.PathLike) else (data, vectors)
        self._options: Any = asked.keywords | {"items": items, "transactions": layout.transactions}
        self.layout: Layout | None = layout
        self.n_partitions = len(parts.raws)
        self._survey(parts, layout, model, roster)
        if links:
            vars(self).update(vars(self.with_hierarchy(links)))

    def _survey(self, parts: Parts, layout: Layout, given: Model, roster: Roster | None) -> None:
        """Make the first pass, and more where transactions span partitions or groups show."""
        model = PartitionModel(Model(existence=given.existence, counts=given.counts))
        found = survey(parts, model, given.is_auto, layout.format == "long", roster)
        is_binned = any(cuts is not False for _, cuts in layout.bins)
        follows_columns = is_binned or layout.format in ("wide", "conditions")
        items = found.items if follows_columns else arrange(found.items)[0]

        columns, starts = list(map(str, given.columns.values())), np.cumsum([0, *found.n_read])
        has_integer_ids = all(ids_of(ends.part).dtype == np.int64 for ends in found.ends)
        code_of = {label: code for code, label in enumerate(items)}
        regrouping = Regrouping(code_of, columns, layout, starts, has_integer_ids)
        placement = Placement(parts, given.counts, regrouping, found.ends)
        if placement.is_regrouped:
            found = survey(placement.whole(), model, given.is_auto)
        n_empty = 0 if roster is None else roster.n_missing(sum(found.n_read))
        self._adopt(Surveyed(placement, model._replace(leaves=items), found, n_empty), Relations())
        if not given.is_auto:
            self._declare_groups(given.exclusive)
        elif any(found.may_have_groups):
            self._relations = Relations(groups_in(self._alike_parts(), found.n_read, len(items)))

    def with_hierarchy(self, parents: Any) -> Self:
        """Return a handle in which the items' ancestors are items too. It takes one pass.

        See `ufim.Database.with_hierarchy`.
        """
        model, relations = self._surveyed.model, self._relations
        groups = tuple(tuple(c for c in g if c < len(model.leaves)) for g in relations.groups)
        among_leaves = Relations(groups, are_declared=relations.are_declared)
        links = [*self.hierarchy.items(), *links_of(parents)]
        forest = Forest(model.leaves, among_leaves, links)
        return self._with_model(model._replace(forest=forest), forest.relations)

    def __repr__(self) -> str:
        facts = [f"{len(self):,} transactions", f"{self.n_items:,} items"]
        facts += [f"{self.n_partitions:,} partitions", *describe_model(self)]
        return f"<Partitions: {', '.join(facts)}>"

    def _row_matcher(self) -> RowMatcher:
        placement = self._without_added_rows().placement
        data = self._data[0] if isinstance(self._data, tuple) else None
        assert self.layout is not None  # which opening the data has set
        return placement.row_matcher(len(self), self.layout, data)

    def _probabilities(self, label: Hashable) -> Floats:
        column = self._surveyed.gather(self.codes([label]), sys.maxsize).entries
        found = column.product(np.zeros(1, np.int32), 1)[: len(self) - self._surveyed.n_empty]
        return self._surveyed.placement.as_in_a_database(found)

    def _weighted(self, weights: Floats) -> Self:
        surveyed = self._without_added_rows()
        pieces, earlier = surveyed.by_partition(weights), surveyed.model.weights
        pieces = list(map(np.multiply, pieces, earlier)) if earlier else pieces
        return self._with_model(surveyed.model._replace(weights=pieces), self._relations)

    def _backend(self, threads: Threads, algorithm: str) -> Backend:
        """Return the backend for one call. Small data is gathered, and searched in memory."""
        if self._surveyed.size <= tuning.USUAL_PARTITION_SIZE and algorithm != "apriori":
            return Gathered(self, self._surveyed, threads)
        return Partitioned(self, self._surveyed, threads)

    def _with_groups(self, exclusive: Any) -> Self:
        grouped = self._twin()
        grouped._declare_groups(exclusive)
        return grouped

    def _declare_groups(self, exclusive: Any) -> None:
        """Take the caller's groups, after checking them in the data."""
        self._relations = Database([], self.items, exclusive=exclusive)._relations
        self._options = self._options | {"exclusive": self.exclusive}
        if self._relations.groups:
            check_groups_in(self._alike_parts(), self._relations.groups, self.items)

    def _alike_parts(self) -> Parts:
        """Return partitions of whole transactions that each have all the items, but no model."""
        items = self.items
        return self._surveyed.placement.whole().then(lambda part, _: part.among(items))

    def _without_added_rows(self) -> Surveyed:
        """Return the passes, unless some transactions are in no partition and can have no value."""
        if self._surveyed.n_empty:
            raise ValueError(
                "strata and outcomes cannot be matched with the empty transactions that "
                "transactions= adds to partitions; give them a row each, with the probability 0"
            )
        return self._surveyed

    def _with_model(self, model: PartitionModel, relations: Relations) -> Self:
        """Return a handle on the same data under another model, which takes a pass."""
        placement, derived = self._surveyed.placement, self._twin()
        found = survey(placement.whole(), model)
        derived._adopt(Surveyed(placement, model, found, self._surveyed.n_empty), relations)
        return derived

    def _twin(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _adopt(self, surveyed: Surveyed, relations: Relations) -> None:
        self._surveyed, self.items, self._relations = surveyed, surveyed.items, relations
        self.n_transactions = surveyed.n_transactions
        self.expected_n_transactions = surveyed.expected_n_transactions
        vars(self).pop("_code_of", None)  # a twin's, which may be of fewer items

    def __deepcopy__(self, memo: object = None) -> Self:
        """Return the handle itself, which never changes. A pickled copy would lose its client."""
        return self

    __copy__ = __deepcopy__

    def __getstate__(self) -> dict[str, Any]:
        """Return the way to the data, but not to a cluster. A user's graph may hold a lambda."""
        is_collection = isinstance(self._data, tuple)
        data = cloudpickle.dumps(self._data) if is_collection else self._data
        return {
            "path" if isinstance(data, str) else "collection": data,
            "options": self._options,
            "layout": self.layout,
            "items": self.items,
            "n_transactions": self.n_transactions,
            "expected_n_transactions": self.expected_n_transactions,
            "n_partitions": self.n_partitions,
            "groups": self._relations.groups,
            "parents": self._relations.parents,
        }

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        """Become a handle that reads nothing until the data is needed."""
        if isinstance(state, bytes):
            state = fields_of_0_1(state)
        self._data = state.get("path") or state.get("collection")
        self.layout = state.get("layout")
        self._options, self.items = state.get("options", {}), state["items"]
        self.n_transactions, self.n_partitions = state["n_transactions"], state["n_partitions"]
        self.expected_n_transactions = state.get("expected_n_transactions", self.n_transactions)
        self._relations = Relations(state.get("groups", ()), state.get("parents", NO_CODES))

    @cached_property
    def _surveyed(self) -> Surveyed:
        """Open the data of an unpickled handle again."""
        if self._data is None:
            raise ValueError(
                "this needs the transactions, but the pickle has them as a Dask graph of ufim "
                "0.1.0; mine the data again"
            )
        is_path = isinstance(self._data, str)
        data, vectors = (self._data, {}) if is_path else cloudpickle.loads(self._data)
        fresh = Partitions(data, hierarchy=self.hierarchy, **self._options | vectors)
        if (fresh.items, len(fresh), fresh.exclusive) != (self.items, len(self), self.exclusive):
            what = data if is_path else "the data"
            raise ValueError(f"{what} has changed since it was first read; mine it again")
        fresh._surveyed.placement.release()
        self.layout = fresh.layout
        return fresh._surveyed
