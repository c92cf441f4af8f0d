"""What a result knows of the data that it came from.

That is a `Database`, a handle on partitions, or only a summary where the data was not kept.
"""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from ufim._data.database import Database
from ufim._data.model import describe_model
from ufim._data.source import Summary

_NOT_KEPT = (
    "which pickled rules and a transformer's itemsets_ do not keep; "
    "start from ufim.evaluate(data, itemsets), or mine the data again"
)


class DetachedSource(NamedTuple):
    """Stands in for the data in a result that is kept without it."""

    items: tuple[Any, ...]
    n_transactions: int
    expected_n_transactions: float
    model: tuple[str, ...] = ()  # as `model_of` describes it

    @classmethod
    def of(cls, source: Summary) -> DetachedSource:
        sizes = source.n_transactions, source.expected_n_transactions
        return cls(source.items, *sizes, model_of(source))

    def _passes(self) -> NoReturn:
        raise ValueError(f"this needs the transactions, {_NOT_KEPT}")


def model_of(source: Summary) -> tuple[str, ...]:
    """Return a few words on each way in which the data has a model, such as a hierarchy."""
    return source.model if isinstance(source, DetachedSource) else tuple(describe_model(source))


def in_memory(source: Summary, purpose: str) -> Database:
    """Return the source if it is a database, and otherwise say that `purpose` needs one."""
    if isinstance(source, Database):
        return source
    if isinstance(source, DetachedSource):
        raise ValueError(f"{purpose} needs the transactions, {_NOT_KEPT}")
    raise TypeError(f"{purpose} needs the transactions in one Database, and these are partitioned")
