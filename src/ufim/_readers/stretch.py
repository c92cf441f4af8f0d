"""Parse a CSV file's rows with Arrow, a stretch of lines at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ufim._data.tables.arrow import text_buffers
from ufim._data.tables.cells import MISSING_WORDS


class CsvDialect(NamedTuple):
    """How a table's rows are written, and the type to try for each column."""

    separator: str
    decimal_point: str
    types: list[Any]
    block_size: int


class Stretch:
    """Consecutive rows. `text` starts with the line feed that ends line `line_before`."""

    def __init__(self, text: Any, line_before: int, has_quotes: bool, dialect: CsvDialect) -> None:
        self._text, self._line_before = text, line_before
        self._has_quotes, self._dialect = has_quotes, dialect

    def parse(self, n_lines: int) -> Any:
        """Return an Arrow table, and keep the text only if it is needed to find a row's line."""
        table = self._parse()
        if table.num_rows == n_lines:
            self._text = None
        return table

    def line_of(self, row: int) -> str:
        """Name the line on which a row starts."""
        if self._text is None:
            return f"line {self._line_before + 1 + row}"
        for line, _ in islice(self._records(), row, None):
            return f"line {line}"
        return f"row {row + 1} after line {self._line_before}"

    def _parse(self) -> Any:
        """Read clean lines in one pass; from others drop the filler, then read cells as text."""
        types = self._dialect.types
        try:
            table = self._read(types)
            if not all(map(_has_empty_cell, table.columns)):  # as a row of separators would leave
                return table
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):  # a line is longer than a block
                self._dialect = self._dialect._replace(block_size=min(len(self._text), 1 << 30))
        separator = re.escape(self._dialect.separator.encode())
        filler = rb'\n(?:(?:[ \t%b]|"")++|#[ #].*+|```.*+)(?=\n)' % separator
        self._text = re.sub(filler, b"\n", self._text)
        try:
            return self._read(types)
        except pa.ArrowInvalid:
            pass
        try:
            return self._read([pa.string()] * len(types))
        except pa.ArrowInvalid as error:
            raise ValueError(self._explain(error)) from None

    def _read(self, types: list[Any]) -> Any:
        names, dialect = list(map(str, range(len(types)))), self._dialect
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(self._text)),
            arrow_csv.ReadOptions(column_names=names, block_size=dialect.block_size),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values=self._has_quotes
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict(zip(names, types, strict=True)),
                null_values=MISSING_WORDS,
                decimal_point=dialect.decimal_point,
            ),
        )
        if self._has_quotes and table.num_rows and str(table.columns[-1][-1]).endswith("\n"):
            raise ValueError(
                f"{self.line_of(table.num_rows - 1)} opens a quote that is never closed; "
                "close or remove it"
            )
        return table

    def _explain(self, error: Exception) -> str:
        width = len(self._dialect.types)
        for line, cells in self._records():
            if len(cells) != width:
                return (
                    f"line {line} has {len(cells)} cells, but the table has {width} columns; "
                    "correct the line, or put quotes round a cell that holds the separator. If "
                    'each line is a list of items, pass format="baskets"'
                )
        return f"the table cannot be parsed: {str(error)[:200]!r}"

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Go through the text again, slowly, since Arrow does not count lines."""
        lines = map(bytes.decode, io.BytesIO(self._text))
        reader = csv.reader(lines, delimiter=self._dialect.separator)
        line = self._line_before
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = self._line_before + reader.line_num
        except csv.Error:  # a cell of over 128 KiB
            return


def _has_empty_cell(column: Any) -> bool:
    if column.type in (pa.float64(), pa.bool_()):
        return bool(column.null_count)
    texts = (getattr(chunk, "dictionary", chunk) for chunk in column.chunks)
    return not all(np.diff(text_buffers(text)[0]).all() for text in texts if len(text))
