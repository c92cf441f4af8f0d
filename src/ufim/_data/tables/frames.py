"""See a frame, or anything else that has columns, as a Table, and join several tables into one.

Columns of numbers stay where they are, in NumPy's or Arrow's memory. Text goes to Arrow, and what
Arrow has no type for is held as Python objects.

Records such as {tag: p} may each have a few of many thousand keys, and a folder's files may each
have items of their own. Such a column holds only the cells that were stated, with their rows.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_objects
from ufim._data.foreign import as_array, column_names, is_instance, loaded
from ufim._data.labels import as_objects, joined_ids, shown
from ufim._data.objects import cells_by_key
from ufim._data.tables import arrow
from ufim._data.tables.arrow import EXACT_INTEGERS, ArrowColumn, decoded, texts_as_arrow
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind, cached, row_ids


def as_table(data: Any) -> Table:
    """Take a frame, one column, a dict of columns, an array, or an iterable of records or rows."""
    data = loaded(data)
    data = data.to_frame() if hasattr(type(data), "to_frame") else data  # a Series
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas_frame(data)
    if is_instance(data, "polars", "DataFrame"):
        data = data.to_dict()
    elif isinstance(data, pa.Array | pa.ChunkedArray):
        data = {"items": data}
    elif hasattr(data, "__array__") and not hasattr(data, "__arrow_c_stream__"):
        data = _vectors_of(as_array(data))
    if isinstance(data, Mapping):
        return _from_dict(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_arrow(data if isinstance(data, pa.Table) else pa.table(data))
    if isinstance(data, str | bytes) or hasattr(data, "tocsr") or not np.iterable(data):
        raise TypeError(f"{type(data).__name__} is not a table with columns; pass a data frame")
    rows = list(data)
    if all(isinstance(row, Mapping) for row in rows):
        return records_as_table(rows)
    if isinstance(rows[0], str) or not np.iterable(rows[0]):
        return Table([column_of_cells(0, rows)], len(rows))
    return rows_as_table(rows, column_names(data, rows[0]))


def ids_of_index(index: Any) -> Callable[[], NDArray[Any]]:
    """Keep a pandas index as plain values."""
    if is_instance(index, "pandas", "RangeIndex"):
        return partial(np.arange, index.start, index.stop, index.step)
    return _from_pandas(None, index.to_flat_index().copy(deep=True)).ids()


def _vectors_of(array: NDArray[Any]) -> dict[Any, Any]:
    """Name the fields of a structured array, the columns of a matrix, or a lone vector."""
    if array.ndim not in (1, 2):
        raise ValueError(f"the array has shape {array.shape}; it must have rows and columns")
    fields: dict[Any, Any] = {name: array[name] for name in array.dtype.names or ()}
    return fields or dict(enumerate(array.T if array.ndim == 2 else [array]))


def _from_dict(vectors: Mapping[Any, Any]) -> Table:
    columns = list(map(_from_vector, vectors, vectors.values()))
    for other in (column for column in columns if len(column) != len(columns[0])):
        first = f"column {shown(columns[0].name)} has {len(columns[0]):,}"
        raise ValueError(f"column {shown(other.name)} has {len(other):,} values, but {first}")
    return Table(columns, len(columns[0]) if columns else 0)


def _from_vector(name: Any, values: Any) -> TableColumn:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise ValueError(f"column {shown(name)} must be a list of values, not {shown(values)}")
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        return TableColumn(name, np.require(values, values.dtype.newbyteorder("="), "A"))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return ArrowColumn(name, values)
    with suppress(*arrow.UNCONVERTIBLE):
        # Of polars' objects, Arrow would get the addresses.
        if str(getattr(values, "dtype", "")).lower() != "object":
            is_polars = is_instance(values, "polars", "Series")
            return ArrowColumn(name, values.to_arrow() if is_polars else pa.array(values))
    return column_of_cells(name, list(values))


def _from_arrow(table: Any) -> Table:
    """Take an Arrow table. If it came from pandas, its index is in columns or in a note."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns: Columns = list(map(ArrowColumn, table.schema.names, table.columns))
    index = [column for name in stored for column in columns if column.name == name]
    columns = [column for column in columns if column.name not in stored]
    for note in (note for note in stored if isinstance(note, dict)):  # of a RangeIndex
        bounds = note["start"], note["stop"], note["step"]
        if len(range(*bounds)) == table.num_rows:
            index.append(TableColumn(note.get("name") or "", np.arange(*bounds)))
    make_ids = row_ids(index) if index else None
    if len(index) > 1:  # as in a frame, a level without a name is only a part of the ids
        index = [level for level in index if not level.name.startswith("__index_level_")]
    return Table(columns, table.num_rows, tuple(index), make_ids)


