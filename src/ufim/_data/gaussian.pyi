import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def bin_masses(readings: _Floats, deviations: _Floats, cuts: _Floats) -> _Floats: ...
