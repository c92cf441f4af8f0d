"""What strata and outcomes mean.

A `RowMatcher` has already put their values in the transactions' order. Here strata become numbers
from 0, and an outcome becomes probabilities or classes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes
from ufim._data.aligned import is_name
from ufim._data.labels import listed, native, shown
from ufim._data.source import Source

# Each class of an outcome takes a search, so identifiers must not pass for classes.
_FEW_CLASSES = 12  # so many are taken even if they are small
_LEAST_MEAN_CLASS = 5  # transactions
_MOST_CLASSES = 10_000


class Strata(NamedTuple):
    """The groups of transactions within which chance is reckoned."""

    codes: NDArray[np.int32]  # each transaction's, from 0
    n_strata: int
    names: tuple[Any, ...] | None  # the columns that they came from


class Outcome(NamedTuple):
    """What a contrast explains: probabilities, or else each transaction's place in `groups`."""

    values: NDArray[Any]
    groups: list[str] | None
    name: Hashable | None
    item: Codes = NO_CODES  # the item that it is, if it is one

    def each(self) -> Iterator[tuple[str | None, NDArray[np.float64]]]:
        """Yield the outcome's probabilities, or each group in turn with its own."""
        if self.groups is None:
            yield None, self.values
        for place, group in enumerate(self.groups or ()):
            yield group, (self.values == place).astype(np.float64)


def strata_of(source: Any, given: Any) -> Strata | None:
    """Read `strata`: a vector, a table of vectors, a column's name or a list of names."""
    if given is None:
        return None
    names = (given,) if is_name(given) else None
    if _are_names(given):
        names = tuple(given)
    if names:
        columns = [_column(source, "strata", name) for name in names]
    else:
        columns = source._row_matcher().vectors("strata", given)
    # Number the combinations of values, a column at a time.
    codes, n_strata = np.zeros(source.n_transactions, np.int64), 1
    for column in columns:
        distinct, more = _numbered("strata", column)
        codes, n_strata = codes * len(distinct) + more, n_strata * len(distinct)
        if n_strata > len(distinct):  # not every combination of values occurs
            used, codes = np.unique(codes, return_inverse=True)
            n_strata = len(used)
    if n_strata == len(codes) > 1:
        raise ValueError(
            "strata gives every transaction a stratum of its own, where nothing can differ from "
            "chance; group the values, as pandas.qcut does"
        )
    return Strata(codes.astype(np.int32), max(n_strata, 1), names)


def strata_parameters(strata: Strata | None) -> dict[str, Any]:
    """Return the parameters that tell a result's reader of the strata."""
    return {"strata": strata and strata.names, "n_strata": strata and strata.n_strata}


def outcome_of(source: Source, given: Any) -> Outcome:
    """Read `outcome`: a vector of bools, probabilities or text, an item, or a column's name."""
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
    # In a named column, whole numbers that are no probabilities can only be classes.
    if name is not None and _are_classes(values):
        classes, values = np.unique(values, return_inverse=True)
        groups: list[str] | None = [str(int(number)) for number in classes]
    else:
        values, groups = _probabilities_or_texts(what, values)
    if (values == values[:1]).all():
        raise ValueError(f"{what} never varies, so no itemset can raise it")
    _refuse_identifiers(what, len(groups or ()), len(values))
    return Outcome(values, groups, name, item)


def _refuse_identifiers(what: str, n_classes: int, n_rows: int) -> None:
    """Raise if there are so many classes that they can only be names of rows."""
    most = min(max(_FEW_CLASSES, n_rows // _LEAST_MEAN_CLASS), _MOST_CLASSES)
    if n_classes > most or n_classes == n_rows > 2:
        raise ValueError(
            f"{what} has {n_classes:,} different values in {n_rows:,} transactions, as an "
            "identifier would, and each would take a search; group the values, or give bools "
            "that mark the ones to explain"
        )


def _are_classes(values: NDArray[Any]) -> bool:
    """Return whether these are whole numbers, and not only 0 and 1."""
    are_whole = values.dtype.kind in "iuf" and np.isfinite(values).all() and not (values % 1).any()
    return bool(are_whole and ((values < 0) | (values > 1)).any())


def _probabilities_or_texts(
    what: str, values: NDArray[Any]
) -> tuple[NDArray[Any], list[str] | None]:
    """Return probabilities and None, or each value's place among the sorted texts and those."""
    if values.dtype.kind not in "biuf":
        distinct, places = _numbered(what, values)
        if all(isinstance(value, str) for value in distinct):
            texts, ranks = np.unique(np.array(distinct, object), return_inverse=True)
            return ranks[places], list(map(str, texts))
        if not all(isinstance(value, Number | np.bool_) for value in distinct):
            raise TypeError(
                f"{what} must be all text, or all bools or probabilities, not {listed(distinct)}"
            )
    values = values.astype(np.float64)
    are_good = (values >= 0) & (values <= 1)
    if not are_good.all():
        raise ValueError(
            f"{what} is {values[are_good.argmin()]:g} in row {are_good.argmin()}, which is not a "
            "bool or a probability; to compare classes, give text or name a column of integers"
        )
    return values, None


def _are_names(given: Any) -> bool:
    """Return whether this lists distinct texts, which as a vector would set every row apart."""
    is_text = isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)
    return is_text and 0 < len(set(given)) == len(given)


def _numbered(what: str, values: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """Return the distinct values, and each value's place among them."""
    if values.dtype == object:
        places: dict[Any, int] = {}
        hashable = (tuple(value) if isinstance(value, list) else value for value in values)
        codes = np.array([places.setdefault(value, len(places)) for value in hashable], np.intp)
        distinct = list(places)
    else:
        unique, codes = np.unique(values, return_inverse=True)
        distinct = list(unique)
    for place, value in enumerate(distinct):
        # NaN and NaT differ from themselves, and pandas.NA does not know.
        if value is None or native(value == value) is not True:
            raise ValueError(f"{what} has no value in row {(codes == place).argmax()}")
    return distinct, codes


def _column(source: Source, option: str, name: Any) -> NDArray[Any]:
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
    names = listed(list(matcher.columns)) or "none"
    raise ValueError(f"{option}: there is no {kind} {shown(name)}; the columns are {names}")
