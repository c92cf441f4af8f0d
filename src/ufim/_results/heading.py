"""How a result presents itself: its title, and the columns that people see."""

import math
from collections.abc import Iterable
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


def settings_in_force(parameters: dict[str, Any], names: Iterable[str]) -> list[str]:
    """Return ``name=value`` for each of the named parameters that has a value."""
    settings = []
    for name in dict.fromkeys(names):
        value = parameters.get(name)
        if isinstance(value, float):
            settings.append(f"{name}={value:.12g}")
        elif isinstance(value, tuple) and len(value) > ITEMS_IN_PREVIEW:
            settings.append(f"{name}={shown_set(value)}")
        elif value:
            text = short_repr(value) if isinstance(value, str | tuple) else shortened(str(value))
            settings.append(f"{name}={text}")
    return settings


def rounded_down(value: float) -> float:
    """Round a value down to six digits, so that a user who gives them as a threshold gets it."""
    if value < LEAST_THRESHOLD:
        return value
    scale = 10.0 ** (5 - math.floor(math.log10(value)))
    return min(value, math.floor(value * (1 + TIE / 2) * scale) / scale)
