"""Read a CSV or TSV file into a Table, with Arrow's reader.

Columns that plainly hold probabilities are read as numbers. All others are read as text, since what
a cell stands for depends on its column's role. Threads take a stretch of rows each.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from threading import Lock
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ufim._base.threads import Threads
from ufim._data import limits
from ufim._data.layout import Reading, UnclearLayout
from ufim._data.tables.arrow import ArrowColumn
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Columns, Table, TextKind
from ufim._readers.content import arrow_buffer
from ufim._readers.detect import Dialect
from ufim._readers.filler import RowScanner
from ufim._readers.sample import BLANKS

# A stretch's columns each cost some microseconds, which this many rows outweigh.
_LEAST_ROWS = 2048
_MOST_BYTES = 32 << 20


class _Stretch(NamedTuple):
    """Whole rows, in memory that Arrow owns."""

    first_row: int
    text: Any


def read_table(blocks: Iterator[bytes], dialect: Dialect, threads: Threads) -> Table:
    """Parse blocks of whole lines, in which all that is above the first row is blank."""
    separator, header_line = dialect.separator.encode(), dialect.header_line.encode()
    scanner = RowScanner(separator, header_line, len(dialect.names), dialect.layout.comments)
    if dialect.separator == BLANKS:
        blocks = map(_single_spaced, blocks)
    opening = list(islice(blocks, 2))
    stretches, lock = _stretches(chain(opening, blocks), scanner), Lock()
    parsed: dict[int, Any] = {}
    ragged: list[_Stretch] = []

    def work(_: int) -> None:
        try:
            while not ragged:
                with lock:
                    stretch = next(stretches, None)
                if stretch is None:
                    return
                try:
                    parsed[stretch.first_row] = _parsed(stretch.text, dialect)
                except pa.ArrowInvalid:
                    ragged.append(stretch)
        finally:
            with lock:
                stretches.close()  # which ends the other threads' work too

    threads.map(work, range(threads.count), parallel=len(opening) > 1)
    if ragged:
        raise _explained(min(ragged, key=lambda each: each.first_row), dialect, scanner)
    if scanner.marked_line:
        readings = [Reading("such lines are rows", {"comments": False})]
        readings.append(Reading("they are comments", {"comments": True}))
        doubt = f"line {scanner.marked_line} starts as a comment does, but has the cells of a row"
        raise UnclearLayout(doubt, readings)
    return Table(
        _columns([parsed[row] for row in sorted(parsed)], dialect.names),
        scanner.n_rows,
        place=lambda row: f"line {scanner.line_of(row)}",
        syntax=dialect.layout,
        bare_rows=scanner.bare_rows(),
    )


def _stretches(blocks: Iterable[bytes], scanner: RowScanner) -> Any:
    """Yield the blocks without their filler, joined where rows are long or a quote is open."""
    held: list[Any] = []
    first_row = 0
    for block in chain(blocks, [None]):
        if block is not None:
            held.append(arrow_buffer([block]))
            scanner.scan(memoryview(held[-1]).cast("B"))
            limits.check_size(scanner.n_rows)
        n_rows, size = scanner.n_rows - first_row, sum(map(len, held))
        if scanner.open_quote_line:
            if block is None or size > _MOST_BYTES + limits.MAX_LINE_BYTES:
                line = scanner.open_quote_line
                raise ValueError(f"line {line} opens a quote that is never closed; close it")
        elif block is None or n_rows >= _LEAST_ROWS or size >= _MOST_BYTES:
            if n_rows:
                yield _Stretch(first_row, held[0] if len(held) == 1 else arrow_buffer(held))
            held, first_row = [], scanner.n_rows


def _parsed(text: Any, dialect: Dialect) -> Any:
    """Parse a stretch. If a column of numbers has another cell here, all of it is read as text."""
    if dialect.types:
        with suppress(pa.ArrowInvalid):
            return _read_csv(text, dialect, dialect.types)
    return _read_csv(text, dialect, {})


def _read_csv(text: Any, dialect: Dialect, types: Mapping[int, str], on_ragged: Any = None) -> Any:
    named = {str(at): types.get(at, "string") for at in range(len(dialect.names))}
    return arrow_csv.read_csv(
        pa.BufferReader(text),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=[*named]),
        arrow_csv.ParseOptions(
            delimiter=dialect.separator, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        arrow_csv.ConvertOptions(check_utf8=False, column_types=named, null_values=MISSING_WORDS),
    )


def _columns(tables: list[Any], names: Sequence[Any]) -> Columns:
    """Join the stretches. A column that is text in one of them becomes text in all."""
    as_text = pa.schema([(str(at), pa.string()) for at in range(len(names))])
    if not tables or any(table.schema != tables[0].schema for table in tables):
        tables = [table.cast(as_text) for table in tables] or [pa.Table.from_batches([], as_text)]
    return [
        ArrowColumn(name, cells, TextKind.UNTYPED if cells.type == pa.string() else TextKind.EXACT)
        for name, cells in zip(names, pa.concat_tables(tables).columns, strict=True)
    ]


def _explained(stretch: _Stretch, dialect: Dialect, scanner: RowScanner) -> ValueError:
    """Parse the stretch again, to learn which of its rows has the wrong number of cells."""
    ragged = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "error"

    with suppress(pa.ArrowInvalid):
        _read_csv(stretch.text, dialect, {}, note)
    if not ragged:
        return ValueError(f"line {scanner.line_of(stretch.first_row)} or a later one is too long")
    return UnclearLayout(
        f"line {scanner.line_of(stretch.first_row + ragged[0].number - 1)} has "
        f"{ragged[0].actual_columns} cells, but the table has {len(dialect.names)} columns; "
        "correct the line, or put quotes round a cell that holds the separator",
        [Reading("each line is a list of items", {"format": "baskets"})],
    )


def _single_spaced(block: bytes) -> bytes:
    block = block.replace(b"\t", b" ")
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
