"""Find what kind a file is, and hand it to that kind's reader.

The kind comes from the first bytes, after decompression, and never from the file's name. Line
formats and arrays give transactions, and all other kinds a table whose columns have no roles yet.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ufim._base.threads import Threads
from ufim._data.arrays import from_array
from ufim._data.asking import asking
from ufim._data.convert import needs_columns
from ufim._data.layout import ENTRY_FORMATS, Layout
from ufim._data.tables.columns import Table
from ufim._data.transactions import Transactions
from ufim._readers.content import ZIP, Content, damage_reported, opened
from ufim._readers.detect import detect
from ufim._readers.foreign import refuse_foreign
from ufim._readers.lines import LineReader
from ufim._readers.text import BLOCK_BYTES, ENCODING_ADVICE, blanked, blocks_of, sampled

Found = Transactions | Table | None  # None for a folder's file of lines, which await the rest

# How each kind of file starts. Workbooks are zip archives, or else in Excel's older format.
_SIGNATURES: dict[Any, str] = {
    b"PAR1\x15": "parquet",
    (b"ARROW1\0", b"\xff\xff\xff\xff"): "arrow",
    b"\x93NUMPY": "npy",
    (ZIP, b"\xd0\xcf\x11\xe0"): "excel",
}
_JSON = re.compile(r'\s*(?:\[\s*(?:[\[\]{"]|\d[\d.]*\s*(?:,|\]\s*[\[\r\n]))|\{\s*["}])')
# Indented JSON below a comment would pass for baskets. The JSON parser names the comment's line.
_JSON_BELOW_COMMENT = re.compile(r"\s*+(?:(?://|/\*|#).*\n\s*+)++(?:\[\s*)?\{ *\r?\n")
# The options and formats that only some kinds take.
_OF_LINES = ("separator", "skip_rows", "header", "timestamps", *ENTRY_FORMATS, "baskets")
_TAKEN = {
    "text": (*_OF_LINES, "csv", "tsv"),
    "excel": (*_OF_LINES, "excel", "sheet"),
    "json": ("baskets", "json", "jsonl", "records"),
    "parquet": ("baskets", "parquet"),
    "arrow": ("baskets",),
    "npy": ("npy",),
}


def read_file(source: Any, name: str, lines: LineReader, threads: Threads) -> Found:
    """Read with the options that `lines` has. Only the files of a folder have a `name`."""
    asked = lines.asked
    with ExitStack() as stack:
        content = opened(source, stack)
        encoding = content.encoding or asked.encoding or "UTF-8"
        try:
            kind = _kind_of(content.head, encoding, asked)
            if kind == "text":
                return _read_text(blocks_of(content, encoding), name, asked, lines, threads)
            if kind == "json":
                from ufim._readers.records import read_json

                return read_json(content.read().decode(encoding).removeprefix("\ufeff"), asked)
        except UnicodeError:
            raise ValueError(f"the file is not {encoding} text; {ENCODING_ADVICE}") from None
        if kind == "npy":
            return _read_array(content, asked, threads)
        if kind == "excel":
            from ufim._readers.workbook import sheet_as_csv

            sheet, text = sheet_as_csv(content.read(), asked.sheet)
            asked = asked._replace(sheet=sheet, separator=",")
            return _read_text(blocks_of(BytesIO(text), "UTF-8"), name, asked, lines, threads)
        from ufim._readers.parquet import read_columns

        return read_columns(content, threads)


def _kind_of(head: bytes, encoding: str, asked: Layout) -> str:
    """Return the kind, and refuse the options that mean nothing for it."""
    try:
        start = head.decode(encoding, "ignore").removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; {ENCODING_ADVICE}") from None
    is_told_text = asked.format in (*ENTRY_FORMATS, "csv", "tsv") or asked.separator
    is_json = not is_told_text and (_JSON.match(start) or _JSON_BELOW_COMMENT.match(start))
    kind = "json" if is_json or asked.records or asked.format in ("json", "jsonl") else "text"
    kind = next((other for mark, other in _SIGNATURES.items() if head.startswith(mark)), kind)
    for option, value in asked.keywords.items():
        word = value if option == "format" else option
        if word not in _TAKEN[kind] and any(word in taken for taken in _TAKEN.values()):
            raise ValueError(f"the content is {kind}, so leave out {option}={value!r}")
    return kind


def _read_text(
    blocks: Iterator[bytes], name: str, asked: Layout, lines: LineReader, threads: Threads
) -> Found:
    """A stream can be read only once, so doubts about the lines are tried on its first block."""
    opening = next(blocks, b"")
    with asking(asked, partial(_try_reading, opening), len(opening) < BLOCK_BYTES and not name):
        return _read_blocks(chain([opening], blocks), name, asked, lines, threads)


def _try_reading(block: bytes, asked: Layout) -> Any:
    from ufim._data.tables.conversion import interpreted

    found = _read_blocks(iter([block]), "", asked, LineReader(asked), Threads(1))
    return interpreted(found, asked) if isinstance(found, Table) else found


def _read_blocks(
    blocks: Iterator[bytes], name: str, asked: Layout, lines: LineReader, threads: Threads
) -> Found:
    blocks = blanked(blocks, asked.skip_rows or 0)
    start, sample = sampled(blocks, asked.comments is not False)
    refuse_foreign(start, sample, asked)
    dialect = detect(sample, asked)
    if asked.sheet is not None:  # whose commas are ours, and no part of its layout
        dialect = dialect._replace(layout=dialect.layout._replace(separator=None))
    blocks = blanked(chain([start], blocks), dialect.lines_above)
    if not dialect.names:
        lines.add_file(name, blocks, dialect, any(" " in line.text.strip() for line in sample))
        return None if name else lines.finish()
    from ufim._readers.delimited import read_table

    # The files of a folder are joined column by column, for which all must have one type.
    return read_table(blocks, dialect._replace(types={}) if name else dialect, threads)


def _read_array(content: Content, asked: Layout, threads: Threads) -> Found:
    """Read .npy, without ever unpickling. A file on disk is mapped, since it is copied anyway."""
    with damage_reported("the .npy header is damaged"):
        is_short = npy.read_magic(content) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
        shape, is_by_columns, dtype = read_header(content)
    if dtype.kind not in "biuf":
        raise ValueError(f"the array holds {dtype}; save a matrix of real numbers or bools")
    start = content.n_bytes_read
    cells: Any = np.memmap(content.path, mode="r")[start:] if content.path else content.read()
    with damage_reported("the .npy header is damaged, or the file is too short for it"):
        array = np.ndarray(shape, dtype, cells, order="F" if is_by_columns else "C")
    if needs_columns(asked):
        from ufim._data.tables.frames import as_table

        return as_table(array)
    return from_array(array, None, asked, n_threads=threads.count)
