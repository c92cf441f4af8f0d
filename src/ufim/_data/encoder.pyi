from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class IntegerEncoder:
    def __new__(cls, n_labels: int) -> IntegerEncoder: ...
    def add(self, labels: NDArray[Any], codes: NDArray[np.int32]) -> None: ...
    def distinct(self) -> NDArray[np.int64]: ...
