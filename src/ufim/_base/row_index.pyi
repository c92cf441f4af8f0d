from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class RowIndex:
    def __new__(cls, rows: NDArray[np.int32]) -> Self: ...
    def find(self, queries: NDArray[np.int32]) -> NDArray[np.int64]: ...
    def find_without(self, queries: NDArray[np.int32], column: int) -> NDArray[np.int64]: ...
