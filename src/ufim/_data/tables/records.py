"""Make columns from parts: from Python's records (dicts) and rows (tuples), or from several tables.

Records such as {tag: p} may each have a few of many thousand keys, and a folder's files may each
have items of their own. A column therefore holds only the cells that were stated, with their rows,
and costs no more than they do.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.encoding import Encoded, encode_objects
from ufim._data.labels import as_objects, joined_ids, shown
from ufim._data.objects import cells_by_key
from ufim._data.tables.arrow import UNCONVERTIBLE, ArrowColumn, decoded, texts_as_arrow
from ufim._data.tables.columns import EXACT_INTEGERS, Columns, Table, TableColumn, TextKind, cached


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
        except UNCONVERTIBLE:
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
