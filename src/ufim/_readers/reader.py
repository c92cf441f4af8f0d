"""The public `read`: a database from one file or from several."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import IO, Any

from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, Duplicates, Missing, ValueKind
from ufim._data.layout import errors_in, requested_in
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy
from ufim._readers.kinds import name_of, read_content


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
    policy = Policy(missing, duplicates)
    with Threads(thread_count(n_jobs)) as threads, errors_in(name_of(source)):
        content = read_content(source, asked, policy, threads)
        if not isinstance(content, Transactions):
            from ufim._data.tables.conversion import from_table

            try:
                content = from_table(content._replace(threads=threads), asked, policy)
            except TypeError as error:  # of a cell, which is a fault in the file's content
                raise ValueError(error) from None
        return Database._finished(content, transactions, Model(exclusive, existence, counts))
