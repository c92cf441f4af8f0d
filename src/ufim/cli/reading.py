"""The options that say how a file is read, and reading it."""

from __future__ import annotations

import csv
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import ufim
from ufim._data.labels import clean_text, shown, typed_labels
from ufim._data.layout import errors_in, requested
from ufim._readers.header import names_rows
from ufim._readers.sample import SEPARATORS
from ufim._results.new_rows import file_options
from ufim.cli.grammar import (
    CommandOptions,
    UsageError,
    flag,
    given,
    option,
    several,
    spelled,
    switch,
    yes_or_no,
)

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
    "exclusive": option(
        "items of which a transaction holds at most one; repeat for more groups; alone: all items",
        "ITEM",
        nargs="*",
        action="append",
    ),
    "no_exclusive": switch("take all items to be independent, even if they add up to 1"),
    "existence": option("the column with the probability that a transaction is real", "COLUMN"),
    "counts": option("the column with how many transactions a row stands for", "COLUMN"),
    "hierarchy": option(
        "a file of child,parent lines, or more levels; parents become items", "FILE"
    ),
    "bins": several(
        "cut numbers into bins: how many, cut points as 10,20, or 'none'; or COLUMN=those. "
        "A negative first cut is written --bins=-5,10",
        "BINS",
    ),
    "sd": several("the readings' error: a number or a column; or COLUMN=those", "SD"),
    "categories": several("the only values that are items, as a,b; or COLUMN=those", "VALUES"),
}
_NOT_KEYWORDS = ("no_exclusive", "hierarchy")


def read(options: CommandOptions) -> ufim.Database:
    """Read the file on this machine."""
    source = sys.stdin.buffer if options["file"] == "-" else options["file"]
    load = partial(ufim.read, source)
    return with_model(options, load, lambda data, groups: ufim.Database(data, exclusive=groups))


def with_model(
    options: CommandOptions, load: Callable[..., Any], with_groups: Callable[[Any, Any], Any]
) -> Any:
    """Load the data, and give it the model that the options describe."""
    arguments = keywords(options) | given(options, ["n_jobs"])
    if isinstance(arguments.get("exclusive"), list):  # whose labels get the type of the items
        data = load(**arguments | {"exclusive": False})
        data = with_groups(data, [as_typed(group, data.items) for group in options["exclusive"]])
    else:
        data = load(**arguments)
    links = hierarchy(options, data.items)
    return data if links is None else data.with_hierarchy(links)


def keywords(options: CommandOptions) -> CommandOptions:
    """Return the options that were given, as `ufim.read` takes them."""
    arguments = given(options, [name for name in READ if name not in _NOT_KEYWORDS])
    if isinstance(arguments.get("transactions"), str):
        arguments["transactions"] = all_transactions(options)
    for name, parse in (("bins", _bins), ("sd", _deviation), ("categories", _categories)):
        if name in arguments:
            arguments[name] = _by_column(options, name, parse)
    if "sd" in arguments:
        if "bins" not in arguments:
            raise UsageError("--sd is the error of the readings that --bins cuts; give both")
        arguments.setdefault("format", "measurements")
    if "exclusive" in arguments:
        arguments["exclusive"] = _groups(options)
    elif "no_exclusive" in options:
        arguments["exclusive"] = False
    if options.get("saved_layout") and "format" not in options:
        return file_options(options["saved_layout"], options.get("column_names")) | arguments
    return arguments


def _groups(options: CommandOptions) -> Any:
    groups = options["exclusive"]
    if "no_exclusive" in options or ([] in groups and len(groups) > 1):
        raise UsageError("give --exclusive alone, or with each group's items, or --no-exclusive")
    if groups == [[]]:
        return True
    return "auto" if groups == [["auto"]] else list(map(typed_labels, groups))


def all_transactions(options: CommandOptions) -> Any:
    """Return their number, or a table whose first line may name the ids and the metadata."""
    from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow
    from ufim._data.tables.columns import Table, TextKind

    path = options["transactions"]
    if path.isdecimal():
        return int(path)
    key = [name.casefold() for name in options.get("transaction", ())]
    rows = _rows(path)
    if not rows:
        return []
    first = [cell.casefold() for cell in rows[0]]
    has_header = names_rows(first[0]) or (key and set(key) <= set(first))
    if has_header or len(first) > max(len(key), 1):
        names, *rows = rows
    else:
        names = key or [""]
    columns = [
        ArrowColumn(name, texts_as_arrow([row[at] for row in rows]), TextKind.UNTYPED)
        for at, name in enumerate(names[: len(first)])
    ]
    return Table(list(columns), len(rows))


