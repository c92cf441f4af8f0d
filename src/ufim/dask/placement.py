"""Which partition holds each transaction, and where a `Database` of the same table has it.

Transactions stay where they were read, unless a long table spreads one over several partitions.
Where the partitions' ranges of ids only touch, as in a sorted table, the transactions at their ends
become a partition of their own. Otherwise Dask shuffles the table by transaction. Either way,
entries travel as a table with the same types for all partitions, and are then grouped again.

Afterwards a transaction's id is its *place*: where it was first read, counting through the
partitions' transactions in order. Sorting by that gives the order of a `Database`, in which users
give and get whatever has a value for each transaction, such as a column or an outcome.
"""

import pickle
import shutil
import tempfile
import weakref
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ufim._backends.local import only_items
from ufim._data.aligned import RowMatcher, as_vector
from ufim._data.csr import group_by_row
from ufim._data.encoding import encode_integers
from ufim._data.foreign import is_instance
from ufim._data.labels import as_ids, native, shown
from ufim._data.layout import Layout
from ufim._data.model import Model
from ufim._data.transactions import Transactions
from ufim._data.validation import checked
from ufim.dask.passes import NeededLabels, Parts
from ufim.dask.readers import labels_of_rows


class Ends(NamedTuple):
    """The transactions with a partition's lowest and highest id; none, if its ids have no order."""

    part: Transactions
    number: int
    rows: NDArray[np.intp]


def ids_of(part: Transactions, number: int = 0) -> NDArray[Any]:
    """Return the ids of a long table's partition."""
    assert part.make_ids is not None
    return part.make_ids()


def _ids_as_text(part: Transactions, number: int = 0) -> NDArray[Any]:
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


