"""The rows that iterating over a result gives."""

from collections.abc import Hashable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from ufim._results.output.escaping import is_p_value, short_repr, shown_p_value

Column = TypeVar("Column")
Labels = Iterable[Hashable] | Hashable  # an itemset as a user gives it: see `labels_of`


class AddedColumns(Generic[Column]):
    """Tells a type checker of the columns that an analysis may add to a result and its rows."""

    # Of findings, and from `significance`.
    group: Column
    rate: Column
    other_rate: Column
    mean: Column
    other_mean: Column
    lift_low: Column
    lift_high: Column
    p_value: Column
    adjusted_p_value: Column
    # Of rules that were found with `tau`.
    probability: Column
    # From `validate` and `estimate`.
    low: Column
    high: Column
    held: Column
    true_count: Column
    true_count_low: Column
    true_count_high: Column
    true_lift: Column
    true_lift_low: Column
    true_lift_high: Column
    true_confidence: Column
    true_confidence_low: Column
    true_confidence_high: Column
    true_mean: Column
    true_mean_low: Column
    true_mean_high: Column
    true_rate: Column
    true_rate_low: Column
    true_rate_high: Column


class _WithMoreColumns(AddedColumns[Any]):
    """A named tuple whose further columns are attributes only, as in `os.stat_result`.

    So a row unpacks in the same way whichever columns an analysis has added.
    """

    def _asdict(self) -> dict[str, Any]:
        return {**super()._asdict(), **vars(self)}  # type: ignore[misc]

    def __repr__(self) -> str:
        fields = []
        for name, value in self._asdict().items():
            text = short_repr(value)
            fields.append(f"{name}={shown_p_value(value, text) if is_p_value(name) else text}")
        return f"{type(self).__name__}({', '.join(fields)})"


class _ItemsetFields(NamedTuple):
    items: tuple[Any, ...]
    expected_support: float
    variance: float
    probabilistic_support: int | Any  # or None, as the columns of `Itemsets` may be
    frequentness: float | Any


class Itemset(_WithMoreColumns, _ItemsetFields):
    """One row of `Itemsets`; `items` is a tuple of the data's own labels.

    It is a named tuple of five fields. `support` and any added columns are attributes too.
    """

    support: float
    leverage: float
    lift: float


class _RuleFields(NamedTuple):
    antecedents: tuple[Any, ...]
    consequents: tuple[Any, ...]
    antecedent_support: float
    consequent_support: float
    support: float
    confidence: float
    lift: float
    representativity: float
    leverage: float
    conviction: float
    zhangs_metric: float
    jaccard: float
    certainty: float
    kulczynski: float


class Rule(_WithMoreColumns, _RuleFields):
    """One row of `Rules`; `antecedents` and `consequents` are tuples of the data's own labels.

    It is a named tuple of mlxtend's columns. Any added columns are attributes too.
    """


def labels_of(itemset: Any) -> tuple[Any, ...]:
    """Return the labels of a row, of a collection, or of one label given alone."""
    if isinstance(itemset, Itemset):
        return itemset.items
    if isinstance(itemset, Rule):
        return itemset.antecedents + itemset.consequents
    if isinstance(itemset, str | bytes) or not isinstance(itemset, Iterable):
        return (itemset,)
    return tuple(itemset)
