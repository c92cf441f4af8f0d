"""The ``ufim`` command.

`options` declares the arguments, `commands` runs them, and `main` turns what happens into a message
and an exit status.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from ufim._base.version import __version__
from ufim.cli import commands, loading, output
from ufim.cli.messages import explain
from ufim.cli.options import COMMANDS, READ, UsageError, flag

_SHORT_FLAGS = {"output": ["-o"], "quiet": ["-q"], "k": ["-k"]}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)

    def complain(problem: BaseException, kind: str) -> None:
        print(f"ufim: {kind}: {explain(problem, arguments)}", file=sys.stderr)

    try:
        options = vars(build_parser().parse_args(arguments or ["--help"]))
        options["destination"] = output.destination(options)
        if "transactions" in options:
            options["transactions"] = loading.all_transactions(options)
        with warnings.catch_warnings(), loading.connected(options) as client:
            warnings.showwarning = lambda warning, *_: complain(warning, "warning")
            getattr(commands, options["command"])(options | {"client": client})
    except BrokenPipeError:  # the reader has what it wanted
        pass
    except KeyboardInterrupt:
        return 130  # as shells report Ctrl-C
    except Exception as error:
        complain(error, "error")
        return 2 if isinstance(error, UsageError) else 1
    finally:
        try:
            print(end="", flush=True)
        except OSError:  # what a failed write left in the buffer would fail again, noisily, at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. Each is described by its function's docstring."""
    # An abbreviation that works today would break a script when an option is added.
    strict: dict[str, Any] = {"allow_abbrev": False, "argument_default": argparse.SUPPRESS}
    parser = _Parser("ufim", description="Mine frequent itemsets from uncertain data.", **strict)
    parser.add_argument("--version", action="version", version=f"ufim {__version__}")
    parsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (needs, own, for_output) in COMMANDS.items():
        purpose, usage = getattr(commands, name).__doc__, f"%(prog)s {needs} [options]"
        command = parsers.add_parser(name, help=purpose, description=purpose, usage=usage, **strict)
        if (first := needs.split()[0]) != "FILE":
            command.add_argument("result", metavar=first, help="a .parquet file from -o or write()")
        command.add_argument("file", metavar="FILE", help="the data; - is standard input")
        for title, table in (own | {"input": READ, "output": for_output}).items():
            group = command.add_argument_group(title)
            for keyword, settings in table.items():
                group.add_argument(*_SHORT_FLAGS.get(keyword, []), flag(keyword), **settings)
    return parser


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        """Print help or the version. argparse's own ignores a failure to write them."""
        output.standard_output().write(message)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")
