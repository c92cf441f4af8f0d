from typing import Any

import numpy as np

from ufim._base.ragged import Codes, Floats

ROUNDING: float
_Arrays = tuple[np.ndarray, Codes, Floats]

def group_by_row(rows: Codes, codes: Codes, values: Floats, n_rows: int) -> _Arrays: ...
def tidy(
    csr: _Arrays, recode: Codes, n_items: int, skip_missing: bool, duplicates: str
) -> tuple[int, int, int, float] | None: ...
def merge_items(csr: _Arrays, targets_of: Any, n_targets: int, adds: bool) -> _Arrays: ...
