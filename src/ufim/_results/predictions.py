"""Apply rules to rows: the items that each row probably lacks, and that its other items suggest.

A rule with several consequents counts as one rule for each. Those that can never give the best
score are dropped, and best_rules.pyx ranks what the others give, a block of rows at a time.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ufim._base.itemset_table import ItemsetTable
from ufim._base.ragged import Codes, Floats, expand
from ufim._base.threads import Threads
from ufim._data.database import Database
from ufim._data.vectors import ItemColumns
from ufim._results import tuning
from ufim._results.best_rules import BestRules
from ufim._results.features import PrefixTree
from ufim._results.output.arrow import lists, numbers, typed_labels
from ufim._results.sets import Sets
from ufim._results.supporters import ids_of


class Predictor:
    """Rules that are prepared once, to be applied to any database that shares their labels."""

    def __init__(self, antecedents: Sets, consequents: Sets, confidences: Floats) -> None:
        self._antecedents, self._items, self._confidences = _useful_rules(
            antecedents, consequents, confidences
        )
        predicted = np.unique(self._items)
        self._n_predicted, self._labels = len(predicted), typed_labels(antecedents.items)
        visited = Sets.joined(
            self._antecedents, Sets.of_rows(antecedents.items, predicted[:, None])
        )
        self._tree = PrefixTree(visited, stages=np.append(2 * self._items, 2 * predicted + 1))
        self.used = self._tree.labels
        self.predicted = {antecedents.items[code] for code in predicted.tolist()}

    def predict(self, database: Database, k: int | None, threads: Threads) -> pa.Table:
        """Return the table that `Rules.predict` describes."""
        width = max(min(k or self._n_predicted, self._n_predicted), 1)
        confidences = self._confidences * self._tree.are_possible(database)[: len(self._items)]

        def best_of(start: int, stop: int, columns: ItemColumns) -> tuple[np.ndarray, ...]:
            best = BestRules(confidences, stop - start, width)
            columns.walk(self._tree.steps, best, threads.flags)
            rows, counts = np.arange(stop - start), np.asarray(best.counts)
            _, places = expand(rows * width, counts)
            return (start + rows).repeat(counts), *(
                np.asarray(slots).take(places) for slots in (best.rules, best.scores)
            )

        parts = self._tree.map(best_of, database, threads, tuning.PREDICTIONS_AT_ONCE // width)
        rows, rules, scores = map(np.concatenate, zip(*parts, strict=True))
        if database.existence is not None:
            scores *= database.existence[rows]
            rows, rules, scores = (column[scores > 0] for column in (rows, rules, scores))
        table = {
            "position": numbers(rows),
            "id": ids_of(database, np.arange(len(database))).take(numbers(rows)),
            "item": self._labels.take(numbers(self._items[rules])),
            "score": numbers(scores),
            "antecedents": lists(self._antecedents.at(rules), self._labels),
        }
        return pa.table(table)


def _useful_rules(
    antecedents: Sets, consequents: Sets, confidences: Floats
) -> tuple[Sets, Codes, Floats]:
    """Return the antecedent, the one consequent and the confidence of each rule that may be best.

    A → c never is, if A or A less one item predicts c with as much confidence.
    """
    table, (distinct, places) = ItemsetTable(), antecedents.distinct()
    consequents = consequents.take(slice(None))
    rule = np.arange(len(consequents)).repeat(consequents.lengths)
    sides = table.add(distinct.offsets, distinct.codes)[places][rule]
    items, confidences = consequents.codes, confidences[rule]

    # Keep the most confident rule for each pair of sides. A confidence of NaN predicts nothing.
    order = np.argsort(-confidences)[: np.count_nonzero(confidences > 0)]
    keys, firsts = np.unique((sides.astype(np.int64) << 32 | items)[order], return_index=True)
    kept = order[firsts]
    sides, items, confidences = sides[kept], items[kept], confidences[kept]

    # Look each of them up again, with each item of its antecedent left out.
    sets = Sets(antecedents.items, *table.arrays()).take(sides)
    rule = np.arange(len(sets)).repeat(sets.lengths)
    shorter = table.toggle(sides[rule], sets.codes).astype(np.int64) << 32 | items[rule]
    found = keys.searchsorted(shorter).clip(max=len(keys) - 1)
    is_beaten = (keys[found] == shorter) & (confidences[found] >= confidences[rule])
    useful = np.delete(np.arange(len(sets)), rule[is_beaten])
    return sets.take(useful), items[useful], confidences[useful]
