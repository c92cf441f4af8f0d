"""Find what kind each file is, and hand it to that kind's reader.

The kind comes from the first bytes, after decompression, and never from the file's name. The files
of a folder are read one by one, and then joined.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ufim._base.threads import Threads
from ufim._data.arrays import from_array
from ufim._data.convert import needs_columns
from ufim._data.entries import concat
from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, FILE_FORMATS, Layout, errors_in
from ufim._data.tables.columns import Table
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.compression import ZIP, decompressed
from ufim._readers.content import Content, damage_reported
from ufim._readers.folders import File, files_of
from ufim._readers.lines import LineReader
from ufim._readers.text import ENCODING_ADVICE, Text
from ufim._readers.text_file import read_text

# How each kind of file starts. Workbooks are zip archives, or else in Excel's older format.
_SIGNATURES = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",  # a stream
    b"\x93NUMPY": "npy",
    ZIP: "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_JSON = re.compile(r'\s*(?:\[\s*(?:[\[\]{"]|\d[\d.]*\s*(?:,|\]\s*[\[\n]))|\{\s*["}])')
# Indented JSON below a comment would pass for baskets. The JSON parser names the comment's line.
_JSON_BELOW_COMMENT = re.compile(r"\s*+(?:(?://|/\*|#).*\n\s*+)++(?:\[\s*)?\{ *\n")
_KIND_OF_FORMAT = {"csv": "text", "tsv": "text", "jsonl": "json"}


def name_of(source: Any) -> str:
    """Return what messages call the source."""
    name: Any
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else source
    elif hasattr(source, "read"):
        name = getattr(source, "name", None)
    else:
        raise TypeError(
            f"cannot read from {type(source).__name__}; pass a path or an open file, or give "
            "data that is in memory to ufim.Database"
        )
    text = os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the input"
    return text if text.isprintable() else repr(text)


def read_content(
    source: Any, asked: Layout, policy: Policy, threads: Threads
) -> Transactions | Table:
    """Return the transactions of line formats and arrays, or else a table to be interpreted."""
    if asked.format in ENTRY_FORMATS and asked.names_columns:
        raise ValueError(f"the options that name columns are for tables, not for {asked.format}")
    lines = LineReader(asked, policy)

    def read_file(source: Any, name: str) -> Transactions | Table | None:
        """Return None for a line format: `lines` numbers the items of all files alike."""
        try:
            with ExitStack() as stack:
                return _read_opened(_opened(source, stack), name, asked, lines, policy, threads)
        except UnicodeError:
            encoding = asked.encoding or "UTF-8"
            raise ValueError(f"the file is not {encoding} text; {ENCODING_ADVICE}") from None

    if (files := files_of(source)) is None:
        content = read_file(source, "")
        return lines.finish() if content is None else content
    parts = []
    for file in files:
        with errors_in(name_of(file.name)):
            content = read_file(file.path, file.name)
        if content is not None or lines.has(file.name):  # an empty file goes with any kind
            parts.append((file, content))
    return _joined(parts, asked) if any(part is not None for _, part in parts) else lines.finish()


def _joined(parts: list[tuple[File, Any]], asked: Layout) -> Transactions | Table:
    """Put the contents of a folder's files one below another."""
    first_file, first = parts[0]
    for file, part in parts:
        if type(part) is not type(first):
            raise ValueError(
                f"{shown(file.name)} is not the same kind of file as {shown(first_file.name)}; "
                "choose among the files with a glob, such as *.csv"
            )
    if isinstance(first, Transactions):
        if any(part.items != first.items for _, part in parts):
            raise ValueError("the arrays differ in their numbers of columns; read them one by one")
        if asked.missing == "unknown" and len(parts) > 1:  # each array would have its own means
            raise ValueError('missing="unknown" needs one array; join the files with numpy.vstack')
        return first._replace(entries=concat([part.entries for _, part in parts]))
    from ufim._data.tables.joining import joined_tables, with_constants

    tables = [with_constants(table, file.columns(asked)) for file, table in parts]
    return joined_tables(tables, [file.name for file, _ in parts])


def _opened(source: Any, stack: ExitStack) -> Content:
    """Open and decompress the source. The caller's own file object is left open."""
    path = None
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        source = stack.enter_context(path.open("rb"))
    if isinstance(source.read(0), str):
        return Content.of_text(source)
    return decompressed(Content(source.read, path if path and path.is_file() else None))


def _read_opened(
    content: Content, name: str, asked: Layout, lines: LineReader, policy: Policy, threads: Threads
) -> Transactions | Table | None:
    kind = next((kind for mark, kind in _SIGNATURES.items() if content.head.startswith(mark)), None)
    if kind is None:
        text = Text(content, asked.encoding)
        kind = "json" if _is_json(text, asked) else "text"
    _check_options(kind, asked)
    if kind == "npy":
        return _read_array(content, asked, policy, threads)
    if kind in ("parquet", "arrow"):
        from ufim._readers.parquet import read_arrow, read_parquet

        return (read_arrow if kind == "arrow" else read_parquet)(content, threads)
    if kind == "json":
        from ufim._readers.records import read_json

        return read_json(b"".join(text.pieces()).decode(), asked)
    if kind == "excel":
        from ufim._readers.workbook import sheet_as_csv

        sheet, content = sheet_as_csv(content.read(), asked.sheet)
        text, asked = Text(content, None), asked._replace(sheet=sheet, separator=",")
    return read_text(text, name, asked, lines, threads)


def _read_array(
    content: Content, asked: Layout, policy: Policy, threads: Threads
) -> Transactions | Table:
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


def _is_json(text: Text, asked: Layout) -> bool:
    if asked.format in ("json", "jsonl") or asked.records is not None:
        return True
    is_told_text = asked.format in (*ENTRY_FORMATS, "csv", "tsv") or asked.separator is not None
    return not is_told_text and bool(_JSON.match(text.head) or _JSON_BELOW_COMMENT.match(text.head))


def _check_options(kind: str, asked: Layout) -> None:
    """Refuse the options that mean nothing for this kind of file."""
    has_lines = kind in ("text", "excel")
    if asked.format in ENTRY_FORMATS:
        fits = has_lines
    elif asked.format in FILE_FORMATS:
        fits = kind == _KIND_OF_FORMAT.get(asked.format, asked.format)
    else:
        fits = kind != "npy" or asked.format != "baskets"
    if not fits:
        raise ValueError(f"the content is {kind}, but format is {asked.format!r}; leave it out")
    if asked.records is not None and kind != "json":
        raise ValueError(f"records= is for JSON, but the content is {kind}")
    if asked.sheet is not None and kind != "excel":
        raise ValueError(f"sheet= is for workbooks, but the content is {kind}")
    line_options = asked.separator, asked.skip_rows, asked.header is not None, asked.timestamps
    if any(line_options) and not has_lines:
        raise ValueError(
            f"separator=, skip_rows=, header= and timestamps= are for text, not for {kind}"
        )
