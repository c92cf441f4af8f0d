from typing import Any

import numpy as np
from numpy.typing import NDArray

def frozensets(
    items: tuple[Any, ...], offsets: NDArray[np.int64], codes: NDArray[np.int32]
) -> list[frozenset[Any]]: ...
