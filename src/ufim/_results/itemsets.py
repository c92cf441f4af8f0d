"""`Itemsets`, the result of mining: a column of sets, and a column for each of their supports."""

from functools import cached_property
from typing import Any

import numpy as np

from ufim._base.itemset_table import ItemsetTable
from ufim._results.heading import Heading
from ufim._results.output.escaping import short_repr
from ufim._results.result import Result, frozen
from ufim._results.row import Itemset, Labels, labels_of
from ufim._results.sets import Sets

_THRESHOLDS = "top_k", "min_support", "min_count", "tau", "measure"
_SETTINGS = *_THRESHOLDS, "min_len", "max_len", "include", "exclude"  # that a title may show


class Itemsets(Result[Itemset]):
    """Itemsets and their supports, as the miners return them.

    Iterating gives an `Itemset` for each row. Indexing takes a position, a slice, a mask, a list
    of positions, a column's name, or a set or tuple of labels to look up.

    Attributes
    ----------
    itemsets : Sets
        The items of each row.
    expected_support, variance : ndarray of float64
        The mean and variance of each itemset's support, in transactions.
    probabilistic_support : ndarray of int64 or None
        The largest count that the support reaches with probability `tau` or more. None under
        ``measure="expected"``.
    frequentness : ndarray of float64 or None
        The probability that the support reaches `min_count`. None under ``measure="expected"``,
        and from `evaluate` without a threshold.
    parameters : dict
        The options in force.
    source : Database
        The data that was mined.
    offsets, codes : ndarray
        Row i holds ``codes[offsets[i]:offsets[i + 1]]``, ascending positions in ``source.items``.
    columns : dict of ndarray
        The four numeric columns above, less those that are None, and any that an analysis such
        as `surprising` has added. Each is an attribute too.
    """

    _row_type = Itemset
    _tuple_names = _usually_shown = ("itemsets", *Itemset._fields[1:])
    _set_names = ("itemsets",)
    _usual_names = ("itemsets", "support", *Itemset._fields[1:])

    expected_support: np.ndarray
    variance: np.ndarray
    # These may be None. `Any` stands for that, so that a caller who knows better need not check.
    probabilistic_support: np.ndarray | Any = None
    frequentness: np.ndarray | Any = None
    # Of findings, and from `significance`.
    leverage: np.ndarray
    lift: np.ndarray

    def __init__(
        self, source: Any, offsets: np.ndarray, codes: np.ndarray, *args: Any, **kwargs: Any
    ) -> None:
        """Hold the sets. The other arguments are those of `Result`."""
        super().__init__(source, *args, **kwargs)
        self.offsets, self.codes = frozen(offsets), frozen(codes)
        self.itemsets = Sets(source.items, self.offsets, self.codes)

    @property
    def support(self) -> np.ndarray:
        """The expected support as a fraction of the transactions, as mlxtend means it."""
        return self.expected_support / (self.source.expected_n_transactions or 1)

    def _select(self, key: Any) -> Any:
        if not isinstance(key, set | frozenset | tuple):
            return super()._select(key)
        if (found := self.get(key)) is None:
            raise KeyError(key)
        return found

    def __contains__(self, itemset: Labels) -> bool:
        return self.get(itemset) is not None

    def get(self, itemset: Labels) -> Itemset | None:
        """Return the row that has these items, in any order, or None.

        Parameters
        ----------
        itemset : iterable of labels, or one label
        """
        code_of, table, row_of = self._index
        codes = {code_of.get(label, -1) for label in labels_of(itemset)}
        number = table.find_rows(np.array([sorted(codes)], np.int32))[0]
        return None if number < 0 else self[row_of[number]]

    @cached_property
    def _index(self) -> tuple[dict[Any, int], ItemsetTable, np.ndarray]:
        """Each label's code, a table that numbers the sets, and each number's first row."""
        table = ItemsetTable()
        row_of = first_arrivals(table.add(self.offsets, self.codes))
        return {label: code for code, label in enumerate(self.source.items)}, table, row_of

    def _sets_at(self, selection: slice | np.ndarray) -> tuple[Any, ...]:
        sets = self.itemsets.take(selection)
        return sets.offsets, sets.codes

    @property
    def _ranking(self) -> str:
        return "expected_support" if self.probabilistic_support is None else "probabilistic_support"

    def _usual_heading(self) -> Heading:
        parameters = self.parameters
        is_finding = parameters.get("analysis") in ("surprising", "contrast")
        goes_without_saying = {
            "tau": self.probabilistic_support is None,
            "measure": is_finding or parameters.get("measure") == "probabilistic",
            "min_len": parameters.get("min_len") == 1,
        }
        settings = tuple(name for name in _SETTINGS if not goes_without_saying.get(name))
        noun = f"{parameters.get('target') or ''} itemset".strip()
        notes = []
        if "strongest" in parameters:
            (label, support), measure = parameters["strongest"], self._ranking.replace("_", " ")
            notes.append(f"The strongest item, {short_repr(label)}, has {measure} {support:.10g}.")
        if parameters.get("emptied_by_exclusive"):
            cause = "Only items that exclude each other would reach the threshold together"
            notes.append(f"{cause}; exclusive=False takes them to be independent.")
        return Heading(noun, settings, tuple(notes))


def first_arrivals(numbers: np.ndarray, n_known: int = 0) -> np.ndarray:
    """Return the positions at which the numbers from `n_known` on first occur.

    They come from an `ItemsetTable`, which gives each new set the next number. So a set is new
    exactly where the running maximum rises.
    """
    highest = np.maximum(np.maximum.accumulate(numbers), n_known - 1)
    return np.flatnonzero(np.diff(highest, prepend=n_known - 1))
