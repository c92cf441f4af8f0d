import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Floats
from ufim._base.runtime import ThreadFlags

def deviates(
    histograms: Floats, sides: NDArray[np.int64], excesses: Floats, sign: float, flags: ThreadFlags
) -> Floats: ...
