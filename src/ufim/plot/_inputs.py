"""Checks of what the plots are given."""

from __future__ import annotations

from typing import Any

from ufim._data.database import as_database
from ufim._results.result import Result


def source_of(data: Any) -> Any:
    """Return a result's data, a handle on partitions, or else a database."""
    if isinstance(data, Result):
        return data.source
    return data if hasattr(data, "_passes") else as_database(data)


def check_kind(result: Any, wanted: str, kind: Any, column: str | None = None) -> None:
    """Raise unless a result is of this kind, and has the column by which `wanted` is known."""
    if not isinstance(result, kind) or (column and column not in result.columns):
        raise TypeError(f"this plot takes {wanted}, and this {type(result).__name__} is not that")
