"""Which partition holds each transaction, and where a `Database` of the same table has it.

Transactions stay where they were read, unless a long table spreads one over several partitions.
spanning.py joins those, which changes their order. So whatever has a value for each transaction,
such as a column or an outcome, is put in order here.
"""

from functools import cached_property, partial
from itertools import chain
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher, as_vector
from ufim._data.foreign import is_instance
from ufim._data.labels import as_ids, shown
from ufim._data.layout import Layout
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim.dask.passes import Parts
from ufim.dask.readers import labels_of_rows
from ufim.dask.spanning import Ends, Regrouping, contact, ids_as_text, ids_of, kept_copy


class Placement:
    """The partitions as they were read, and as they are once every transaction is whole."""

    def __init__(self, parts: Parts, counts: Any, regrouping: Regrouping, ends: list[Ends]) -> None:
        self._as_read, self._counts, self._contact = parts, counts, contact(ends)
        self.is_regrouped = self._contact != "apart"
        self._stitched = regrouping.stitched(parts, ends) if self._contact == "touch" else parts
        self._shuffled = lambda: regrouping.shuffled(parts, ends[0])
        self._copy: dict[Any, Parts] | None = {}  # by the client that it was made on

    def whole(self) -> Parts:
        """Return partitions that hold whole transactions."""
        if self._contact != "overlap":
            return self._stitched
        if self._copy is None:
            return self._shuffled()
        if (client := self._as_read.scheduler.client) not in self._copy:
            self._copy = {client: kept_copy(self._shuffled())}
        return self._copy[client]

    def release(self) -> None:
        """Give up the shuffled copy, if there is one. Later passes shuffle for themselves."""
        self._copy = None

    def as_in_a_database(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in the partitions' order in that of a `Database`."""
        return vector[np.argsort(self._places, kind="stable")] if self.is_regrouped else vector

    def as_placed(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in a `Database`'s order in that of the partitions."""
        if not self.is_regrouped:
            return vector
        return vector[np.argsort(self.as_in_a_database(np.arange(len(vector))))]

    def row_matcher(self, n_rows: int, layout: Layout, data: Any) -> RowMatcher:
        """Return what matches values with the transactions, as a `Database` of them would.

        `data` is the Dask collection, or None for files. Ids and columns take a pass when used.
        """
        key, is_long = layout.transaction or (), layout.format == "long"
        names = map(str, layout.ignore if is_long else (*layout.ignore, *key))
        matcher = RowMatcher(n_rows, columns={name: partial(self._column, name) for name in names})
        if is_long:
            return matcher._replace(make_ids=self._ids_of_long_table, key=key)
        if self._counts is not None or is_instance(data, "dask.array", "Array"):
            return matcher  # an array has no ids, and repeated rows cannot be told apart by theirs
        make_ids = partial(self._ids_of_rows, n_rows, key)
        make_index = partial(self._ids_of_rows, n_rows, ()) if key and data is not None else None
        return matcher._replace(make_ids=make_ids, key=key, make_index=make_index)

    def _ids_of_long_table(self) -> NDArray[Any]:
        if not self.is_regrouped:
            return self._repeated(self._as_read).collect(ids_of)
        return self._as_read.collect(ids_of)[np.sort(self._places)]

    def _ids_of_rows(self, n_rows: int, key: tuple[Any, ...]) -> NDArray[Any]:
        """Return each row's labels. If some rows have none, return Nones, which match nothing."""
        read = dask.delayed(partial(labels_of_rows, key))
        parts = self._as_read.scheduler.compute(list(map(read, self._as_read.raws)))
        ids = list(chain.from_iterable(parts))
        return as_ids(ids) if len(ids) == n_rows else np.full(n_rows, None)

    def _column(self, name: str) -> NDArray[Any]:
        """Return a column of the metadata, in a `Database`'s order."""
        if not self.is_regrouped:
            return self._repeated(self._as_read).collect(partial(_column_of, name), {name})
        values = self._as_read.collect(partial(_column_of, name), {name})
        # A transaction has a value in each partition that it spans, and those must be the same.
        keys = pa.array(self._as_read.collect(ids_as_text))
        numbers = np.asarray(keys.dictionary_encode().indices)
        firsts = values[np.unique(numbers, return_index=True)[1]]
        if ((firsts[numbers] != values) & (values == values)).any():  # NaN differs from itself
            raise ValueError(f"the column {shown(name)} has several values in one transaction")
        return values[np.sort(self._places)]

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """Where each of the regrouped transactions was first read."""
        return self._repeated(self.whole()).collect(ids_of)

    def _repeated(self, parts: Parts) -> Parts:
        """Return the partitions with their rows repeated by their counts, if they have any."""
        model = Model(counts=self._counts)
        return parts.then(lambda part, _: model.amend(part))


def _column_of(name: str, part: Transactions, number: int) -> NDArray[Any]:
    if part.metadata is None or name not in part.metadata.column_names:
        raise ValueError(
            f"partition {number} has no column {shown(name)} with one value for each transaction"
        )
    return as_vector(name, part.metadata[name])
