"""What strata, clusters and outcomes mean.

A `RowMatcher` has already put their values in the transactions' order. Here strata and clusters
become numbers from 0, and an outcome becomes numbers or classes.
"""

from collections.abc import Hashable, Iterator
from itertools import compress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ufim._base.ragged import NO_CODES, Codes, Floats
from ufim._data.aligned import is_name
from ufim._data.labels import listed, native, shown
from ufim._data.source import Source

# Each class of an outcome takes a search, so identifiers must not pass for classes.
_FEW_CLASSES = 12  # so many are taken even if they are small; more whole numbers are amounts
_LEAST_MEAN_CLASS = 5  # transactions
_MOST_CLASSES = 10_000


class Strata(NamedTuple):
    """Groups of transactions: strata, within which chance is reckoned, or clusters."""

    codes: Codes  # each transaction's, from 0
    n_groups: int
    names: tuple[Any, ...] | None = None  # the columns that they came from


class Outcome(NamedTuple):
    """What a contrast explains: numbers, or else each transaction's place in `groups`.

    A transaction without an outcome has NaN.
    """

    values: Floats
    groups: list[str] | None
    name: Hashable | None
    item: Codes = NO_CODES  # the item that it is, if it is one

    @property
    def is_known(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values))

    def each(self) -> Iterator[tuple[str | None, Floats]]:
        """Yield the outcome's numbers, or each group in turn with its own 0s and 1s."""
        if self.groups is None:
            yield None, self.values
        for place, group in enumerate(self.groups or ()):
            yield group, np.where(self.is_known, self.values == place, np.nan)


def groups_of(source: Any, option: str, given: Any) -> Strata:
    """Read groups of transactions: a vector, a table of vectors, or one or more columns' names."""
    names = column_names(given) or None
    if names:
        columns = [_column(source, option, name) for name in names]
    else:
        columns = source._row_matcher().vectors(option, given)
    # Number the combinations of values, a column at a time.
    codes, n_groups = np.zeros(source.n_transactions, np.int64), 1
    for column in columns:
        distinct, more = _numbered(column)
        if (more < 0).any():
            raise ValueError(f"{option} has no value in row {more.argmin()}")
        codes, n_groups = codes * len(distinct) + more, n_groups * len(distinct)
        if n_groups > len(distinct):  # not every combination of values occurs
            used, codes = np.unique(codes, return_inverse=True)
            n_groups = len(used)
    return Strata(codes.astype(np.int32), max(n_groups, 1), names)


def strata_of(source: Any, given: Any) -> Strata | None:
    """Read `strata`."""
    if given is None:
        return None
    strata = groups_of(source, "strata", given)
    if strata.n_groups == len(strata.codes) > 1:
        raise ValueError(
            "strata gives every transaction a stratum of its own, where nothing can differ from "
            "chance; group the values, as pandas.qcut does"
        )
    return strata


def column_names(given: Any) -> tuple[Any, ...]:
    """Return the columns that an option names, or none if it is a vector.

    Distinct texts are names, since as a vector they would set every row apart.
    """
    if is_name(given):
        return (given,)
    is_text = isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)
    return tuple(given) if is_text and len(set(given)) == len(given) else ()


def columns_of_conditions(source: Source) -> np.ndarray | None:
    """Return a number for each item's column, if the data was read as conditions."""
    if source.layout is None or source.layout.format != "conditions":
        return None
    from ufim._data.tables.attributes import columns_of_items

    columns = columns_of_items(source.layout)
    return _numbered(np.fromiter((columns.get(item, item) for item in source.items), object))[1]


