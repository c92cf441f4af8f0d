"""What a result knows of the data that it came from."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol


class ResultSource(Protocol):
    """A `Database`, a handle on partitioned data, or a `DetachedSource`."""

    @property
    def items(self) -> tuple[Any, ...]: ...

    @property
    def n_transactions(self) -> int: ...

    @property
    def expected_n_transactions(self) -> float: ...


class DetachedSource(NamedTuple):
    """Stands in for the data in a result that is kept without it."""

    items: tuple[Any, ...]
    n_transactions: int
    expected_n_transactions: float

    @classmethod
    def of(cls, source: ResultSource) -> DetachedSource:
        return cls(source.items, source.n_transactions, source.expected_n_transactions)

    def _backend(self, threads: object) -> Any:
        raise ValueError(
            "this needs the transactions, which pickled rules and a transformer's itemsets_ do "
            "not keep; start from ufim.evaluate(data, itemsets) or mine the data again"
        )
