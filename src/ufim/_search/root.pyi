from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.runtime import ThreadFlags
from ufim._data.entries import Entries
from ufim._data.transactions import Transactions
from ufim._search.node import SharedNode

ENTRY_SUMS: np.dtype[np.void]
COLUMN_SUMS: np.dtype[np.void]

@disjoint_base
class WeightedRows:
    def __init__(self, transactions: Transactions, required: NDArray[np.int32]) -> None: ...
    @property
    def entries(self) -> Entries: ...
    @property
    def is_dense(self) -> bool: ...
    @property
    def is_certain(self) -> bool: ...
    @property
    def n_possible(self) -> int: ...
    @property
    def n_items(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    def add_up(self, start: int, stop: int, flags: ThreadFlags) -> NDArray[np.void]: ...

@disjoint_base
class Root(SharedNode):
    def __init__(
        self,
        rows: WeightedRows,
        order: NDArray[np.int32],
        n_tail: int,
        means: NDArray[np.float64],
        counts: NDArray[np.int64],
        certain: bool,
        items: NDArray[np.int32],
        folded: NDArray[np.int32],
        spans: NDArray[np.int32] | None,
    ) -> None: ...
    @property
    def n_tail(self) -> int: ...
    @property
    def is_dense(self) -> bool: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def pair_bounds(self) -> Any: ...
    def set_squares(self, squares: NDArray[np.float64]) -> None: ...
    def needs_pair_bounds(self, floor: float, witnesses: bool) -> bool: ...
    def bound_pairs(
        self, pivots: range, rows: range, floor: float, witnesses: bool, flags: ThreadFlags
    ) -> NDArray[np.float64]: ...
    def set_pair_bounds(
        self, means: NDArray[np.float64], floor: float, witnesses: bool
    ) -> None: ...
    def fill(
        self, start: int, stop: int, earlier_counts: NDArray[np.intp], flags: ThreadFlags
    ) -> None: ...
