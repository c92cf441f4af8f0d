"""The command line's grammar. Options that are not given keep the library's defaults."""

from argparse import ArgumentTypeError, BooleanOptionalAction
from collections.abc import Iterable
from typing import Any

from ufim._base.checks import check_tau
from ufim._results.output.files import FORMATS
from ufim._search.query import ALGORITHMS, TARGETS
from ufim._stats.measures import MEASURES

Given = dict[str, Any]  # the options that were given, by the library's names


class UsageError(ValueError):
    """The command line does not parse."""


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword argument."""
    return "--" + name.replace("_", "-")


def given(options: Given, names: Iterable[str]) -> Given:
    """Return the entries with these names, as far as there are such."""
    return {name: options[name] for name in names if name in options}


def number(text: str) -> int | float:
    """Parse a count, which may be fractional for expected support."""
    value = float(text)
    return int(value) if value.is_integer() else value


def limit(text: str) -> int | float | None:
    """Parse a count, or "none" for no limit."""
    return None if text.lower() == "none" else number(text)


def probability(text: str) -> float:
    """Parse an argument that must be a valid `tau`."""
    try:
        return check_tau(float(text))
    except ValueError as error:  # of which argparse would show only that there was one
        raise ArgumentTypeError(str(error)) from None


def length(text: str) -> int | float | str | None:
    """Parse the `max_len` of findings, which may be left to them."""
    return text if text == "auto" else limit(text)


def option(help: str, metavar: str | None = None, type: Any = str, **more: Any) -> dict[str, Any]:
    """An option that takes one word, as the keywords of argparse's `add_argument`."""
    return {"help": help, "metavar": metavar, "type": type, **more}


def several(help: str, metavar: str) -> dict[str, Any]:
    """An option that takes one word or more, and may be repeated."""
    return option(help, metavar, nargs="+", action="extend")


def switch(help: str) -> dict[str, Any]:
    return {"help": help, "action": "store_true"}


def yes_or_no(help: str) -> dict[str, Any]:
    """A switch that ``--no-`` before its name turns off."""
    return {"help": help, "action": BooleanOptionalAction}


# Each of these tables holds the keyword arguments of one function of the library.
READ = {
    "format": option("pairs, spmf, pami, baskets, wide, long, categorical or conditions", "NAME"),
    "encoding": option("the text encoding, such as cp1252", "NAME"),
    "separator": option("what separates columns or items; 'tab' or 'space' for those", "CHAR"),
    "sheet": option("a workbook's sheet", "NAME"),
    "skip_rows": option("pass over the first N lines", "N", int),
    "header": yes_or_no("whether the first line names the columns"),
    "timestamps": switch("each line starts with a timestamp or an id"),
    "comments": yes_or_no("whether a table's lines that start with '# ' or '##' are comments"),
    "records": option("the key of a JSON document's list of transactions", "KEY"),
    "transpose": switch("the items are the rows, and the transactions the columns"),
    "values": option("'presence': any number above 0 is a certain item; or 'logits'", "KIND"),
    "transaction": several("the columns that name each row's transaction", "COLUMN"),
    "item": several("the columns that hold the items, or a pattern such as 'DX*'", "COLUMN"),
    "probability": several("the column of probabilities for each of --item, or 'none'", "COLUMN"),
    "item_separator": option("what separates the items within one cell", "TEXT"),
    "ignore": several("columns that are no items", "COLUMN"),
    "transactions": option(
        "all transactions, empty ones included: their number, or a file of their ids and metadata",
        "N|FILE",
    ),
    "missing": option(
        "'absent' reads empty cells and NaN as 0; 'unknown', as the item's mean", "HOW"
    ),
    "duplicates": option("merge an item's repeats in a transaction: max or noisy_or", "HOW"),
    "exclusive": several(
        "items of which a transaction holds at most one; repeat for more groups; alone: all items",
        "ITEM",
    )
    | {"nargs": "*", "action": "append"},
    "no_exclusive": switch("take all items to be independent, even if they add up to 1"),
    "existence": option("the column with the probability that a transaction is real", "COLUMN"),
    "counts": option("the column with how many transactions a row stands for", "COLUMN"),
    "hierarchy": option(
        "a file of child,parent lines, or more levels; parents become items", "FILE"
    ),
    "bins": several(
        "how many bins, cut points as 10,20 (if negative, --bins=-5,10), 'none', or COLUMN=those",
        "BINS",
    ),
    "sd": several("the readings' error: a number or a column; or COLUMN=those", "SD"),
    "categories": several("the only values that are items, as a,b; or COLUMN=those", "VALUES"),
}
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
    **given(MINE, ["min_len", "include", "exclude", "n_jobs"]),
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
    **given(SURPRISING, ["strata", "clusters", "n_jobs"]),
}
EVALUATE = {
    **given(MINE, ["min_support", "min_count", "tau", "measure"]),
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
CLUSTER = {"scheduler": option("mine on this Dask cluster; 'local' mines Parquet here", "ADDRESS")}
OUTPUT = {
    "output": option("a .csv, .tsv, .jsonl, .parquet or .spmf file", "FILE"),
    "output_format": option("default: by extension, or CSV; on a screen, table", choices=FORMATS),
    "quiet": switch("no progress bar and no summary"),
}
RESULT = OUTPUT | {
    "columns": several("write only these columns, in this order", "COLUMN"),
    "sort_by": option("order the rows: largest first, or least p-value first", "COLUMN"),
}
_UNSTORED = {
    "count": switch("print only how many itemsets there are"),
    "stream": switch("write itemsets as they are found, in bounded memory"),
}
_LIFT = {"min_lift": option("leave out rules with less lift", "LIFT", float)}

_MINING = "FILE (--min-support FRACTION | --min-count COUNT | --top-k K)"
# For each command: the arguments that it needs, its own options under their headings, and the
# options of its output. All take those of READ too.
COMMANDS = {
    "mine": (_MINING, {"mining": MINE | CLUSTER}, RESULT | _UNSTORED),
    "rules": (_MINING, {"mining": MINE | CLUSTER, "rules": RULES}, RESULT | _LIFT),
    "surprising": ("FILE", {"search": SURPRISING | CLUSTER}, RESULT),
    "contrast": ("FILE --outcome NAME", {"search": CONTRAST | CLUSTER}, RESULT),
    "evaluate": ("RESULT FILE", {"measuring": EVALUATE}, RESULT),
    "estimate": ("RESULT FILE --truth FILE", {"estimating": ESTIMATE | RETEST}, RESULT),
    "predict": ("RULES FILE", {"predicting": PREDICT}, OUTPUT),
    "info": ("FILE", {"mining": MEASURE}, {}),
}
