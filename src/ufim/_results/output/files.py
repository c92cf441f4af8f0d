"""Write results to a path or an open file.

This module chooses the format and opens the destination. `lines`, `tables` and `parquet` turn
batches of columns into bytes, and `destinations` sees that none of the bytes is lost.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ufim._base.checks import check_choice
from ufim._results.output.destinations import WholeWriter, is_stream, opened, write_all, write_text
from ufim._results.output.tables import aligned, printed
from ufim._results.sets import NamedColumns

Destination = str | os.PathLike[str] | IO[Any]

FORMATS = ("csv", "tsv", "jsonl", "parquet", "spmf", "table")
_EXTENSIONS = {f".{format}": format for format in FORMATS if format != "table"}
_EXTENSIONS |= {".ndjson": "jsonl", ".pq": "parquet", ".txt": "spmf"}
_GZIP_LEVEL = 1  # the quickest


def format_for(destination: Destination, format: str | None = None) -> str:
    """Return the format that was asked for, or else the extension's. Streams default to CSV."""
    if format is not None:
        check_choice("format", format, FORMATS)
    if format is not None or not isinstance(destination, str | os.PathLike):
        return format or "csv"
    path = Path(destination).expanduser()
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    if extension not in _EXTENSIONS and (extension or not is_stream(path)):
        advice = f'end it in one of {", ".join(_EXTENSIONS)}, or name one, as in format="csv"'
        raise ValueError(f"cannot tell which format to write from the name {path.name!r}: {advice}")
    return _EXTENSIONS.get(extension, "csv")


def write_parts(parts: Iterable[Any], columns: Any, file: Destination, format: str | None) -> None:
    """Write the chosen columns of the parts of a result, such as a stream's, as one file."""
    format, rest = format_for(file, format), iter(parts)
    first = next(rest)
    if columns is not None:
        columns = [columns] if isinstance(columns, str) else list(columns)
    batches = (batch for part in chain([first], rest) for batch in part._batches())
    write((batch._written(format, columns) for batch in batches), file, format, first)


def write(batches: Iterable[NamedColumns], file: Any, format: str, result: Any = None) -> None:
    """Write batches to a path or an open file. Parquet also describes their `result`, if any."""
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(opened(path := Path(file).expanduser()))
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(GzipFile("", "wb", _GZIP_LEVEL, WholeWriter(file), 0))
        elif not hasattr(file, "write"):
            raise TypeError(f"write to a path or an open file, not to {file!r}")
        takes_text = hasattr(file, "encoding")
        if format == "parquet":
            from ufim._results.output.parquet import write_parquet

            if takes_text:
                raise TypeError('Parquet is binary: open the file with mode "wb"')
            write_parquet(batches, WholeWriter(file), result)
            return
        for chunk in _encoded(batches, format):
            if takes_text:
                write_text(file, str(chunk, "utf-8"))
            else:
                write_all(file, chunk)


def _encoded(batches: Iterable[NamedColumns], format: str) -> Iterator[Any]:
    """Return the bytes of a text format. A table for people has no need of Arrow."""
    if format == "table":
        filled = (batch for batch in batches if any(map(len, batch.values())))
        return (f"{aligned(printed(batch, shorten=False))}\n".encode() for batch in filled)
    from ufim._results.output.lines import encode

    return encode(batches, format)
