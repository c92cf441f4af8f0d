"""Open a Parquet file as the result that was written to it.

The rows come from the columns, and all else from the description in the metadata. The files of
0.1 and 0.2 have only their parameters there, so the rest is worked out from their columns.
Checksums show damage. Native code relies on the sets, so decoding.pyx builds and checks them.
"""

import gzip
import json
import os
from graphlib import TopologicalSorter
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile, read_metadata

from ufim._base.ragged import Floats
from ufim._data.labels import listed, shortened
from ufim._data.layout import errors_in
from ufim._data.tables.arrow import as_numpy
from ufim._readers.folders import name_of
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.output.arrow import array_of, column_of, strings, typed_labels
from ufim._results.output.escaping import printable
from ufim._results.output.parquet import CHECKSUM_KEY, KEY, checksum, decoded
from ufim._results.rules import Rules, Splits
from ufim._results.sets import Sets
from ufim._results.source import DetachedSource, check_format
from ufim._stored.decoding import append_lists, append_unions

_SHARES = "antecedent support", "consequent support", "support"  # in the order of rules' sets
_LONGEST_CAUSE = 200  # characters in a message


class _Refusal(ValueError):
    """The file is sound, but holds no result that can be loaded."""


def load(source: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Open a result that `write` saved as Parquet, with this or any earlier version of ufim.

    It has the same columns, parameters and title, and the layout and the model by which
    `evaluate`, `transform` and `predict` read new rows. It has none of the transactions.

    Parameters
    ----------
    source : path or binary file

    Returns
    -------
    Itemsets or Rules
        Whichever was written.

    Raises
    ------
    ValueError
        If the file is damaged, is no result, or comes from a newer ufim.
    """
    if isinstance(source, str | os.PathLike):
        opened = pa.OSFile(os.fspath(Path(source).expanduser()))
    else:
        opened = pa.BufferReader(source.read())
    with opened, errors_in(name_of(source)):
        try:
            return _result(_parquet_file(opened))
        except (_Refusal, MemoryError):
            raise
        except Exception as error:  # whatever the content makes pyarrow, json or this module raise
            cause = printable(shortened(str(error).strip(), _LONGEST_CAUSE))
            raise ValueError(f"the file is damaged: {cause}") from None


def _parquet_file(opened: pa.NativeFile) -> ParquetFile:
    """Open a file so that its checksums are verified, and each text label is decoded only once."""
    if opened.read_at(2, 0) == b"\x1f\x8b":
        opened = pa.BufferReader(gzip.decompress(opened.read_at(opened.size(), 0)))
    if opened.read_at(4, 0) != b"PAR1":
        raise _Refusal('load opens only Parquet files, as found.write("found.parquet") makes')
    metadata = read_metadata(opened)
    labels = [column.path for column in metadata.schema if column.max_repetition_level]
    options = {"page_checksum_verification": True, "read_dictionary": labels}
    return ParquetFile(opened, metadata=metadata, **options)


def _result(file: ParquetFile) -> Itemsets | Rules:
    """Make the result from a file's description and its columns."""
    metadata, names = file.metadata.metadata or {}, file.schema_arrow.names
    if b"ufim" not in metadata:
        raise _Refusal("this Parquet file is no result of ufim's; ufim.read opens data")
    fields = _description(metadata, names) if KEY.encode() in metadata else None
    kind: Any = Rules if "antecedents" in names or "consequents" in names else Itemsets
    table = _table(file, kind, has_size=fields is not None)
    # The lists of the two sides of rules follow each other.
    lists = pa.chunked_array([part for name in kind._set_names for part in table[name].chunks])
    others = [name for name in table.column_names if name not in kind._set_names]
    columns = {name: _array(name, table[name]) for name in others}
    fields = fields or _description_of_0_2(json.loads(metadata[b"ufim"]), lists, columns)

    source, shares = fields["source"], [columns.pop(name) for name in _SHARES if name in columns]
    sets = _sets(lists, source.items, fields["texts"], are_sides=kind is Rules)
    rows = (sets, *_rule_arrays(shares, source)) if kind is Rules else (sets.offsets, sets.codes)
    bare = kind(source, *rows, {}, fields["parameters"], fields["heading"])
    for name in columns.keys() - kind._usual_names:  # each will be an attribute
        if name.startswith("_") or name in dir(bare):
            raise ValueError(f"no result has a column {name!r}")
    return bare._with(columns)


def _table(file: ParquetFile, kind: Any, has_size: bool) -> pa.Table:
    """Read the columns, but for those that follow from the supports and the size of the data."""
    names = file.schema_arrow.names
    needed = [*kind._set_names, *(_SHARES if kind is Rules else ("expected_support", "variance"))]
    if lacking := [name for name in needed if name not in names]:
        raise _Refusal(f"the file lacks {listed(lacking)}; write the result with all its columns")
    if kind is Rules:
        needed += ("leverage", "lift") if "p_value" in names else ()  # a test replaces these
        names = [name for name in names if name in needed or name not in Rules._usual_names]
    elif has_size:
        names = [name for name in names if name != "support"]
    # Each row group has its own dictionary of labels, so Arrow cannot read them as one.
    groups = [file.read_row_group(at, names) for at in range(file.num_row_groups)]
    table = pa.concat_tables(groups) if groups else file.read(names)
    if len(table) != file.metadata.num_rows:
        raise ValueError("it has lost rows")
    return table


def _description(metadata: dict[bytes, bytes], names: list[str]) -> dict[str, Any]:
    """Return the fields of a file's description."""
    fields = json.loads(text := metadata[KEY.encode()].decode())
    check_format(fields["format"], _Refusal)
    if metadata[CHECKSUM_KEY.encode()].decode() != checksum(text, names):
        raise ValueError("its description or its columns have changed")
    return {name: decoded(value) for name, value in fields.items()}


def _description_of_0_2(stored: dict[str, Any], lists: Any, columns: Any) -> dict[str, Any]:
    """Return what the parameters and the columns of an older file tell of its result."""
    parameters = {name: decoded(value) for name, value in stored.items() if name != "exact"}
    settings = "outcome", "top_k", "alpha", "rank_by", "strata", "n_strata"  # of findings
    heading = Heading(f"{stored['analysis']} itemset", settings) if "analysis" in stored else None
    # Only itemsets have both a count and a share, which give the number of transactions.
    n_rows, total = None, 1.0
    if "expected_support" in columns and columns["support"].any():
        row = columns["support"].argmax()
        total = float(columns["expected_support"][row] / columns["support"][row])
        if abs(total - round(total)) < 1e-12 * total:
            n_rows = total = round(total)
    source = DetachedSource(_items_in_order(lists.combine_chunks()), n_rows, total)
    return {"source": source, "heading": heading, "parameters": parameters, "texts": None}


def _items_in_order(lists: pa.Array) -> tuple[Any, ...]:
    """Return the labels in an order in which every set lists them."""
    values = lists.flatten()
    encoded = _plain(values).dictionary_encode()
    labels, codes = encoded.dictionary.cast(values.type), as_numpy(encoded.indices).astype(np.int64)
    are_neighbours = np.diff(as_numpy(lists.value_parent_indices())) == 0
    order = TopologicalSorter[int](dict.fromkeys(range(len(labels)), ()))
    for pair in np.unique((codes[:-1] << 32 | codes[1:])[are_neighbours]).tolist():
        order.add(pair & 0xFFFFFFFF, pair >> 32)
    return tuple(labels[code].as_py() for code in order.static_order())


def _plain(values: pa.Array) -> pa.Array:
    """Return values in a type that Arrow can look up: a UUID's is bytes."""
    return getattr(values, "storage", values)


def _array(name: str, column: pa.ChunkedArray) -> Any:
    """Return a column of numbers, bools or text."""
    if name in (*Itemsets._usual_names, *Rules._usual_names):
        column = column.cast(pa.int64() if name == "probabilistic_support" else pa.float64())
    if column.null_count or pa.types.is_nested(column.type):
        raise ValueError(f"the column {name!r} has gaps, or is of the wrong type")
    return column_of(column.combine_chunks())


def _sets(lists: pa.ChunkedArray, items: tuple[Any, ...], texts: Any, are_sides: bool) -> Sets:
    """Return lists of labels, or of their `texts`, as sets. Rules' sides are followed by unions."""
    labels = typed_labels(items) if texts is None else strings(texts)
    if len(labels) != len(items):
        raise ValueError("its labels are not those of its items")
    n_unions, start = len(lists) // 2 if are_sides else 0, 0
    offsets = np.zeros(len(lists) + n_unions + 1, np.int64)
    codes = np.empty(sum(len(part.values) for part in lists.chunks) * (1 + are_sides), np.int32)
    for part in filter(len, lists.chunks):
        append_lists(offsets[start:], codes, _integers(part.offsets), *_coded(part.values, labels))
        start += len(part)
    append_unions(offsets, codes, n_unions)
    return Sets(items, offsets, codes)


def _coded(values: pa.Array, labels: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's place in a short list, and that list's positions in `labels` or -1."""
    numbers = as_numpy(labels) if values.type == labels.type == pa.int64() else None
    if numbers is not None and numbers.min() >= 0 and numbers.max() < len(values):
        places, distinct = values, array_of(np.arange(numbers.max() + 1))  # which spares hashing
    else:
        encoded = _plain(values).dictionary_encode()
        places, distinct = encoded.indices, encoded.dictionary
    codes = pc.index_in(distinct, _plain(labels).cast(distinct.type))
    return _integers(places), _integers(codes)


def _integers(array: pa.Array) -> np.ndarray:
    """Return integers in 64 bits, with -1 for null."""
    values = as_numpy(array).astype(np.int64, copy=False)
    return np.where(as_numpy(array.is_valid()), values, -1) if array.null_count else values


def _rule_arrays(shares: list[Floats], source: DetachedSource) -> tuple[Floats, Splits]:
    """Return the supports and the splits of rules, each of which has three sets of its own."""
    supports, total = np.stack(shares), source.expected_n_transactions
    supports *= total
    # A whole count may have lost its last bit on the way to a share and back.
    counts = np.rint(supports[2])
    np.copyto(supports[2], counts, where=counts / (total or 1) == shares[2])
    antecedents, consequents, wholes = np.arange(supports.size, dtype=np.int32).reshape(3, -1)
    return supports.ravel(), Splits(wholes, antecedents, consequents)
