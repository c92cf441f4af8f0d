"""Labelled transactions, as `validate` and `estimate` take them.

`read_truth` brings them under the labels and the hierarchy of the scores. `labelled_rows` finds
which of the scores' transactions they are, and `check_random` refuses a biased choice of them.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._analysis.given_itemsets import used_labels
from ufim._analysis.variables import Outcome
from ufim._base.ragged import Floats
from ufim._base.tolerances import TIE
from ufim._data.database import Database, as_database
from ufim._data.entries import DenseEntries, Entries
from ufim._data.labels import ids_as_objects, listed, shown
from ufim._data.selection import positions_of
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import column_names
from ufim._results.rules import Rules

_FALSE_REFUSALS = 1e-6  # the most probability that a random sample is taken for a biased one
_COMPARED = "the score of", "4p(1 - p), the doubt about"
# A sample may well have no empty transaction where it should have so many. A long table is
# doubted sooner, since it has no way to show them.
_FEW_EMPTY, _FEW_EMPTY_IF_LONG = -math.log(_FALSE_REFUSALS), 3


def read_truth(
    truth: Any, found: Itemsets | Rules, more_codes: Iterable[int], n_threads: int
) -> tuple[Database, list[Any]]:
    """Return the truth with the items of `found` and any more, and those of them that it lacked.

    Those are added as items that never occur. For a parent, the leaves under it are listed.
    """
    source: Any = found.source
    known = _as_database(truth, source, n_threads)
    _check_certain(known)
    has_labels = isinstance(truth, Database) or hasattr(truth, "columns")
    is_bare_matrix = len(getattr(truth, "shape", ())) == 2 and not has_labels
    needed = used_labels(found.itemsets) + [source.items[code] for code in more_codes]
    hierarchy = source._relations.hierarchy(source.items)
    parents = set(hierarchy.values())
    leaves = tuple(item for item in source.items if item not in parents)
    shares_no_label = set(known.items).isdisjoint(source.items)
    if known.items == tuple(range(len(leaves))) and (is_bare_matrix or shares_no_label):
        known = Database._of(known._transactions._replace(items=leaves))
    elif shares_no_label and known.items and leaves:
        raise ValueError(
            f"truth has the items {listed(known.items)}, and the scores have {listed(leaves)}; "
            "give both the same labels"
        )
    labels = set(known.items)
    lacks_parents = not parents.intersection(needed) <= labels
    missing = [item for item in (leaves if lacks_parents else needed) if item not in labels]
    if is_bare_matrix and (missing or len(labels) < len(leaves)):  # nothing tells which it lacks
        raise ValueError(f"truth has {len(labels):,} columns, but the scores have {len(leaves):,}")
    if missing:
        known = Database._of(known._transactions.among((*known.items, *missing)))
    wanted = set(needed) - labels
    lacking = [item for item in missing if wanted.intersection(_lineage(item, hierarchy))]
    return known.with_hierarchy(hierarchy) if lacks_parents else known, lacking


def notes_on(lacking: list[Any]) -> tuple[str, ...]:
    """Return what a title says of the items that the truth lacks."""
    return (f"The truth never has {listed(lacking)}.",) if lacking else ()


def _lineage(item: Any, hierarchy: dict[Any, Any]) -> list[Any]:
    """Return an item and its ancestors."""
    return [item, *_lineage(hierarchy[item], hierarchy)] if item in hierarchy else [item]


def _as_database(truth: Any, source: Any, n_threads: int) -> Database:
    """Read the truth. Of a frame with the scores' columns of ids and items, only those count."""
    names, key = column_names(truth), source.layout and source.layout.transaction
    labels = set(source.items)
    items = [name for name in names if name in labels]
    index_names = getattr(getattr(truth, "index", None), "names", ())
    try:
        if items and key and set(key) <= {*names, *index_names} and hasattr(truth, "columns"):
            return Database(truth, format="wide", transaction=key, item=items)
        return as_database(truth, n_threads)
    except ValueError as error:
        error.add_note("This is about truth. To give it options, pass ufim.Database(truth, ...).")
        raise


