"""Read a database from files: find what kind each is, and hand it to that kind's reader."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import IO, Any

from ufim._base.threads import Threads, thread_count
from ufim._data.convert import finished
from ufim._data.database import Database, Duplicates, Missing
from ufim._data.entries import concat
from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, FILE_FORMATS, Layout, UnclearLayout, requested
from ufim._data.model import Model
from ufim._data.tables.columns import Table
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.binary import read_npy, read_parquet
from ufim._readers.detect import LineDialect, detect
from ufim._readers.folders import File, files_of
from ufim._readers.lines import LineReader
from ufim._readers.sample import sampled
from ufim._readers.source import Content, blanked, kind_of, name_of, opened, text_blocks
from ufim._readers.workbook import sheet_as_csv


def read(
    source: str | os.PathLike[str] | IO[Any],
    *,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    timestamps: bool = False,
    transaction: Hashable | Sequence[Hashable] | None = None,
    item: Hashable | Sequence[Hashable] | None = None,
    probability: Hashable | None = None,
    item_separator: str | None = None,
    ignore: Hashable | Sequence[Hashable] | None = None,
    transactions: int | Iterable[Hashable] | None = None,
    missing: Missing = "error",
    duplicates: Duplicates = "error",
    exclusive: Any = "auto",
    existence: Any = None,
    counts: Any = None,
    n_jobs: int | None = -1,
) -> Database:
    """Read a database from a file, or from several. Its ``layout`` says how it was read.

    Parameters
    ----------
    source : path or file object
        Text, Parquet, JSON, an Excel workbook or ``.npy``, perhaps compressed; or a folder or a
        glob of such files. ``"-"`` is standard input.
    format : str, optional
        ``"pairs"`` (``a:0.5 b:0.2``), ``"spmf"`` (``a(0.5) b(0.2)``), ``"pami"``
        (``a b:0.5 0.2``), ``"baskets"`` (``a b``), ``"wide"``, ``"long"`` or ``"categorical"``.
    encoding : str, optional
        The text's encoding. The default is UTF-8, with or without a byte-order mark.
    separator : str, optional
        The character between items or cells. ``" "`` means any run of spaces and tabs.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 0.
    skip_rows : int, optional
        How many of the first lines to pass over.
    header : bool, optional
        Whether the first line names the columns. Without one they are 0, 1, 2 and so on.
    timestamps : bool
        Whether each line starts with a timestamp or an id, to keep in ``transaction_ids``.
    transaction, item, probability, item_separator, ignore, transactions
        As for `Database`.
    missing, duplicates, exclusive, existence, counts
        As for `Database`.
    n_jobs : int, default -1
        Threads for a table; -1 is one for each CPU.

    Raises
    ------
    ValueError
        If the content is wrong, or can be read in several ways. The message gives the file, the
        line and the options that settle it.
    OSError
        If the file cannot be opened.
    """
    asked = requested(
        format=format,
        encoding=encoding,
        separator=separator,
        sheet=sheet,
        skip_rows=skip_rows,
        header=header,
        timestamps=bool(timestamps),
        transaction=transaction,
        item=item,
        probability=probability,
        item_separator=item_separator,
        ignore=ignore,
        existence=existence,
        counts=counts,
    )
    policy = Policy(missing, duplicates)
    with Threads(thread_count(n_jobs)) as threads, named_errors(source):
        content = read_content(source, asked, policy, threads)
        if not isinstance(content, Transactions):
            from ufim._data.tables.conversion import from_table

            try:
                content = from_table(content, asked, policy)
            except TypeError as error:  # of a cell, which is a fault in the file's content
                raise ValueError(error) from None
        return Database._of(finished(content, transactions, Model(exclusive, existence, counts)))


@contextmanager
def named_errors(source: Any) -> Iterator[None]:
    """Put the file's name in front of what is wrong with it."""
    try:
        yield
    except UnclearLayout as error:
        raise UnclearLayout(_placed(name_of(source), error.doubt), error.readings) from None
    except ValueError as error:
        raise ValueError(_placed(name_of(source), str(error))) from None


