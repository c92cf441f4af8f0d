import numpy as np
from numpy.typing import NDArray

_Csr = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]

def merge_items(
    entries: _Csr,
    targets_of: tuple[NDArray[np.int64], NDArray[np.int32]],
    n_targets: int,
    are_independent: bool,
) -> tuple[_Csr, NDArray[np.int32]]: ...
