"""Read NumPy's .npy files, without ever unpickling."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._readers.content import Content


def read_npy(content: Content) -> NDArray[Any]:
    """Return the file's array. A file on disk is mapped, since the database copies it anyway."""
    stored = b"" if content.path else content.read()
    try:
        if content.path:
            return np.asarray(np.load(content.path, mmap_mode="r"))
        return np.asarray(np.load(io.BytesIO(stored)))
    except Exception as error:  # NumPy evaluates the header, which fails in many ways
        # It asks for the memory before it reads, so a false shape looks like a lack of memory.
        is_shape_false = math.prod(getattr(error, "shape", [0])) > len(stored)
        if isinstance(error, MemoryError | OSError) and not is_shape_false:
            raise
        if "object" in str(error).lower():
            raise ValueError("the array holds objects; save a matrix of numbers or bools") from None
        raise ValueError(
            f"the .npy header is damaged, or the file is too short for it ({str(error)!r})"
        ) from None
