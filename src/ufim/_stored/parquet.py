"""Open a Parquet file as the result that was written to it.

The rows come from the columns, and all else from the description in the metadata. The files of
0.1 and 0.2 have only their parameters there, so the rest is worked out from their columns.
Checksums show damage. Native code relies on the sets, so they are built anew, and checked.
"""

from __future__ import annotations

import gzip
import json
import os
import zlib
from graphlib import TopologicalSorter
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile, read_metadata

from ufim._base.ragged import NO_CODES, Codes, Floats, offsets_of
from ufim._base.version import __version__
from ufim._data.labels import listed, shortened
from ufim._data.layout import errors_in
from ufim._readers.kinds import name_of
from ufim._results.description import CHECKSUM_KEY, KEY, checksum, decoded
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.output.arrow import strings, typed_labels
from ufim._results.output.escaping import printable
from ufim._results.rules import Rules, Splits
from ufim._results.sets import Sets
from ufim._results.source import FORMAT, DetachedSource

_SIDES = "itemsets", "antecedents", "consequents"
_SHARES = "support", "antecedent support", "consequent support"
# The columns from which a result is made. Its other usual columns follow from these.
_NEEDED: dict[Any, tuple[str, ...]] = {
    Itemsets: ("itemsets", "expected_support", "variance"),
    Rules: ("antecedents", "consequents", *_SHARES),
}
# What a file's content can make pyarrow, json or the code here raise.
_FAULTS = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError
_READING_FAULTS = pa.ArrowException, OSError, EOFError, zlib.error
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
    name = name_of(source)
    if isinstance(source, str | os.PathLike):
        opened = pa.OSFile(os.fspath(Path(source).expanduser()))
    else:
        opened = pa.BufferReader(source.read())
    with opened, errors_in(name):
        try:
            return _result(_parquet_file(opened))
        except (_Refusal, MemoryError):
            raise
        except (*_FAULTS, *_READING_FAULTS) as error:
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
    return ParquetFile(
        opened, metadata=metadata, page_checksum_verification=True, read_dictionary=labels
    )


def _result(file: ParquetFile) -> Itemsets | Rules:
    """Make the result from a file's description and its columns."""
    metadata, names = file.metadata.metadata or {}, file.schema_arrow.names
    if b"ufim" not in metadata:
        raise _Refusal("this Parquet file is no result of ufim's; ufim.read opens data")
    fields = _description(metadata, names)
    kind = Rules if "antecedents" in names or "consequents" in names else Itemsets
    table = _table(file, kind, has_size=fields is not None)
    sides = [table[name] for name in _NEEDED[kind] if name in _SIDES]
    columns = {name: _array(name, table[name]) for name in table.column_names if name not in _SIDES}
    fields = fields or _description_of_0_2(json.loads(metadata[b"ufim"]), sides, columns)

    source, parameters = fields["source"], fields["parameters"]
    labels = typed_labels(source.items) if fields["texts"] is None else strings(fields["texts"])
    if len(labels) != len(source.items):
        raise ValueError("its labels are not those of its items")
    sets = [_sets(side, source.items, labels) for side in sides]
    shares = [columns.pop(name) for name in _SHARES if name in columns]
    if kind is Rules:
        bare: Any = Rules(source, *_rule_arrays(sets, shares, source), {}, parameters)
    else:
        bare = Itemsets(source, sets[0].offsets, sets[0].codes, {}, parameters)
    return _with_columns(bare, columns, fields["heading"])


def _table(file: ParquetFile, kind: Any, has_size: bool) -> pa.Table:
    """Read the columns, but for those that follow from the supports and the size of the data."""
    names = file.schema_arrow.names
    if lacking := [name for name in _NEEDED[kind] if name not in names]:
        raise _Refusal(f"the file lacks {listed(lacking)}; write the result with all its columns")
    if kind is Rules:
        replaced_by_test = ("leverage", "lift") if "p_value" in names else ()
        derived = {*Rules._usual_names} - {*_NEEDED[Rules], *replaced_by_test}
        names = [name for name in names if name not in derived]
    elif has_size:
        names = [name for name in names if name != "support"]
    # Each row group has its own dictionary of labels, so Arrow cannot read them as one.
    groups = [file.read_row_group(at, names) for at in range(file.num_row_groups)]
    table = pa.concat_tables(groups) if groups else file.read(names)
    if len(table) != file.metadata.num_rows:
        raise ValueError("it has lost rows")
    return table


def _with_columns(bare: Any, columns: dict[str, np.ndarray], heading: Heading) -> Any:
    """Give a result its columns, and a heading that names no others."""
    for name in columns.keys() - bare._usual_names:  # each will be an attribute
        if name.startswith("_") or name in dir(bare):
            raise ValueError(f"no result has a column {name!r}")
    known = (*bare._usual_names, *columns)
    heading = heading._replace(shown=tuple(name for name in heading.shown if name in known))
    if heading.share and heading.share[0] not in columns:
        heading = heading._replace(share=None)
    return bare._with(columns, heading=heading)


