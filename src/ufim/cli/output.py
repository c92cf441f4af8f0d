"""Where a command's results go: a file, or standard output."""

import errno
import io
import sys
from pathlib import Path
from typing import Any

from ufim._results.output.destinations import WholeWriter, check_writable
from ufim._results.output.files import format_for
from ufim.cli.options import Given, UsageError, given


def destination(options: Given) -> tuple[Any, str]:
    """Return where to write, and in which format. Raise before the work if that would fail."""
    format = options.get("output_format")
    if is_terminal(options):
        if format == "parquet":
            raise UsageError("Parquet is binary: name a file with -o")
        return standard_output(), format or "table"
    if options.get("output", "-") == "-":
        return getattr(sys.stdout, "buffer", sys.stdout), format or "csv"
    path = Path(options["output"]).expanduser()
    check_writable(path)
    for name in given(options, ["file", "hierarchy", "result", "truth"]).values():
        source = Path(name).expanduser()
        if path.is_file() and source.is_file() and path.samefile(source):
            raise UsageError(f"-o would overwrite the input, {path}; choose another name")
    try:
        return path, format_for(path, format)
    except ValueError as error:
        raise UsageError(str(error).replace('format="csv"', "--output-format csv")) from None


def is_terminal(options: Given) -> bool:
    """Return whether the rows go to a terminal. Raise if they go to an output that is closed."""
    return options.get("output", "-") == "-" and standard_output() and sys.stdout.isatty()


def standard_output() -> Any:
    """Return standard output as text that finishes short writes and can spell any character."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed", "standard output")
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return sys.stdout
    sys.stdout.flush()
    whole: Any = WholeWriter(sys.stdout.buffer)
    return io.TextIOWrapper(whole, sys.stdout.encoding, "backslashreplace", write_through=True)
