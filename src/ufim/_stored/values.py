"""Turn ids and tables into plain values for a pickle, and back.

A pickle then depends on no library's private classes, and opens where pandas is not installed.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ufim._data.transactions import MakeVector, SharedIds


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
