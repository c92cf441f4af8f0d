"""Turn ids, tables and pandas' scalars into plain values for storing, and back.

What is stored then depends on no library's private classes, and opens without pandas.
"""

import datetime
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ufim._data.labels import as_objects
from ufim._data.transactions import MakeVector, SharedIds

PLAIN_TYPES = {str, int, float, bool, type(None)}


class PandasLabel:
    """Takes the place of one of pandas' scalars: its class, its arguments, and a plain value."""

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
    if name in ("Timedelta", "Period", "Interval"):
        return getattr(pd, name)(*arguments or ())
    return {"NaT": pd.NaT, "NA": pd.NA}[name]


def without_pandas(value: Any) -> Any:
    """Replace pandas' scalars, in containers too. What holds none is returned as it is."""
    if type(value) is dict and not _are_plain([*value, *value.values()]):
        return {without_pandas(key): without_pandas(part) for key, part in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return value if _are_plain(value) else as_objects(without_pandas(list(value)))
    if type(value) in (tuple, list) and not _are_plain(value):
        return type(value)(map(without_pandas, value))
    return _described(value) if type(value).__module__.partition(".")[0] == "pandas" else value


def _are_plain(values: Any) -> bool:
    """Return whether all are the usual labels: numbers, text and tuples of them."""
    others = set(map(type, values)) - PLAIN_TYPES
    if others != {tuple}:
        return not others
    return _are_plain([part for each in values if type(each) is tuple for part in each])


def _described(label: Any) -> Any:
    """Return a stand-in for one of pandas' scalars, or a list for one of its arrays."""
    match name := type(label).__name__:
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


def packed_ids(make_ids: MakeVector) -> dict[str, Any]:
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
    joined = "\0".join(labels) if set(map(type, labels)) == {str} else None
    if joined is not None and joined.count("\0") == len(ids) - 1:
        return {"texts": joined}
    return {"array": ids}


def unpacked_ids(packed: dict[str, Any]) -> np.ndarray:
    """Return the ids that `packed_ids` was given."""
    if "texts" in packed:
        return np.array(packed["texts"].split("\0"), object)
    if "zoned_times" in packed:
        from ufim._data.tables.arrow import ArrowColumn

        return ArrowColumn("ids", unpacked_table(packed["zoned_times"])[0]).ids()()
    return packed["array"]


def packed_table(table: Any) -> np.ndarray:
    """Return an Arrow table in Arrow's stream format, which is stable."""
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def unpacked_table(stream: np.ndarray) -> Any:
    import pyarrow as pa

    return pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
