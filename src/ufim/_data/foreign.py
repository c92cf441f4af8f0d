"""Recognise and unwrap the objects of optional libraries, without importing those libraries."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_instance(data: Any, module: str, name: str) -> bool:
    """Test for an optional library's class; if it was never imported, nothing is one."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def loaded(data: Any) -> Any:
    """Return a lazy frame, an Arrow dataset or an xarray as a frame, and all else as it is."""
    if is_instance(data, "polars", "LazyFrame"):
        return data.collect()
    if any(is_instance(data, "pyarrow.dataset", name) for name in ("Dataset", "Scanner")):
        return data.to_table()
    if is_instance(data, "xarray", "Dataset"):
        return data.to_dataframe()
    if is_instance(data, "xarray", "DataArray"):
        if data.ndim != 2:
            raise ValueError(
                f"the xarray has the dimensions {data.dims}; it must be 2-D, with a row for each "
                "transaction and a column for each item"
            )
        return data.to_pandas()
    return data


def as_array(data: Any) -> NDArray[Any]:
    """Return an array or a tensor as a NumPy array, in a type that NumPy has."""
    if hasattr(type(data), "detach"):  # PyTorch's, which may require gradients or be on a GPU
        data = data.detach().cpu()
        if "sparse" in str(getattr(data, "layout", "")):
            data = data.to_dense()
        if data.is_floating_point() and data.element_size() < 4:
            data = data.float()
    array = np.asanyarray(data) if hasattr(data, "filled") else np.asarray(data)  # keep a mask
    # JAX and TensorFlow add narrow floats, such as bfloat16, to NumPy. They fit in a float32.
    is_added_float = array.dtype.kind == "V" and "float" in array.dtype.name
    return array.astype(np.float32) if is_added_float else array


def column_names(rows: Any, first: Any) -> list[Any] | None:
    """Return the names that a database cursor, or its first row, gives to the columns."""
    if getattr(rows, "description", None):
        return [column[0] for column in rows.description]
    if hasattr(first, "_fields"):  # a named tuple, or SQLAlchemy's row
        return list(first._fields)
    return list(first.keys()) if hasattr(first, "keys") else None
