from typing import Self

import numpy as np
from typing_extensions import disjoint_base

@disjoint_base
class Builder:
    n_rows: int
    n_entries: int
    def __new__(cls, n_rows: int = 0, n_entries: int = 0) -> Self: ...
    def add_matrix(self, matrix: np.ndarray) -> None: ...
    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
