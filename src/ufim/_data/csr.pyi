from typing import Any, Self

import numpy as np
from typing_extensions import disjoint_base

from ufim._base.ragged import Codes, Floats

ROUNDING: float
_Arrays = tuple[np.ndarray, Codes, Floats]

@disjoint_base
class Builder:
    n_rows: int
    n_entries: int
    def __new__(cls, n_rows: int = 0, n_entries: int = 0) -> Self: ...
    def add_matrix(self, matrix: np.ndarray) -> None: ...
    def finish(self) -> _Arrays: ...

def group_by_row(rows: Codes, codes: Codes, values: Floats, n_rows: int) -> _Arrays: ...
def tidy(
    csr: _Arrays, recode: Codes, n_items: int, skip_missing: bool, duplicates: str
) -> tuple[int, int, int, float] | None: ...
def merge_items(csr: _Arrays, targets_of: Any, n_targets: int, adds: bool) -> _Arrays: ...
