"""A command's data, with the columns that its analysis names kept as metadata."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ufim._data.layout import ATTRIBUTE_FORMATS, LackingColumn, UnclearLayout
from ufim._results.heading import counted
from ufim._results.output.escaping import printable
from ufim._results.output.streams import is_stream
from ufim.cli import cluster
from ufim.cli.grammar import CommandOptions
from ufim.cli.reading import all_transactions, read


@contextmanager
def loaded(options: CommandOptions) -> Iterator[tuple[Any, Any]]:
    """Yield a database or a handle on partitions, and the Dask client if there is one."""
    if "transactions" in options:
        options = options | {"transactions": all_transactions(options)}
    clusters = [name for name in options.get("clusters", []) if name not in ("auto", "none")]
    options = _set_aside(options, [*options.get("strata", []), *clusters])
    with cluster.connected(options) as client:
        data = (_load_with_outcome if "outcome" in options else _load)(options, client)
        if "quiet" not in options and data.layout is not None and sys.stderr is not None:
            caveat = data.layout.caveat and f" ({data.layout.caveat})"
            rows, items = counted(len(data), "transaction"), counted(data.n_items, "item")
            sizes = f"{rows}{caveat} and {items}"
            print(printable(f"The data was {data.layout.summary()}: {sizes}."), file=sys.stderr)
        yield data, client


def _load(options: CommandOptions, client: Any) -> Any:
    if cluster.is_partitioned(options):
        return cluster.partitions(options, client)
    try:
        return read(options)
    except LackingColumn as error:  # new rows need not have all the columns of a result's data
        if not (options.get("saved_layout") and _can_read_again(options)):
            raise
        return read(options | {"column_names": error.names})


def _can_read_again(options: CommandOptions) -> bool:
    return options["file"] != "-" and not is_stream(Path(options["file"]))


def _load_with_outcome(options: CommandOptions, client: Any) -> Any:
    """Only reading shows whether the outcome is an item, or a column that has to be set aside.

    A raw table of numbers and categories is read as conditions, as `ufim.contrast` reads a frame.
    """
    outcome, can_read_again = options["outcome"], _can_read_again(options)
    try:
        data = _load(options, client)
    except UnclearLayout as doubt:
        is_in_the_way = any(outcome in how.options.get("ignore", ()) for how in doubt.readings)
        is_raw = any(how.options.get("format") == "conditions" for how in doubt.readings)
        if not ((is_in_the_way or is_raw) and can_read_again):
            raise
        if not is_in_the_way:
            options = options | {"format": "conditions"}
    else:
        layout = data.layout
        is_spread = layout is not None and layout.format in ATTRIBUTE_FORMATS  # over several items
        if not (is_spread and outcome in layout.item and can_read_again):
            return data
    return _load(_set_aside(options, [outcome]), client)


def _set_aside(options: CommandOptions, columns: list[str]) -> CommandOptions:
    """Return the options that read these columns as metadata, and not as items."""
    ignored = options.get("ignore", [])
    listed = [column.name for column in getattr(options.get("transactions"), "columns", ())]
    known = [*ignored, *options.get("transaction", []), *listed]
    more = [name for name in columns if name not in known]
    return options | {"ignore": ignored + more} if more else options
