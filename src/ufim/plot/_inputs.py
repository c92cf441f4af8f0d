"""Checks of what the plots are given, and the choice of its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from ufim._data.database import as_database
from ufim._results.result import Result


def source_of(data: Any) -> Any:
    """Return a result's data, a handle on partitions, or else a database."""
    if isinstance(data, Result):
        return data.source
    return data if hasattr(data, "_backend") else as_database(data)


def check_kind(result: Any, wanted: str, kind: Any, column: str | None = None) -> None:
    """Raise unless a result is of this kind, and has the column by which `wanted` is known."""
    if not isinstance(result, kind) or (column and column not in result.columns):
        raise TypeError(f"this plot takes {wanted}, and this {type(result).__name__} is not that")


def first_rows(found: Any, n: int) -> Any:
    """Choose the first row of each group, then the second, and so on, and keep their order."""
    if "group" not in found.columns:
        return found[:n]
    counters: dict[str, Iterator[int]] = defaultdict(count)
    rank_in_group = [next(counters[group]) for group in found.group]
    return found[np.sort(np.argsort(rank_in_group, kind="stable")[:n])]
