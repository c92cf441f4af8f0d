from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class ItemsetTree:
    def __init__(
        self, offsets: NDArray[np.int64], codes: NDArray[np.int32], supports: NDArray[np.float64]
    ) -> None: ...
    def rules(
        self, least_confidence: float, may_move: NDArray[np.uint8], longest: float, most: float
    ) -> NDArray[np.int32] | None: ...
