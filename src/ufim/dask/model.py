"""What the probabilities mean, applied to one partition at a time.

Each pass reads a partition afresh, so a `PartitionModel` travels with the job and gives it its
existence, counts and parents. Vectors of existence or counts are first made into columns of the
partitions, so that the model only ever names columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._backends.partition_jobs import only_items
from ufim._data import entries
from ufim._data.aligned import RowMatcher
from ufim._data.database import Database
from ufim._data.foreign import is_instance
from ufim._data.hierarchy import Forest
from ufim._data.layout import errors_in
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim.dask.passes import RawPartitions, Read
from ufim.dask.readers import NeededLabels

ByPartition = list[NDArray[Any]]  # a value for each transaction


class PartitionModel(NamedTuple):
    """`existence` and `counts` as names of columns, and a hierarchy once the items are known."""

    existence: Any = None
    counts: Any = None
    seeks_groups: bool = False
    leaves: tuple[Any, ...] = ()
    forest: Forest | None = None
    weights: ByPartition | None = None  # by which `existence` is multiplied

    @property
    def columns(self) -> list[str]:
        """The metadata that a partition must have."""
        return [str(name) for name in (self.existence, self.counts) if name is not None]

    def labels_to_read(self, labels: Sequence[Any]) -> set[Any]:
        """Return the items to read for these: each one itself, or a parent's descendants."""
        if self.forest is None:
            return set(labels)
        parent_of, wanted = self.forest.relations.hierarchy(self.forest.items), set(labels)

        def is_needed(label: Any) -> bool:
            while label not in wanted and label in parent_of:
                label = parent_of[label]
            return label in wanted

        return set(filter(is_needed, self.leaves))

    def apply(self, as_read: Database, number: int) -> Transactions:
        """Give the model to the partition of this number."""
        transactions = as_read._transactions._replace(make_ids=None)
        if self.forest is not None:
            transactions = self.forest.grown(transactions.among(self.leaves))
        with errors_in(f"partition {number}"):
            transactions = Model(existence=self.existence, counts=self.counts).amend(transactions)
        if self.weights is None:
            return transactions
        existence = 1 if transactions.existence is None else transactions.existence
        return transactions._replace(existence=existence * self.weights[number])

    def select(
        self, labels: Sequence[Any], vectors: list[ByPartition], as_read: Database, number: int
    ) -> tuple[Any, ...]:
        """Return a partition with the model and only these items, and its share of each vector."""
        return only_items(self.apply(as_read, number), labels), *(each[number] for each in vectors)


def joined(parts: list[Transactions]) -> Transactions:
    """Join partitions that `select` has given the same items."""
    if len(parts) == 1:
        return parts[0]
    existence = [part.existence for part in parts if part.existence is not None]
    return parts[0]._replace(
        entries=entries.concat([part.entries for part in parts]),
        existence=np.concatenate(existence) if existence else None,
    )


def with_vectors_as_columns(data: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Put each Dask Series in its dataframe. Return that, and `given` with the columns' names."""
    named, names = dict(given), Model(**given).columns
    for option, vector in given.items():
        is_name = option in names
        if is_instance(data, "dask.array", "Array"):
            if is_name:
                raise ValueError(f"an array has no column {vector!r}; give {option} as a vector")
        elif vector is not None and not is_name:
            if not (is_instance(data, "dask.dataframe", "DataFrame") and hasattr(vector, "dask")):
                raise TypeError(
                    f"{option} must be the name of a column or, for a Dask dataframe, a Dask "
                    "Series with the same partitions: a vector in memory has none"
                )
            named[option] = f"the given {option}"
            data = data.assign(**{named[option]: vector})
    return data, named


def with_vectors_beside(array: Any, raw: RawPartitions, vectors: dict[str, Any]) -> RawPartitions:
    """Cut the vectors as the array's rows are cut, and make them its partitions' metadata."""
    import dask.array as da

    pieces = []
    for option, given in vectors.items():
        is_lazy = hasattr(given, "dask")
        if np.isnan(array.shape[0]) or (is_lazy and np.isnan(da.asarray(given).size)):
            raise ValueError(f"to match {option} with the rows, call compute_chunk_sizes() on both")
        matcher = RowMatcher(array.shape[0])
        vector = da.asarray(given if is_lazy else matcher.numbers(option, given))
        matcher.check_shape(option, vector.shape)
        pieces.append(vector.rechunk(array.chunks[:1]).to_delayed())
    raws = [dask.delayed(list(parts)) for parts in zip(raw.raws, *pieces, strict=True)]
    return RawPartitions(raws, partial(_read_with_vectors, raw.read, list(vectors)))


def _read_with_vectors(
    read: Read, names: list[str], raw: list[Any], number: int, labels: NeededLabels
) -> Database:
    """Read `raw`, which is a block of the array and then its piece of each named vector."""
    metadata = pa.table(dict(zip(names, raw[1:], strict=True)))
    return Database._of(read(raw[0], number, labels)._transactions._replace(metadata=metadata))
