"""Put several tables, such as a folder's files, one below another.

Columns are matched by name. One that some table lacks is stated only for the others' rows, since
an item that a wide file does not mention is simply absent from it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._data.labels import joined_ids, shown
from ufim._data.tables.arrow import UNCONVERTIBLE, ArrowColumn, decoded
from ufim._data.tables.columns import Columns, Table, TableColumn
from ufim._data.tables.records import PartialColumn, column_of_cells, with_gaps


def with_constants(table: Table, constants: Mapping[str, Any]) -> Table:
    """Add columns that say the same of every row, unless the table has them itself."""
    names = {column.name for column in table.all_columns}
    added = [ArrowColumn(k, pa.repeat(v, table.n_rows)) for k, v in constants.items()]
    return table._replace(
        row_labels=(*table.row_labels, *(c for c in added if c.name not in names))
    )


def joined_tables(tables: Sequence[Table], names: Sequence[str]) -> Table:
    """Put tables one below another, matching their columns by name."""
    *starts, n_rows = accumulate((table.n_rows for table in tables), initial=0)
    places = [table.place for table in tables]
    id_makers = [table.make_ids for table in tables if table.make_ids is not None]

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

    has_ids = len(id_makers) == len(tables)
    return tables[0]._replace(
        columns=join([table.columns for table in tables]),
        n_rows=n_rows,
        row_labels=tuple(join([table.row_labels for table in tables])),
        make_ids=(lambda: joined_ids([make() for make in id_makers])) if has_ids else None,
        place=place,
        bare_rows=[starts[at] + row for at, table in enumerate(tables) for row in table.bare_rows],
    )


def _joined_column(parts: list[tuple[int, TableColumn]], n_rows: int) -> TableColumn:
    """Join a column's parts, each of which starts in some row. Sparse ones stay sparse."""
    stated = _end_to_end([c.stated if isinstance(c, PartialColumn) else c for _, c in parts])
    if len(stated) == n_rows:
        return stated
    rows = [at + (c.rows if isinstance(c, PartialColumn) else np.arange(len(c))) for at, c in parts]
    return with_gaps(stated, np.concatenate(rows), n_rows)


def _end_to_end(parts: Columns) -> TableColumn:
    name, text_kind = parts[0].name, min(part.text_kind for part in parts)
    if all(isinstance(part, ArrowColumn) for part in parts):
        types = {str(part.values.type) for part in parts}
        arrays = [decoded(part.values) if len(types) > 1 else part.values for part in parts]
        tables = [pa.Table.from_arrays([array], ["values"]) for array in arrays]
        try:
            joined = pa.concat_tables(tables, promote_options="permissive")
        except UNCONVERTIBLE:
            held = f"{' and '.join(sorted(types))} in different files"
            raise ValueError(f"column {shown(name)} holds {held}; give it one type") from None
        return ArrowColumn(name, joined.column(0), text_kind)
    if all(part.has_number_type for part in parts):
        return TableColumn(name, np.concatenate([part.numbers.values for part in parts]))
    return column_of_cells(name, [cell for part in parts for cell in part.cells()], text_kind)
