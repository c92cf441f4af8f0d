"""The command line's grammar. Options that are not given keep the library's defaults."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from ufim._base.checks import check_tau
from ufim._base.version import __version__
from ufim._results.output.files import FORMATS
from ufim._search.query import ALGORITHMS, TARGETS
from ufim._stats.measures import MEASURES
from ufim.cli.grammar import UsageError, flag, limit, number, option, several, switch, yes_or_no
from ufim.cli.output import print_all
from ufim.cli.reading import READ


def probability(text: str) -> float:
    """Parse an argument that must be a valid `tau`."""
    try:
        return check_tau(float(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def length(text: str) -> int | float | str | None:
    """Parse the `max_len` of findings, which may be left to them."""
    return text if text == "auto" else limit(text)


# Each of these tables holds the keyword arguments of one function of the library.
MEASURE = {
    "tau": option("how probable it must be that the threshold is met (default: 0.9)", "P", float),
    "measure": option("how support is judged (default: probabilistic)", choices=MEASURES),
    "n_jobs": option("threads (default: all cores)", "N", int),
}
MINE = {
    "min_support": option("the threshold as a fraction of the transactions", "FRACTION", float),
    "min_count": option("the threshold as a number of transactions", "COUNT", number),
    "top_k": option("no threshold: the K itemsets with the most support", "K", int),
    "target": option("which itemsets to report (default: frequent)", choices=TARGETS),
    **MEASURE,
    "min_len": option("the fewest items in an itemset", "N", int),
    "max_len": option("the most items in an itemset", "N", limit),
    "include": several("only itemsets with all these items", "ITEM"),
    "exclude": several("take these items out of the data", "ITEM"),
    "algorithm": option("the search", choices=ALGORITHMS),
    "method": option("'dp' runs the recurrence for every candidate", choices=["auto", "dp"]),
    "max_itemsets": option("refuse to hold more itemsets (default: 50,000,000)", "N", limit),
}
RULES = {
    "min_confidence": option("the least confidence of a rule (default: 0.8)", "FRACTION", float),
    "rule_tau": option("find the rules that hold with this probability or more", "P", probability),
    "antecedents": several("the items allowed before the arrow", "ITEM"),
    "consequents": several("the items allowed after the arrow", "ITEM"),
    "min_improvement": option(
        "the gain in confidence over every more general rule; 0 drops the redundant", "GAIN", float
    ),
    "max_consequent_len": option("the most items in a consequent", "N", int),
    "max_rules": option("refuse to find more rules (default: 20,000,000)", "N", limit),
}
SURPRISING = {
    "top_k": option("how many itemsets to report (default: 100)", "K", int),
    "alpha": option("the most that an adjusted p-value may be (default: 0.05)", "P", float),
    "strata": several("reckon chance within each value of these columns", "COLUMN"),
    "clusters": several("columns that group alike rows, or 'none' (default: auto)", "COLUMN"),
    "alternative": option("'less' finds what is under chance", choices=["greater", "less"]),
    "rank_by": option("lift needs a threshold (default: leverage)", choices=["leverage", "lift"]),
    "max_len": option("the most items in an itemset, or 'none' (default: auto)", "N", length),
    "min_support": option("the least expected support, as a fraction", "FRACTION", float),
    "min_count": option("the least expected support, in transactions", "COUNT", number),
    **{name: MINE[name] for name in ("min_len", "include", "exclude", "n_jobs")},
    "max_itemsets": option("refuse to look at more itemsets; 'none' for no limit", "N", limit),
}
CONTRAST = {
    "outcome": option("the item or column to explain", "NAME", required=True),
    **SURPRISING,
    "top_k": option("how many itemsets to report, for each group (default: 20)", "K", int),
    "distinct": yes_or_no("whether each row must add to the earlier ones (default: yes)"),
}
RETEST = {
    "outcome": option("the item or column that a contrast explains (default: as before)", "NAME"),
    **{name: SURPRISING[name] for name in ("strata", "clusters", "n_jobs")},
}
EVALUATE = {
    **{name: MINE[name] for name in ("min_support", "min_count", "tau", "measure")},
    **RETEST,
    "unknown": option("what to make of an item that the data lacks", choices=["error", "absent"]),
}
ESTIMATE = {
    "truth": option("the real items of a random sample of the data's rows", "FILE", required=True),
    "rows": several("those rows' positions from 0, where there are no ids", "N") | {"type": int},
    "level": option("the probability that an interval holds (default: 0.9)", "P", float),
}
PREDICT = {
    "k": option("the most items for a transaction, or 'none' (default: 5)", "K", limit),
    "n_jobs": MEASURE["n_jobs"],
}
# The rest are the command line's own.
CLUSTER = {
    "scheduler": option(
        "mine on the Dask cluster at this address; 'local' mines Parquet here, in partitions",
        "ADDRESS",
    ),
}
OUTPUT = {
    "output": option("a .csv, .tsv, .jsonl, .parquet or .spmf file", "FILE"),
    "output_format": option(
        "default: by extension; a table on a terminal; CSV in a pipe", choices=FORMATS
    ),
    "columns": several("write only these columns, in this order", "COLUMN"),
    "sort_by": option(
        "order the rows by a column: largest first, or least p-value first", "COLUMN"
    ),
    "quiet": switch("no progress bar and no summary"),
}
_UNSTORED = {
    "count": switch("print only how many itemsets there are"),
    "stream": switch("write itemsets as they are found, in bounded memory"),
}
_LIFT = {"min_lift": option("leave out rules with less lift", "LIFT", float)}
_SHORT_FLAGS = {"output": ["-o"], "quiet": ["-q"], "k": ["-k"]}
_PLAIN_OUTPUT = {name: OUTPUT[name] for name in ("output", "output_format", "quiet")}

_THRESHOLD = "FILE (--min-support FRACTION | --min-count COUNT | --top-k K)"
_SAVED = "RESULT", "RULES"  # what a command's usage calls a file that -o wrote
# What each command does, the arguments that it needs, and all its options under their titles.
_COMMANDS: dict[str, tuple[str, str, dict[str, dict[str, Any]]]] = {
    "mine": (
        "find itemsets",
        _THRESHOLD,
        {"mining": MINE | CLUSTER, "input": READ, "output": OUTPUT | _UNSTORED},
    ),
    "rules": (
        "find association rules",
        _THRESHOLD,
        {"mining": MINE | CLUSTER, "rules": RULES, "input": READ, "output": OUTPUT | _LIFT},
    ),
    "surprising": (
        "find the itemsets that most exceed chance",
        "FILE",
        {"search": SURPRISING | CLUSTER, "input": READ, "output": OUTPUT},
    ),
    "contrast": (
        "find the itemsets that most raise an outcome",
        "FILE --outcome NAME",
        {"search": CONTRAST | CLUSTER, "input": READ, "output": OUTPUT},
    ),
    "evaluate": (
        "measure or test a saved result on new rows",
        "RESULT FILE",
        {"measuring": EVALUATE, "input": READ, "output": OUTPUT},
    ),
    "estimate": (
        "estimate a saved result's true values from a labelled sample",
        "RESULT FILE --truth FILE",
        {"estimating": ESTIMATE | RETEST, "input": READ, "output": OUTPUT},
    ),
    "predict": (
        "apply saved rules to new rows",
        "RULES FILE",
        {"predicting": PREDICT, "input": READ, "output": _PLAIN_OUTPUT},
    ),
    "info": (
        "describe the data and suggest thresholds",
        "FILE",
        {"mining": MEASURE, "input": READ},
    ),
}


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog="ufim", description="Mine frequent itemsets from uncertain data.")
    parser.add_argument("--version", action="version", version=f"ufim {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, needs, tables) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            prog=f"ufim {name}",
            help=purpose,
            description=f"{purpose.capitalize()}.",
            usage=f"%(prog)s {needs} [options]",
            argument_default=argparse.SUPPRESS,
        )
        if needs.startswith(_SAVED):
            saved = "a .parquet file that -o or write() made"
            command.add_argument("result", metavar=needs.split()[0], help=saved)
        command.add_argument("file", metavar="FILE", help="the data; - is standard input")
        for title, table in tables.items():
            group = command.add_argument_group(title)
            for keyword, settings in table.items():
                group.add_argument(*_SHORT_FLAGS.get(keyword, []), flag(keyword), **settings)
    return parser


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break a script when an option is added.
        super().__init__(allow_abbrev=False, **settings)

    def _print_message(self, message: str, file: Any = None) -> None:
        """Print help or the version. argparse's own ignores a failure to write them."""
        print_all(message)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")
