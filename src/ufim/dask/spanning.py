"""Bring together the rows of a long table's transactions that lie in several partitions.

Where the partitions' ranges of ids only touch, as in a sorted table, the few transactions at the
seams become a partition of their own. Otherwise Dask shuffles the table by transaction.
"""

from __future__ import annotations

import pickle
import shutil
import tempfile
import weakref
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from ufim._data.csr import group_by_row
from ufim._data.database import Database
from ufim._data.encoding import encode_integers
from ufim._data.labels import native
from ufim._data.tables.frames import as_table
from ufim._data.transactions import Transactions
from ufim._data.validation import Fault, Policy, checked_and_sorted
from ufim.dask.passes import Scheduler, Shards
from ufim.dask.readers import Labels, Reader

Items = tuple[Any, ...]


class Extent(NamedTuple):
    """The lowest and the highest transaction of a partition, if its ids have an order."""

    number: int
    has_integer_ids: bool
    ends: dict[Any, list[tuple[Any, float]]]  # each id's (item, probability) pairs


def extent_of(database: Database, number: int) -> Extent:
    ids: Any = database.transaction_ids
    try:
        rows = [ids.argmin(), ids.argmax()]
    except TypeError:
        rows = []
    ends = {}
    for row in rows:
        span = slice(*database.indptr[row : row + 2])
        labels = [database.items[code] for code in database.indices[span].tolist()]
        ends[native(ids[row])] = list(zip(labels, database.data[span].tolist(), strict=True))
    return Extent(number, ids.dtype == np.int64, ends)


def seams(extents: list[Extent]) -> set[Any] | None:
    """The ids that partitions share, or None if their ranges overlap so that it could be any."""
    if len(extents) < 2:
        return set()
    if not all(extent.ends for extent in extents):
        return None
    try:
        ranges = sorted((min(extent.ends), max(extent.ends)) for extent in extents)
    except TypeError:
        return None
    neighbours = [(high, low) for (_, high), (low, _) in pairwise(ranges)]
    if any(high > low for high, low in neighbours):
        return None
    return {high for high, low in neighbours if high == low}


def stitched(
    raws: list[Any], reader: Reader, extents: list[Extent], shared: set[Any], items: Items
) -> Shards:
    code_of = _codes_of(items)
    entries = [
        (repr(key), code_of[label], value, extent.number)
        for extent in extents
        for key, pairs in extent.ends.items()
        if key in shared
        for label, value in pairs or [(None, 0.0)]
    ]
    columns = dict(zip(_COLUMNS, map(np.array, zip(*entries, strict=True)), strict=True))
    seam = _regrouped(items, reader.policy, columns)
    return Shards([*raws, seam], partial(_without, reader, shared))


def _without(reader: Reader, shared: set[Any], raw: Any, number: int, labels: Labels) -> Database:
    if isinstance(raw, Database):
        return raw
    database = reader(raw, number, labels)
    ids: Any = database.transaction_ids
    kept = np.ones(len(ids), bool)
    for row in (ids.argmin(), ids.argmax()) if len(ids) else ():
        kept[row] = native(ids[row]) not in shared
    return Database._of(database._transactions.take(np.flatnonzero(kept)))


_COLUMNS = ("transaction", "item", "probability", "partition")


def shuffled(
    shards: Shards, policy: Policy, extents: list[Extent], items: Items, on_cluster: bool
) -> Shards:
    import dask.dataframe as dd

    as_text = not all(extent.has_integer_ids for extent in extents)
    to_frame = partial(_entries, _codes_of(items), as_text)
    nothing = Database.from_long(dict.fromkeys(_COLUMNS[:2], np.empty(0, np.int64)))
    frame = dd.from_delayed(
        shards.each("entries", to_frame, None), to_frame(nothing, 0), verify_meta=False
    ).shuffle("transaction", ignore_index=True, shuffle_method="p2p" if on_cluster else "disk")
    return Shards(frame.to_delayed(), partial(_read_shuffled, items, policy))


def _codes_of(items: Items) -> dict[Any, int]:
    return dict(zip(items, range(len(items)), strict=True)) | {None: -1}


def _entries(code_of: dict[Any, int], as_text: bool, database: Database, number: int) -> Any:
    """A partition, already checked, as a frame whose types are those of every other."""
    import pandas as pd

    ids: Any = database.transaction_ids
    lengths = np.diff(database.indptr)
    empty = np.flatnonzero(lengths == 0)  # these count too, so each gets an entry of nothing
    owners = np.concatenate([np.repeat(np.arange(len(ids)), lengths), empty])
    codes = np.array([code_of[label] for label in database.items], np.int32)[database.indices]
    keys = pd.array(list(map(repr, ids.tolist())), "string[pyarrow]") if as_text else ids
    columns = (
        keys.take(owners) if as_text else ids.astype(np.int64, copy=False)[owners],
        np.concatenate([codes, np.full(len(empty), -1, np.int32)]),
        np.concatenate([database.data, np.zeros(len(empty))]),
        np.full(len(owners), number, np.int32),
    )
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), copy=False)


def _read_shuffled(items: Items, policy: Policy, raw: Any, number: int, labels: Labels) -> Database:
    return _regrouped(items, policy, raw)


def _regrouped(items: Items, policy: Policy, entries: Any) -> Database:
    """Group entries by transaction. Only an item that two partitions both had can be at fault."""
    ids = as_table(entries).columns[0]
    owners, n_transactions, *_ = ids.encode()
    codes, _, make_distinct, _ = encode_integers([np.asarray(entries["item"])])
    labels = [items[code] if code >= 0 else None for code in make_distinct().tolist()]
    values: NDArray[np.float64] = np.asarray(entries["probability"])

    def place(fault: Fault) -> str:
        at = int(np.flatnonzero(owners == fault.row)[fault.position])
        return f"partition {np.asarray(entries['partition'])[at]}, transaction {ids.values[at]}"

    csr = group_by_row(owners, codes, values, n_transactions)
    return Database._of(checked_and_sorted(csr, labels, policy, place))


def held(shards: Shards, scheduler: Scheduler) -> Shards:
    """Keep shuffled partitions, on the workers or in temporary files, while the result lives."""
    if (client := scheduler.client) is not None:
        return Shards(client.persist(shards.each("held", _as_arrays, None)), _from_arrays)
    folder = tempfile.mkdtemp(prefix="ufim-", dir=dask.config.get("temporary-directory", None))
    kept = Shards([], _load)
    weakref.finalize(kept, shutil.rmtree, folder, ignore_errors=True)
    kept.raws = scheduler.compute(shards.each("held", partial(_save, Path(folder)), None))
    return kept


def _as_arrays(database: Database, number: int) -> Transactions:
    """Dask can tell the size of a tuple of arrays, and so when to spill it to disk."""
    return database._transactions._replace(make_ids=None)


def _from_arrays(raw: Transactions, number: int, labels: Labels) -> Database:
    return Database._of(raw)


def _save(folder: Path, database: Database, number: int) -> Path:
    path = folder / str(number)
    with path.open("wb") as file:
        pickle.dump(database, file, pickle.HIGHEST_PROTOCOL)
    return path


def _load(raw: Path, number: int, labels: Labels) -> Database:
    with raw.open("rb") as file:
        return pickle.load(file)
