from typing import Any

import numpy as np
from numpy.typing import NDArray

def parse_numbers(
    offsets: NDArray[Any], content: NDArray[np.uint8], values: NDArray[np.float64]
) -> tuple[int, bool]: ...
