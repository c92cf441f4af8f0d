"""Which partition holds each transaction, and where a `Database` of the same table has it.

Transactions stay where they were read, unless a long table spreads one over several partitions.
Those are joined first: by stitching neighbours if that is enough, and otherwise by a shuffle.
That changes their order, so vectors with a value for each transaction are reordered here.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher, as_vector
from ufim._data.database import Database
from ufim._data.foreign import is_instance
from ufim._data.labels import as_ids, ids_as_objects, shown
from ufim._data.layout import Layout
from ufim._data.model import Model
from ufim._data.tables.frames import as_table, ids_of_index
from ufim.dask import spanning
from ufim.dask.parquet import Piece
from ufim.dask.passes import PartitionJob, RawPartitions, Scheduler
from ufim.dask.readers import NeededLabels

_UNNAMED_INDEX = "__index_level_0__"  # as pandas names its column in a file


class Placement:
    """The partitions as they were read, and as they are once every transaction is whole."""

    def __init__(self, as_read: RawPartitions, counts: Any, scheduler: Scheduler) -> None:
        self._as_read = self._stitched = as_read
        self._counts, self._scheduler = counts, scheduler
        self._shuffled: spanning.Shuffled | None = None
        self.is_regrouped = False

    def join_transactions(
        self, regrouping: spanning.Regrouping, extents: list[spanning.Extent]
    ) -> None:
        """Bring together the rows of each transaction that spans partitions."""
        shared = spanning.seams(extents)
        if shared is None:
            self._shuffled = spanning.Shuffled(self._as_read, regrouping, extents, self._scheduler)
        elif shared:
            self._stitched = spanning.stitched(self._as_read, regrouping, extents, shared)
        self.is_regrouped = shared != set()

    def whole(self) -> RawPartitions:
        """Return partitions that hold whole transactions, once those are joined."""
        return self._stitched if self._shuffled is None else self._shuffled.partitions()

    def release(self) -> None:
        """Give up the shuffled copy, if there is one. Later passes shuffle for themselves."""
        if self._shuffled is not None:
            self._shuffled.release()

    def as_in_a_database(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in the partitions' order in that of a `Database`."""
        return vector[np.argsort(self._numbers[1], kind="stable")] if self.is_regrouped else vector

    def as_placed(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in a `Database`'s order in that of the partitions."""
        if not self.is_regrouped:
            return vector
        return vector[np.argsort(self.as_in_a_database(np.arange(len(vector))))]

    def row_matcher(self, n_rows: int, layout: Layout, data: Any) -> RowMatcher:
        """Return what matches values with the transactions, as a `Database` of them would.

        `data` is the Dask collection, or None for files. Ids and columns take a pass when used.
        """
        key = layout.transaction or ()
        is_long = layout.format == "long"
        names = map(str, layout.ignore if is_long else (*layout.ignore, *key))
        matcher = RowMatcher(n_rows, columns={name: partial(self.column, name) for name in names})
        if is_long:
            return matcher._replace(make_ids=partial(self._ids_of_long_table, n_rows), key=key)
        if self._counts is not None or is_instance(data, "dask.array", "Array"):
            return matcher  # an array has no ids, and repeated rows cannot be told apart by theirs
        make_ids = partial(self._ids_of_rows, n_rows, key)
        make_index = partial(self._ids_of_rows, n_rows, ()) if key and data is not None else None
        return matcher._replace(make_ids=make_ids, key=key, make_index=make_index)

    def _ids_of_long_table(self, n_rows: int) -> NDArray[Any]:
        return _if_complete(self._of_transactions("id", _ids_of, set()), n_rows)

    def _ids_of_rows(self, n_rows: int, key: tuple[Any, ...]) -> NDArray[Any]:
        """Return each row's values in these columns or, with none, its label in the index."""
        read = dask.delayed(partial(_labels_in, key))
        parts = self._scheduler.compute(list(map(read, self._as_read.raws)))
        return _if_complete(as_ids(list(chain.from_iterable(parts))), n_rows)

    def column(self, name: str) -> NDArray[Any]:
        """Return a column of the metadata, in a `Database`'s order."""
        return self._of_transactions(name, partial(_column_of, name), {name})

    def _of_transactions(
        self, name: str, values_of: Callable[..., NDArray[Any]], labels: NeededLabels
    ) -> NDArray[Any]:
        """Join ``values_of(counts, partition, number)``, and put that in a `Database`'s order."""
        if not self.is_regrouped:
            return self._collect(self._as_read, partial(values_of, self._counts), labels)
        values = self._collect(self._as_read, partial(values_of, None), labels)
        as_read, as_placed = self._numbers
        # A transaction has a value in each partition that it spans, and those must be the same.
        firsts = values[np.unique(as_read, return_index=True)[1]]
        if ((firsts[as_read] != values) & (values == values)).any():  # NaN differs from itself
            raise ValueError(f"the column {shown(name)} has several values in one transaction")
        return firsts[np.sort(as_placed)]

    @cached_property
    def _numbers(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Number the transactions as they first appear: for the rows as read, and as placed."""
        shuffled = self._shuffled
        whole = self._stitched if shuffled is None else shuffled.partitions(with_ids=True)
        to_text = str if shuffled is not None and shuffled.as_text else repr
        keys = [
            self._collect(self._as_read, partial(_keys_of, None, repr), set()),
            self._collect(whole, partial(_keys_of, self._counts, to_text), set()),
        ]
        numbers = np.asarray(pa.array(np.concatenate(keys)).dictionary_encode().indices, np.intp)
        return numbers[: len(keys[0])], numbers[len(keys[0]) :]

    def _collect(self, raw: RawPartitions, job: PartitionJob, labels: NeededLabels) -> NDArray[Any]:
        """Run a job on every partition, and join the vectors that it returns."""
        parts = self._scheduler.compute(raw.each("column", job, labels))
        return np.concatenate([part for part in parts if len(part)] or parts)


def _labels_in(key: tuple[Any, ...], raw: Any) -> list[Any]:
    """Return a label for each row of a frame or a piece of a file, or none if it has no labels."""
    if isinstance(raw, Piece):
        key = key or (_UNNAMED_INDEX,)
        table = raw.read(key)
    elif key:
        table = as_table(raw)
    else:
        return list(ids_as_objects(ids_of_index(raw.index)()))
    columns = {column.name: column for column in table.all_columns}
    labels = [ids_as_objects(columns[name].ids()()) for name in key if name in columns]
    return list(labels[0] if len(labels) == 1 else zip(*labels, strict=True))


def _if_complete(ids: NDArray[Any], n_rows: int) -> NDArray[Any]:
    """Return the ids if every transaction has one, and otherwise Nones, which match nothing."""
    return ids if len(ids) == n_rows else np.full(n_rows, None)


def _repeated(counts: Any, as_read: Database) -> Database:
    """Repeat a partition's rows by their counts, if it has any."""
    return Database._of(Model(counts=counts).amend(as_read._transactions))


def _column_of(name: str, counts: Any, as_read: Database, number: int) -> NDArray[Any]:
    if len(as_read) == 0:
        return np.empty(0)
    metadata = _repeated(counts, as_read).metadata
    if metadata is None or name not in metadata.column_names:
        raise ValueError(
            f"partition {number} has no column {shown(name)} with one value for each transaction"
        )
    return as_vector(name, metadata[name])


def _ids_of(counts: Any, as_read: Database, _: int) -> NDArray[Any]:
    return np.asarray(_repeated(counts, as_read).transaction_ids)


def _keys_of(counts: Any, to_text: Callable[[Any], str], as_read: Database, _: int) -> NDArray[Any]:
    """Return a partition's ids as text, which Arrow can number whatever their type."""
    return np.array(list(map(to_text, _ids_of(counts, as_read, 0).tolist())), object)
