from collections.abc import Iterable

import numpy as np

def number_integers(
    pieces: Iterable[np.ndarray], n_labels: int
) -> tuple[np.ndarray, np.ndarray]: ...
