"""The public `read`: a database from one file or from several."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import IO, Any

from ufim._base.threads import Threads, thread_count
from ufim._data.asking import asking
from ufim._data.database import Database, Duplicates, Missing, ValueKind
from ufim._data.entries import concat
from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, Layout, errors_in, requested_in
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim._readers.folders import File, files_of, name_of
from ufim._readers.kinds import read_file
from ufim._readers.lines import LineReader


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
    comments: bool | None = None,
    transaction: Hashable | Sequence[Hashable] | None = None,
    item: Hashable | Sequence[Hashable] | None = None,
    probability: Hashable | Sequence[Hashable] | None = None,
    item_separator: str | None = None,
    ignore: Hashable | Sequence[Hashable] | None = None,
    records: str | None = None,
    transpose: bool = False,
    values: ValueKind = "probabilities",
    bins: Any = None,
    sd: Any = None,
    categories: Mapping[Any, Any] | None = None,
    transactions: Any = None,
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
        (``a b:0.5 0.2``), ``"baskets"`` (``a b``), ``"wide"``, ``"long"``, ``"categorical"`` or
        ``"conditions"``.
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
    comments : bool, optional
        Whether a table's lines that start with ``"# "`` or ``"##"`` are comments, or else rows.
    transaction, item, probability, item_separator, ignore, records, transpose, values
        As for `Database`.
    bins, sd, categories, transactions, missing, duplicates, exclusive, existence, counts
        As for `Database`.
    n_jobs : int, default -1
        Threads for a table; -1 is one for each CPU.

    Raises
    ------
    UnclearLayout
        If the content can be read in several ways. It has the options for each.
    ValueError
        If the content is wrong. The message gives the file and the line.
    OSError
        If the file cannot be opened.
    """
    asked = requested_in(locals())
    if format in ENTRY_FORMATS and asked.names_columns:
        raise ValueError(f"the options that name columns are for tables, not for {format}")
    with Threads(thread_count(n_jobs)) as threads, errors_in(name_of(source)):
        found = _transactions(source, threads, asked)
        return Database._finished(found, transactions, Model(exclusive, existence, counts))


def _transactions(source: Any, threads: Threads, asked: Layout) -> Transactions:
    """Read the file or the files, and interpret them if they are a table."""
    lines, parts = LineReader(asked), []
    if (files := files_of(source)) is None:
        found: Any = read_file(source, "", lines, threads)
    else:
        for file in files:
            with errors_in(name_of(file.name)):
                part = read_file(file.path, file.name, lines, threads)
            if part is not None or file.name in lines.first_rows:  # an empty one goes with any kind
                parts.append((file, part))
        if all(part is None for _, part in parts):
            with asking(asked, partial(_transactions, source, threads)):
                return lines.finish()
        found = _joined(parts, asked)
    if isinstance(found, Transactions):
        return found
    from ufim._data.tables.conversion import from_table

    try:
        return from_table(found._replace(threads=threads), asked)
    except TypeError as error:  # of a cell, which is a fault in the file's content
        raise ValueError(error) from None


def _joined(parts: list[tuple[File, Any]], asked: Layout) -> Any:
    """Put a folder's tables, or its arrays, one below another."""
    first_file, first = parts[0]
    for file, part in parts:
        if type(part) is not type(first) or getattr(part, "items", 0) != getattr(first, "items", 0):
            cause = f"{shown(file.name)} is not the same kind of file as {shown(first_file.name)}"
            raise ValueError(f"{cause}, or not as wide; choose files with a glob, such as *.csv")
    if isinstance(first, Transactions):
        if asked.missing == "unknown" and len(parts) > 1:  # each array would have its own means
            raise ValueError('missing="unknown" needs one array; join the files with numpy.vstack')
        return first._replace(entries=concat([part.entries for _, part in parts]))
    from ufim._data.tables.frames import joined_tables, with_constants

    tables = [with_constants(table, file.columns(asked)) for file, table in parts]
    return joined_tables(tables, [file.name for file, _ in parts])
