"""How one cell or token spells a probability. Texts are left to the native `cell_parser`."""

from __future__ import annotations

import math
from numbers import Number
from typing import Any

import numpy as np

from ufim._data.labels import shown
from ufim._data.tables.cell_parser import number_in


class NotANumber(ValueError):
    """A cell holds something other than a number."""

    def explain(self, place: str, label: Any) -> str:
        """Give the place, the cause and the remedy."""
        return (
            f"{place}, item {shown(label)}: {shown(self.args[0])} is not a number; "
            "write a probability from 0 to 1, such as 0.75"
        )


def number(cell: Any) -> float:
    """Return a cell's value, or NaN if it is missing."""
    if cell is None:
        return math.nan
    if isinstance(cell, str):
        value = number_in(cell)
        if value is not None:
            return value
    elif isinstance(cell, Number | np.bool_) and not isinstance(cell, complex | np.timedelta64):
        return float(cell)  # type: ignore[arg-type]
    raise NotANumber(cell)
