"""The one way in for values that are given for each transaction.

Outcomes, strata, existence, counts and masks all come through a `RowMatcher`. It takes the name of
a column, or a vector from any library, and returns a NumPy vector in the transactions' order.

Most vectors are taken by position. A pandas index is the exception, since it may hold

- the transactions' ids, in any order; or
- the index of the frame that was read, whose ids came from one of its columns.

It is then matched with those. Where two readings put the values in different rows, it is an error.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ufim._data.foreign import as_array, is_instance
from ufim._data.labels import listed, shown
from ufim._data.transactions import MakeVector, SharedIds, Transactions


class RowMatcher(NamedTuple):
    """What is known of some transactions, by which values are matched with them.

    Each method's `option` is what its errors call the values.
    """

    n_rows: int
    make_ids: MakeVector | None = None
    key: tuple[Any, ...] = ()  # the columns that the ids came from, if they came from columns
    make_index: MakeVector | None = None  # each transaction's label in the index of its frame
    columns: Mapping[str, Callable[[], Any]] = {}  # by its name, what fetches a metadata column

    @classmethod
    def of(cls, transactions: Transactions) -> Self:
        """Return the matcher of transactions in memory."""
        make_ids, table, layout = transactions.make_ids, transactions.metadata, transactions.layout
        key = () if layout is None else layout.transaction or ()
        make_index = make_ids.make_index if isinstance(make_ids, SharedIds) else None
        columns = {} if table is None else {n: partial(table.column, n) for n in table.column_names}
        return cls(transactions.entries.n_rows, make_ids, key, make_index, columns)

    def vector(self, option: str, given: Any) -> NDArray[Any]:
        """Return a value for each transaction, from a vector or from the name of a column."""
        if is_name(given):
            return self._column(option, given)
        given = _as_pandas(given)
        if is_instance(given, "pandas", "Series") and self.make_ids and len(given) == self.n_rows:
            given = given.iloc[self._order(option, given.index, self.make_ids)]
        values = as_vector(option, given)
        self.check_shape(option, values.shape)
        return values

    def has_column(self, name: Any) -> bool:
        """Return whether this names a metadata column, or the column that became the ids."""
        return str(name) in self.columns or self.key == (name,)

    def check_shape(self, option: str, shape: tuple[int, ...]) -> None:
        """Raise unless this is the shape of a vector with a value for each transaction."""
        if shape != (self.n_rows,):
            raise ValueError(
                f"{option} has the shape {shape}, but there are {self.n_rows:,} transactions; "
                "give one value for each"
            )

    def vectors(self, option: str, given: Any) -> list[NDArray[Any]]:
        """Return each column of a table, or else the one vector."""
        if len(getattr(given, "shape", ())) == 2:
            return [self.vector(option, column) for column in _columns_of(_as_pandas(given))]
        return [self.vector(option, given)]

    def numbers(self, option: str, given: Any) -> NDArray[np.float64]:
        """Return a number for each transaction, in a new array. A missing one is NaN."""
        values = self.vector(option, given)
        try:
            return np.array(values, np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{option} must hold numbers: {error}") from None

    def _order(self, option: str, index: Any, make_ids: MakeVector) -> NDArray[np.intp] | slice:
        """Return each transaction's position in a pandas index, or a slice to go by position."""
        from ufim._data.tables.frames import ids_of_index

        labels = _flat_index(ids_of_index(index)())
        is_named_as_key = tuple(index.names) == self.key
        makers = [make_ids] if is_named_as_key else [self.make_index, make_ids]
        known = [_flat_index(make()) for make in makers if make is not None]
        if labels.equals(known[0]):  # as it does for one of the frame's own columns
            return slice(None)
        readings = [order for each in known if (order := _positions(each, labels)) is not None]
        are_integers = labels.dtype.kind in "iu"
        if not readings:
            if is_named_as_key or not are_integers:  # other integers may be mere row numbers
                _refuse_misplaced(option, labels, known[-1])
            return slice(None)

        # Row numbers may match the ids by accident: those of a new Series, or those that sorting
        # has left on a frame whose index is not known here.
        if are_integers and (labels.min(), labels.max()) == (0, self.n_rows - 1):
            is_range = is_instance(index, "pandas", "RangeIndex")
            is_default = is_range and (index.step, index.name) == (1, None)
            may_be_left_over = self.key and self.make_index is None and not is_named_as_key
            if is_default or may_be_left_over:
                readings.append(np.arange(self.n_rows))
        if any((order != readings[0]).any() for order in readings):
            raise ValueError(
                f"{option} has a default index, or what sorting has left of one, which can be "
                "matched with the transactions in two ways; pass .to_numpy() to match by position, "
                "or index it by the ids and name them with "
                f".rename_axis([{listed(self.key or ['id'])}]) to match by id"
            )
        return readings[0]

    def _column(self, option: str, name: Any) -> NDArray[Any]:
        """Return a metadata column, or the column that became the ids."""
        if str(name) in self.columns:
            return as_vector(option, self.columns[str(name)]())
        if self.key == (name,) and self.make_ids is not None:
            return self.make_ids()
        others = f", or one of {listed(list(self.columns))}" if self.columns else ""
        raise ValueError(
            f"{option}={shown(name)} names no column beside the items; give a vector{others}"
        )