def _placed(name: str, message: str) -> str:
    return f"{name}{', ' if message.startswith(('line ', 'row ')) else ': '}{message}"


def read_content(
    source: Any, asked: Layout, policy: Policy, threads: Threads
) -> Transactions | Table:
    """Return the transactions of line formats and arrays, or else a table to be interpreted."""
    if asked.format in ENTRY_FORMATS and asked.names_columns:
        raise ValueError(f"the options that name columns are for tables, not for {asked.format}")
    lines = LineReader(asked, policy)
    if (files := files_of(source)) is None:
        content = _read_file(source, "", asked, lines, policy, threads)
        return lines.finish() if content is None else content
    parts = []
    for file in files:
        with named_errors(file.name):
            content = _read_file(file.path, file.name, asked, lines, policy, threads)
        if content is not None or lines.has(file.name):  # an empty file goes with any kind
            parts.append((file, content))
    return _joined(parts, asked) if any(part is not None for _, part in parts) else lines.finish()


def _joined(parts: list[tuple[File, Any]], asked: Layout) -> Transactions | Table:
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
        return first._replace(entries=concat([part.entries for _, part in parts]))
    from ufim._data.tables.joining import joined_tables, with_constants

    tables = [with_constants(table, file.columns(asked)) for file, table in parts]
    return joined_tables(tables, [file.name for file, _ in parts])


def _read_file(
    source: Any, name: str, asked: Layout, lines: LineReader, policy: Policy, threads: Threads
) -> Transactions | Table | None:
    """Lines go to `lines`, which numbers the items of all files alike."""
    with ExitStack() as stack:
        content = opened(source, asked.encoding, stack)
        kind = kind_of(content, asked)
        _check_kind(kind, asked)
        if kind in ("parquet", "npy", "json"):
            return _read_typed(kind, content, asked, policy, threads)
        if kind == "excel":
            sheet, content = sheet_as_csv(content, asked.sheet)
            asked = asked._replace(sheet=sheet, separator=",")
        blocks = blanked(text_blocks(content, asked.encoding), asked.skip_rows or 0)
        start, sample = sampled(blocks)
        dialect = detect(sample, asked)
        if kind == "excel":
            dialect = dialect._replace(layout=dialect.layout._replace(separator=None))
        blocks = blanked(chain([start], blocks), dialect.lines_above)
        if isinstance(dialect, LineDialect):
            lines.check_separator(name, dialect, sample)
            lines.add_file(name, blocks, dialect)
            return None
        from ufim._readers.delimited import read_table

        return read_table(blocks, dialect, threads)


def _read_typed(
    kind: str, content: Content, asked: Layout, policy: Policy, threads: Threads
) -> Transactions | Table:
    if kind == "npy":
        return read_npy(content.whole(), policy, threads)
    if kind == "parquet":
        return read_parquet(content, threads)
    from ufim._readers.records import read_json

    return read_json(content, threads)


def _check_kind(kind: str, asked: Layout) -> None:
    """Refuse the options that mean nothing for this kind of file."""
    stated = {"csv": "text", "tsv": "text", "jsonl": "json"}.get(asked.format or "", asked.format)
    if asked.format in ENTRY_FORMATS:
        fits = kind in ("text", "excel")
    elif asked.format in FILE_FORMATS:
        fits = kind == stated
    else:
        fits = kind != "npy" or asked.format in (None, "wide")
    if not fits:
        raise ValueError(f"the content is {kind}, but format is {asked.format!r}; leave it out")
    if kind == "npy" and asked.names_columns:
        raise ValueError("the options that name columns are for tables, not for an array")
    if asked.sheet is not None and kind != "excel":
        raise ValueError(f"sheet= is for workbooks, but the content is {kind}")
    has_lines = asked.skip_rows or asked.header is not None or asked.timestamps or asked.separator
    if has_lines and kind not in ("text", "excel"):
        raise ValueError(
            f"separator=, skip_rows=, header= and timestamps= are for text, not for {kind}"
        )
