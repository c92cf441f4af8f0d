from typing import Any

import numpy as np
from numpy.typing import NDArray

def parse_numbers(
    offsets: NDArray[Any], content: NDArray[np.uint8], values: NDArray[np.float64]
) -> tuple[int, bool]: ...
def number_in(cell: str) -> float | None: ...
def is_meant_as_number(cell: str) -> bool: ...

MISSING_WORDS: tuple[str, ...]
