"""Put several tables, such as a folder's files, one below another.

Columns are matched by name. One that a table lacks has missing cells there, and `Table.lacking`
says where, since an item that a wide file does not mention is simply absent from it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ufim._data.labels import as_objects, joined_ids, shown
from ufim._data.tables.arrow import UNCONVERTIBLE, ArrowColumn, decoded, is_text
from ufim._data.tables.columns import Columns, Table, TableColumn, TextKind
from ufim._data.tables.records import PartialColumn, with_gaps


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
    heights, places = [table.n_rows for table in tables], [table.place for table in tables]
    starts = [0, *accumulate(heights)]
    spans = [slice(*ends) for ends in pairwise(starts)]
    lacking: list[tuple[Any, slice]] = []

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return f"{places[at](row - starts[at])} of {names[at]}"

    def join(of_each_table: list[Sequence[TableColumn]]) -> Columns:
        by_name = [{column.name: column for column in columns} for columns in of_each_table]
        if list(map(len, by_name)) != list(map(len, of_each_table)):
            raise ValueError("two columns of a file have the same name; rename or remove one")
        joined = []
        for name in dict.fromkeys(chain.from_iterable(by_name)):
            parts = [columns.get(name) for columns in by_name]
            joined.append(_joined_column(name, parts, heights))
            if not isinstance(joined[-1], PartialColumn):
                lacking.extend((name, spans[at]) for at, part in enumerate(parts) if part is None)
        return joined

    columns = join([table.columns for table in tables])
    row_labels = join([table.row_labels for table in tables])
    bare = [t.bare_rows + starts[at] for at, t in enumerate(tables) if t.bare_rows is not None]
    id_makers = [table.make_ids for table in tables if table.make_ids is not None]

    def make_ids() -> NDArray[Any]:
        return joined_ids([make() for make in id_makers])

    return tables[0]._replace(
        columns=columns,
        n_rows=starts[-1],
        row_labels=tuple(row_labels),
        make_ids=make_ids if len(id_makers) == len(tables) else None,
        place=place,
        bare_rows=np.concatenate(bare) if bare else None,
        lacking=tuple(lacking),
    )


def _joined_column(name: Any, parts: list[TableColumn | None], heights: list[int]) -> TableColumn:
    """Join a column's parts, which have these heights. A part that is None has missing cells."""
    present = [part for part in parts if part is not None]
    text_kind = min(part.text_kind for part in present)
    with_heights = list(zip(parts, heights, strict=True))
    if all(isinstance(part, ArrowColumn) for part in present):
        types = {part.values.type for part in present}
        columns = [
            pa.chunked_array([pa.nulls(n)]) if p is None else p.values for p, n in with_heights
        ]
        columns = list(map(decoded, columns)) if len(types) > 1 else columns
        if text_kind is TextKind.UNTYPED and len(types) > 1 and any(map(is_text, types)):
            columns = [column.cast(pa.large_string()) for column in columns]  # all were text
        try:
            tables = [pa.Table.from_arrays([column], ["values"]) for column in columns]
            values = pa.concat_tables(tables, promote_options="permissive").column(0)
        except UNCONVERTIBLE:
            raise ValueError(
                f"column {shown(name)} holds {' and '.join(sorted(map(str, types)))} in different "
                "files; give it one type"
            ) from None
        return ArrowColumn(name, values, text_kind)
    if all(part.has_number_type for part in present):
        return _joined_numbers(name, parts, heights)
    cells = chain.from_iterable([None] * n if p is None else p.cells() for p, n in with_heights)
    return TableColumn(name, as_objects(list(cells)), text_kind)


def _joined_numbers(name: Any, parts: list[TableColumn | None], heights: list[int]) -> TableColumn:
    """Join only the cells that are stated, so that sparse records stay sparse."""
    rows, numbers = [], []
    for part, start in zip(parts, accumulate(heights, initial=0), strict=False):
        if isinstance(part, PartialColumn):
            rows.append(start + part.rows)
            numbers.append(part.stated.numbers.values)
        elif part is not None:
            rows.append(np.arange(start, start + len(part), dtype=np.int32))
            numbers.append(part.numbers.values)
    stated, n_rows = TableColumn(name, np.concatenate(numbers)), sum(heights)
    return stated if len(stated) == n_rows else with_gaps(stated, np.concatenate(rows), n_rows)
