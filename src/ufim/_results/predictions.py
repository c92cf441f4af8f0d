"""Apply rules to rows: the items that each row probably lacks, and that its other items suggest.

A rule with several consequents counts as one rule for each. Those that can never give the best
score are dropped, and best_rules.pyx ranks what the others give, a block of rows at a time.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from ufim._base.checks import check_whole
from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import Codes, Floats
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._results import tuning
from ufim._results.best_rules import BestRules
from ufim._results.features import PrefixTree
from ufim._results.new_rows import rows_to_apply
from ufim._results.output.arrow import array_of, lists, typed_labels
from ufim._results.sets import Sets
from ufim._results.source import DetachedSource
from ufim._results.supporters import row_columns


class Predictor:
    """Rules that are prepared once, to be applied to any database that shares their labels."""

    def __init__(self, sides: Sets, confidences: Floats) -> None:
        """Take the antecedents of all the rules, followed by their consequents."""
        self._antecedents, self._items, self._confidences = _useful_rules(sides, confidences)
        labels, predicted = self._antecedents.items, np.flatnonzero(np.bincount(self._items))
        self._labels, self._predicted = typed_labels(labels), {labels[code] for code in predicted}
        visited = Sets.joined(self._antecedents, Sets.of_rows(labels, predicted[:, np.newaxis]))
        # The stages put each item straight after the antecedents of its own rules.
        self._tree = PrefixTree(visited, stages=np.append(2 * self._items, 2 * predicted + 1))

    def predict(self, data: Any, source: DetachedSource, k: int | None, n_threads: int) -> pa.Table:
        """Return the table that `Rules.predict` describes."""
        width = len(self._predicted) or 1  # the most predictions that a row gets
        width = width if k is None else min(width, check_whole("k", k))
        database = rows_to_apply(data, source, self._tree.labels, n_threads, self._predicted)
        if (existence := database.existence) is not None:  # it scales only the final scores
            database = Database._of(database._transactions._replace(existence=None))

        def best_of(share: range, walk: Any) -> tuple[np.ndarray, ...]:
            walk(best := BestRules(self._confidences, len(share), width))
            return best.predictions(share.start)

        with Threads(n_threads) as threads:
            parts = self._tree.map(best_of, database, threads, tuning.PREDICTIONS_AT_ONCE // width)
        rows, rules, scores = map(np.concatenate, zip(*parts, strict=True))
        if existence is not None:
            scores *= existence[rows]
            rows, rules, scores = (column[scores > 0] for column in (rows, rules, scores))
        items = self._labels.take(array_of(self._items[rules]))
        antecedents = lists(self._antecedents.at(rules), self._labels)
        columns = {"item": items, "score": array_of(scores), "antecedents": antecedents}
        return pa.table(row_columns(database, rows) | columns)


def _useful_rules(both_sides: Sets, confidences: Floats) -> tuple[Sets, Codes, Floats]:
    """Return the antecedent, the one consequent and the confidence of each rule that may be best.

    A → c never is, if A or A less one item predicts c with as much confidence.
    """
    # Make one rule for each consequent item, and give equal antecedents the same number.
    table, (distinct, places) = ItemsetTable(), both_sides.distinct()
    distinct = distinct.compacted()
    consequents = distinct.take(places[len(confidences) :])
    rule = np.arange(len(consequents)).repeat(consequents.lengths)
    sides = table.add(distinct.offsets, distinct.codes)[places][rule]

    # A key holds an antecedent's number and an item. Keep the highest confidence of each key. One
    # of NaN predicts nothing.
    keys, pairs = np.unique(sides.astype(np.int64) << 32 | consequents.codes, return_inverse=True)
    best = np.zeros(len(keys))
    np.maximum.at(best, pairs, np.nan_to_num(confidences)[rule])
    sides, items = (keys >> 32).astype(np.int32), keys.astype(np.int32)

    # Look each of them up again, with each item of its antecedent left out.
    sets = Sets(distinct.items, *table.arrays()).take(sides)
    rule = np.arange(len(sets)).repeat(sets.lengths)
    shorter = table.toggle(sides[rule], sets.codes).astype(np.int64) << 32 | items[rule]
    found = keys.searchsorted(shorter).clip(max=len(keys) - 1)
    is_beaten = (keys[found] == shorter) & (best[found] >= best[rule])
    best[rule[is_beaten]] = 0
    useful = np.flatnonzero(best)
    return sets.take(useful), items[useful], best[useful]
