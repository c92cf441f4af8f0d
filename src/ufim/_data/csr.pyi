import numpy as np
from numpy.typing import NDArray

ROUNDING: float

def group_by_row(
    rows: NDArray[np.int32], codes: NDArray[np.int32], values: NDArray[np.float64], n_rows: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
def tidy(
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    data: NDArray[np.float64],
    recode: NDArray[np.int32],
    n_items: int,
    skip_missing: bool,
    duplicates: str,
) -> tuple[int, int, int, float] | None: ...
