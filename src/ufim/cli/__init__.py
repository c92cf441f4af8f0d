"""The ``ufim`` command.

`options` parses the arguments, `commands` runs them, and `main` turns what happens into a message
and an exit status.
"""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Sequence

from ufim.cli import commands, output
from ufim.cli.grammar import UsageError
from ufim.cli.messages import explain
from ufim.cli.options import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        options = vars(build_parser().parse_args(arguments or ["--help"]))
        output.check(options)
        with warnings.catch_warnings():
            warnings.showwarning = lambda w, *_: _complain("warning", explain(w, arguments))
            getattr(commands, options["command"])(options)
    except BrokenPipeError:  # the reader has what it wanted
        pass
    except KeyboardInterrupt:
        return 128 + signal.SIGINT  # as shells report it
    except MemoryError as error:
        is_from_search = isinstance(error, commands.SearchMemoryError)
        _complain("error", str(error) if is_from_search else "out of memory while reading the data")
        return 1
    except Exception as error:
        _complain("error", explain(error, arguments))
        return 2 if isinstance(error, UsageError) else 1
    finally:
        _drop_unwritten_output()
    return 0


def _drop_unwritten_output() -> None:
    """Discard what a failed write left in the buffer, or it would fail again, noisily, at exit."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(kind: str, message: str) -> None:
    print(f"ufim: {kind}: {message}", file=sys.stderr)
