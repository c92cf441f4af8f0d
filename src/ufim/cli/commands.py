"""What each command does with its parsed options."""

from __future__ import annotations

import io
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import ufim
from ufim._analysis.association import check_rule_options
from ufim._results.output import files
from ufim._results.output.atomic import check_writable
from ufim._results.output.escaping import printable
from ufim._results.result import Result
from ufim._results.rules import TIE
from ufim.cli import cluster
from ufim.cli.grammar import UsageError, flag, given
from ufim.cli.options import MEASURE, MINE, RULES
from ufim.cli.reading import read

Options = dict[str, Any]


def mine(options: Options) -> None:
    """``ufim mine``."""
    _refuse_together(options, "count", "stream", "output", "output_format", "sort_by")
    _refuse_together(options, "stream", "sort_by")
    for unstored in ("count", "stream"):
        _refuse_together(options, unstored, "max_itemsets")
    _check_output(options)
    with _prepared(options) as (miners, data, arguments):
        if "count" in options:
            print(miners.count(data, **arguments))
        elif "stream" in options:
            batches = miners.stream(data, **arguments)
            if first := next(filter(len, batches), None):
                _write(chain([first], batches), options)
            else:  # an empty result still has columns, and an explanation
                _report(miners.mine(data, **arguments), options)
        else:
            _report(miners.mine(data, **arguments), options)


def rules(options: Options) -> None:
    """``ufim rules``."""
    check_rule_options(**given(options, RULES))
    _check_output(options)
    with _prepared(options) as (miners, data, arguments):
        itemsets = miners.mine(data, **arguments)
        found = ufim.association_rules(itemsets, **given(options, RULES))
    if "min_lift" in options:
        found = found[found.lift >= options["min_lift"] * (1 - TIE)]
    _summarize(itemsets, options)
    _report(found, options)


def info(options: Options) -> None:
    """``ufim info``."""
    from ufim.cli.overview import overview

    for paragraph in overview(read(options), given(options, MEASURE)):
        print(paragraph, file=_stdout(), flush=True)


@contextmanager
def _prepared(options: Options) -> Iterator[tuple[Any, Any, Options]]:
    """The module whose miners to call, the data, and their keyword arguments."""
    if sum(name in options for name in ("min_support", "min_count", "top_k")) != 1:
        raise UsageError(
            "give exactly one of --min-support, --min-count and --top-k; "
            "'ufim info FILE' suggests thresholds"
        )
    arguments = given(options, MINE)
    # A bar would be drawn through rows that are streamed to the same terminal.
    shares_screen = "stream" in options and _path(options) is None and sys.stdout.isatty()
    arguments["progress"] = "quiet" not in options and not shares_screen
    with cluster.connected(options) as client:
        if cluster.is_partitioned(options):
            miners, data = cluster.partitions(options, client)
        else:
            miners, data = ufim, read(options)
            arguments["executor"] = None if client is None else client.get_executor()
        for name in arguments.keys() & {"include", "exclude"}:
            arguments[name] = _labels(arguments[name], data.items)
        yield miners, data, arguments


def _labels(words: list[str], items: tuple[Any, ...]) -> list[Any]:
    """The items that were typed, such as 7 for "7". The miner reports those that are unknown."""
    by_text = {unicodedata.normalize("NFC", str(item)): item for item in items}
    return [by_text.get(unicodedata.normalize("NFC", word), word) for word in words]


def _refuse_together(options: Options, name: str, *others: str) -> None:
    for other in others:
        if name in options and other in options:
            raise UsageError(f"{flag(name)} cannot be combined with {flag(other)}")


def _path(options: Options) -> Path | None:
    output = options.get("output", "-")
    return None if output == "-" else Path(output).expanduser()


def _check_output(options: Options) -> None:
    """Fail before the work, not after it."""
    path = _path(options)
    if path is None:
        if options.get("output_format") == "parquet" and sys.stdout.isatty():
            raise UsageError("Parquet is binary: name a file with -o")
        return
    check_writable(path)
    if "output_format" not in options:
        try:
            files.format_for(path)
        except ValueError as error:
            raise UsageError(str(error).replace('format="csv"', "--output-format csv")) from None
    source = Path(options["file"]).expanduser()
    if path.is_file() and source.is_file() and path.samefile(source):
        raise UsageError(f"-o would overwrite the input, {path}; choose another name")


def _report(result: Result[Any], options: Options) -> None:
    if "sort_by" in options:
        result = result.sort_by(options["sort_by"], descending=True)
    _write([result], options)
    _summarize(result, options)


def _write(results: Iterable[Result[Any]], options: Options) -> None:
    format = options.get("output_format")
    if path := _path(options):
        files.write(results, path, format)
    elif sys.stdout.isatty():
        files.write(results, _stdout(), format or "table")
    else:
        files.write(results, sys.stdout.buffer, format)
    sys.stdout.flush()


def _summarize(result: Result[Any], options: Options) -> None:
    """Tell a person what was found; tell a log only why nothing was."""
    if "quiet" not in options and (sys.stderr.isatty() or not len(result)):
        print(printable(result._title()), file=sys.stderr)


def _stdout() -> Any:
    """Standard output, made to spell out what its encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return sys.stdout
