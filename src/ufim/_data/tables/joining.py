"""Several tables as one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from ufim._data.labels import shown
from ufim._data.tables.arrow import ArrowColumn, decoded
from ufim._data.tables.columns import Table, TableColumn


def with_constants(table: Table, constants: Mapping[str, Any]) -> Table:
    """Add columns that say the same of every row, unless the table has them itself."""
    names = {column.name for column in table.all_columns}
    added = [
        ArrowColumn(name, pa.repeat(value, table.n_rows))
        for name, value in constants.items()
        if name not in names
    ]
    return table._replace(row_labels=(*table.row_labels, *added))


def joined_tables(tables: Sequence[Table], names: Sequence[str]) -> Table:
    """Put tables one below another, matching their columns by name."""
    starts = [0, *accumulate(table.n_rows for table in tables)]
    places = [table.place for table in tables]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return f"{places[at](row - starts[at])} of {names[at]}"

    lacking: list[tuple[Any, slice]] = []

    def join(side: str) -> list[TableColumn]:
        by_name = [{column.name: column for column in getattr(t, side)} for t in tables]
        for table, columns in zip(tables, by_name, strict=True):
            if len(columns) < len(getattr(table, side)):
                raise ValueError("two columns of a file have the same name; rename or remove one")
        result = []
        for name in dict.fromkeys(name for columns in by_name for name in columns):
            parts = [columns.get(name) for columns in by_name]
            spans = [slice(*starts[at : at + 2]) for at, part in enumerate(parts) if part is None]
            lacking.extend((name, span) for span in spans)
            result.append(_joined_column(name, parts, tables))
        return result

    columns, row_labels = join("columns"), join("row_labels")
    index = [c for c in row_labels if tables[0].make_ids and c.name == tables[0].row_labels[0].name]
    return tables[0]._replace(
        columns=columns,
        n_rows=starts[-1],
        row_labels=tuple(row_labels),
        make_ids=index[0].ids() if index else None,
        place=place,
        bare_rows=_joined_bare_rows(tables, starts),
        lacking=tuple(lacking),
    )


def _joined_bare_rows(tables: Sequence[Table], starts: list[int]) -> Any:
    pairs = zip(tables, starts, strict=False)
    found = [table.bare_rows + start for table, start in pairs if table.bare_rows is not None]
    return np.concatenate(found) if found else None


def _joined_column(
    name: Any, parts: list[TableColumn | None], tables: Sequence[Table]
) -> TableColumn:
    present = [part for part in parts if part is not None]
    if not all(isinstance(part, ArrowColumn) for part in present):
        if all(part.has_number_type for part in present):
            pairs = zip(parts, tables, strict=True)
            values = [
                np.full(t.n_rows, np.nan) if p is None else p.numbers.values for p, t in pairs
            ]
            return TableColumn(name, np.concatenate(values))
        cells: list[Any] = []
        for part, table in zip(parts, tables, strict=True):
            cells.extend([None] * table.n_rows if part is None else part.cells())
        return TableColumn(name, np.fromiter(cells, object, len(cells)))
    is_mixed = len({part.values.type for part in present}) > 1
    columns = [
        pa.nulls(table.n_rows)
        if part is None
        else decoded(part.values)
        if is_mixed and pa.types.is_dictionary(part.values.type)
        else part.values
        for part, table in zip(parts, tables, strict=True)
    ]
    try:
        each = [pa.Table.from_arrays([column], ["values"]) for column in columns]
        values = pa.concat_tables(each, promote_options="permissive").column(0)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        kinds = " and ".join(sorted({str(part.values.type) for part in present}))
        raise ValueError(
            f"column {shown(name)} holds {kinds} in different files; give it one type"
        ) from None
    return ArrowColumn(name, values, all(part.from_file for part in present))
