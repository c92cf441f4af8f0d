"""How a result presents itself: its title, and the columns that people see."""

import math
from typing import Any, NamedTuple

from ufim._base.tolerances import LEAST_THRESHOLD, TIE
from ufim._data.labels import shortened
from ufim._results.output.escaping import ITEMS_IN_PREVIEW, short_repr, shown_set


class Heading(NamedTuple):
    """What an analysis says of its result. It stays with any selection of the rows.

    A title reads ``3 {noun}s in 600 transactions ({settings}, exact). {share} {notes}``.
    """

    noun: str = ""  # such as "surprising itemset"; by default the target's, or "rule"
    settings: tuple[str, ...] = ()  # the `parameters` to show before the usual ones
    notes: tuple[str, ...] = ()  # whole sentences
    shown: tuple[str, ...] = ()  # the columns to print; by default the usual and the added ones
    # A column of bools and the start of a sentence, which ends in "6 of 15 (40%)."
    share: tuple[str, str] | None = None


def counted(n: int, noun: str) -> str:
    """Return "1 rule" or "2,000 rules"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def shown_setting(value: Any) -> str:
    """Return the value of a parameter as a title shows it."""
    if isinstance(value, tuple) and len(value) > ITEMS_IN_PREVIEW:
        return shown_set(value)
    if isinstance(value, str | tuple):
        return short_repr(value)
    return f"{value:.12g}" if isinstance(value, float) else shortened(str(value))


def rounded_down(value: float) -> float:
    """Round a value down to six digits, so that a user who gives them as a threshold gets it."""
    if value < LEAST_THRESHOLD:
        return value
    scale = 10.0 ** (5 - math.floor(math.log10(value)))
    return min(value, math.floor(value * (1 + TIE / 2) * scale) / scale)
