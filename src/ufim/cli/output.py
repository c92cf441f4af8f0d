"""Where a command's results go: a file, or standard output."""

from __future__ import annotations

import errno
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ufim._results.output import files
from ufim._results.output.atomic import check_writable
from ufim._results.output.streams import WholeWriter, flush, write_all
from ufim._results.result import Result, write_parts
from ufim._results.sets import Sets
from ufim.cli.grammar import CommandOptions, UsageError


def print_all(text: str) -> None:
    """Write text to standard output, whole, or raise."""
    write_all(_text_output(), text)
    flush(_stdout())


def write(parts: Iterable[Result[Any]], options: CommandOptions) -> None:
    """Write the parts of a result to the file that -o names, or else to standard output."""
    with _destination(options) as (destination, format):
        write_parts(parts, destination, format, options.get("columns"))


def write_table(table: Any, options: CommandOptions) -> None:
    """Write an Arrow table in the same way."""
    columns = {name: _as_column(table[name].combine_chunks()) for name in table.column_names}
    with _destination(options) as (destination, format):
        if format == "spmf":
            raise UsageError("SPMF's form holds only itemsets and rules; choose another")
        files.write([columns], destination, format, {}, dict)


def _as_column(array: Any) -> Sets | np.ndarray:
    """Convert Arrow's lists to sets. Its numbers stay numbers, and all else becomes text."""
    if hasattr(array, "offsets"):
        items = array.values.dictionary_encode()
        labels = tuple(items.dictionary.to_pylist())
        return Sets(labels, array.offsets.to_numpy(), items.indices.to_numpy())
    values = array.to_numpy(zero_copy_only=False)
    return values if values.dtype.kind in "iuf" else np.fromiter(map(str, values), object)


@contextmanager
def _destination(options: CommandOptions) -> Iterator[tuple[Any, str]]:
    """Yield where to write, and in which format."""
    format, path = options.get("output_format"), _path(options)
    if path is not None:
        yield path, files.format_for(path, format)
        return
    if is_terminal(options):
        yield _text_output(), format or "table"
    else:
        yield getattr(_stdout(), "buffer", _stdout()), format or "csv"
    flush(_stdout())


def check(options: CommandOptions) -> None:
    """Raise now, before the work, if the results could not be written."""
    path = _path(options)
    if path is None:
        if is_terminal(options) and options.get("output_format") == "parquet":
            raise UsageError("Parquet is binary: name a file with -o")
        return
    check_writable(path)
    try:
        files.format_for(path, options.get("output_format"))
    except ValueError as error:
        raise UsageError(str(error).replace('format="csv"', "--output-format csv")) from None
    for name in ("file", "hierarchy", "result", "truth"):
        source = Path(options.get(name, "")).expanduser()
        if path.is_file() and source.is_file() and path.samefile(source):
            raise UsageError(f"-o would overwrite the input, {path}; choose another name")


def is_terminal(options: CommandOptions) -> bool:
    """Return whether the rows go to a terminal."""
    return _path(options) is None and _stdout().isatty()


def _path(options: CommandOptions) -> Path | None:
    output = options.get("output", "-")
    return None if output == "-" else Path(output).expanduser()


def _stdout() -> Any:
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed", "standard output")
    return sys.stdout


def _text_output() -> IO[str]:
    """Return standard output as text that finishes short writes and can spell any character."""
    stdout = _stdout()
    if not isinstance(stdout, io.TextIOWrapper):
        return stdout
    flush(stdout)
    whole: Any = WholeWriter(stdout.buffer)
    return io.TextIOWrapper(whole, stdout.encoding, "backslashreplace", write_through=True)
