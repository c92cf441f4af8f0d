"""What a Parquet file says of its result, beside the rows: JSON under the key ``ufim.result``.

Its fields are those of a pickle, less the columns and the data. JSON's arrays stand for tuples.
Any other value that JSON lacks is ``{type's name: [arguments]}``, and only the types that are
listed here are ever made. So a file cannot run code.
"""

import json
import zlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from ufim._data.labels import native
from ufim._data.layout import Layout
from ufim._results.heading import Heading
from ufim._results.pandas_labels import PLAIN_TYPES, PandasLabel, pandas_label, without_pandas
from ufim._results.source import FORMAT, DetachedSource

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


def as_metadata(fields: dict[str, Any], names: list[str]) -> dict[str, str]:
    """Return the fields as a file's metadata, with the format's number and a checksum."""
    text = json.dumps({"format": FORMAT} | {name: _encoded(fields[name]) for name in fields})
    return {KEY: text, CHECKSUM_KEY: checksum(text, names)}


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
