"""Read JSON and JSON Lines into a Table, with Python's own parser.

A file's rows are its values if it has several, or else the elements of its one list. Records become
a table's rows, and lists become baskets.
"""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from ufim._data.iterables import as_matrix, pair_readings
from ufim._data.labels import as_objects, clean_text, shown
from ufim._data.layout import ATTRIBUTE_FORMATS, Layout, UnclearLayout
from ufim._data.tables.columns import Table, TableColumn, TextKind
from ufim._data.tables.documents import rows_of_document
from ufim._data.tables.frames import records_as_table, rows_as_table
from ufim._readers import tuning

MAX_DEPTH = 64  # of lists and objects within each other. Arrow and repr recurse through them
_NOT_BLANK = re.compile(r"\S")


def read_json(text: str, asked: Layout) -> Table:
    """Read one document, or many values that follow each other."""
    later = _values_in(text)
    rows = list(islice(later, 2))
    if len(rows) == 1 or asked.records is not None:
        rows = [row for value in chain(rows, later) for row in rows_of_document(value, asked)]
    if set(map(type, rows)) <= {dict}:
        table = records_as_table(chain(rows, later))
    else:
        table = _from_lists([*rows, *later], asked)
    for column in table.columns:
        column.name = clean_text(column.name) if isinstance(column.name, str) else column.name
        column.text_kind = TextKind.UNTIDY
    return table._replace(place=lambda row: f"record {row + 1}")


def _values_in(text: str) -> Iterator[Any]:
    """Yield the values that follow each other. Some are parsed at a time, so Ctrl-C is heard."""
    start = 0
    while found := _NOT_BLANK.search(text, start):
        try:
            batch, start = _parse_batch(text, found.start())
            deeper = batch
            for _ in range(MAX_DEPTH + 1):
                deeper = deeper and gc.get_referents(*deeper)  # all that these lists and dicts hold
            if deeper:
                raise RecursionError
        except RecursionError:
            raise ValueError(f"the JSON is nested over {MAX_DEPTH} deep; flatten it") from None
        except ValueError as error:
            raise ValueError(f"it is not valid JSON ({error}); correct it") from None
        yield from batch


def _parse_batch(text: str, start: int) -> tuple[list[Any], int]:
    """Parse the values in the next lines, and return them with the position after them.

    Lines that hold one value each are parsed as one list, in about half the time.
    """
    end = text.find("\n", start + tuning.JSON_BATCH_CHARACTERS) + 1 or len(text)
    lines = text[start:end].rstrip().split("\n")
    with suppress(ValueError):
        if len(values := json.loads(f"[{','.join(lines)}]")) == len(lines):
            return values, end
    decoder, values = json.JSONDecoder(), []
    while found := _NOT_BLANK.search(text, start, end):
        value, start = decoder.raw_decode(text, found.start())
        values.append(value)
    return values, start


def _from_lists(rows: list[Any], asked: Layout) -> Table:
    """Make columns of a matrix. Any other rows are baskets."""
    has_cells = asked.format in ("wide", "long", *ATTRIBUTE_FORMATS) or asked.values
    if isinstance(rows[0], list) and (has_cells or all(map(_are_scores, (rows[:1], rows)))):
        return rows_as_table(rows)
    are_pairs = all(isinstance(row, list) and list(map(type, row)) == [int, str] for row in rows)
    if are_pairs and asked.format != "baskets":
        raise UnclearLayout(f"every row is a pair, such as {shown(rows[0])}", pair_readings())
    return Table([TableColumn("items", as_objects(rows))], len(rows))


def _are_scores(rows: list[Any]) -> bool:
    """Return whether the rows are a matrix whose only whole numbers are 0 and 1."""
    matrix = as_matrix(rows)
    if matrix is None or not matrix.size:
        return False
    return not ((matrix == matrix.round()) & (matrix != 0) & (matrix != 1)).any()
