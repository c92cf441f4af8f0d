"""Read a CSV or TSV file into a Table, with Arrow's reader."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from ufim._data import limits
from ufim._data.tables.arrow import ArrowColumn
from ufim._data.tables.cells import MISSING_WORDS
from ufim._data.tables.columns import Column, Table
from ufim._data.tables.names import Choice, folded, names_ids, usual
from ufim._readers.header import column_names, find_header, is_fraction, names_long_columns
from ufim._readers.sample import BLANKS, ENOUGH_CELLS, Grid, as_grid
from ufim._readers.source import count, gathered
from ufim._readers.stretch import CsvDialect, Stretch

# Enough to keep Arrow's threads busy, without holding all of a large file's text.
STRETCH_BYTES = 32 << 20


def read_table(blocks: Iterator[bytes], grid: Grid, choice: Choice) -> Table:
    """Parse blocks of whole lines, the first of which holds all of `grid`."""
    if not grid.rows:
        return Table([], 0)
    if grid.width == ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = as_grid(grid.lines, grid.separator, limits.MAX_ITEMS + 1)
    header = find_header(grid, choice)
    below = grid.rows if header is None else grid.rows[header + 1 :]
    sample = [row for row in below if len(row) == grid.width]
    names = column_names(None if header is None else grid.rows[header], sample)
    skipped = grid.lines[0].number - 1 if header is None else grid.lines[header].number
    blocks = chain([next(blocks).split(b"\n", skipped)[-1]], blocks)
    dialect = CsvDialect(
        grid.separator or " ",
        _decimal_point(sample),
        _types(names, sample, choice),
        block_size=min(max(1 << 20, 256 * len(grid.lines[-1].text)), limits.MAX_LINE_BYTES),
    )
    stretches: list[Stretch] = []
    tables: list[Any] = []
    if grid.separator == BLANKS:
        blocks = map(_single_spaced, blocks)
    while (text := _Text(blocks)).n_lines or not tables:
        stretches.append(Stretch(text.content, skipped, text.n_quotes > 0, dialect))
        tables.append(stretches[-1].parse(text.n_lines))
        skipped += text.n_lines
    starts = [0, *accumulate(table.num_rows for table in tables)]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return stretches[at].line_of(row - starts[at])

    columns: list[Column] = [
        ArrowColumn(name, _joined([table.column(at) for table in tables]), from_file=True)
        for at, name in enumerate(names)
    ]
    return Table(columns, starts[-1], place=place)


class _Text:
    """The next blocks, up to a stretch's size, but not ending inside quotes."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.n_lines = self.n_quotes = 0
        self.content = gathered(self._take(blocks))

    def _take(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        yield b"\n"
        size = 0
        for block in blocks:
            yield block
            size += len(block)
            self.n_lines += count(block, "\n")
            self.n_quotes += count(block, '"') if b'"' in block else 0
            if size >= STRETCH_BYTES and self.n_quotes % 2 == 0:
                return


def _joined(parts: list[Any]) -> Any:
    """Join a column's parts, as text if one of them could only be read so."""
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _types(names: list[Any], sample: list[list[str]], choice: Choice) -> list[Any]:
    """Have the reader convert the columns that clearly hold probabilities, and no labels."""
    keys = {folded(name) for name in choice[1:3] if name is not None}
    is_long = choice.item is not None or names_long_columns(names)
    types = []
    for at, name in enumerate(names):
        cells = [row[at] for row in sample[:8] if at < len(row)]
        plain = folded(name)
        if plain in keys or names_ids(name) or usual("item", [plain]):
            # Items repeat, and the reader's threads can number them as they go.
            repeats = is_long and not names_ids(name) and plain != folded(choice.transaction)
            types.append(pa.dictionary(pa.int32(), pa.string()) if repeats else pa.string())
        elif all(cell in ("0", "1", *MISSING_WORDS) for cell in cells) or any(
            map(is_fraction, cells)
        ):
            types.append(pa.float64())
        elif all(cell.lower() in ("true", "false") for cell in cells):
            types.append(pa.bool_())
        else:
            types.append(pa.string())
    return types


def _decimal_point(sample: list[list[str]]) -> str:
    return "," if any("," in cell and is_fraction(cell) for row in sample for cell in row) else "."


def _single_spaced(block: bytes) -> bytes:
    block = block.replace(b"\t", b" ")
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
