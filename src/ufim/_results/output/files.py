"""Write batches of columns to a path or an open file.

This module chooses the format and opens the destination. `lines`, `tables` and `arrow` turn the
batches into bytes, and `atomic` and `streams` see that none of the bytes is lost.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from gzip import GzipFile
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ufim._base.checks import check_choice
from ufim._results.output.atomic import replacing
from ufim._results.output.streams import WholeWriter, is_stream, write_all
from ufim._results.output.tables import aligned, printed
from ufim._results.sets import NamedColumns, n_rows

Destination = str | os.PathLike[str] | IO[Any]

FORMATS = ("csv", "tsv", "jsonl", "parquet", "spmf", "table")
_EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".spmf": "spmf",
    ".txt": "spmf",
}
_BATCHES_IN_A_ROW_GROUP = 4
_GZIP_LEVEL = 1  # the quickest


def format_for(destination: Destination, format: str | None = None) -> str:
    """Return the format that was asked for, or else the extension's. Streams default to CSV."""
    if not isinstance(destination, str | os.PathLike) and not hasattr(destination, "write"):
        raise TypeError(f"write to a path or an open file, not to {destination!r}")
    if format is not None:
        check_choice("format", format, FORMATS)
        return format
    if not isinstance(destination, str | os.PathLike):
        return "csv"
    path = Path(destination).expanduser()
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    if not extension and is_stream(path):
        return "csv"
    if extension not in _EXTENSIONS:
        raise ValueError(
            f"cannot tell which format to write from the name {path.name!r}: end it in one of "
            f'{", ".join(_EXTENSIONS)}, or name one, as in format="csv"'
        )
    return _EXTENSIONS[extension]


def write(
    batches: Iterable[NamedColumns],
    destination: Destination,
    format: str,
    metadata: dict[str, Any],
    describe: Callable[[], dict[str, Any]],
) -> None:
    """Write one or more batches as one file.

    Only Parquet has a place for the `metadata`, and for what `describe` says after the last batch.
    """
    with _opened(destination) as file:
        takes_text = isinstance(file, io.TextIOBase) or hasattr(file, "encoding")
        if format != "parquet":
            for chunk in _encode(batches, format):
                write_all(file, str(chunk, "utf-8") if takes_text else chunk)
        elif takes_text:
            raise TypeError('Parquet is binary: open the file with mode "wb"')
        else:
            _write_parquet(batches, WholeWriter(file), metadata, describe)


@contextmanager
def _opened(destination: Destination) -> Iterator[Any]:
    if not isinstance(destination, str | os.PathLike):
        yield destination
        return
    path = Path(destination).expanduser()
    with replacing(path) as file:
        if path.suffix.lower() == ".gz":
            with GzipFile("", "wb", _GZIP_LEVEL, WholeWriter(file), mtime=0) as compressed:
                yield compressed
        else:
            yield file


def _encode(batches: Iterable[NamedColumns], format: str) -> Iterator[Any]:
    if format == "table":
        tables = (printed(batch, shorten=False) for batch in batches if n_rows(batch))
        return (f"{aligned(table)}\n".encode() for table in tables)
    from ufim._results.output.lines import encode

    return encode(batches, format)


def _write_parquet(
    columns: Iterable[NamedColumns],
    file: WholeWriter,
    metadata: dict[str, Any],
    describe: Callable[[], dict[str, Any]],
) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    from ufim._results.description import as_metadata
    from ufim._results.output.arrow import record_batches

    batches = record_batches(columns, metadata)
    group = list(islice(batches, _BATCHES_IN_A_ROW_GROUP))
    schema = group[0].schema
    # Trying a dictionary on floats takes longer than writing them.
    labels = [f"{field.name}.list.element" for field in schema if pa.types.is_nested(field.type)]
    repeating = [*labels, "probabilistic_support"]
    with ParquetWriter(file, schema, use_dictionary=repeating, write_page_checksum=True) as writer:
        while group:
            writer.write_table(pa.Table.from_batches(group))
            group = list(islice(batches, _BATCHES_IN_A_ROW_GROUP))
        writer.add_key_value_metadata(as_metadata(describe(), schema.names))
