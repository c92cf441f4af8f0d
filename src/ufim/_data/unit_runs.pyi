import numpy as np
from numpy.typing import NDArray

def fitting_runs(sample: NDArray[np.float64]) -> list[tuple[float, int, int]]: ...
