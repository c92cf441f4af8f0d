"""Turn the input options into the keywords of `ufim.read`, and read the data with them."""

import csv
import sys
from collections.abc import Callable, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import ufim
from ufim._data.labels import clean_text, shown, typed_labels
from ufim._data.layout import errors_in
from ufim._readers.header import names_rows
from ufim._readers.sample import SEPARATORS
from ufim._results.new_rows import reading_options
from ufim.cli.options import READ, Given, UsageError, flag, given


def read(options: Given, load: Callable[..., Any] | None = None) -> Any:
    """Open the data, by default with `ufim.read`, and give it the model that was asked for."""
    source = sys.stdin.buffer if options["file"] == "-" else options["file"]
    arguments = _keywords(options)
    groups = arguments.get("exclusive")
    if isinstance(groups, list):  # whose labels get the type of the items, once those are known
        arguments["exclusive"] = False
    try:
        data = (load or ufim.read)(source, **arguments)
    except MemoryError:  # for which no threshold is to blame
        raise ValueError("out of memory while reading the data") from None
    if isinstance(groups, list):
        groups = [as_typed(group, data.items) for group in groups]
        data = data._with_groups(groups) if load else ufim.Database(data, exclusive=groups)
    if "hierarchy" in options:
        data = data.with_hierarchy(_hierarchy(options["hierarchy"], data.items))
    return data


def _keywords(options: Given) -> Given:
    """Return the options that were given, as `ufim.read` takes them."""
    arguments = given(options, {*READ, "n_jobs"} - {"no_exclusive", "hierarchy"})
    if isinstance(arguments.get("transactions"), str):
        arguments["transactions"] = all_transactions(options)
    for name, parse in (("bins", _bins), ("sd", _deviation), ("categories", _categories)):
        if name in arguments:
            arguments[name] = _by_column(options, name, parse)
    if "sd" in arguments:
        if "bins" not in arguments:
            raise UsageError("--sd is the error of the readings that --bins cuts; give both")
        arguments.setdefault("format", "measurements")
    groups = arguments.get("exclusive", [])
    if (groups and "no_exclusive" in options) or ([] in groups and len(groups) > 1):
        raise UsageError("give --exclusive alone, or with each group's items, or --no-exclusive")
    if "no_exclusive" in options:
        arguments["exclusive"] = False
    elif groups in ([[]], [["auto"]]):
        arguments["exclusive"] = "auto" if groups[0] else True
    if options.get("saved_layout") and "format" not in options:
        return reading_options(options["saved_layout"], options.get("column_names")) | arguments
    return arguments


def all_transactions(options: Given) -> Any:
    """Return their number, or a table whose first line may name the ids and the metadata."""
    from ufim._data.tables.arrow import ArrowColumn, texts_as_arrow
    from ufim._data.tables.columns import Table, TextKind

    if options["transactions"].isdecimal():
        return int(options["transactions"])
    if not (rows := _rows(options["transactions"])):
        return []
    key = [name.casefold() for name in options.get("transaction", ())]
    first = [cell.casefold() for cell in rows[0]]
    has_header = names_rows(first[0]) or (key and set(key) <= set(first))
    names = rows.pop(0) if has_header or len(first) > max(len(key), 1) else key or [""]
    texts = (texts_as_arrow([row[at] for row in rows]) for at in range(len(first)))
    return Table(list(map(ArrowColumn, names, texts, repeat(TextKind.UNTYPED))), len(rows))


def _hierarchy(path: str, items: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Return the rows of --hierarchy, each a child and its ancestors, with the items' labels."""
    rows = _rows(path, least_width=2)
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
        marks = (mark for mark in SEPARATORS if all(mark in line for line in lines))
        separator = next(marks, "," if least_width > 1 else "\t")
        rows = [list(map(clean_text, row)) for row in csv.reader(lines, delimiter=separator)]
        for line, row in zip(lines, rows, strict=False):
            width = max(len(rows[0]), least_width)
            if len(row) != width:
                raise ValueError(f"{shown(line)} has {len(row)} cells, but must have {width}")
        return rows


def _by_column(options: Given, name: str, parse: Callable[[str], Any]) -> Any:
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
