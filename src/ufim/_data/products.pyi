import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ufim._base.runtime import ThreadFlags

@disjoint_base
class Products:
    def __init__(
        self,
        entries: object,
        slots: NDArray[np.int32],
        steps: NDArray[np.int32],
        start: int,
        stop: int,
        flags: ThreadFlags,
    ) -> None: ...
    def fill_dense(self, out: NDArray[np.float64]) -> None: ...
    def fill_sparse(
        self,
        cursors: NDArray[np.int64],
        rows: NDArray[np.int32] | None = None,
        values: NDArray[np.float64] | None = None,
    ) -> None: ...
