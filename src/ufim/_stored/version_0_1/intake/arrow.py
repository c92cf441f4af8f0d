"""The functions by which 0.1 put off making the ids of a table."""

from typing import Any

import numpy as np

from ufim._data.labels import as_ids, ids_from_file, unpacked


def _as_texts(packed: bytes) -> np.ndarray:
    """Make ids of texts that each end with the byte 0xFF."""
    return as_ids([text or None for text in unpacked(packed)])


def _as_ids(column: Any, is_from_file: bool) -> np.ndarray:
    """Make ids of an Arrow column."""
    import pyarrow as pa

    if is_from_file and not pa.types.is_floating(column.type):
        return ids_from_file(b"".join(str(cell).encode() + b"\xff" for cell in column.to_pylist()))
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return np.asarray(column.to_numpy())
