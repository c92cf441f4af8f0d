import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats

def centred_squares(
    residuals: Floats, terms: NDArray[np.int64], factors: Floats, ends: NDArray[np.int64]
) -> Floats: ...