def _description(metadata: dict[bytes, bytes], names: list[str]) -> dict[str, Any] | None:
    """Return the fields of the description, or None for a file that has none."""
    text = metadata.get(KEY.encode())
    if text is None:
        return None
    fields = json.loads(text)
    if fields["format"] > FORMAT:
        raise _Refusal(
            f"this was written by a newer ufim, in format {fields['format']}, and ufim "
            f"{__version__} reads formats up to {FORMAT}; upgrade ufim to open it"
        )
    if metadata[CHECKSUM_KEY.encode()] != checksum(text.decode(), names).encode():
        raise ValueError("its description or its columns have changed")
    return {name: decoded(value) for name, value in fields.items()}


def _description_of_0_2(
    stored: dict[str, Any], sides: list[Any], columns: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Return what the parameters and the columns of an older file tell of its result."""
    parameters = {name: decoded(value) for name, value in stored.items() if name != "exact"}
    heading = Heading()
    if "analysis" in parameters:
        settings = "outcome", "top_k", "alpha", "rank_by", "strata", "n_strata"
        heading = Heading(f"{parameters['analysis']} itemset", settings)
    # Only itemsets have both a count and a share, which give the number of transactions.
    n_rows, total = None, 1.0
    if "expected_support" in columns and columns["support"].any():
        row = columns["support"].argmax()
        total = float(columns["expected_support"][row] / columns["support"][row])
        if abs(total - round(total)) < 1e-12 * total:
            n_rows = total = round(total)
    source = DetachedSource(_items_in_order(sides), n_rows, total)
    return {"source": source, "heading": heading, "parameters": parameters, "texts": None}


def _items_in_order(sides: list[Any]) -> tuple[Any, ...]:
    """Return the labels in an order in which every set lists them."""
    lists = pa.chunked_array([part for side in sides for part in side.chunks], sides[0].type)
    lists = lists.combine_chunks()
    encoded = lists.flatten().dictionary_encode()
    labels, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)
    are_neighbours = np.diff(lists.value_parent_indices().to_numpy()) == 0
    order = TopologicalSorter[int](dict.fromkeys(range(len(labels)), ()))
    for pair in np.unique((codes[:-1] << 32 | codes[1:])[are_neighbours]).tolist():
        order.add(pair & 0xFFFFFFFF, pair >> 32)
    return tuple(labels[code] for code in order.static_order())


def _array(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """Return a column of numbers, bools or text."""
    is_usual = name in (*Itemsets._usual_names, *Rules._usual_names)
    if is_usual:
        column = column.cast(pa.int64() if name == "probabilistic_support" else pa.float64())
    values = column.to_numpy()
    is_text = column.type in (pa.string(), pa.large_string())
    if column.null_count or not (is_text or values.dtype.kind in "bif"):
        raise ValueError(f"the column {name!r} has gaps, or is of the wrong type")
    return values


def _sets(lists: pa.ChunkedArray, items: tuple[Any, ...], labels: pa.Array) -> Sets:
    """Return a column of lists of labels as sets, which native code can rely on."""
    codes = np.concatenate([NO_CODES, *(_codes(part.flatten(), labels) for part in lists.chunks)])
    lengths = pc.list_value_length(lists).to_numpy()
    if lists.null_count or not lengths.all():
        raise ValueError("a set is empty")
    return _checked(Sets(items, offsets_of(lengths), codes))


def _codes(values: pa.Array, labels: pa.Array) -> Codes:
    """Return the position of each value among the labels."""
    if not len(values):
        return NO_CODES
    if pa.types.is_dictionary(values.type):
        codes = pc.index_in(values.dictionary, labels.cast(values.type.value_type))
        codes = codes.take(values.indices)
    else:
        plain = getattr(values.type, "storage_type", values.type)  # a UUID's is bytes
        codes = pc.index_in(values.cast(plain), labels.cast(plain))
    if codes.null_count:
        raise ValueError("a set has an unknown item")
    return codes.to_numpy()


def _checked(sets: Sets) -> Sets:
    ascends = sets.codes[1:] > sets.codes[:-1]
    ascends[sets.offsets[1:-1] - 1] = True
    if not ascends.all():
        raise ValueError("a row has an item twice, or has its items out of order")
    return sets


def _rule_arrays(
    sides: list[Sets], shares: list[Any], source: DetachedSource
) -> tuple[Sets, Floats, Splits]:
    """Return the sets, supports and splits of rules, each of which has three sets of its own."""
    antecedents, consequents = sides
    n_rules, total = len(antecedents), source.expected_n_transactions
    # One sort merges the sides of every rule, when each code has its rule in the high bits.
    positions = np.arange(n_rules, dtype=np.int64) << 32
    keys = np.concatenate([positions.repeat(side.lengths) | side.codes for side in sides])
    keys.sort(kind="stable")
    offsets = antecedents.offsets + consequents.offsets
    wholes = _checked(Sets(source.items, offsets, keys.astype(np.int32)))
    supports = np.concatenate(shares) * total
    # A whole count may have lost its last bit on the way to a share and back.
    counts = np.rint(supports[:n_rules])
    np.copyto(supports[:n_rules], counts, where=counts / (total or 1) == shares[0])
    splits = Splits(*np.arange(3 * n_rules, dtype=np.int32).reshape(3, n_rules))
    return Sets.joined(wholes, *sides), supports, splits
