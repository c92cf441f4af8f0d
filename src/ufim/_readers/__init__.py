"""Read a database from a file."""

from __future__ import annotations

import os
from collections.abc import Hashable
from typing import IO, Any

from ufim._data.database import Database, Duplicates, Missing
from ufim._data.model import Model
from ufim._data.validation import Policy

FORMATS = (
    "pairs",
    "spmf",
    "pami",
    "baskets",
    "fimi",
    "wide",
    "long",
    "csv",
    "tsv",
    "parquet",
    "npy",
)


def read(
    source: str | os.PathLike[str] | IO[Any],
    *,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    transaction: Hashable | None = None,
    item: Hashable | None = None,
    probability: Hashable | None = None,
    timestamps: bool = False,
    missing: Missing = "error",
    duplicates: Duplicates = "error",
) -> Database:
    """Read a database from a file, whose format and compression are told from its content.

    Parameters
    ----------
    source : path or file object
        ``"-"`` is standard input. It may be compressed with gzip, bzip2, xz, Zstandard or zip.
    format : str, optional
        With a transaction on each line: ``"pairs"`` (``a:0.5 b:0.2``), ``"spmf"``
        (``a(0.5) b(0.2)``), ``"pami"`` (``a b:0.5 0.2``), or ``"baskets"`` or ``"fimi"``
        (``a b``). For a table in CSV or Parquet: ``"wide"`` or ``"long"``; or just ``"csv"``,
        ``"parquet"`` or ``"npy"``.
    encoding : str, optional
        The text's encoding. The default is UTF-8, with or without a byte-order mark.
    separator : str, optional
        The character between items or cells. ``" "`` means any run of spaces and tabs.
    transaction, item, probability : column names, optional
        A long table's columns, where they do not have the usual names; `transaction` alone
        may name a wide table's ids. ``probability="none"`` says that the items are certain.
    timestamps : bool
        Whether each line starts with a timestamp or an id, to keep in ``transaction_ids``.
    missing : {"error", "absent"}
        Whether NaN and empty cells are an error or mean probability 0.
    duplicates : {"error", "max", "noisy_or"}
        What an uncertain item that occurs twice in one transaction means, as for `Database`.

    Returns
    -------
    Database
        Blank lines and comments are not transactions.

    Raises
    ------
    ValueError
        If the content is wrong or ambiguous. The message gives the file, line and remedy.
    OSError
        If the file cannot be opened.
    """
    from ufim._readers.reader import read_rows

    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if format == "tsv":
        format, separator = "csv", separator or "\t"
    policy = Policy(missing, duplicates)
    columns = transaction, item, probability
    rows = read_rows(source, format, encoding, separator, columns, timestamps, policy)
    return Database._of(Model().apply(rows))
