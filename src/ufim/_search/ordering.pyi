import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes

def lexicographic_order(rows: Codes, ranks: Codes, rank_bits: int) -> NDArray[np.int64]: ...
def mark_items(rows: Codes, used: NDArray[np.uint8]) -> None: ...
