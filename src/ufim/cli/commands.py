"""What each command does with its parsed options.

Each checks its options first, then loads the data, calls the library, and reports.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import ufim
from ufim._base.tolerances import TIE
from ufim._data.layout import Layout
from ufim._results.heading import Heading, counted, rounded_down
from ufim._results.output.escaping import is_p_value
from ufim._results.result import Result
from ufim.cli import cluster, output
from ufim.cli.grammar import CommandOptions, UsageError, flag, given
from ufim.cli.loading import loaded
from ufim.cli.messages import summary
from ufim.cli.options import CONTRAST, EVALUATE, MEASURE, MINE, PREDICT, RULES, SURPRISING
from ufim.cli.overview import overview
from ufim.cli.reading import as_typed, read

_LISTS_OF_ITEMS = {"include", "exclude", "antecedents", "consequents"}
_ABOUT_ROWS = "output", "output_format", "columns", "sort_by"


class SearchMemoryError(MemoryError):
    """Memory ran out after the data had been read."""


def mine(options: CommandOptions) -> None:
    """Mine itemsets, and write, stream or count them."""
    _refuse_together(options, "count", "stream", "max_itemsets", *_ABOUT_ROWS)
    _refuse_together(options, "stream", "sort_by", "max_itemsets")
    with _miners(options) as (miners, data, arguments):
        if "count" in options:
            output.print_all(f"{miners.count(data, **arguments)}\n")
        elif "stream" in options:
            # A bar would be drawn through rows that go to the same terminal.
            arguments["progress"] &= not output.is_terminal(options)
            batches = miners.stream(data, **arguments)
            if first := next(filter(len, batches), None):
                output.write(chain([first], batches), options)
            else:  # an empty result still has columns, and an explanation
                _report(miners.mine(data, **arguments), options)
        else:
            _report(miners.mine(data, **arguments), options)


def rules(options: CommandOptions) -> None:
    """Mine itemsets, and write their rules."""
    from ufim._analysis.association import rule_query

    if "rule_tau" in options and cluster.is_partitioned(options):
        raise UsageError("--rule-tau needs the transactions in memory, and these are partitioned")
    with _miners(options) as (miners, data, arguments):
        settings = _arguments(options, [*RULES, "n_jobs"], data)
        settings["tau"] = settings.pop("rule_tau", None)
        rule_query(data, settings)  # fail before the mining
        itemsets = miners.mine(data, **arguments)
        found = ufim.association_rules(itemsets, **settings)
        if "min_lift" in options:
            found = _with_lift(found, options["min_lift"])
        _summarize(itemsets, options)
        _report(found, options)


def surprising(options: CommandOptions) -> None:
    """Write the itemsets that most exceed chance."""
    _find(ufim.surprising, SURPRISING, options)


def contrast(options: CommandOptions) -> None:
    """Write the itemsets that most raise an outcome."""
    _find(ufim.contrast, CONTRAST, options)


def evaluate(options: CommandOptions) -> None:
    """Write a saved result as it is in new rows."""
    _report(_evaluated(options), options)


def estimate(options: CommandOptions) -> None:
    """Write a saved result with the true values that a labelled sample suggests."""
    found: Any = _evaluated(options)
    truth = _truth(options["truth"], found.source.layout)
    _report(ufim.estimate(found, truth, **given(options, ["rows", "level", "n_jobs"])), options)


def predict(options: CommandOptions) -> None:
    """Write the items that saved rules suggest for each new row."""
    saved = ufim.load(options["result"])
    if not isinstance(saved, ufim.Rules):
        raise ValueError(f"{options['result']} holds itemsets; write rules with `ufim rules -o`")
    layout = saved._detached.layout
    layout = layout and layout._replace(counts=None)  # one answer serves a row's copies
    with _searching(options | {"saved_layout": layout}, "lower -k") as (data, _):
        output.write_table(saved.predict(data, **given(options, PREDICT)), options)


def info(options: CommandOptions) -> None:
    """Describe the data, and suggest thresholds."""
    for paragraph in overview(read(options), given(options, MEASURE)):
        output.print_all(f"{paragraph}\n")


def _evaluated(options: CommandOptions) -> Result[Any]:
    """Load the saved result, and measure it in the data. Its own columns are used again."""
    saved = ufim.load(options["result"])
    before: CommandOptions = {
        name: list(saved.parameters[name])
        for name in ("strata", "clusters")
        if isinstance(saved.parameters.get(name), tuple | list)
    }
    if "outcome" not in options and ("rate" in saved.columns or "mean" in saved.columns):
        if saved.parameters.get("outcome") is None:
            raise UsageError("this contrast's outcome had no name; give its column as --outcome")
        before["outcome"] = str(saved.parameters["outcome"])
    options = before | options | {"saved_layout": saved.source.layout}
    with _searching(options, "measure fewer rows at a time") as (data, _):
        return ufim.evaluate(data, saved, **_arguments(options, EVALUATE, data))


def _truth(path: str, layout: Layout | None) -> ufim.Database:
    """Read the labels. If they are not plain, they may have the columns of the scores."""
    try:
        return ufim.read(path)
    except ufim.UnclearLayout as error:  # whose advice would go to the data, and not to this file
        if layout is None or layout.format != "wide":
            raise ValueError(f"{error.doubt}; keep only its ids and its items") from None
    except ValueError as error:
        raise ValueError(f"{error} (but input options do not apply to --truth)") from None
    return ufim.read(path, format="wide", transaction=layout.transaction, item=layout.item)


def _find(question: Callable[..., ufim.Itemsets], names: Any, options: CommandOptions) -> None:
    with _searching(options, "lower --max-len or --top-k") as (data, _):
        arguments = _arguments(options, names, data)
        _report(question(data, progress="quiet" not in options, **arguments), options)


@contextmanager
def _miners(options: CommandOptions) -> Iterator[tuple[Any, Any, CommandOptions]]:
    """Load the data. Yield the module whose miners to call, the data and the arguments."""
    if sum(name in options for name in ("min_support", "min_count", "top_k")) != 1:
        raise UsageError(
            "give exactly one of --min-support, --min-count and --top-k; "
            "'ufim info FILE' suggests thresholds"
        )
    advice = "raise the threshold, or use --max-len or --top-k"
    if options["command"] == "mine":
        advice += ", or --stream"
    with _searching(options, advice) as (data, client):
        arguments = _arguments(options, MINE, data) | {"progress": "quiet" not in options}
        if isinstance(data, ufim.Database):
            yield ufim, data, arguments | {"executor": client and client.get_executor()}
        else:
            yield ufim.dask, data, arguments


@contextmanager
def _searching(options: CommandOptions, advice: str) -> Iterator[tuple[Any, Any]]:
    """Load the data. If memory runs out after that, the search is the cause, and `advice` helps."""
    with loaded(options) as data_and_client:
        try:
            yield data_and_client
        except MemoryError:
            raise SearchMemoryError(f"out of memory: {advice}") from None


def _arguments(options: CommandOptions, names: Any, data: Any) -> CommandOptions:
    """Return the named options that were given, with the data's own labels for the items."""
    arguments = given(options, names)
    for name in arguments.keys() & _LISTS_OF_ITEMS:
        arguments[name] = as_typed(arguments[name], data.items)
    if "outcome" in arguments:
        [arguments["outcome"]] = as_typed([arguments["outcome"]], data.items)
    if arguments.get("clusters") in (["auto"], ["none"]):
        arguments["clusters"] = {"auto": "auto", "none": False}[arguments["clusters"][0]]
    return arguments


def _with_lift(found: ufim.Rules, min_lift: float) -> ufim.Rules:
    kept = found[found.lift >= min_lift * (1 - TIE)]
    if len(kept) or not len(found):
        return kept
    note = f"The best lift of {counted(len(found), 'rule')} is {rounded_down(found.lift.max()):.6g}"
    return kept._with(heading=Heading(notes=(f"{note}.",)))


def _refuse_together(options: CommandOptions, name: str, *others: str) -> None:
    for other in others:
        if name in options and other in options:
            raise UsageError(f"{flag(name)} cannot be combined with {flag(other)}")


def _report(result: Result[Any], options: CommandOptions) -> None:
    if "sort_by" in options:
        # A small p-value is the strong one.
        result = result.sort_by(options["sort_by"], descending=not is_p_value(options["sort_by"]))
    output.write([result], options)
    _summarize(result, options)


def _summarize(result: Result[Any], options: CommandOptions) -> None:
    """Tell a person what was found; tell a log only if nothing was, or if there is a caveat."""
    if "quiet" not in options and (sys.stderr.isatty() or not len(result) or result._heading.notes):
        print(summary(result), file=sys.stderr)
