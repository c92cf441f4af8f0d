import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.runtime import ThreadFlags
from ufim._data.transactions import Transactions
from ufim._search.node import SharedNode

TOTAL: np.dtype[np.void]

@disjoint_base
class Rows:
    def __init__(
        self, transactions: Transactions, required: NDArray[np.int32], flags: ThreadFlags
    ) -> None: ...
    @property
    def n_items(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    def tally(self, start: int, stop: int, flags: ThreadFlags) -> NDArray[np.void]: ...

@disjoint_base
class Root(SharedNode):
    def __init__(
        self,
        rows: Rows,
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
    def fill(
        self, start: int, stop: int, earlier_counts: NDArray[np.intp], flags: ThreadFlags
    ) -> None: ...