def _from_pandas_frame(frame: Any) -> Table:
    columns, index = [_from_pandas(name, series) for name, series in frame.items()], frame.index
    levels = [(level, name) for level, name in enumerate(index.names) if name is not None]
    row_labels = tuple(_from_pandas(name, index.get_level_values(at)) for at, name in levels)
    return Table(columns, len(frame), row_labels, ids_of_index(index))


def _from_pandas(name: Any, series: Any) -> TableColumn:
    dtype = series.dtype
    is_sparse, are_numbers = hasattr(dtype, "fill_value"), dtype.kind in "biuf"
    if is_sparse and are_numbers and dtype.fill_value == 0:
        stated, rows = series.array.sp_values, series.array.sp_index.to_int_index().indices
        return PartialColumn(TableColumn(name, stated), rows, len(series), dtype.fill_value)
    if are_numbers and (is_sparse or isinstance(dtype, np.dtype)):
        return TableColumn(name, series.to_numpy())
    with suppress(*arrow.UNCONVERTIBLE):
        values = pa.array(series, pa.large_string() if dtype == "object" else None)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not isinstance(kind, pa.ExtensionType):  # as which Arrow has periods and intervals
            return ArrowColumn(name, values)
    cells = np.where(series.isna(), np.array(None), series.to_numpy(object))
    # A cell may be one of pandas' own arrays, as after groupby().unique().
    return column_of_cells(name, [c.tolist() if hasattr(c, "isna") else c for c in cells])


class PartialColumn(TableColumn):
    """Numbers that only some rows state: in records, in several files or in a sparse frame.

    As an item, it is absent from the other rows. In any other role their cells are `fill`, and only
    then are they written out.
    """

    has_number_type, is_nested, is_text = True, False, False

    def __init__(self, stated: TableColumn, rows: NDArray[Any], n_rows: int, fill: Any = None):
        self.name, self.hint, self.text_kind = stated.name, stated.hint, TextKind.EXACT
        self.stated, self.rows, self.n_rows, self._fill = stated, rows, n_rows, fill
        self.is_in_range, self.has_fractions = stated.is_in_range, stated.has_fractions

    @property
    def opening(self) -> TableColumn:
        return self

    @cached
    def values(self) -> NDArray[np.float64]:
        values = np.full(self.n_rows, self._fill, np.float64)
        values[self.rows] = self.stated.numbers.values
        return values

    def _encode(self) -> Encoded:
        labels = np.full(self.n_rows, self._fill, object)
        labels[self.rows] = as_objects(self.stated.encoded.labels())[self.stated.encoded.codes]
        return encode_objects(labels)


def _with_gaps(stated: TableColumn, rows: NDArray[Any], n_rows: int) -> TableColumn:
    """Return a column of `n_rows` cells, of which only those in these ascending rows are stated."""
    if not stated.has_words and not (np.abs(stated.numbers.values) >= EXACT_INTEGERS).any():
        return PartialColumn(stated, rows.astype(np.int32), n_rows)
    cells = np.full(n_rows, None)
    cells[rows] = as_objects(list(stated.cells()))
    return column_of_cells(stated.name, list(cells), stated.text_kind)


def column_of_cells(name: Any, cells: Sequence[Any], kind: Any = TextKind.EXACT) -> TableColumn:
    """Hold Python's values as numbers or as Arrow's text if that loses nothing, else as objects."""
    types = set(map(type, cells))
    with suppress(UnicodeEncodeError, OverflowError):  # a lone surrogate, or a vast integer
        if types in ({str}, {str, type(None)}):
            return ArrowColumn(name, texts_as_arrow(cells), kind)
        if types <= {int, bool}:
            return TableColumn(name, np.fromiter(cells, bool if types == {bool} else np.int64))
        if types <= {int, float, bool} or types <= {float, type(None)}:  # None becomes NaN
            floats = np.fromiter(cells, np.float64, len(cells))
            if int not in types or not (np.abs(floats) >= EXACT_INTEGERS).any():
                return TableColumn(name, floats)
    return TableColumn(name, as_objects(cells), kind)


