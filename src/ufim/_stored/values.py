"""Turn ids, tables and pandas' scalars into plain values for a pickle, and back.

A pickle then depends on no library's private classes, and opens where pandas is not installed.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.transactions import SharedIds

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def packed_ids(make_ids: Callable[[], NDArray[Any]]) -> dict[str, Any]:
    """Return the ids in a form that is quicker to pickle and load than many Python objects."""
    if isinstance(make_ids, SharedIds) and isinstance(make_ids.rows, slice):
        make_ids = make_ids.make_all
    if isinstance(make_ids, partial):
        if make_ids.func is unpacked_ids:
            return make_ids.args[0]
        if getattr(make_ids.func, "__module__", "") == "ufim._data.tables.arrow":
            import pyarrow as pa

            column = make_ids.args[0]
            if getattr(column.type, "tz", None):
                with suppress(pa.ArrowInvalid):  # only pandas has times finer than microseconds
                    times = column.cast(pa.timestamp("us", column.type.tz))
                    return {"zoned_times": packed_table(pa.table([times], ["ids"]))}
    ids = make_ids()
    labels = ids.tolist() if ids.dtype == object else []
    if set(map(type, labels)) == {str}:
        joined = "\0".join(labels)
        if joined.count("\0") == len(ids) - 1:
            return {"texts": joined}
    return {"array": ids}


def unpacked_ids(packed: dict[str, Any]) -> NDArray[Any]:
    """Return the ids that `packed_ids` was given."""
    if "texts" in packed:
        return np.array(packed["texts"].split("\0"), object)
    if "zoned_times" in packed:
        from ufim._data.tables.arrow import ArrowColumn

        return ArrowColumn("ids", unpacked_table(packed["zoned_times"])[0]).ids()()
    return packed["array"]


def packed_table(table: Any) -> NDArray[np.uint8]:
    """Return an Arrow table in Arrow's stream format, which is stable."""
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def unpacked_table(stream: NDArray[np.uint8]) -> Any:
    import pyarrow as pa

    return pa.ipc.open_stream(pa.py_buffer(stream)).read_all()


class PandasLabel:
    """Takes the place of one of pandas' scalars in a pickle, which then opens without pandas."""

    def __init__(self, name: str, arguments: tuple[Any, ...] | None, stand_in: Any) -> None:
        self.name, self.arguments, self.stand_in = name, arguments, stand_in


def pandas_label(name: str, arguments: tuple[Any, ...] | None, stand_in: Any) -> Any:
    """Return the scalar of that class and those arguments, or the nearest that Python has."""
    try:
        import pandas as pd
    except ImportError:
        return stand_in
    if name == "Timestamp":
        return pd.Timestamp(*arguments or (), tz="UTC").tz_convert(stand_in.tzinfo)
    return getattr(pd, name) if arguments is None else getattr(pd, name)(*arguments)


def without_pandas(value: Any) -> Any:
    """Replace pandas' scalars, in containers too. What holds none is returned as it is."""
    if type(value) is dict:
        if _are_plain([*value, *value.values()]):
            return value
        return {without_pandas(key): without_pandas(part) for key, part in value.items()}
    is_array = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    if is_array or type(value) in (tuple, list):
        if _are_plain(value):
            return value
        parts = map(without_pandas, value)
        return np.fromiter(parts, object, len(value)) if is_array else type(value)(parts)
    return _described(value) if type(value).__module__.partition(".")[0] == "pandas" else value


def _are_plain(values: Any) -> bool:
    """Return whether all are the usual labels: numbers, text and tuples of them."""
    others = set(map(type, values)) - _SCALARS
    if others != {tuple}:
        return not others
    return _are_plain([part for each in values if type(each) is tuple for part in each])


def _described(label: Any) -> Any:
    """Return a stand-in for one of pandas' scalars, or a list for one of its arrays."""
    name = type(label).__name__
    match name:
        case "Timestamp":
            moment = label.to_pydatetime(warn=False)
            if type(moment.tzinfo).__module__.partition(".")[0] in ("pytz", "dateutil"):
                moment = moment.astimezone(datetime.timezone(moment.utcoffset()))
            return PandasLabel(name, (label.to_datetime64(),), moment)
        case "Timedelta":
            return PandasLabel(name, (label.to_timedelta64(),), label.to_pytimedelta())
        case "Period":
            return PandasLabel(name, (str(label), label.freqstr), str(label))
        case "Interval":
            ends = without_pandas((label.left, label.right))
            return PandasLabel(name, (*ends, label.closed), str(label))
        case "NaTType" | "NAType":
            return PandasLabel(name.removesuffix("Type"), None, None)
    return without_pandas(label.tolist()) if hasattr(label, "tolist") else label
