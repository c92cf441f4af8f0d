"""Write Parquet, with a description from which `ufim.load` makes the result again.

The description is JSON under the key ``ufim.result``. Its fields are those of a pickle, less the
columns and the data. JSON's arrays stand for tuples. Any other value that JSON lacks is
``{type's name: [arguments]}``, and only the types that are listed here are ever made. So a file
cannot run code.
"""

import json
import zlib
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from ufim._data.labels import native
from ufim._data.layout import Layout
from ufim._results.heading import Heading
from ufim._results.output.arrow import array_of, record_batches, typed_labels
from ufim._results.plain_values import PLAIN_TYPES, PandasLabel, pandas_label, without_pandas
from ufim._results.sets import NamedColumns, Sets
from ufim._results.source import FORMAT, DetachedSource, items_are_columns

KEY, CHECKSUM_KEY = "ufim.result", "ufim.checksum"
_RECORDS = DetachedSource, Layout, Heading


def _record(cls: Any, fields: dict[str, Any]) -> Any:
    return cls(**fields)


def _count_and_unit(time: Any) -> list[Any]:
    return [int(time.astype(np.int64)), np.datetime_data(time.dtype)]


# For each type: what gives a value's arguments, and what makes the value from them again. A
# subclass comes before its base.
_TYPES: dict[type, tuple[Any, Any]] = {
    **{cls: (lambda value: [value._asdict()], partial(_record, cls)) for cls in _RECORDS},
    **{cls: (_count_and_unit, cls) for cls in (np.datetime64, np.timedelta64)},
    **{cls: (lambda value: [str(value)], cls.fromisoformat) for cls in (datetime, date, time)},
    **{cls: (lambda value: [str(value)], cls) for cls in (Decimal, UUID, complex)},
    PandasLabel: (lambda value: vars(value).values(), pandas_label),
    timedelta: (lambda value: [value.days, value.seconds, value.microseconds], timedelta),
    Fraction: (lambda value: [value.numerator, value.denominator], Fraction),
    bytes: (lambda value: [value.hex()], bytes.fromhex),
    frozenset: (lambda value: [tuple(value)], frozenset),
    dict: (lambda value: [tuple(value.items())], dict),
}
_MAKERS = {cls.__name__: make for cls, (_, make) in _TYPES.items()}


def write_parquet(batches: Iterable[NamedColumns], file: Any, result: Any) -> None:
    """Write the batches, and then the description of their result, unless that is None."""
    is_used = np.zeros(0 if result is None else len(result.source.items), bool)

    def noting_items(batch: NamedColumns) -> NamedColumns:
        """Mark the items that a batch uses, and pass it on."""
        batch = {name: column[:] for name, column in batch.items()}  # with only its own sets
        for column in batch.values():
            if isinstance(column, Sets) and not is_used.all():
                is_used[column.codes] = True
        return batch

    tables = record_batches(map(noting_items, batches), result)
    schema = (first := next(tables)).schema
    # Trying a dictionary on floats takes longer than writing them.
    labels = [f"{field.name}.list.element" for field in schema if pa.types.is_nested(field.type)]
    repeating = [*labels, "probabilistic_support"]
    with ParquetWriter(file, schema, use_dictionary=repeating, write_page_checksum=True) as writer:
        for table in chain([first], tables):
            writer.write_batch(table)
        if result is not None:
            text = _description(result, is_used)
            writer.add_key_value_metadata({KEY: text, CHECKSUM_KEY: checksum(text, schema.names)})


def _description(result: Any, is_used: np.ndarray) -> str:
    """Return what `load` needs beside the columns, whose sets hold the items in a mask."""
    source = result._detached
    # The labels that the data's rows list are data, so a file keeps only those that it uses.
    kept = np.flatnonzero(is_used | items_are_columns(source.layout) | bool(source.hierarchy))
    items = tuple(map(source.items.__getitem__, kept.tolist()))
    # Labels that Arrow has no one type for are written as text. `texts` has that of each item.
    texts = None
    if set(map(type, source.items)) - {str}:
        labels = typed_labels(source.items).take(array_of(kept))
        texts = labels.to_pylist() if labels.type == pa.large_string() else None
    fields = {"format": FORMAT, "source": source._replace(items=items), "texts": texts}
    fields |= {"parameters": result.parameters, "heading": result._heading}
    return json.dumps({name: _encoded(value) for name, value in fields.items()})


def checksum(text: str, names: list[str]) -> str:
    """Return the checksum of a description and the columns' names. Parquet checks the values."""
    return f"{zlib.crc32(','.join([text, *names]).encode()):08x}"


def _encoded(value: Any) -> Any:
    """Return a value as JSON can hold it. One of a class that is not listed becomes its text."""
    if type(value) in PLAIN_TYPES:
        return value
    if isinstance(value, tuple | list) and not isinstance(value, _RECORDS):
        return value if set(map(type, value)) <= PLAIN_TYPES else list(map(_encoded, value))
    if not isinstance(value, dict):
        value = without_pandas(native(value))
    for cls, (arguments_of, _) in _TYPES.items():
        if isinstance(value, cls):
            return {cls.__name__: list(map(_encoded, arguments_of(value)))}
    return value if isinstance(value, str | int | float) else str(value)


def decoded(value: Any) -> Any:
    """Return the value that this JSON stands for."""
    if type(value) is list:
        return tuple(value if set(map(type, value)) <= PLAIN_TYPES else map(decoded, value))
    if type(value) is dict:
        ((name, arguments),) = value.items()
        return _MAKERS[name](*decoded(arguments))
    return value
