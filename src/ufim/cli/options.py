"""The command line's grammar. Options that are not given keep the library's defaults."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from ufim._kernels.config import __version__
from ufim._results.output.files import FORMATS


class UsageError(ValueError):
    """The command line does not parse."""


def number(text: str) -> int | float:
    """Parse a count, which may be fractional for expected support."""
    value = float(text)
    return int(value) if value.is_integer() else value


def character(text: str) -> str:
    """Parse a separator; a tab is hard to type."""
    return "\t" if text in ("\\t", "tab") else text


def _option(help: str, metavar: str | None = None, type: Any = str, **more: Any) -> dict[str, Any]:
    return {"help": help, "metavar": metavar, "type": type, **more}


def _switch(help: str) -> dict[str, Any]:
    return {"help": help, "action": "store_true"}


# Each table holds the keyword arguments of one function of the library.
READ = {
    "format": _option("the input's format (default: told from its content)", "NAME"),
    "encoding": _option("the text encoding, such as cp1252", "NAME"),
    "separator": _option("what separates columns or items; 'tab' for a tab", "CHAR", character),
    "transaction": _option("the column that names each row's transaction", "COLUMN"),
    "item": _option("a long table's column of items", "COLUMN"),
    "probability": _option("a long table's column of probabilities", "COLUMN"),
    "timestamps": _switch("each line starts with a timestamp"),
    "missing": _option("'absent' reads empty cells and NaN as 0", "HOW"),
    "duplicates": _option("merge an item's repeats in a transaction: max or noisy_or", "HOW"),
}
MEASURE = {
    "tau": _option("how probable it must be that the threshold is met (default: 0.9)", "P", float),
    "measure": _option(
        "how support is judged (default: probabilistic)",
        choices=["probabilistic", "expected", "normal", "poisson"],
    ),
    "n_jobs": _option("threads (default: all cores)", "N", int),
}
MINE = {
    "min_support": _option("the threshold as a fraction of the transactions", "FRACTION", float),
    "min_count": _option("the threshold as a number of transactions", "COUNT", number),
    "top_k": _option("no threshold: the K itemsets with the most support", "K", int),
    "target": _option(
        "which itemsets to report (default: frequent)", choices=["frequent", "closed", "maximal"]
    ),
    **MEASURE,
    "min_len": _option("the fewest items in an itemset", "N", int),
    "max_len": _option("the most items in an itemset", "N", int),
    "include": _option("only itemsets with all these items", "ITEM", nargs="+", action="extend"),
    "exclude": _option("take these items out of the data", "ITEM", nargs="+", action="extend"),
    "algorithm": _option("the search", choices=["auto", "apriori", "depth-first"]),
    "method": _option("'dp' runs the recurrence for every candidate", choices=["auto", "dp"]),
    "max_itemsets": _option("refuse to hold more itemsets (default: 50,000,000)", "N", number),
}
RULES = {
    "min_confidence": _option("the least confidence of a rule (default: 0.8)", "FRACTION", float),
    "max_consequent_len": _option("the most items in a consequent", "N", int),
    "max_rules": _option("refuse to find more rules (default: 20,000,000)", "N", number),
}
CLUSTER = {
    "scheduler": _option(
        "mine on the Dask cluster at this address; 'local' mines Parquet here, in partitions",
        "ADDRESS",
    ),
}


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword argument."""
    return "--" + name.replace("_", "-")


def given(options: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments in one of the tables above that the user gave."""
    return {name: options[name] for name in table if name in options}


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog="ufim", description="Mine frequent itemsets from uncertain data.")
    parser.add_argument("--version", action="version", version=f"ufim {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, help: str, usage: str, **tables: dict[str, Any]) -> Any:
        sub = commands.add_parser(
            name,
            prog=f"ufim {name}",
            help=help,
            description=help.capitalize() + ".",
            usage=f"%(prog)s FILE {usage}[options]",
            argument_default=argparse.SUPPRESS,
        )
        sub.add_argument("file", metavar="FILE", help="the data; - is standard input")
        for title, table in tables.items():
            group = sub.add_argument_group(title)
            for option, settings in table.items():
                group.add_argument(flag(option), **settings)
        return sub

    threshold = "(--min-support FRACTION | --min-count COUNT | --top-k K) "
    mine = command("mine", "find itemsets", threshold, mining=MINE | CLUSTER, input=READ)
    unstored = _add_output(mine).add_argument
    unstored("--count", **_switch("print only how many itemsets there are"))
    unstored("--stream", **_switch("write itemsets as they are found, in bounded memory"))
    rules = command(
        "rules", "find association rules", threshold, mining=MINE | CLUSTER, rules=RULES, input=READ
    )
    _add_output(rules).add_argument(
        "--min-lift", **_option("leave out rules with less lift", "LIFT", float)
    )
    command("info", "describe the data and suggest thresholds", "", mining=MEASURE, input=READ)
    return parser


def _add_output(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("output")
    add = group.add_argument
    add("-o", "--output", **_option("a .csv, .tsv, .jsonl, .parquet or .spmf file", "FILE"))
    add(
        "--output-format",
        **_option("default: by extension; a table on a terminal; CSV in a pipe", choices=FORMATS),
    )
    add("--sort-by", **_option("order the rows by a column, largest first", "COLUMN"))
    add("-q", "--quiet", **_switch("no progress bar and no summary"))
    return group


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break a script when an option is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")
