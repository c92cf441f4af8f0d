from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.runtime import ThreadFlags

ROWS_AT_ONCE: int

def transpose(
    rows: NDArray[np.unsignedinteger[Any]],
    columns: NDArray[np.unsignedinteger[Any]],
    one: int,
    flags: ThreadFlags,
) -> bool: ...