def outcome_of(source: Source, given: Any) -> Outcome:
    """Read `outcome`: a vector of bools, numbers or text, an item, or a column's name."""
    is_label = is_name(given) or (isinstance(given, tuple) and given in source.items)
    name = given if is_label else None
    item = NO_CODES
    if not is_label:
        values = source._row_matcher().vector("outcome", given)
    elif name in source.items:
        if name in source._row_matcher().columns:
            raise ValueError(f"outcome: {shown(name)} is an item and a column; give its values")
        item = source.codes([name])
        values = source._probabilities(name)
    else:
        values = _column(source, "outcome", name)
    what = "outcome" if name is None else f"the outcome {shown(name)}"
    values, groups = _numbers_or_classes(what, values)
    known = values[~np.isnan(values)]
    if len(values) and not len(known):
        raise ValueError(f"{what} has no value in any row")
    if (known == known[:1]).all():
        raise ValueError(f"{what} never varies, so no itemset can raise it")
    is_key = is_label and source._row_matcher().key == (name,)
    n_rows, n_classes = len(known), len(np.unique(known)) if is_key else len(groups or ())
    most = min(max(_FEW_CLASSES, n_rows // _LEAST_MEAN_CLASS), _MOST_CLASSES)
    if n_classes > most or n_classes == n_rows > 2:  # so they can only be names of rows
        raise ValueError(
            f"{what} has {n_classes:,} different values in {n_rows:,} transactions, as an "
            "identifier would, and each would take a search; group the values, or give bools "
            "that mark the ones to explain"
        )
    return Outcome(values, groups, name, item)


def _numbers_or_classes(what: str, values: np.ndarray) -> tuple[np.ndarray, list[str] | None]:
    """Return numbers and None, or each value's place among the sorted classes and their names."""
    if values.dtype.kind not in "biuf":
        distinct, places = _numbered(values)
        if all(isinstance(value, str) for value in distinct):
            texts, ranks = np.unique(np.array(distinct, object), return_inverse=True)
            return np.append(ranks, np.nan)[places], list(map(str, texts))
        if values.dtype.kind in "mM" or not all(isinstance(v, Number | np.bool_) for v in distinct):
            raise TypeError(
                f"{what} must be all text, or all bools or numbers, not {listed(distinct)}"
            )
        values = np.array([*distinct, np.nan], np.float64)[places]
    values = values.astype(np.float64)
    if np.isinf(values).any():
        raise ValueError(f"{what} is infinite in row {np.isinf(values).argmax()}")
    if ((values < 0) | (values > 1)).any() and not (values % 1 > 0).any():
        classes, places = _numbered(values)
        if len(classes) <= _FEW_CLASSES:
            return np.where(places < 0, np.nan, places), [str(int(number)) for number in classes]
    return values, None


def _numbered(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values, and each value's place among them, or -1 if it is missing."""
    if values.dtype == object:
        places: dict[Any, int] = {}
        hashable = (tuple(value) if isinstance(value, list) else value for value in values)
        codes = np.array([places.setdefault(value, len(places)) for value in hashable], np.intp)
        distinct = list(places)
        # NaN and NaT differ from themselves, and pandas.NA does not know.
        is_known = np.array([v is not None and native(v == v) is True for v in distinct], bool)
    else:
        unique, codes = np.unique(values, return_inverse=True)
        distinct, is_known = list(unique), unique == unique
    new_places = np.where(is_known, np.cumsum(is_known) - 1, -1)
    return list(compress(distinct, is_known)), new_places[codes]


def _column(source: Source, option: str, name: Any) -> np.ndarray:
    """Return the column of this name, or else say what the name is and which columns there are."""
    matcher = source._row_matcher()
    if matcher.has_column(name):
        return matcher.vector(option, name)
    if name in source.items:
        raise ValueError(
            f"{option}: {shown(name)} is an item, not a metadata column; "
            f"give db.probabilities([{shown(name)}]), and exclude the item"
        )
    kind = "item or metadata column" if option == "outcome" else "metadata column"
    layout = source.layout
    of_conditions = layout.item or () if layout and layout.format == "conditions" else ()
    names = listed([*matcher.columns, *of_conditions]) or "none"
    raise ValueError(f"{option}: there is no {kind} {shown(name)}; the columns are {names}")
