"""What a result knows of the data that it came from.

That is a `Database`, a handle on partitions, or only a summary where the data was not kept.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ufim._base.version import __version__
from ufim._data.database import Database
from ufim._data.layout import ATTRIBUTE_FORMATS, Layout
from ufim._data.model import describe_model
from ufim._data.relations import Relations
from ufim._data.source import Summary

FORMAT = 2  # of pickles and Parquet files alike; _stored/__init__.py says when it must rise


class DetachedSource(NamedTuple):
    """Stands in for the data in a result that is kept without it, and says how to read new rows."""

    items: tuple[Any, ...]
    n_transactions: Any  # an int, or None if it came from a file of 0.1 or 0.2 that does not tell
    expected_n_transactions: float
    model: tuple[str, ...] = ()  # as `model_of` describes it
    layout: Layout | None = None
    exclusive: tuple[tuple[Any, ...], ...] = ()
    hierarchy: Mapping[Any, Any] = {}

    @classmethod
    def of(cls, source: Any) -> "DetachedSource":
        """Return what is kept of a database or of partitions."""
        if isinstance(source, DetachedSource):
            return source
        sizes = source.n_transactions, source.expected_n_transactions
        reading = source.layout, source.exclusive, source.hierarchy
        return cls(source.items, *sizes, model_of(source), *reading)

    @property
    def _relations(self) -> Relations:
        """The groups and the hierarchy among `items`, by their codes."""
        code_of = {label: code for code, label in enumerate(self.items)}
        groups = (tuple(code_of[x] for x in group if x in code_of) for group in self.exclusive)
        parents = [code_of.get(self.hierarchy.get(x), -1) for x in self.items if self.hierarchy]
        return Relations(tuple(g for g in groups if len(g) > 1), np.array(parents, np.int32))

    def _backend(self, *settings: Any) -> None:
        in_memory(self, "this")  # which refuses


def check_format(format: int, error: type[Exception]) -> None:
    """Raise this kind of error for a pickle or a file that a later version of ufim stored."""
    if format > FORMAT:
        known = f"ufim {__version__} reads formats up to {FORMAT}"
        raise error(f"this is from a newer ufim, in format {format}, and {known}; upgrade ufim")


def items_are_columns(layout: Layout | None) -> bool:
    """Return whether data has its items from its columns, and not from what its rows list."""
    return layout is not None and layout.format in ("wide", *ATTRIBUTE_FORMATS)


def model_of(source: Summary) -> tuple[str, ...]:
    """Return a few words on each way in which the data has a model, such as a hierarchy."""
    return source.model if isinstance(source, DetachedSource) else tuple(describe_model(source))


def in_memory(source: Summary, purpose: str) -> Database:
    """Return the source if it is a database, and otherwise say that `purpose` needs one."""
    if isinstance(source, Database):
        return source
    if isinstance(source, DetachedSource):
        raise ValueError(
            f"{purpose} needs the transactions, which a loaded result, pickled rules and a "
            "transformer's itemsets_ do not keep; start from ufim.evaluate(data, result)"
        )
    raise TypeError(f"{purpose} needs the transactions in one Database, and these are partitioned")
