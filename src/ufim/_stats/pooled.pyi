from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._stats.criterion import Criterion

_Packed: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64], Floats]

@final
class PooledJudge:
    def __init__(self, criterion: Criterion) -> None: ...
    def order_to_settle(self, variance: float) -> int: ...
    def settle_sketches(
        self, sums: Floats, n_rows: int, infrequent_too: bool
    ) -> tuple[Floats, NDArray[np.bool_]]: ...
    def convolve(self, left: _Packed, right: _Packed) -> _Packed: ...
    def settle_bands(self, bands: _Packed, stats: Floats) -> Floats: ...
