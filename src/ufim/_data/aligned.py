"""Match values that were given for each transaction with the transactions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data.foreign import is_instance


def by_transaction(name: str, values: Any, make_ids: Callable[[], Any] | None) -> Any:
    """Put a Series or DataFrame that is indexed by the transactions' ids in their order.

    Anything else is returned as it is, to be taken by position. Errors call the values `name`.
    """
    if is_instance(values, "numpy.ma", "MaskedArray") and np.ma.is_masked(values):
        row = np.atleast_1d(values.mask).nonzero()[0][0]
        raise ValueError(f"row {row}: {name} is missing, as its cell is masked; fill it in")
    is_indexed = any(is_instance(values, "pandas", kind) for kind in ("Series", "DataFrame"))
    if not is_indexed or make_ids is None or (ids := make_ids()) is None:
        return values
    index = values.index
    if (order := _other_order(index, ids)) is None:
        return values
    is_range = is_instance(index, "pandas", "RangeIndex")
    if is_range and (index.start, index.step, index.name) == (0, 1, None):
        raise ValueError(
            f"{name} has a default index, and the transactions' ids are the same numbers in "
            "another order; pass .to_numpy() to match by position, or set the index to the ids, "
            "or name it with .rename_axis('id'), to match by id"
        )
    return values.iloc[order]


def _other_order(index: Any, ids: NDArray[Any]) -> NDArray[np.intp] | None:
    """Where each id is in the index, if that holds just these distinct ids, in another order."""
    import pandas as pd

    from ufim._data.tables.frames import ids_of_index

    if len(index) != len(ids):
        return None
    own = pd.Index(ids_of_index(index)(), tupleize_cols=False)
    wanted = pd.Index(ids, tupleize_cols=False)
    if own.equals(wanted) or not (own.is_unique and wanted.is_unique):
        return None
    order = own.get_indexer(wanted)
    return None if (order < 0).any() or (np.diff(order) > 0).all() else order
