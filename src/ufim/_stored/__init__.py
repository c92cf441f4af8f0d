"""What pickles hold, so that they outlive any change of the classes and modules.

Databases, results and their parts are pickled as the call ``restore(FORMAT, kind, fields)``. The
fields are arrays, plain values, the user's labels, and other objects stored in this way. Importing
this module gives the classes their `__reduce__`, so that no other module need know the format.
`Partitions` and `ItemsetTransformer` need optional libraries, and pickle as their public classes.

A named tuple is stored by its fields' names, so a new field with a default needs no code here.
For any other change to a released format, let `restore` upgrade the old fields. Either way, raise
`FORMAT`, so that older releases refuse the new pickles in plain words. Parquet results hold a
result's source, layout and heading by the same names and number: see parquet.py.
"""

import pickle
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ufim._base.ragged import renumber
from ufim._data.database import Database
from ufim._data.entries import DenseEntries, SparseEntries
from ufim._data.foreign import is_instance
from ufim._data.layout import Layout
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions
from ufim._results import plain_values as values
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.row import Itemset, Rule
from ufim._results.rules import Rules, Splits
from ufim._results.sets import Sets
from ufim._results.source import FORMAT, DetachedSource, check_format
from ufim._stored import version_0_1

# The pickles of 0.1 name modules that are gone. This lets Python find their stand-ins.
sys.modules["ufim"].__path__.extend(version_0_1.__path__)

Fields = dict[str, Any]
_OF_RESULTS = "columns", "parameters", "_heading"

# For each kind: its class, and the function that makes an object from a class and the fields.
_kinds: dict[str, tuple[type, Callable[..., Any]]] = {}


def restore(format: int, kind: str, fields: Fields, subclass: type | None = None) -> Any:
    """Make an object from its pickle. Pickles name this function, so it must stay as it is."""
    check_format(format, pickle.UnpicklingError)
    if kind == "Partitions":
        return _load_partitions(fields, subclass)
    # Format 1 also stored the transformer in this way, with a tree that is now built on loading.
    if kind == "PrefixTree":
        return None
    if kind == "ItemsetTransformer":
        from ufim.sklearn import ItemsetTransformer

        return object.__new__(subclass or ItemsetTransformer)
    cls, load = _kinds[kind]
    return load(subclass or cls, **fields)


def _from_fields(cls: Any, **fields: Any) -> Any:
    return cls(**fields)


def _store(cls: Any, save: Callable[[Any], Fields], load: Any = _from_fields) -> None:
    """Say how an immutable class is pickled. Its copies are not pickled: they share its arrays."""

    def reduce(obj: Any) -> tuple[Any, ...]:
        subclass = () if type(obj) is cls else (type(obj),)  # a user's own
        return restore, (FORMAT, cls.__name__, values.without_pandas(save(obj)), *subclass)

    _kinds[cls.__name__] = cls, load
    cls.__reduce__ = reduce
    cls.__copy__ = cls.__deepcopy__ = _copy


def _copy(obj: Any, memo: object = None) -> Any:
    """Return a copy that shares all but its dicts, which a user might change."""
    if isinstance(obj, tuple):
        return obj
    copy = object.__new__(type(obj))
    vars(copy).update({k: dict(v) if type(v) is dict else v for k, v in vars(obj).items()})
    return copy


def _attributes(*names: str) -> Callable[[Any], Fields]:
    """Return a function that saves these attributes, named without their underscores."""
    return lambda obj: {name.lstrip("_"): getattr(obj, name) for name in names}


def _save_transactions(transactions: Transactions) -> Fields:
    """Return the fields, with the ids and the metadata as plain values."""
    fields = transactions._asdict()
    make_ids, metadata = fields.pop("make_ids"), transactions.metadata
    fields["ids"] = None if make_ids is None else values.packed_ids(make_ids)
    fields["metadata"] = None if metadata is None else values.packed_table(metadata)
    return fields


def _load_transactions(cls: Any, ids: Any, metadata: Any, **fields: Any) -> Any:
    fields["make_ids"] = None if ids is None else partial(values.unpacked_ids, ids)
    return cls(metadata=None if metadata is None else values.unpacked_table(metadata), **fields)


class _PartitionsOfResult:
    """Takes the place of a result's partitions in a pickle, which then opens without Dask."""

    def __init__(self, partitions: Any) -> None:
        self.fields = values.without_pandas(partitions.__getstate__())

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT, "Partitions", self.fields)


def _load_partitions(fields: Fields, subclass: Any) -> Any:
    """Return the handle or, where Dask is not installed, as much as a result's rows need."""
    try:
        from ufim.dask import Partitions
    except ImportError:
        size = fields["n_transactions"], fields["expected_n_transactions"]
        return DetachedSource(fields["items"], *size)
    partitions = object.__new__(subclass or Partitions)
    partitions.__setstate__(fields)
    return partitions


def _save_itemsets(itemsets: Itemsets) -> Fields:
    fields = _attributes(*_OF_RESULTS, "source", "offsets", "codes")(itemsets)
    if is_instance(itemsets.source, "ufim.dask", "Partitions"):
        fields["source"] = _PartitionsOfResult(itemsets.source)
    return fields


def _save_rules(rules: Rules) -> Fields:
    """Return the fields without the data, and without the sets that no rule uses."""
    used, splits = renumber(np.stack(rules._splits), len(rules._sets))
    sets, supports = rules._sets.take(used), rules._supports[used]
    own = {"source": rules._detached, "sets": sets, "supports": supports, "splits": Splits(*splits)}
    return _attributes(*_OF_RESULTS)(rules) | own


def _load_dense(cls: Any, columns: np.ndarray, n_rows: int) -> Any:
    return cls.of(columns[:, :n_rows].T)


def _load_row(cls: Any, _values: tuple[Any, ...], **added_columns: Any) -> Any:
    row = tuple.__new__(cls, _values)
    vars(row).update(added_columns)
    return row


for _record in (SparseEntries, Relations, Layout, Heading, Splits, DetachedSource):
    _store(_record, _record._asdict)
for _row in (Itemset, Rule):
    _store(_row, lambda row: {"_values": tuple(row), **vars(row)}, _load_row)
# Dense columns keep their padding, which spares a copy.
_store(DenseEntries, _attributes("columns", "n_rows"), _load_dense)
_store(Transactions, _save_transactions, _load_transactions)
_store(Database, _attributes("_transactions"), lambda cls, transactions: cls._of(transactions))
_store(Sets, _attributes("items", "offsets", "codes", "rows"))
_store(Itemsets, _save_itemsets)
_store(Rules, _save_rules)
_store(values.PandasLabel, vars, lambda cls, **fields: values.pandas_label(**fields))
