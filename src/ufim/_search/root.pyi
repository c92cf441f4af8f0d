import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats
from ufim._base.runtime import ThreadFlags
from ufim._data.entries import Entries
from ufim._data.transactions import Transactions

PIVOTS_IN_A_BLOCK: int
COLUMN_SUMS: np.dtype[np.void]

@disjoint_base
class WeightedRows:
    entries: Entries
    is_dense: bool
    is_certain: bool
    n_possible: int
    n_items: int
    n_rows: int
    def __init__(self, transactions: Transactions, required: Codes) -> None: ...
    def add_up_columns(self, start: int, stop: int, flags: ThreadFlags) -> NDArray[np.void]: ...
    def add_up_rows(self, start: int, stop: int, flags: ThreadFlags) -> NDArray[np.void]: ...

@disjoint_base
class SharedNode: ...

@disjoint_base
class Root(SharedNode):
    n_tail: int
    is_dense: bool
    n_columns: int
    n_rows: int
    pair_bounds: Floats
    def __init__(
        self,
        rows: WeightedRows,
        order: Codes,
        n_tail: int,
        sums: NDArray[np.void],
        items: Codes,
        folded: Codes,
        spans: Codes | None,
    ) -> None: ...
    def needs_pair_bounds(self, floor: float, witnesses: bool) -> bool: ...
    def bound_pairs(
        self, pivots: range, rows: range, floor: float, witnesses: bool, flags: ThreadFlags
    ) -> Floats: ...
    def set_pair_bounds(self, means: Floats, floor: float, witnesses: bool) -> None: ...
    def fill(self, rows: range, earlier_counts: NDArray[np.intp], flags: ThreadFlags) -> None: ...
