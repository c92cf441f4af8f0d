import numpy as np

from ufim._base.ragged import Floats

def neighbour_sums(
    entries: object, order: np.ndarray, cells: np.ndarray, first: int, out: Floats
) -> None: ...
def add_columns(columns: np.ndarray, order: np.ndarray, cells: np.ndarray, out: Floats) -> None: ...
