"""Checks of what the plots are given."""

from __future__ import annotations

from typing import Any

from ufim._data.database import as_database
from ufim._results.result import Result


def source_of(data: Any) -> Any:
    """Return a result's data, a handle on partitions, or else a database."""
    if isinstance(data, Result):
        return data.source
    return data if hasattr(data, "_backend") else as_database(data)


def check_made_by(result: Any, function: str, column: str) -> None:
    """Raise unless this is a result with the column that `function` adds."""
    if not isinstance(result, Result) or column not in result.columns:
        raise TypeError(
            f"this plot takes the result of {function}, which has the column "
            f"{column!r}; this {type(result).__name__} does not"
        )
