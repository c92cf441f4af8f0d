"""Strata and outcomes: one value for each transaction, from a vector or from a column's name."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import NO_CODES, Codes
from ufim._data.aligned import by_transaction
from ufim._data.database import Database
from ufim._data.labels import listed, native, shown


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
        """The outcome's probabilities, or each group in turn with its own."""
        if self.groups is None:
            yield None, self.values
        for place, group in enumerate(self.groups or ()):
            yield group, (self.values == place).astype(np.float64)


def strata_of(source: Any, given: Any) -> Strata | None:
    """Read `strata`: a vector, a table of vectors, a column's name or a list of names."""
    if given is None:
        return None
    names = None
    if _is_name(given) or _are_names(given):
        names = (given,) if _is_name(given) else tuple(given)
        columns = [_column(source, "strata", name) for name in names]
    elif len(getattr(given, "shape", ())) == 2:
        table = np.asarray(_aligned(source, "strata", given))
        columns = [_vector(source, "strata", column) for column in table.T]
    else:
        columns = [_vector(source, "strata", given)]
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
    """What a result says of them."""
    return {"strata": strata and strata.names, "n_strata": strata and strata.n_strata}


def outcome_of(source: Any, given: Any) -> Outcome:
    """Read `outcome`: a vector of bools, probabilities or text, an item, or a column's name."""
    is_label = _is_name(given) or (isinstance(given, tuple) and given in source.items)
    name, item = given if is_label else None, NO_CODES
    if not is_label:
        values = _vector(source, "outcome", given)
    elif name in source.items:
        if name in source._column_names():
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
    return Outcome(values, groups, name, item)


def _are_classes(values: NDArray[Any]) -> bool:
    are_whole = values.dtype.kind in "iuf" and np.isfinite(values).all() and not (values % 1).any()
    return bool(are_whole and ((values < 0) | (values > 1)).any())


def _probabilities_or_texts(
    what: str, values: NDArray[Any]
) -> tuple[NDArray[Any], list[str] | None]:
    """Probabilities and None, or else each value's place among the texts, and those in order."""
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
    if not (are_good := (values >= 0) & (values <= 1)).all():
        raise ValueError(
            f"{what} is {values[are_good.argmin()]:g} in row {are_good.argmin()}, which is not a "
            "bool or a probability; to compare classes, give text or name a column of integers"
        )
    return values, None


def _is_name(given: Any) -> bool:
    is_array = isinstance(given, Iterable) or getattr(given, "shape", ()) != ()
    return isinstance(given, str | bytes) or not is_array


def _are_names(given: Any) -> bool:
    """Distinct texts are names: as a vector they would leave each transaction alone."""
    is_text = isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)
    return is_text and 0 < len(set(given)) == len(given)


def _aligned(source: Any, option: str, given: Any) -> Any:
    return by_transaction(option, given, lambda: getattr(source, "transaction_ids", None))


def _vector(source: Any, option: str, given: Any) -> NDArray[Any]:
    given = _aligned(source, option, given)
    values = np.asarray(given) if hasattr(given, "__array__") else np.fromiter(given, object)
    if values.shape != (source.n_transactions,):
        found = f"{len(values):,} values" if values.ndim == 1 else f"the shape {values.shape}"
        raise ValueError(
            f"{option} needs one value for each of the {source.n_transactions:,} transactions, "
            f"but has {found}"
        )
    return values


def _numbered(what: str, values: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values, and each value's place among them."""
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


def _column(source: Any, option: str, name: Any) -> NDArray[Any]:
    if name not in (names := source._column_names()):
        if isinstance(source, Database) and source.layout and source.layout.transaction == (name,):
            return np.asarray(source.transaction_ids)
        if name in source.items:
            raise ValueError(
                f"{option}: {shown(name)} is an item, not a metadata column; "
                f"give db.probabilities([{shown(name)}]), and exclude the item"
            )
        kind = "item or metadata column" if option == "outcome" else "metadata column"
        raise ValueError(
            f"{option}: there is no {kind} {shown(name)}; the columns are {listed(names) or 'none'}"
        )
    return np.asarray(source._column(name))
