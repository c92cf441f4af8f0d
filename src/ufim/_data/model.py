"""What the probabilities mean: exclusive groups, uncertain transactions and counts.

A `Model` holds those three options as the user gave them, and applies them to transactions: it
finds or checks the groups, checks and keeps `existence`, and repeats each row by its count.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._data.aligned import RowMatcher, is_name
from ufim._data.groups.declared import check_groups, declared_groups
from ufim._data.groups.search import groups_in
from ufim._data.limits import check_size
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions


class Model(NamedTuple):
    """The options of `Database` with these names."""

    exclusive: Any = "auto"
    existence: Any = None
    counts: Any = None

    @property
    def columns(self) -> dict[str, Any]:
        """The options that name a column, which a reader must put in the metadata."""
        given = {"existence": self.existence, "counts": self.counts}
        return {key: value for key, value in given.items() if value is not None and is_name(value)}

    def apply(self, transactions: Transactions) -> Transactions:
        """Give this model to transactions that have just been read."""
        return self._with_rows(self._with_groups(transactions))

    def amend(self, transactions: Transactions) -> Transactions:
        """Change the model of transactions that have one. Defaults leave it as it is."""
        ungrouped = transactions._replace(relations=transactions.relations._replace(groups=()))
        return self._with_rows(transactions) if self.is_auto else self.apply(ungrouped)

    @property
    def is_auto(self) -> bool:
        """Whether the exclusive groups are to be found in the data."""
        return isinstance(self.exclusive, str) and self.exclusive == "auto"

    def _with_groups(self, transactions: Transactions) -> Transactions:
        """Add the groups that are found or given to the reader's own, such as a column's bins."""
        entries, items, known = transactions.entries, transactions.items, transactions.relations
        if len(known.parents):
            raise ValueError("give exclusive= before with_hierarchy, whose parents depend on it")
        grouped = set(chain.from_iterable(known.groups))
        if not self.is_auto:
            groups = declared_groups(self.exclusive, items)
            check_groups(entries, groups, items)
            # The caller's word comes first, and exclusive=False says that there is no group.
            taken = set(chain.from_iterable(groups))
            kept = tuple(group for group in known.groups if groups and taken.isdisjoint(group))
            return transactions._replace(relations=Relations(groups + kept, are_declared=True))
        found = groups_in(entries, len(items)) if len(grouped) < len(items) else ()
        new = tuple(group for group in found if grouped.isdisjoint(group))
        relations = Relations(known.groups + new, are_declared=bool(known.groups) and not new)
        return transactions._replace(relations=relations)

    def _with_rows(self, transactions: Transactions) -> Transactions:
        """Apply `existence`, and then `counts`, which repeats it with the rows."""
        if self.existence is not None:
            existence = RowMatcher.of(transactions).numbers("existence", self.existence)
            _refuse("existence", existence, (existence >= 0) & (existence <= 1), "from 0 to 1")
            transactions = transactions._replace(existence=existence)
        if self.counts is not None:
            counts = RowMatcher.of(transactions).numbers("counts", self.counts)
            are_whole = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
            _refuse("counts", counts, are_whole, "a whole number of at least 0")
            counts = np.minimum(counts, 2.0**63)  # so that their sum stays finite
            sizes = counts * transactions.entries.row_lengths()
            check_size(int(counts.sum()), 0, int(sizes.sum()))
            transactions = transactions.take(np.arange(len(counts)).repeat(counts.astype(np.intp)))
        return transactions


def describe_model(source: Any) -> list[str]:
    """Say in a few words each way in which the data is not plain."""
    phrases, (groups, parents, _) = [], source._relations
    if groups:
        counted = f"{len(groups):,} exclusive group{'s' * (len(groups) > 1)}"
        phrases.append(f"{counted} of {sum(map(len, groups)):,} items")
    if n_parents := len(np.unique(parents[parents >= 0])):
        phrases.append(f"a hierarchy of {n_parents:,} parent{'s' * (n_parents > 1)}")
    if source.expected_n_transactions != source.n_transactions:
        phrases.append(f"{source.expected_n_transactions:,.6g} transactions expected to exist")
    return phrases


def _refuse(option: str, values: NDArray[Any], are_good: NDArray[np.bool_], wanted: str) -> None:
    """Raise an error that names the first value that is not good, if there is one."""
    for row in np.flatnonzero(~are_good):
        value = "missing" if np.isnan(values[row]) else f"{values[row]:.15g}"
        raise ValueError(f"row {row}: {option} is {value}, and must be {wanted}")