def is_name(given: Any) -> bool:
    """Return whether this names a column or an item, and is not a vector."""
    is_vector = isinstance(given, Iterable) or getattr(given, "shape", ()) != ()
    return isinstance(given, str | bytes) or not is_vector


def as_vector(option: str, given: Any) -> NDArray[Any]:
    """Return any library's vector as NumPy's, in which a missing value is None, NaN or NaT."""
    if isinstance(given, Mapping | Set):
        raise TypeError(
            f"{option} must be a vector, not a {type(given).__name__}; to match values with the "
            "transactions' ids, make a pandas Series of them"
        )
    if is_instance(given, "numpy.ma", "MaskedArray") and np.ma.is_masked(given):
        row = np.atleast_1d(given.mask).nonzero()[0][0]
        raise ValueError(f"row {row}: {option} is missing, as its cell is masked; fill it in")
    if hasattr(getattr(given, "type", None), "index_type"):
        # NumPy would get another entry of an Arrow dictionary in place of a null.
        given = given.cast(given.type.value_type)
    if is_instance(given, "pandas", "Series") and given.hasnans:
        return np.asarray(np.where(given.isna(), None, given.to_numpy(object)))
    if not hasattr(given, "__array__"):
        return np.fromiter(given, object)
    return np.asarray(as_array(given))


def _as_pandas(given: Any) -> Any:
    """Convert the other objects that have an index: those of xarray and of Dask."""
    if is_instance(given, "xarray", "DataArray") and given.ndim in (1, 2):
        return given.to_pandas()
    if any(is_instance(given, "dask.dataframe", kind) for kind in ("Series", "DataFrame")):
        return given.compute()
    return given


def _columns_of(table: Any) -> Sequence[Any]:
    """Split a table into columns, each of which keeps its own type and the table's index."""
    if is_instance(table, "pandas", "DataFrame"):
        return [column for _, column in table.items()]
    if hasattr(table, "schema"):  # polars or Arrow
        return [table[name] for name in getattr(table, "column_names", None) or table.columns]
    return list(np.asanyarray(table).T)


def _flat_index(labels: NDArray[Any]) -> Any:
    """Return labels as a pandas index of one level, even if they are tuples."""
    import pandas as pd

    return pd.Index(labels, tupleize_cols=False)


def _positions(wanted: Any, labels: Any) -> NDArray[np.intp] | None:
    """Return where each wanted label is among `labels`, if the two match one to one."""
    if labels.equals(wanted):
        return np.arange(len(labels))
    if not (labels.is_unique and wanted.is_unique):
        return None
    positions: NDArray[np.intp] = labels.get_indexer(wanted)
    return None if (positions < 0).any() else positions


def _refuse_misplaced(option: str, labels: Any, ids: Any) -> None:
    """Raise if going by position would give one transaction the value that names another."""
    is_misplaced = labels.isin(ids) & (labels.astype(object) != ids.astype(object))
    for row in np.flatnonzero(is_misplaced):
        raise ValueError(
            f"row {row}: {option} has the label {shown(labels[row])} where the id is "
            f"{shown(ids[row])}, and its labels do not match the ids one to one; give each id "
            "once, or pass .to_numpy() to match by position"
        )