def records_as_table(records: Iterable[Mapping[Any, Any]]) -> Table:
    """Make a column of each key, in order of first appearance."""
    (n_rows, by_key), columns = cells_by_key(records), []
    for name, (cells, after_gap) in by_key.items():
        columns.append(column_of_cells(name, cells))
        if len(cells) < n_rows:
            rows = np.array([*range(len(cells) - len(after_gap)), *after_gap])
            columns[-1] = _with_gaps(columns[-1], rows, n_rows)
    return Table(columns, n_rows)


def rows_as_table(rows: Sequence[Any], names: Sequence[Any] | None = None) -> Table:
    """Make a column of each position in equally long rows. Without names, they are numbered."""
    for at, row in enumerate(rows):
        if isinstance(row, str | set) or not hasattr(row, "__len__") or len(row) != len(rows[0]):
            raise ValueError(f"row {at} is {shown(row)}; a table's need the same number of cells")
    columns = list(zip(*rows, strict=True))
    return Table(list(map(column_of_cells, names or range(len(columns)), columns)), len(rows))


def with_constants(table: Table, constants: Mapping[str, Any]) -> Table:
    """Add columns that say the same of every row, unless the table has them itself."""
    own = {column.name for column in table.all_columns}
    new = [ArrowColumn(k, pa.repeat(constants[k], table.n_rows)) for k in constants if k not in own]
    return table._replace(row_labels=(*table.row_labels, *new))


def joined_tables(tables: Sequence[Table], names: Sequence[str]) -> Table:
    """Put tables one below another, matching their columns by name."""
    *starts, n_rows = accumulate((table.n_rows for table in tables), initial=0)
    places, makers = zip(*((table.place, table.make_ids) for table in tables), strict=True)

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return f"{places[at](row - starts[at])} of {names[at]}"

    def join(of_each_table: list[Sequence[TableColumn]]) -> Columns:
        parts: dict[Any, list[tuple[int, TableColumn]]] = {}
        for start, columns in zip(starts, of_each_table, strict=True):
            if len({column.name for column in columns}) < len(columns):
                raise ValueError("two columns of a file have the same name; rename or remove one")
            for column in columns:
                parts.setdefault(column.name, []).append((start, column))
        return [_joined_column(of_one_name, n_rows) for of_one_name in parts.values()]

    return tables[0]._replace(
        columns=join([table.columns for table in tables]),
        n_rows=n_rows,
        row_labels=tuple(join([table.row_labels for table in tables])),
        make_ids=(lambda: joined_ids([make() for make in makers])) if all(makers) else None,
        place=place,
        bare_rows=[starts[at] + row for at, table in enumerate(tables) for row in table.bare_rows],
    )


def _joined_column(placed: list[tuple[int, TableColumn]], n_rows: int) -> TableColumn:
    """Join a column's parts, each of which starts in some row. Sparse ones stay sparse."""
    parts = [part.stated if isinstance(part, PartialColumn) else part for _, part in placed]
    name, kind = parts[0].name, min(part.text_kind for part in parts)
    if all(isinstance(part, ArrowColumn) for part in parts):
        types = {str(part.values.type) for part in parts}
        arrays = [decoded(part.values) if len(types) > 1 else part.values for part in parts]
        tables = [pa.Table.from_arrays([array], ["values"]) for array in arrays]
        try:
            joined = pa.concat_tables(tables, promote_options="permissive")
        except arrow.UNCONVERTIBLE:
            held = f"{' and '.join(sorted(types))} in different files"
            raise ValueError(f"column {shown(name)} holds {held}; give it one type") from None
        stated: TableColumn = ArrowColumn(name, joined[0], kind)
    elif all(part.has_number_type for part in parts):
        stated = TableColumn(name, np.concatenate([part.numbers.values for part in parts]))
    else:
        stated = column_of_cells(name, [cell for part in parts for cell in part.cells()], kind)
    if len(stated) == n_rows:
        return stated
    rows = [at + (c.rows if isinstance(c, PartialColumn) else np.r_[: len(c)]) for at, c in placed]
    return _with_gaps(stated, np.concatenate(rows), n_rows)
