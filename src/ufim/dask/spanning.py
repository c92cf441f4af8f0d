"""Bring together the rows of a long table's transactions that lie in several partitions.

Where the partitions' ranges of ids only touch, as in a sorted table, the transactions at their ends
become a partition of their own. Otherwise Dask shuffles the table by transaction. Either way,
entries travel as a table with the same types for all partitions, and are then grouped again.

Afterwards a transaction's id is its *place*: where it was first read, counting through the
partitions' transactions in order. Sorting by that gives the order of a `Database`.
"""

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
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ufim._backends.local import only_items
from ufim._data.csr import group_by_row
from ufim._data.encoding import encode_integers
from ufim._data.labels import native, shown
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy, checked_and_sorted
from ufim.dask.passes import NeededLabels, Parts


class Ends(NamedTuple):
    """The transactions with a partition's lowest and highest id; none, if its ids have no order."""

    part: Transactions
    number: int
    rows: NDArray[np.intp]


def ids_of(part: Transactions, number: int = 0) -> NDArray[Any]:
    """Return the ids of a long table's partition."""
    assert part.make_ids is not None
    return part.make_ids()


def ids_as_text(part: Transactions, number: int = 0) -> NDArray[Any]:
    """Return the ids in a form that Arrow can compare, whatever their type."""
    return np.array(list(map(repr, ids_of(part).tolist())), object)


def ends_of(part: Transactions, number: int) -> Ends:
    """Return a partition's ends, with nothing else of it, since they go to the calling process."""
    rows = _extreme_rows(ids_of(part))
    ends = part.take(rows)
    items = tuple(part.items[code] for code in np.unique(ends.entries.sparse().indices))
    bare = Transactions(only_items(ends, items).entries, items, ids_of(ends).copy, ends.metadata)
    return Ends(bare, number, rows)


def _extreme_rows(ids: NDArray[Any]) -> NDArray[np.intp]:
    try:
        return np.unique([ids.argmin(), ids.argmax()])
    except (TypeError, ValueError):  # the ids have no order, or there are none
        return np.empty(0, np.intp)


def contact(ends: list[Ends]) -> str:
    """Say whether the partitions' ranges of ids are "apart", only "touch", or may "overlap"."""
    if len(ends) < 2:
        return "apart"
    ids = [list(map(native, ids_of(each.part))) for each in ends]
    try:
        ranges = sorted((min(own), max(own)) for own in ids)
    except (TypeError, ValueError):  # some ids have no order
        return "overlap"
    neighbours = [(high, low) for (_, high), (low, _) in pairwise(ranges)]
    if any(high > low for high, low in neighbours):
        return "overlap"
    return "touch" if any(high == low for high, low in neighbours) else "apart"


