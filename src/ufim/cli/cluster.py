"""Decide whether a command runs on Dask, and open its data there.

It does when ``--scheduler`` is given, or when a folder of Parquet files is too large to read whole.
"""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ufim
from ufim._data.layout import SYNTAX_OPTIONS
from ufim._readers.folders import files_of
from ufim.cli.grammar import CommandOptions, UsageError, flag
from ufim.cli.reading import with_model

_IN_MEMORY = {*SYNTAX_OPTIONS, "records", "transpose", "sd"}
# A larger folder may not fit in memory: reading takes several times its half a gigabyte of values.
_MOST_CELLS_READ_HERE = 1 << 26


def connected(options: CommandOptions) -> AbstractContextManager[Any]:
    """Return a Dask client for the length of a command, or None."""
    address = options.get("scheduler", "local")
    if address == "local":
        return nullcontext()
    if ":" not in address:
        raise UsageError(
            f"--scheduler takes an address such as tcp://HOST:8786, or 'local', not {address!r}"
        )
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(
            '--scheduler needs Dask: pip install "dask[array,dataframe,distributed]"'
        ) from None
    return Client(address)


def is_partitioned(options: CommandOptions) -> bool:
    """Return whether Dask reads the data. Otherwise it is read here, and sent to any workers."""
    name, scheduler = options["file"], options.get("scheduler")
    if scheduler == "local" or (scheduler is not None and "://" in name):
        return True
    files = files_of(name)
    if scheduler is not None:
        paths = [Path(name).expanduser()] if files is None else [Path(f.path) for f in files]
        return _n_cells(paths) is not None
    needs_all_rows = options.get("format") == "conditions" or options.get("missing") == "unknown"
    needs_memory = needs_all_rows or options.keys() & {*_IN_MEMORY, "bins", "rule_tau"}
    if files is None or needs_memory or find_spec("dask") is None:
        return False
    return (_n_cells([Path(file.path) for file in files]) or 0) > _MOST_CELLS_READ_HERE


def _n_cells(paths: list[Path]) -> int | None:
    """Return how many values these files hold, or None unless all are Parquet."""
    import pyarrow as pa
    from pyarrow.parquet import read_metadata

    if not all(path.is_file() for path in paths):  # a pipe can be read only once
        return None
    try:
        return sum(
            metadata.row_group(group).column(column).num_values
            for metadata in map(read_metadata, paths)
            for group in range(metadata.num_row_groups)
            for column in range(metadata.num_columns)
        )
    except (pa.ArrowException, OSError):  # the reader says what is wrong, if anything is
        return None


def partitions(options: CommandOptions, client: Any) -> Any:
    """Open the data, with the model that the options describe."""
    for name in options.keys() & _IN_MEMORY:
        raise UsageError(f"{flag(name)} does not apply to partitions, which are read as Parquet")
    load = partial(ufim.dask.Partitions, options["file"], client=client)
    return with_model(options, load, ufim.dask.Partitions._with_groups)
