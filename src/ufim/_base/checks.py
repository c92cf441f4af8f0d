"""Checks of the arguments that public functions are given."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Number
from typing import Any

import numpy as np

from ufim._base.tolerances import LEAST_THRESHOLD


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_number(name: str, value: Any) -> float:
    """Return a finite real number as a float, or raise an error that names the argument."""
    if isinstance(value, bool | complex) or not isinstance(value, Number):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if isinstance(value, Integral):
        return float(max(min(int(value), 2**1000), -(2**1000)))
    # A float32 stands for the decimal that it prints as.
    number = float(str(value)) if isinstance(value, np.floating) else float(value)  # type: ignore[arg-type]
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return number


def check_whole(name: str, value: Any, least: int = 1) -> int:
    number = check_number(name, value)
    if number < least or not number.is_integer():
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_threshold(name: str, value: Any) -> float:
    """Return a threshold as a float.

    A float32 gives the lower of its decimal and its stored value, so that a tie with either counts.
    """
    number = check_number(name, value)
    return min(number, float(value)) if isinstance(value, np.floating) else number


def check_tau(tau: Any) -> float:
    number = check_threshold("tau", tau)
    if not 0 < number <= 1:
        raise ValueError(f"tau is a probability above 0 and at most 1, such as 0.9, not {tau!r}")
    if number < LEAST_THRESHOLD:
        raise ValueError(f"tau must be at least {LEAST_THRESHOLD}, not {tau!r}")
    return number
