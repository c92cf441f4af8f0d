"""What the probabilities mean, applied to one partition at a time.

Each pass reads a partition afresh, so a `PartitionModel` travels with the job and gives it its
existence, counts and parents. Vectors of existence or counts are first made into columns of the
partitions, so that the model only ever names columns.
"""

from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher
from ufim._data.foreign import is_instance
from ufim._data.hierarchy import Forest
from ufim._data.layout import errors_in
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim.dask.passes import NeededLabels, Parts


class PartitionModel(NamedTuple):
    """`existence` and `counts` as names of columns, and a hierarchy once the items are known."""

    by_columns: Model
    leaves: tuple[Any, ...] = ()
    forest: Forest | None = None
    weights: list[NDArray[np.float64]] | None = None  # by partition; they multiply `existence`

    def apply(self, part: Transactions, number: int) -> Transactions:
        """Give the model to the partition of this number."""
        part = part._replace(make_ids=None)
        if self.forest is not None:
            part = self.forest.grown(part.among(self.leaves))
        with errors_in(f"partition {number}"):
            part = self.by_columns.amend(part)
        if self.weights is None:
            return part
        existence = 1 if part.existence is None else part.existence
        return part._replace(existence=existence * self.weights[number])


def with_vectors_as_columns(data: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Put each Dask Series in its dataframe. Return that, and `given` with the columns' names."""
    named, names = dict(given), Model(**given).columns
    for option, vector in given.items():
        if is_instance(data, "dask.array", "Array"):
            if option in names:
                raise ValueError(f"an array has no column {vector!r}; give {option} as a vector")
        elif vector is not None and option not in names:
            if not (is_instance(data, "dask.dataframe", "DataFrame") and hasattr(vector, "dask")):
                raise TypeError(
                    f"{option} must be the name of a column or, for a Dask dataframe, a Dask "
                    "Series with the same partitions: a vector in memory has none"
                )
            named[option] = f"the given {option}"
            data = data.assign(**{named[option]: vector})
    return data, named


def with_vectors_beside(array: Any, parts: Parts, vectors: dict[str, Any]) -> Parts:
    """Cut the vectors as the array's rows are cut, and make them its partitions' metadata."""
    import dask.array as da

    pieces, names, read = [], list(vectors), parts.read
    for option, given in vectors.items():
        is_lazy = hasattr(given, "dask")
        if np.isnan(array.shape[0]) or (is_lazy and np.isnan(da.asarray(given).size)):
            raise ValueError(f"to match {option} with the rows, call compute_chunk_sizes() on both")
        matcher = RowMatcher(array.shape[0])
        vector = da.asarray(given if is_lazy else matcher.numbers(option, given))
        matcher.check_shape(option, vector.shape)
        pieces.append(vector.rechunk(array.chunks[:1]).to_delayed())

    def read_with_vectors(raw: list[Any], number: int, labels: NeededLabels) -> Transactions:
        return read(raw[0], number, labels)._replace(metadata=pa.table(raw[1:], names))

    raws = [dask.delayed(list(raw)) for raw in zip(parts.raws, *pieces, strict=True)]
    return Parts(raws, read_with_vectors, parts.scheduler)