def _check_certain(known: Database) -> None:
    """Raise unless every probability is 0 or 1."""
    if len(doubtful := (known.data != 1).nonzero()[0]):
        row = np.searchsorted(known.indptr, doubtful[0], "right") - 1
        raise ValueError(
            f"truth must be 0 or 1, but row {row} has {known.data[doubtful[0]]:g} for "
            f"{shown(known.items[known.indices[doubtful[0]]])}"
        )
    if known.existence is not None and (known.existence % 1).any():
        raise ValueError("truth must be 0 or 1, but its existence is not")


def labelled_rows(scores: Database, known: Database, rows: Any) -> NDArray[np.intp]:
    """Return the position among the scores of each of the truth's transactions."""
    if not len(known):
        raise ValueError("truth has no transactions")
    labelled = known.transaction_ids
    is_index = not (known.layout and known.layout.transaction)
    if labelled is not None and is_index and np.array_equal(labelled, np.arange(len(known))):
        labelled = None  # a frame's default index does not say which rows these are
    if rows is not None:
        positions = _chosen(scores, rows, len(known), labelled)
    elif labelled is not None and (is_index or scores.transaction_ids is not None):
        ids = np.arange(len(scores)) if scores.transaction_ids is None else scores.transaction_ids
        positions = _matched(ids, labelled)
    elif len(known) == len(scores) and not _are_shuffled_numbers(scores.transaction_ids):
        positions = np.arange(len(scores))
    else:
        raise ValueError(
            f"truth has {len(known):,} of the {len(scores):,} transactions, and "
            f"{'it has' if labelled is None else 'the scores have'} no ids to match them by; "
            "give their positions as rows="
        )
    if rows is None and len(known) < len(scores):
        _check_empty_ones(scores, known)
    return positions


def _are_shuffled_numbers(ids: NDArray[Any] | None) -> bool:
    """Say whether ids are row numbers out of order, which the truth may or may not follow."""
    if ids is None or ids.dtype.kind not in "iu":
        return False
    return (ids.min(), ids.max()) == (0, len(ids) - 1) and bool((np.diff(ids) < 0).any())


def _chosen(
    scores: Database, rows: Any, n_labelled: int, labelled: NDArray[Any] | None
) -> NDArray[np.intp]:
    """Return the positions that `rows` selects, unless the truth's ids contradict them."""
    positions = positions_of(rows, scores._transactions)
    if len(positions) != n_labelled:
        raise ValueError(
            f"rows selects {len(positions):,} transactions, but truth has {n_labelled:,}"
        )
    distinct, n_times = np.unique(positions, return_counts=True)
    if len(distinct) < n_labelled:
        raise ValueError(f"rows has the row {distinct[n_times.argmax()]} twice; give each once")
    if scores.transaction_ids is not None and labelled is not None:
        chosen = scores.transaction_ids[positions].tolist()
        if chosen != labelled.tolist() and set(chosen) == set(labelled.tolist()):
            raise ValueError("rows is in another order than the truth's ids; leave it out")
    return positions


def _matched(ids: NDArray[Any], labelled: NDArray[Any]) -> NDArray[np.intp]:
    """Return the position of each labelled id among all the ids."""
    wanted = ids_as_objects(labelled).tolist()
    place_of = dict(zip(wanted, range(len(wanted)), strict=True))
    if len(place_of) < len(wanted):
        raise ValueError(f"truth has the id {shown(Counter(wanted).most_common(1)[0][0])} twice")
    places = np.fromiter(map(place_of.get, ids_as_objects(ids), repeat(-1)), np.intp, len(ids))
    positions = (places >= 0).nonzero()[0]
    n_matches = np.bincount(places[positions], minlength=len(wanted))
    if not n_matches.all():
        matched = f"only {np.count_nonzero(n_matches):,}" if n_matches.any() else "no rows with any"
        raise ValueError(
            f"truth matches {matched} of its {len(wanted):,} ids. The scores lack "
            f"{listed(list(labelled[n_matches == 0]))}, and have {listed(list(ids[:100]))}; "
            "give both the same ids, or give rows="
        )
    if n_matches.max() > 1:
        raise ValueError(
            f"the scores have the id {shown(wanted[n_matches.argmax()])} more than once; "
            "give the labelled transactions' positions as rows="
        )
    return positions[np.argsort(places[positions])]


