"""Open a command's data, here or on Dask, as its input options say.

`load` keeps the columns that the command names as metadata, and chooses between memory and Dask,
which is used when ``--scheduler`` is given or a folder of Parquet files is too large to read whole.
`read` turns the options into the keywords of `ufim.read`.
"""

import csv
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from importlib.util import find_spec
from itertools import repeat
from pathlib import Path
from typing import Any

import ufim
from ufim._data.labels import clean_text, shown, typed_labels
from ufim._data.layout import ATTRIBUTE_FORMATS, SYNTAX_OPTIONS, LackingColumn, errors_in
from ufim._readers.folders import files_of
from ufim._readers.grid import SEPARATORS, names_rows
from ufim._results.heading import counted
from ufim._results.new_rows import reading_options
from ufim._results.output.destinations import is_stream
from ufim._results.output.escaping import printable
from ufim.cli.options import READ, Given, UsageError, flag, given

_IN_MEMORY = {*SYNTAX_OPTIONS, "records", "transpose", "sd"}
# A larger folder may not fit in memory: reading takes several times its half a gigabyte of values.
_MOST_CELLS_READ_HERE = 1 << 26


def connected(options: Given) -> AbstractContextManager[Any]:
    """Return a Dask client for the length of a command, or None."""
    address = options.get("scheduler", "local")
    if address == "local":
        return nullcontext()
    if ":" not in address:
        raise UsageError(f"--scheduler takes 'local' or an address like HOST:8786, not {address!r}")
    if find_spec("distributed") is None:
        raise UsageError('--scheduler needs Dask: pip install "dask[array,dataframe,distributed]"')
    from distributed import Client

    return Client(address)


def load(options: Given) -> Any:
    """Return a database or a handle on partitions, and say how it was read."""
    clusters = [name for name in options.get("clusters", []) if name not in ("auto", "none")]
    options = _set_aside(options, [*options.get("strata", []), *clusters])
    data = _open_with_outcome(options) if "outcome" in options else _open(options)
    if "quiet" not in options and data.layout is not None and sys.stderr is not None:
        caveat = data.layout.caveat and f" ({data.layout.caveat})"
        sizes = f"{counted(len(data), 'transaction')}{caveat} and {counted(data.n_items, 'item')}"
        print(printable(f"The data was {data.layout.summary()}: {sizes}."), file=sys.stderr)
    return data


def _open(options: Given) -> Any:
    """Return a handle on partitions if Dask is to read the data, and otherwise a database."""
    if _is_partitioned(options):
        for name in options.keys() & {*_IN_MEMORY, "rule_tau"}:
            raise UsageError(f"{flag(name)} does not apply to partitions; it needs data in memory")
        return read(options, partial(ufim.dask.Partitions, client=options["client"]))
    try:
        return read(options)
    except LackingColumn as error:  # new rows need not have all the columns of a result's data
        if not (options.get("saved_layout") and _can_read_again(options)):
            raise
        return read(options | {"column_names": error.names})


def _can_read_again(options: Given) -> bool:
    return options["file"] != "-" and not is_stream(Path(options["file"]))


def _open_with_outcome(options: Given) -> Any:
    """Open the data, and open it again without the outcome if that is a column and no item.

    Only reading shows which it is. A raw table of numbers and categories is read as conditions, as
    `ufim.contrast` reads a frame.
    """
    outcome, can_read_again = options["outcome"], _can_read_again(options)
    try:
        data = _open(options)
    except ufim.UnclearLayout as doubt:
        is_in_the_way = any(outcome in how.options.get("ignore", ()) for how in doubt.readings)
        is_raw = any(how.options.get("format") == "conditions" for how in doubt.readings)
        if not ((is_in_the_way or is_raw) and can_read_again):
            raise
        if not is_in_the_way:
            options = options | {"format": "conditions"}
    else:
        is_spread = data.layout and data.layout.format in ATTRIBUTE_FORMATS  # over several items
        if not (is_spread and outcome in data.layout.item and can_read_again):
            return data
    return _open(_set_aside(options, [outcome]))


def _set_aside(options: Given, columns: list[str]) -> Given:
    """Return the options that read these columns as metadata, and not as items."""
    ignored = options.get("ignore", [])
    listed = [column.name for column in getattr(options.get("transactions"), "columns", ())]
    known = [*ignored, *options.get("transaction", []), *listed]
    more = [name for name in columns if name not in known]
    return options | {"ignore": ignored + more} if more else options


def _is_partitioned(options: Given) -> bool:
    """Return whether Dask reads the data. Otherwise it is read here, and sent to any workers."""
    name, scheduler = options["file"], options.get("scheduler")
    if scheduler == "local" or (scheduler is not None and "://" in name):
        return True
    files = files_of(name)
    paths = [Path(name).expanduser()] if files is None else [Path(file.path) for file in files]
    needs_all_rows = options.get("format") == "conditions" or options.get("missing") == "unknown"
    needs_memory = needs_all_rows or options.keys() & {*_IN_MEMORY, "bins", "rule_tau"}
    if scheduler is None and (files is None or needs_memory or find_spec("dask") is None):
        return False
    n_cells = _n_cells(paths)
    return n_cells is not None and (scheduler is not None or n_cells > _MOST_CELLS_READ_HERE)


def _n_cells(paths: list[Path]) -> int | None:
    """Return how many values these files hold, or None unless all are Parquet."""
    from pyarrow.parquet import read_metadata

    parts = (f.row_group(at) for f in map(read_metadata, paths) for at in range(f.num_row_groups))
    with suppress(ValueError, OSError):  # the reader says what is wrong, if anything is
        if all(path.is_file() for path in paths):  # a pipe can be read only once
            return sum(p.column(at).num_values for p in parts for at in range(p.num_columns))
    return None


def read(options: Given, opener: Callable[..., Any] | None = None) -> Any:
    """Open the data, by default with `ufim.read`, and give it the model that was asked for."""
    source = sys.stdin.buffer if options["file"] == "-" else options["file"]
    arguments = _keywords(options)
    groups = arguments.get("exclusive")
    if isinstance(groups, list):  # whose labels get the type of the items, once those are known
        arguments["exclusive"] = False
    try:
        data: Any = (opener or ufim.read)(source, **arguments)
    except MemoryError:  # for which no threshold is to blame
        raise ValueError("out of memory while reading the data") from None
    if isinstance(groups, list):
        groups = [as_typed(group, data.items) for group in groups]
        data = data._with_groups(groups) if opener else ufim.Database(data, exclusive=groups)
    if "hierarchy" in options:
        data = data.with_hierarchy(_hierarchy(options["hierarchy"], data.items))
    return data


def _keywords(options: Given) -> Given:
    """Return the options that were given, as `ufim.read` takes them."""
    arguments = given(options, {*READ, "n_jobs"} - {"no_exclusive", "hierarchy"})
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
    """Read --transactions: their number, or a table of their ids and their metadata."""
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
            if len(row) != (width := max(len(rows[0]), least_width)):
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
    """Parse a value of --categories. "probabilities" says that the column has scores instead."""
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
