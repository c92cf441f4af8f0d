"""A handle on partitioned data."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from ufim._base.checks import check_choice
from ufim._base.ragged import NO_CODES
from ufim._base.threads import thread_count
from ufim._data.aligned import RowMatcher
from ufim._data.database import Database, Duplicates, Missing, ValueKind
from ufim._data.hierarchy import links_of
from ufim._data.layout import TABLE_FORMATS, Layout, requested_in
from ufim._data.model import Model, describe_model
from ufim._data.relations import Relations
from ufim._data.roster import Roster
from ufim._data.validation import Policy
from ufim.dask.model import with_vectors_as_columns, with_vectors_beside
from ufim.dask.passes import RawPartitions, Scheduler
from ufim.dask.readers import open_partitions
from ufim.dask.surveyed import Surveyed
from ufim.dask.version_0_1 import fields_of_0_1


class Partitions:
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
        scheduler = Scheduler(client, thread_count(n_jobs))
        links = [] if hierarchy is None else list(links_of(hierarchy))
        data, per_row = with_vectors_as_columns(data, {"existence": existence, "counts": counts})
        asked = requested_in(locals() | per_row)
        items = (
            tuple(items) if isinstance(items, Iterable) and not isinstance(items, str) else items
        )
        policy = Policy(missing, duplicates)
        raws, reader = open_partitions(data, items, asked, policy, scheduler.compute)
        raw, model = RawPartitions(raws, reader), Model(exclusive, asked.existence, asked.counts)
        vectors = {k: v for k, v in per_row.items() if v is not None and k not in model.columns}
        if vectors:
            raw = with_vectors_beside(data, raw, vectors)
            model = model._replace(**{option: option for option in vectors})
        roster = (
            None if transactions is None else Roster(transactions, reader.layout.transaction or ())
        )
        surveyed = Surveyed(raw, reader, model, roster, scheduler)

        self._data: Any = (
            _absolute(data) if isinstance(data, str | os.PathLike) else (data, vectors)
        )
        self._options: dict[str, Any] = asked.keywords | {
            "items": items,
            "transactions": None if roster is None else roster.size,
            "exclusive": "auto" if model.is_auto else surveyed.relations.exclusive(surveyed.items),
        }
        self.n_partitions = len(raws)
        self._adopt(surveyed.with_hierarchy(links) if links else surveyed)

    def with_hierarchy(self, parents: Any) -> Self:
        """Return a handle in which the items' ancestors are items too. It takes one pass.

        See `ufim.Database.with_hierarchy`.
        """
        return self._derived(self._surveyed.with_hierarchy(parents))

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def exclusive(self) -> tuple[tuple[Any, ...], ...]:
        """The groups of items of which a transaction holds at most one."""
        return self._relations.exclusive(self.items)

    @property
    def hierarchy(self) -> dict[Any, Any]:
        """The parent of each item that has one."""
        return self._relations.hierarchy(self.items)

    def codes(self, labels: Iterable[Hashable]) -> NDArray[np.int32]:
        """Return the position of each label in `items`."""
        return self._catalogue.codes(labels)

    def __len__(self) -> int:
        return self.n_transactions

    def __repr__(self) -> str:
        facts = [
            f"{self.n_transactions:,} transactions",
            f"{self.n_items:,} items",
            f"{self.n_partitions:,} partitions",
        ]
        return f"<Partitions: {', '.join(facts + describe_model(self))}>"

    def _row_matcher(self) -> RowMatcher:
        self._surveyed.refuse_added_rows()
        data = self._data[0] if isinstance(self._data, tuple) else None
        return self._surveyed.placement.row_matcher(len(self), self._surveyed.layout, data)

    def _probabilities(self, label: Hashable) -> NDArray[np.float64]:
        return self._surveyed.probabilities(label)

    def _weighted(self, weights: NDArray[np.float64]) -> Self:
        return self._derived(self._surveyed.weighted(weights))

    def _passes(self) -> Surveyed:
        """Return the means to read the partitions, from which a backend is made."""
        return self._surveyed

    def _with_groups(self, exclusive: Any) -> Self:
        grouped = self._derived(self._surveyed.with_groups(exclusive))
        grouped._options = self._options | {"exclusive": grouped.exclusive}
        return grouped

    def _derived(self, surveyed: Surveyed) -> Self:
        derived = object.__new__(type(self))
        derived._data, derived._options = self._data, self._options
        derived.n_partitions = self.n_partitions
        derived._adopt(surveyed)
        return derived

    def _release(self) -> None:
        self._surveyed.placement.release()

    def _adopt(self, surveyed: Surveyed) -> None:
        self._surveyed, self.items, self._relations = surveyed, surveyed.items, surveyed.relations
        self.layout: Layout | None = surveyed.layout
        self.n_transactions = surveyed.n_transactions
        self.expected_n_transactions = surveyed.expected_n_transactions

    @cached_property
    def _catalogue(self) -> Database:
        return Database([], self.items)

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
        fresh._release()
        return fresh._surveyed


def _absolute(path: str | os.PathLike[str]) -> str:
    location = os.fspath(path)
    return location if "://" in location else str(Path(location).expanduser().resolve())
