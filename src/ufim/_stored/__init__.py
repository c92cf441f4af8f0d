"""What pickles hold, so that they outlive any change of the classes and modules.

Every object is pickled as the call ``restore(FORMAT, kind, fields)``. Its fields are arrays, plain
values, the user's labels, and other objects stored in this way. Importing this module gives the
classes their `__reduce__`, so that no other module need know the format.

To change a released format, raise `FORMAT` and let `restore` upgrade the fields of the old one.
Version 0.1 had no format, and `version_0_1` opens its pickles.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ufim._analysis.features import PrefixTree
from ufim._base.ragged import renumber
from ufim._base.version import __version__
from ufim._data.database import Database
from ufim._data.entries import DenseEntries, SparseEntries
from ufim._data.layout import Layout
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions
from ufim._results.heading import Heading
from ufim._results.itemsets import Itemsets
from ufim._results.row import Itemset, Rule
from ufim._results.rules import Rules, Splits
from ufim._results.sets import Sets
from ufim._results.source import DetachedSource
from ufim._stored import values, version_0_1

FORMAT = 1

Fields = dict[str, Any]
Class = TypeVar("Class", bound=Any)


class _Kind(NamedTuple):
    cls: type
    load: Callable[..., Any]  # takes the class and the fields


_kinds: dict[str, _Kind] = {}


def restore(format: int, kind: str, fields: Fields, subclass: type | None = None) -> Any:
    """Make an object from its pickle. Pickles name this function, so it must stay as it is."""
    if format > FORMAT:
        raise pickle.UnpicklingError(
            f"this was pickled by a newer ufim, in format {format}, and ufim {__version__} reads "
            f"formats up to {FORMAT}; upgrade ufim to open it"
        )
    # The optional modules add their kinds when they are imported.
    if kind == "ItemsetTransformer":
        import_module("ufim.sklearn")
    elif kind == "Partitions":
        try:
            import_module("ufim.dask")
        except ImportError:  # a result's rows need no Dask
            size = fields["n_transactions"], fields["expected_n_transactions"]
            return DetachedSource(fields["items"], *size)
    cls, load = _kinds[kind]
    return load(subclass or cls, **fields)


def _call(obj: Any, cls: type, fields: Fields) -> tuple[Any, ...]:
    """The call that restores `obj`, whose class may be a user's subclass of `cls`."""
    return restore, (FORMAT, cls.__name__, fields) + (() if type(obj) is cls else (type(obj),))


def _store(
    cls: Any,
    save: Callable[[Any], Fields],
    load: Callable[..., Any] = lambda cls, **fields: cls(**fields),
) -> None:
    """Say how an immutable class is pickled. Its copies are not pickled: they share its arrays."""
    _kinds[cls.__name__] = _Kind(cls, load)
    cls.__reduce__ = lambda self: _call(self, cls, values.without_pandas(save(self)))
    cls.__copy__ = cls.__deepcopy__ = _copy


def _copy(obj: Any, memo: object = None) -> Any:
    if isinstance(obj, tuple):
        return obj
    copy = object.__new__(type(obj))
    for name, value in vars(obj).items():
        vars(copy)[name] = dict(value) if type(value) is dict else value
    return copy


def _attributes(*names: str) -> Callable[[Any], Fields]:
    return lambda obj: {name.lstrip("_"): getattr(obj, name) for name in names}


def _save_transactions(transactions: Transactions) -> Fields:
    fields = transactions._asdict()
    make_ids, metadata = fields.pop("make_ids"), transactions.metadata
    fields["ids"] = None if make_ids is None else values.packed_ids(make_ids)
    fields["metadata"] = None if metadata is None else values.packed_table(metadata)
    return fields


def _load_transactions(cls: Any, ids: Any, metadata: Any, **fields: Any) -> Any:
    return cls(
        make_ids=None if ids is None else partial(values.unpacked_ids, ids),
        metadata=None if metadata is None else values.unpacked_table(metadata),
        **fields,
    )


def _save_rules(rules: Rules) -> Fields:
    """Without the data, or the sets that only rules outside a selection use."""
    used, splits = renumber(np.stack(rules._splits), len(rules._sets))
    return _attributes("columns", "parameters", "_heading")(rules) | {
        "source": DetachedSource.of(rules.source),
        "sets": rules._sets.take(used),
        "supports": rules._supports[used],
        "splits": Splits(*splits),
    }


def _load_row(cls: Any, _values: tuple[Any, ...], **added_columns: Any) -> Any:
    row = tuple.__new__(cls, _values)
    vars(row).update(added_columns)
    return row


def _load_tree(cls: Any, **fields: Any) -> Any:
    tree = cls.__new__(cls)
    vars(tree).update({f"_{name}": value for name, value in fields.items()})
    return tree


for _record in (SparseEntries, Relations, Layout, Heading, Splits, DetachedSource):
    _store(_record, _record._asdict)
for _row in (Itemset, Rule):
    _store(_row, lambda row: {"_values": tuple(row), **vars(row)}, _load_row)
_store(
    DenseEntries,
    _attributes("columns", "n_rows"),  # with the padding, which spares a copy
    lambda cls, columns, n_rows: cls.of(columns[:, :n_rows].T),
)
_store(Transactions, _save_transactions, _load_transactions)
_store(Database, _attributes("_transactions"), lambda cls, transactions: cls._of(transactions))
_store(Sets, _attributes("items", "offsets", "codes", "rows"))
_store(Itemsets, _attributes("source", "offsets", "codes", "columns", "parameters", "_heading"))
_store(Rules, _save_rules)
_store(PrefixTree, _attributes("_slot_of", "_n_itemsets", "_steps"), _load_tree)
_store(values.PandasLabel, vars, lambda cls, **fields: values.pandas_label(**fields))

version_0_1.install()


def stored_transformer(cls: Class) -> Class:
    """Decorate `ItemsetTransformer`. Its state is its attributes, as scikit-learn expects."""
    _kinds[cls.__name__] = _Kind(cls, lambda cls: cls.__new__(cls))
    cls.__reduce__ = lambda self: (*_call(self, cls, {}), self.__getstate__())
    version_0_1.install_transformer(cls)
    return cls


def stored_partitions(cls: Class) -> Class:
    """Decorate `Partitions`. A pickle has the way to the data, which is read when it is needed."""
    _store(cls, lambda self: self._state(), lambda cls, **fields: cls._from_state(fields))
    version_0_1.install_partitions(cls)
    return cls
