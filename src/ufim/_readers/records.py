"""Read JSON and JSON Lines into a Table, with Python's own parser.

A file's rows are its values if it has several, or else the elements of its one list. Records become
a table's rows, and lists become baskets.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ufim._data.iterables import pair_readings
from ufim._data.labels import as_objects, clean_text, shown
from ufim._data.layout import ATTRIBUTE_FORMATS, Layout, UnclearLayout
from ufim._data.objects import is_deeper
from ufim._data.tables.columns import Table, TableColumn, TextKind
from ufim._data.tables.documents import rows_of_document
from ufim._data.tables.records import RecordGatherer, rows_as_table
from ufim._readers import tuning_input as tuning

MAX_DEPTH = 64  # of lists and objects within each other. Arrow and repr recurse through them
_NOT_BLANK = re.compile(r"\S")
_TOO_DEEP = f"the JSON is nested over {MAX_DEPTH} deep, which is the limit; save flatter records"


def read_json(text: str, asked: Layout) -> Table:
    """Read one document, or many values that follow each other."""
    batches = _batches(text)
    first = [*next(batches, []), *next(batches, [])]
    if len(first) == 1:
        first = rows_of_document(first[0], asked)
    elif asked.records is not None:
        first = [row for value in chain(first, *batches) for row in rows_of_document(value, asked)]
    table = _as_table(first, batches, asked)
    for column in table.columns:
        column.name = clean_text(column.name) if isinstance(column.name, str) else column.name
        column.text_kind = TextKind.UNTIDY
    return table._replace(place=_record_number, syntax=Layout(records=asked.records))


def _record_number(row: int) -> str:
    return f"record {row + 1}"


def _batches(text: str) -> Iterator[list[Any]]:
    """Yield the values that follow each other, some at a time, so that Ctrl-C is heard between."""
    start = 0
    while found := _NOT_BLANK.search(text, start):
        try:
            values, start = _parse_batch(text, found.start())
        except RecursionError:
            raise ValueError(_TOO_DEEP) from None
        except ValueError as error:
            raise ValueError(f"it is not valid JSON ({error}); correct it") from None
        if is_deeper(values, MAX_DEPTH + 1):
            raise ValueError(_TOO_DEEP)
        yield values


def _parse_batch(text: str, start: int) -> tuple[list[Any], int]:
    """Parse the values in the next lines, and return them with the position after them.

    Lines that hold one value each are parsed as one list, in about half the time.
    """
    end = text.find("\n", start + tuning.JSON_BATCH_CHARACTERS)
    end = len(text) if end < 0 else end
    lines = text[start:end].rstrip()
    try:
        values = json.loads("[" + lines.replace("\n", ",") + "]")
        if len(values) == lines.count("\n") + 1:
            return values, end
    except ValueError:
        pass
    decoder, values = json.JSONDecoder(), []
    while found := _NOT_BLANK.search(text, start, end):
        value, start = decoder.raw_decode(text, found.start())
        values.append(value)
    return values, start


def _as_table(first: list[Any], later: Iterator[list[Any]], asked: Layout) -> Table:
    """Gather records into columns. If any row is something else, the rows are baskets."""
    gatherer = RecordGatherer()
    for batch in chain([first], later):
        if set(map(type, batch)) - {dict}:
            rows = list(chain(gatherer.records(), batch, chain.from_iterable(later)))
            has_cells = asked.format in ("wide", "long", *ATTRIBUTE_FORMATS) or asked.values
            if _is_matrix(rows) or (has_cells and isinstance(rows[0], list)):
                return rows_as_table(rows)
            if asked.format != "baskets" and all(map(_is_id_and_item, rows)):
                raise UnclearLayout(
                    f"every row is a pair, such as {shown(rows[0])}", pair_readings()
                )
            return Table([TableColumn("items", as_objects(rows))], len(rows))
        gatherer.add(batch)
    return gatherer.table()


def _is_id_and_item(row: Any) -> bool:
    return isinstance(row, list) and list(map(type, row)) == [int, str]


def _is_matrix(rows: list[Any]) -> bool:
    """Return whether the rows are equally long lists of fractions, zeros and ones."""
    if not all(isinstance(row, list) for row in rows) or len(set(map(len, rows))) != 1:
        return False
    return bool(rows[0]) and all(
        cell is None or (isinstance(cell, int | float) and (0 <= cell <= 1 or cell % 1))
        for row in rows
        for cell in row
    )
