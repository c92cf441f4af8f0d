"""How a result presents itself: its title, and the columns that people see."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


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
        elif value:
            settings.append(f"{name}={value!r}" if isinstance(value, str) else f"{name}={value!s}")
    return settings


def share_sentence(start: str, are_true: np.ndarray) -> str:
    n_true = np.count_nonzero(are_true)
    return f"{start} {n_true:,} of {len(are_true):,} ({n_true / len(are_true):.0%})."
