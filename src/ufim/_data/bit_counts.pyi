from typing import final

import numpy as np

from ufim._base.ragged import Codes, Floats
from ufim._base.runtime import ThreadFlags

@final
class BitColumns:
    def __init__(
        self, entries: object, n_items: int, places: np.ndarray, starts: np.ndarray
    ) -> None: ...
    def count(self, steps: Codes, out: Floats, flags: ThreadFlags) -> None: ...