def _check_empty_ones(scores: Database, known: Database) -> None:
    """Raise if the labelled transactions that hold no item seem to have been left out."""
    lengths, is_long = np.diff(known.indptr), known.layout and known.layout.format == "long"
    is_one_hot = not is_long and known.n_items > 1 and lengths.max() == 1  # each has one class
    if is_one_hot or not lengths.all():
        return
    owners = np.arange(len(scores)).repeat(np.diff(scores.indptr))
    is_empty = np.ones(len(scores))  # the probability of that, by the scores
    if scores.exclusive:
        np.subtract.at(is_empty, owners, scores.data)
    else:
        np.multiply.at(is_empty, owners, 1 - scores.data)
    expected = is_empty.clip(0).mean() * len(known)
    if expected > (_FEW_EMPTY_IF_LONG if is_long else _FEW_EMPTY):
        raise ValueError(
            f"every transaction in truth holds an item, but the scores expect {expected:,.0f} that "
            "hold none. Keep those in the sample; a long table needs all the labelled ids, as in "
            "`Database(truth, transactions=ids)`. If none is empty, give their positions as rows="
        )


def check_random(scores: Database, positions: NDArray[np.intp], outcome: Outcome | None) -> None:
    """Raise if the labelled rows differ from all rows by far more than chance allows.

    It compares the means of values from 0 to 1: each item's score, how unsure that score is, the
    existence, and whether the outcome is above its mean.
    """
    columns: dict[str, Any] = {} if scores.existence is None else {"existence": scores.existence}
    for group, values in outcome.each() if outcome else ():
        columns[f"a high outcome{f' ({group})' if group else ''}"] = values > np.nanmean(values)
    entries = scores._transactions.entries
    others = np.reshape([*columns.values()], (-1, len(scores)))
    p, unsure = _item_means(entries, scores.n_items)
    sample_p, sample_unsure = _item_means(entries.take(positions), scores.n_items)
    overall = np.concatenate([p, 4 * unsure, others.mean(axis=1)])
    sampled = np.concatenate([sample_p, 4 * sample_unsure, others[:, positions].mean(axis=1)])
    variances = overall * (1 - overall)  # at most
    variances[: len(p)] -= unsure
    # Bernstein's bound holds for any scores, and for sampling without replacement.
    gaps = abs(sampled - overall)
    evidence = len(positions) * gaps**2 / (2 * variances + 2 * gaps / 3 + TIE)
    if evidence.max(initial=0) > math.log(2 * (len(evidence) + 1) / _FALSE_REFUSALS):
        names = [f"{what} {shown(item)}" for what in _COMPARED for item in scores.items]
        worst = evidence.argmax()
        raise ValueError(
            f"truth is plainly no random sample: {[*names, *columns][worst]} averages "
            f"{sampled[worst]:.3g} in its rows, and {overall[worst]:.3g} in all. Label rows that "
            "are drawn at random, whatever their scores, and keep those that hold no item"
        )


def _item_means(entries: Entries, n_items: int) -> Floats:
    """Return two rows: each item's mean of p, and of p(1 - p)."""
    if isinstance(entries, DenseEntries):
        p = entries.columns
        sums = [p.sum(axis=1, dtype=np.float64), np.einsum("ij,ij->i", p, p, dtype=np.float64)]
    else:
        sums = [np.bincount(entries.indices, p, n_items) for p in (entries.data, entries.data**2)]
    return np.array([sums[0], np.maximum(sums[0] - sums[1], 0)]) / entries.n_rows
