from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Encoder:
    def __len__(self) -> int: ...
    def add_integers(self, labels: NDArray[Any], codes: NDArray[np.int32]) -> None: ...
    def add_texts(
        self,
        offsets: NDArray[Any],
        content: NDArray[np.uint8],
        trim: bool,
        codes: NDArray[np.int32],
    ) -> None: ...
    def add_indexed_texts(
        self,
        offsets: NDArray[Any],
        content: NDArray[np.uint8],
        trim: bool,
        indices: NDArray[np.int32],
        codes: NDArray[np.int32],
    ) -> None: ...
    def integers(self) -> NDArray[np.int64]: ...
    def texts(self) -> bytes: ...
