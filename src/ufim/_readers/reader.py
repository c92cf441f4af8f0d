"""Open a source, find its format, and hand it to that format's reader."""

from __future__ import annotations

from contextlib import ExitStack
from itertools import chain
from typing import IO, Any

from ufim._data.tables.names import Choice
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.binary import read_npy, read_parquet
from ufim._readers.detect import LINE_STYLES, LineDialect, detect
from ufim._readers.lines import read_lines
from ufim._readers.sample import BLANKS, sampled
from ufim._readers.source import Content, blocks, name_of, opened

SEPARATOR_NAMES = {" ": BLANKS, "space": BLANKS, "tab": "\t", "\\t": "\t"}


def read_rows(
    source: Any,
    format: str | None,
    encoding: str | None,
    separator: str | None,
    columns: tuple[Any, Any, Any],
    timestamps: bool,
    policy: Policy,
) -> Transactions:
    """Read any format, and put the file's name in front of what is wrong with it."""
    format = "baskets" if format == "fimi" else format
    choice = Choice(format if format in ("wide", "long") else None, *columns)
    names_columns = any(name is not None for name in columns)
    if names_columns and format in (*LINE_STYLES, "npy"):
        raise ValueError(f"transaction=, item= and probability= are for tables, not for {format}")
    if timestamps and (names_columns or format not in (*LINE_STYLES, None)):
        raise ValueError("timestamps=True is for line formats; a table's ids are transaction=")
    if separator is not None:
        separator = _checked_separator(separator)
    with ExitStack() as stack:
        try:
            content = opened(source, stack)
            head = content.head if isinstance(content, Content) else b""
            if isinstance(content, Content) and head.startswith(b"PAR1\x15"):
                _expect(format, "Parquet", "parquet", "wide", "long")
                return read_parquet(content.path or content.whole(), choice, policy)
            if isinstance(content, Content) and head.startswith(b"\x93NUMPY"):
                _expect(format, "a .npy array", "npy", "wide")
                return read_npy(content.whole(), policy)
            _expect(format, "not Parquet or .npy", *LINE_STYLES, "csv", "wide", "long")
            return _read_text(content, format, encoding, separator, choice, timestamps, policy)
        except ValueError as error:
            joint = ", " if str(error).startswith(("line ", "row ")) else ": "
            raise ValueError(f"{name_of(source)}{joint}{error}") from None


def _read_text(
    content: Content | IO[str],
    format: str | None,
    encoding: str | None,
    separator: str | None,
    choice: Choice,
    timestamps: bool,
    policy: Policy,
) -> Transactions:
    rest = blocks(content, encoding)
    start, lines = sampled(rest)
    found = detect(lines, format, separator, choice, timestamps)
    if isinstance(found, LineDialect):
        return read_lines(chain([start], rest), found, timestamps, policy)
    from ufim._data.tables.layout import from_table
    from ufim._readers.delimited import read_table

    return from_table(read_table(chain([start], rest), found, choice), policy, choice)


def _checked_separator(separator: str) -> str:
    if separator in SEPARATOR_NAMES:
        return SEPARATOR_NAMES[separator]
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ValueError(
            f'separator must be one ASCII character other than a quote, or "tab" or "space", '
            f"not {separator!r}"
        )
    return separator


def _expect(format: str | None, content: str, *fitting: str) -> None:
    if format is not None and format not in fitting:
        raise ValueError(f"the content is {content}, but format is {format!r}; leave format out")
