"""Where a command's results go: a file, or standard output."""

from __future__ import annotations

import errno
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ufim._results.output import files
from ufim._results.output.atomic import check_writable
from ufim._results.output.streams import WholeWriter, flush, write_all
from ufim._results.result import Result, write_parts
from ufim.cli.grammar import CommandOptions, UsageError


def print_all(text: str) -> None:
    """Write text to standard output, whole, or raise."""
    write_all(_text_output(), text)
    flush(_stdout())


def write(parts: Iterable[Result[Any]], options: CommandOptions) -> None:
    """Write the parts of a result to the file that -o names, or else to standard output."""
    format, columns = options.get("output_format"), options.get("columns")
    if path := _path(options):
        write_parts(parts, path, format, columns)
        return
    if is_terminal(options):
        write_parts(parts, _text_output(), format or "table", columns)
    else:
        write_parts(parts, getattr(_stdout(), "buffer", _stdout()), format, columns)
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
    for name in ("file", "hierarchy"):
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
