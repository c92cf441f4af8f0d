"""Open a command's data: here or on Dask, with the columns that it names kept as metadata.

Dask is used when ``--scheduler`` is given, or when a folder of Parquet files is too large to read.
"""

import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ufim
from ufim._data.layout import ATTRIBUTE_FORMATS, SYNTAX_OPTIONS, LackingColumn, UnclearLayout
from ufim._readers.folders import files_of
from ufim._results.heading import counted
from ufim._results.output.destinations import is_stream
from ufim._results.output.escaping import printable
from ufim.cli.options import Given, UsageError, flag
from ufim.cli.reading import all_transactions, read

_IN_MEMORY = {*SYNTAX_OPTIONS, "records", "transpose", "sd"}
# A larger folder may not fit in memory: reading takes several times its half a gigabyte of values.
_MOST_CELLS_READ_HERE = 1 << 26


def connected(options: Given) -> AbstractContextManager[Any]:
    """Return a Dask client for the length of a command, or None."""
    address = options.get("scheduler", "local")
    if address == "local":
        return nullcontext()
    if ":" not in address:
        raise UsageError(f"--scheduler takes an address such as tcp://HOST:8786, not {address!r}")
    if find_spec("distributed") is None:
        raise UsageError('--scheduler needs Dask: pip install "dask[array,dataframe,distributed]"')
    from distributed import Client

    return Client(address)


def load(options: Given) -> Any:
    """Return a database or a handle on partitions, and say how it was read."""
    if "transactions" in options:
        options = options | {"transactions": all_transactions(options)}
    clusters = [name for name in options.get("clusters", []) if name not in ("auto", "none")]
    options = _set_aside(options, [*options.get("strata", []), *clusters])
    data = _open_with_outcome(options) if "outcome" in options else _open(options)
    if "quiet" not in options and data.layout is not None and sys.stderr is not None:
        caveat = data.layout.caveat and f" ({data.layout.caveat})"
        sizes = f"{counted(len(data), 'transaction')}{caveat} and {counted(data.n_items, 'item')}"
        print(printable(f"The data was {data.layout.summary()}: {sizes}."), file=sys.stderr)
    return data


def _open(options: Given) -> Any:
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
    """Only reading shows whether the outcome is an item, or a column that has to be set aside.

    A raw table of numbers and categories is read as conditions, as `ufim.contrast` reads a frame.
    """
    outcome, can_read_again = options["outcome"], _can_read_again(options)
    try:
        data = _open(options)
    except UnclearLayout as doubt:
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