class Regrouping(NamedTuple):
    """The ways to join a table's transactions, and what they need to know of it."""

    items: tuple[Any, ...]
    columns: list[str]  # of numbers that belong to a whole transaction
    policy: Policy
    starts: NDArray[np.int64]  # the place of each partition's first transaction
    has_integer_ids: bool

    def stitched(self, parts: Parts, ends: list[Ends]) -> Parts:
        """Move the partitions' ends to a new partition."""
        code_of = dict(zip(self.items, range(len(self.items)), strict=True))
        seams = self._grouped(pa.concat_tables(self._entries(code_of, *each) for each in ends))
        read, starts = parts.read, self.starts

        def read_without_ends(raw: Any, number: int, labels: NeededLabels) -> Transactions:
            if raw is None:
                return seams
            part = read(raw, number, labels)
            kept = np.delete(np.arange(part.entries.n_rows), _extreme_rows(ids_of(part)))
            return part.take(kept)._replace(make_ids=partial(np.add, starts[number], kept))

        return Parts([*parts.raws, None], read_without_ends, parts.scheduler)

    def shuffled(self, parts: Parts, example: Ends) -> Parts:
        """Have Dask shuffle the entries by transaction. Each pass over the result does it again."""
        import dask.dataframe as dd
        import pandas as pd

        def as_frame(part: Transactions, number: int) -> Any:
            code_of = dict(zip(self.items, range(len(self.items)), strict=True))
            entries = self._entries(code_of, part, number, np.arange(part.entries.n_rows))
            return entries.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)

        meta = as_frame(example.part, 0).iloc[:0]
        frame = dd.from_delayed(parts.each("entries", as_frame), meta, verify_meta=False)
        method = "disk" if parts.scheduler.client is None else "p2p"
        raws = frame.shuffle("transaction", ignore_index=True, shuffle_method=method).to_delayed()
        return Parts(raws, lambda raw, *_: self._grouped(pa.table(raw)), parts.scheduler)

    def _entries(
        self, code_of: dict[Any, int], part: Transactions, number: int, rows: NDArray[np.intp]
    ) -> pa.Table:
        """Return a row for each entry of `part`, which has these rows of this partition.

        An empty transaction counts too, so it gets an entry with the item -1.
        """
        indptr, indices, data = part.entries.sparse()
        empty = np.flatnonzero(np.diff(indptr) == 0)
        owners = np.concatenate([np.repeat(np.arange(len(rows)), np.diff(indptr)), empty])
        codes = np.array([code_of[label] for label in part.items], np.int32)[indices]
        if self.has_integer_ids:
            ids = pa.array(ids_of(part), pa.int64())
        else:
            ids = pa.array(ids_as_text(part), pa.string())
        table = {
            "transaction": ids.take(owners),
            "place": (self.starts[number] + rows)[owners],
            "item": np.append(codes, np.full(len(empty), -1, np.int32)),
            "probability": np.append(data, np.zeros(len(empty))),
        }
        metadata: Any = part.metadata
        for name in self.columns:
            table[f"column {name}"] = np.asarray(metadata[name], np.float64)[owners]
        return pa.table(table)

    def _grouped(self, entries: pa.Table) -> Transactions:
        """Group entries by transaction. Only what two partitions both had can be at fault."""
        ids, places = entries["transaction"], np.asarray(entries["place"])
        distinct = ids.unique().sort()  # the entries' own order changes with each shuffle
        owners = np.asarray(pc.index_in(ids, distinct), np.int32)

        def source_of(at: int) -> str:
            number = np.searchsorted(self.starts, places[at], "right") - 1
            return f"partition {number}, transaction {ids[at]}"

        def place(owner: int, position: int) -> str:
            return source_of(int(np.flatnonzero(owners == owner)[position]))

        metadata = {}
        for name in self.columns:
            values, metadata[name] = np.asarray(entries[f"column {name}"]), np.empty(len(distinct))
            metadata[name][owners] = values
            for at in np.flatnonzero(metadata[name][owners] != values)[:1]:
                raise ValueError(
                    f"{source_of(at)}: {shown(name)} is {values[at]:.15g}, but "
                    f"{metadata[name][owners[at]]:.15g} in another partition; a transaction "
                    "must have one value"
                )
        used = encode_integers([np.asarray(entries["item"])])
        labels = [self.items[code] if code >= 0 else None for code in used.labels()]
        csr = group_by_row(owners, used.codes, np.asarray(entries["probability"]), len(distinct))
        firsts = np.full(len(distinct), self.starts[-1])
        np.minimum.at(firsts, owners, places)
        return checked_and_sorted(csr, labels, self.policy, place)._replace(
            make_ids=firsts.copy, metadata=pa.table(metadata) if metadata else None
        )


def kept_copy(parts: Parts) -> Parts:
    """Read the partitions once, and keep them: on a cluster's workers, or in temporary files.

    The copy lasts for as long as the result is referred to.
    """
    scheduler = parts.scheduler
    if (client := scheduler.client) is not None:
        held = client.persist(parts.each("held", lambda part, _: part))
        return Parts(held, lambda part, *_: part, scheduler)
    folder = Path(tempfile.mkdtemp("", "ufim-", dask.config.get("temporary-directory", None)))

    def save(part: Transactions, number: int) -> None:
        with (folder / str(number)).open("wb") as file:
            pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)

    def load(raw: None, number: int, labels: NeededLabels) -> Transactions:
        with (folder / str(number)).open("rb") as file:
            return pickle.load(file)

    weakref.finalize(load, shutil.rmtree, folder, ignore_errors=True)
    return Parts(scheduler.compute(parts.each("held", save)), load, scheduler)