def hierarchy(options: CommandOptions, items: Sequence[Any]) -> list[tuple[Any, ...]] | None:
    """Return the rows of --hierarchy, each a child and its ancestors, with the items' labels."""
    if "hierarchy" not in options:
        return None
    rows = _rows(options["hierarchy"], least_width=2)
    if rows and [cell.casefold() for cell in rows[0][:2]] == ["child", "parent"]:
        rows = rows[1:]
    rows = [row for row in rows if any(row[1:])]
    words = [cell for row in rows for cell in row if cell]
    label_of = dict(zip(words, as_typed(words, items), strict=True))
    return [tuple(map(label_of.get, row)) for row in rows]


def as_typed(words: list[str], items: Sequence[Any]) -> list[Any]:
    """Return the items that were typed, such as 7 for "7". Other labels get the items' type."""
    by_text = {clean_text(str(item)): item for item in items}
    others = [word for word in dict.fromkeys(map(clean_text, words)) if word not in by_text]
    are_integers = all(isinstance(item, int) for item in items)
    by_text |= zip(others, typed_labels(others) if are_integers else others, strict=True)
    return [by_text[clean_text(word)] for word in words]


def _rows(path: str, least_width: int = 1) -> list[list[str]]:
    """Read a small file of labels, all as text. It is as wide as its first line."""
    with errors_in(path), Path(path).expanduser().open(encoding="utf-8-sig", newline="") as file:
        lines = [line for line in file.read().splitlines() if line.strip() and line[:2] != "# "]
        found = [mark for mark in SEPARATORS if all(mark in line for line in lines)]
        reader = csv.reader(
            lines, delimiter=found[0] if found else "," if least_width > 1 else "\t"
        )
        rows = [list(map(clean_text, row)) for row in reader]
        for line, row in zip(lines, rows, strict=False):
            width = max(len(rows[0]), least_width)
            if len(row) != width:
                raise ValueError(f"{shown(line)} has {len(row)} cells, but must have {width}")
        return rows


def _by_column(options: CommandOptions, name: str, parse: Callable[[str], Any]) -> Any:
    """Parse one value, or COLUMN=value for each of several columns."""
    words = options[name]
    if len(words) == 1 and "=" not in words[0]:
        return parse(words[0])
    if not all("=" in word for word in words):
        raise UsageError(f"{flag(name)} takes one value, or COLUMN=value for each column")
    pairs = (word.rpartition("=") for word in words)
    return {column: parse(value) for column, _, value in pairs}


def _categories(text: str) -> str | list[str]:
    return text if text == "probabilities" else text.split(",")


def _bins(text: str) -> int | list[float]:
    if text == "none":
        return False
    try:
        return int(text) if text.isdecimal() else [float(cut) for cut in text.split(",") if cut]
    except ValueError:
        raise UsageError(f"--bins takes a number, or cut points as 10,20, not {text!r}") from None


def _deviation(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # a column's name


def command(arguments: Sequence[str], reading: Mapping[str, Any]) -> str:
    """Return the whole command that chooses a reading."""
    # Given twice, any other option takes its last value; these would take both.
    replaced = {flag(name) for name in reading if READ[name].get("action") == "extend"}
    # A column that gets a role is no item, so there is nothing left for --exclude to name.
    layout = requested(**reading)
    columns = set(map(str, [*layout.ignore, *layout.model_columns, *(layout.transaction or ())]))
    starts = [at for at, word in enumerate(arguments) if at == 0 or re.match("--?[a-z]", word)]
    kept: list[str] = []
    for start, stop in pairwise([*starts, len(arguments)]):
        first, *values = arguments[start:stop]
        name, _, attached = first.partition("=")
        if name != "--exclude":
            kept += [] if name in replaced else [first, *values]
        elif attached:
            kept += values if attached in columns else [first, *values]
        elif items := [value for value in values if value not in columns]:
            kept += [first, *items]
    return " ".join(["ufim", shlex.join(kept), *(spelled(*pair) for pair in reading.items())])