def _contact(ends: list[Ends]) -> str:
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

    code_of: dict[Any, int]  # each item's, in order
    columns: list[str]  # of numbers that belong to a whole transaction
    layout: Layout
    starts: NDArray[np.int64]  # the place of each partition's first transaction
    has_integer_ids: bool

    def stitched(self, parts: Parts, ends: list[Ends]) -> Parts:
        """Move the partitions' ends to a new partition."""
        seams = self._grouped(pa.concat_tables(self._entries(*each) for each in ends))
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
            entries = self._entries(part, number, np.arange(part.entries.n_rows))
            return entries.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)

        meta = as_frame(example.part, 0).iloc[:0]
        frame = dd.from_delayed(parts.each("entries", as_frame), meta, verify_meta=False)
        method = "disk" if parts.scheduler.client is None else "p2p"
        raws = frame.shuffle("transaction", ignore_index=True, shuffle_method=method).to_delayed()
        return Parts(raws, lambda raw, *_: self._grouped(pa.table(raw)), parts.scheduler)

    def _entries(self, part: Transactions, number: int, rows: NDArray[np.intp]) -> pa.Table:
        """Return a row for each entry of `part`, which has these rows of this partition.

        An empty transaction counts too, so it gets an entry with the item -1.
        """
        indptr, indices, data = part.entries.sparse()
        empty = np.flatnonzero(np.diff(indptr) == 0)
        owners = np.concatenate([np.repeat(np.arange(len(rows)), np.diff(indptr)), empty])
        codes = np.array([self.code_of[label] for label in part.items], np.int32)[indices]
        read_ids, kind = (ids_of, "int64") if self.has_integer_ids else (_ids_as_text, "string")
        table = {
            "transaction": pa.array(read_ids(part), kind).take(owners),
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

        columns = {}
        for name in self.columns:
            values, columns[name] = np.asarray(entries[f"column {name}"]), np.empty(len(distinct))
            columns[name][owners] = values
            for at in np.flatnonzero(columns[name][owners] != values)[:1]:
                raise ValueError(
                    f"{source_of(at)}: {shown(name)} is {values[at]:.15g}, but "
                    f"{columns[name][owners[at]]:.15g} in another partition; a transaction "
                    "must have one value"
                )
        used = encode_integers([np.asarray(entries["item"])])
        items = [*self.code_of, None]  # the last is the item -1
        csr = group_by_row(owners, used.codes, np.asarray(entries["probability"]), len(distinct))
        firsts = np.full(len(distinct), self.starts[-1])
        np.minimum.at(firsts, owners, places)
        part = checked(csr, [items[code] for code in used.labels()], self.layout, place)
        return part._replace(make_ids=firsts.copy, metadata=pa.table(columns) if columns else None)


def _kept_copy(parts: Parts) -> Parts:
    """Read the partitions once, and keep them: on a cluster's workers, or in temporary files.

    The copy lasts for as long as the result is referred to.
    """
    scheduler = parts.scheduler
    if (client := scheduler.client) is not None:
        held = client.persist(parts.each("held", lambda part, _: part))
        return Parts(held, lambda part, *_: part, scheduler)
    folder = Path(tempfile.mkdtemp("", "ufim-", dask.config.get("temporary-directory", None)))

    def save(part: Transactions, number: int) -> None:
        (folder / str(number)).write_bytes(pickle.dumps(part, pickle.HIGHEST_PROTOCOL))

    def load(raw: None, number: int, labels: NeededLabels) -> Transactions:
        return pickle.loads((folder / str(number)).read_bytes())

    weakref.finalize(load, shutil.rmtree, folder, ignore_errors=True)
    return Parts(scheduler.compute(parts.each("held", save)), load, scheduler)


class Placement:
    """The partitions as they were read, and as they are once every transaction is whole."""

    def __init__(self, parts: Parts, counts: Any, regrouping: Regrouping, ends: list[Ends]) -> None:
        self._as_read, self._counts, self._contact = parts, counts, _contact(ends)
        self.is_regrouped = self._contact != "apart"
        self._stitched = regrouping.stitched(parts, ends) if self._contact == "touch" else parts
        self._shuffled = lambda: regrouping.shuffled(parts, ends[0])
        self._copy: dict[Any, Parts] | None = {}  # by the client that it was made on

    def whole(self) -> Parts:
        """Return partitions that hold whole transactions."""
        if self._contact != "overlap":
            return self._stitched
        if self._copy is None:
            return self._shuffled()
        if (client := self._as_read.scheduler.client) not in self._copy:
            self._copy = {client: _kept_copy(self._shuffled())}
        return self._copy[client]

    def release(self) -> None:
        """Give up the shuffled copy, if there is one. Later passes shuffle for themselves."""
        self._copy = None

    def as_in_a_database(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in the partitions' order in that of a `Database`."""
        return vector[np.argsort(self._places, kind="stable")] if self.is_regrouped else vector

    def as_placed(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Put values that are in a `Database`'s order in that of the partitions."""
        if not self.is_regrouped:
            return vector
        return vector[np.argsort(self.as_in_a_database(np.arange(len(vector))))]

    def row_matcher(self, n_rows: int, layout: Layout, data: Any) -> RowMatcher:
        """Return what matches values with the transactions, as a `Database` of them would.

        `data` is the Dask collection, or None for files. Ids and columns take a pass when used.
        """
        key, is_long = layout.transaction or (), layout.format == "long"
        names = map(str, layout.ignore if is_long else (*layout.ignore, *key))
        matcher = RowMatcher(n_rows, columns={name: partial(self._column, name) for name in names})
        if is_long:
            return matcher._replace(make_ids=self._ids_of_long_table, key=key)
        if self._counts is not None or is_instance(data, "dask.array", "Array"):
            return matcher  # an array has no ids, and repeated rows cannot be told apart by theirs
        make_ids = partial(self._ids_of_rows, n_rows, key)
        make_index = partial(self._ids_of_rows, n_rows, ()) if key and data is not None else None
        return matcher._replace(make_ids=make_ids, key=key, make_index=make_index)

    def _ids_of_long_table(self) -> NDArray[Any]:
        if not self.is_regrouped:
            return self._repeated(self._as_read).collect(ids_of)
        return self._as_read.collect(ids_of)[np.sort(self._places)]

    def _ids_of_rows(self, n_rows: int, key: tuple[Any, ...]) -> NDArray[Any]:
        """Return each row's labels. If some rows have none, return Nones, which match nothing."""
        read = dask.delayed(partial(labels_of_rows, key))
        parts = self._as_read.scheduler.compute(list(map(read, self._as_read.raws)))
        ids = list(chain.from_iterable(parts))
        return as_ids(ids) if len(ids) == n_rows else np.full(n_rows, None)

    def _column(self, name: str) -> NDArray[Any]:
        """Return a column of the metadata, in a `Database`'s order."""
        if not self.is_regrouped:
            return self._repeated(self._as_read).collect(partial(_column_of, name), {name})
        values = self._as_read.collect(partial(_column_of, name), {name})
        # A transaction has a value in each partition that it spans, and those must be the same.
        keys = pa.array(self._as_read.collect(_ids_as_text))
        numbers = np.asarray(keys.dictionary_encode().indices)
        firsts = values[np.unique(numbers, return_index=True)[1]]
        if ((firsts[numbers] != values) & (values == values)).any():  # NaN differs from itself
            raise ValueError(f"the column {shown(name)} has several values in one transaction")
        return values[np.sort(self._places)]

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """Where each of the regrouped transactions was first read."""
        return self._repeated(self.whole()).collect(ids_of)

    def _repeated(self, parts: Parts) -> Parts:
        """Return the partitions with their rows repeated by their counts, if they have any."""
        model = Model(counts=self._counts)
        return parts.then(lambda part, _: model.amend(part))


def _column_of(name: str, part: Transactions, number: int) -> NDArray[Any]:
    if part.metadata is None or name not in part.metadata.column_names:
        raise ValueError(
            f"partition {number} has no column {shown(name)} with one value for each transaction"
        )
    return as_vector(name, part.metadata[name])
