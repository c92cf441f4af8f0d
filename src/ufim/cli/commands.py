"""What each command does with its parsed options. The docstrings are the help that users see.

Each checks its options first, then loads the data, calls the library, and reports.
"""

import sys
from collections.abc import Collection
from itertools import chain
from typing import Any

import ufim
from ufim._base.tolerances import TIE
from ufim._results.heading import Heading, counted, rounded_down
from ufim._results.output import files
from ufim._results.output.escaping import is_p_value, printable
from ufim.cli import options as tables
from ufim.cli.loading import as_typed, load, read
from ufim.cli.messages import with_flags
from ufim.cli.options import Given, UsageError, flag, given
from ufim.cli.output import is_terminal, standard_output
from ufim.cli.overview import overview

_LISTS_OF_ITEMS = {"include", "exclude", "antecedents", "consequents"}
_NOT_WITH_STREAM = "sort_by", "max_itemsets"
_NOT_WITH_COUNT = "stream", "output", "output_format", "columns", *_NOT_WITH_STREAM


def mine(options: Given) -> None:
    """Find itemsets."""
    for name, others in (("count", _NOT_WITH_COUNT), ("stream", _NOT_WITH_STREAM)):
        for other in given(options, others if name in options else ()):
            raise UsageError(f"{flag(name)} cannot be combined with {flag(other)}")
    miners, data, arguments = _mining(options)
    if "count" in options:
        print(miners.count(data, **arguments), file=standard_output())
        return
    if "stream" in options:
        # A bar would be drawn through rows that go to the same terminal.
        arguments["progress"] &= not is_terminal(options)
        batches = miners.stream(data, **arguments)
        # An empty result is left to `mine`, for it still has columns, and an explanation.
        if first := next(filter(len, batches), None):
            parts = chain([first], batches)
            files.write_parts(parts, options.get("columns"), *options["destination"])
            return
    _report(miners.mine(data, **arguments), options)


def rules(options: Given) -> None:
    """Find association rules."""
    from ufim._analysis.association import rule_query

    miners, data, arguments = _mining(options)
    settings = _arguments(options, data, [*tables.RULES, "n_jobs"])
    settings["tau"] = settings.pop("rule_tau", None)
    rule_query(data, settings)  # fail before the mining
    itemsets = miners.mine(data, **arguments)
    found = ufim.association_rules(itemsets, **settings)
    if "min_lift" in options and len(found):
        best = f"{counted(len(found), 'rule')} is {rounded_down(found.lift.max()):g}"
        found = found[found.lift >= options["min_lift"] * (1 - TIE)]
        if not len(found):
            found = found._with(heading=Heading(notes=(f"The best lift of {best}.",)))
    _summarize(itemsets, options)
    _report(found, options)


def surprising(options: Given) -> None:
    """Find the itemsets that most exceed chance."""
    data = load(options)
    _report(ufim.surprising(data, **_arguments(options, data, tables.SURPRISING)), options)


def contrast(options: Given) -> None:
    """Find the itemsets that most raise an outcome."""
    data = load(options)
    _report(ufim.contrast(data, **_arguments(options, data, tables.CONTRAST)), options)


def evaluate(options: Given) -> None:
    """Measure or test a saved result on new rows."""
    _report(_evaluated(options), options)


def estimate(options: Given) -> None:
    """Estimate a saved result's true values from a labelled sample."""
    found, path = _evaluated(options), options["truth"]
    try:
        truth = ufim.read(path)
    except ufim.UnclearLayout as error:  # whose advice would go to the data, and not to this file
        layout = found.source.layout
        if layout is None or layout.format != "wide":
            raise ValueError(f"{error.doubt}; keep only its ids and its items") from None
        # The labels may have the columns of the scores.
        truth = ufim.read(path, format="wide", transaction=layout.transaction, item=layout.item)
    except ValueError as error:
        raise ValueError(f"{error} (but input options do not apply to --truth)") from None
    _report(ufim.estimate(found, truth, **given(options, ["rows", "level", "n_jobs"])), options)


def predict(options: Given) -> None:
    """Apply saved rules to new rows."""
    from ufim._results.output.arrow import column_of

    saved, (file, format) = ufim.load(options["result"]), options["destination"]
    if format == "spmf":
        raise UsageError("SPMF's form holds only itemsets and rules; choose another")
    if not isinstance(saved, ufim.Rules):
        raise ValueError(f"{options['result']} holds itemsets; write rules with `ufim rules -o`")
    layout = saved._detached.layout  # without its counts, as one answer serves a row's copies
    data = load(options | {"saved_layout": layout and layout._replace(counts=None)})
    table = saved.predict(data, **given(options, tables.PREDICT))
    columns = {name: column_of(table[name].combine_chunks()) for name in table.column_names}
    files.write([columns], file, format)


def info(options: Given) -> None:
    """Describe the data, and suggest thresholds."""
    for paragraph in overview(read(options), given(options, tables.MEASURE)):
        print(paragraph, file=standard_output())


def _evaluated(options: Given) -> Any:
    """Load the saved result, and measure it in the data. Its own columns are used again."""
    saved = ufim.load(options["result"])
    named = given(saved.parameters, ["strata", "clusters"])
    before = {name: value for name, value in named.items() if isinstance(value, tuple | list)}
    options = before | options | {"saved_layout": saved.source.layout}
    if "outcome" not in options and ("rate" in saved.columns or "mean" in saved.columns):
        if saved.parameters.get("outcome") is None:
            raise UsageError("this contrast's outcome had no name; give its column as --outcome")
        options["outcome"] = str(saved.parameters["outcome"])
    data = load(options)
    return ufim.evaluate(data, saved, **_arguments(options, data, tables.EVALUATE))


def _mining(options: Given) -> tuple[Any, Any, Given]:
    """Load the data. Return the module whose miners to call, the data and the arguments."""
    if len(given(options, ["min_support", "min_count", "top_k"])) != 1:
        advice = "'ufim info FILE' suggests thresholds"
        raise UsageError(f"give exactly one of --min-support, --min-count and --top-k; {advice}")
    data, client = load(options), options["client"]
    arguments = _arguments(options, data, tables.MINE)
    if isinstance(data, ufim.Database):
        return ufim, data, arguments | {"executor": client and client.get_executor()}
    return ufim.dask, data, arguments


def _arguments(options: Given, data: Any, names: Collection[str]) -> Given:
    """Return the named options that were given, with the data's own labels for the items."""
    arguments = given(options, names)
    if "top_k" in names:  # so it is a search
        arguments["progress"] = "quiet" not in options
    for name in arguments.keys() & _LISTS_OF_ITEMS:
        arguments[name] = as_typed(arguments[name], data.items)
    if "outcome" in arguments:
        [arguments["outcome"]] = as_typed([arguments["outcome"]], data.items)
    if arguments.get("clusters") in (["auto"], ["none"]):
        arguments["clusters"] = "auto" if arguments["clusters"] == ["auto"] else False
    return arguments


def _report(result: Any, options: Given) -> None:
    if "sort_by" in options:
        # A small p-value is the strong one.
        result = result.sort_by(options["sort_by"], descending=not is_p_value(options["sort_by"]))
    files.write_parts([result], options.get("columns"), *options["destination"])
    _summarize(result, options)


def _summarize(result: Any, options: Given) -> None:
    """Tell a person what was found; tell a log only if nothing was, or if there is a caveat."""
    if "quiet" not in options and (sys.stderr.isatty() or not len(result) or result._heading.notes):
        print(printable(result._title(with_flags)), file=sys.stderr)
