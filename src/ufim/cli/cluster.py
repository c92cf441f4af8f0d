"""``--scheduler``, and folders of Parquet files."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import ufim
from ufim.cli.grammar import UsageError, flag
from ufim.cli.reading import keywords


def connected(options: dict[str, Any]) -> AbstractContextManager[Any]:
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


def is_partitioned(options: dict[str, Any]) -> bool:
    """Whether the workers read the data. Any other file is read here, and sent to them."""
    name = options["file"]
    path = Path(name).expanduser()
    if name != "-" and path.is_dir():
        return True
    if "scheduler" not in options:
        return False
    is_parquet = options.get("format") == "parquet" or path.suffix.lower() in (".parquet", ".pq")
    return options["scheduler"] == "local" or "://" in name or is_parquet


def partitions(options: dict[str, Any], client: Any) -> tuple[Any, Any]:
    """Return the module that mines partitions, and the data."""
    reading = keywords(options)
    for name in reading.keys() & {"encoding", "separator", "timestamps"}:
        raise UsageError(f"{flag(name)} is for text files, and partitions are read as Parquet")
    n_jobs = options.get("n_jobs", -1)
    return ufim.dask, ufim.dask.Partitions(options["file"], client=client, n_jobs=n_jobs, **reading)
