"""Read a CSV or TSV file into a Table, with Arrow's reader.

Columns that plainly hold probabilities are read as numbers. All others are read as text, since what
a cell stands for depends on its column's role. Threads parse a stretch of rows each, while one of
them reads on.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from operator import call
from typing import Any

import pyarrow as pa
from pyarrow import csv

from ufim._base.threads import Threads
from ufim._data import limits
from ufim._data.layout import Reading, UnclearLayout
from ufim._data.tables.arrow import ArrowColumn
from ufim._data.tables.cell_parser import MISSING_WORDS
from ufim._data.tables.columns import Table, TextKind
from ufim._readers.content import arrow_buffer
from ufim._readers.detect import Dialect
from ufim._readers.line_parser import RowScanner

# A stretch's columns each cost some microseconds, which this many rows outweigh.
_LEAST_ROWS = 2048
_MOST_BYTES = 32 << 20
_STRETCHES_PER_THREAD = 4  # that are read ahead


def read_table(blocks: Iterator[bytes], dialect: Dialect, threads: Threads) -> Table:
    """Parse blocks of whole lines, in which all that is above the first row is blank."""
    scanner = RowScanner(dialect)
    blocks = map(_single_spaced, blocks) if dialect.layout.separator == " " else blocks
    parsers = (partial(_parsed, *each, dialect, scanner) for each in _stretches(blocks, scanner))
    waiting, parts = list(islice(parsers, 2)), list[Any]()
    while waiting:
        read_on: Any = partial(list, islice(parsers, _STRETCHES_PER_THREAD * threads.count))
        waiting, *parsed = threads.map(call, [read_on, *waiting], parallel=len(waiting) > 1)
        parts += parsed
    # A column that is text in one of the stretches becomes text in all.
    as_text = pa.schema([(str(at), pa.string()) for at in range(len(dialect.names))])
    if not parts or any(part.schema != parts[0].schema for part in parts):
        parts = [part.cast(as_text) for part in parts] or [pa.Table.from_batches([], as_text)]
    named = list(zip(dialect.names, pa.concat_tables(parts).columns, strict=True))
    columns = threads.map(lambda pair: ArrowColumn(*pair, TextKind.UNTYPED), named, len(parts) > 1)
    table = Table([*columns], scanner.n_rows, place=lambda row: f"line {scanner.line_of(row)}")
    return table._replace(syntax=dialect.layout, bare_rows=scanner.bare_rows)


def _stretches(blocks: Iterable[bytes], scanner: RowScanner) -> Iterator[tuple[Any, int]]:
    """Yield the blocks without their filler, each with its first row.

    They are joined where rows are long or a quote is open.
    """
    held, first_row = [], 0
    for block in blocks:
        held.append(arrow_buffer(block))
        scanner.scan(memoryview(held[-1]).cast("B"))
        limits.check_size(scanner.n_rows)
        n_rows, size = scanner.n_rows - first_row, sum(map(len, held))
        if scanner.open_quote_line and size > _MOST_BYTES + limits.MAX_LINE_BYTES:
            break
        if not scanner.open_quote_line and n_rows >= (1 if size >= _MOST_BYTES else _LEAST_ROWS):
            yield held[0] if len(held) == 1 else arrow_buffer(*held), first_row
            held, first_row = [], scanner.n_rows
    if scanner.open_quote_line:
        raise ValueError(f"line {scanner.open_quote_line} opens a quote that never ends; close it")
    if scanner.n_rows > first_row:
        yield arrow_buffer(*held), first_row


def _parsed(text: Any, first_row: int, dialect: Dialect, scanner: RowScanner) -> Any:
    separator = dialect.layout.separator or ","
    types = {str(at): dialect.types.get(at, "string") for at in range(len(dialect.names))}
    try:
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=[*types]),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(check_utf8=False, column_types=types, null_values=MISSING_WORDS),
        )
    except pa.ArrowInvalid as error:
        if dialect.types:  # a column of numbers may have another cell here
            return _parsed(text, first_row, dialect._replace(types={}), scanner)
        if not (ragged := re.search(r"Row #(\d+): Expected \d+ columns, got (\d+)", str(error))):
            raise
        line = f"line {scanner.line_of(first_row + int(ragged[1]) - 1)} has {ragged[2]} cells"
        doubt = f"{line}, but the table has {len(types)}; mend it, or put quotes round its cells"
        raise UnclearLayout(doubt, [Reading("lines list items", {"format": "baskets"})]) from None


def _single_spaced(block: bytes) -> bytes:
    block = block.replace(b"\t", b" ")
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
