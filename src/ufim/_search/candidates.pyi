import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes, Floats
from ufim._base.runtime import ThreadFlags
from ufim._search.root import Root
from ufim._stats.criterion import Criterion

def judge_candidates(
    root: Root, rows: Codes, criterion: Criterion, infrequent_too: bool, flags: ThreadFlags
) -> Floats: ...
def sketch_candidates(
    root: Root, rows: Codes, criterion: Criterion, order: int, flags: ThreadFlags
) -> Floats: ...
def band_candidates(
    root: Root, rows: Codes, criterion: Criterion, flags: ThreadFlags
) -> NDArray[np.object_]: ...
