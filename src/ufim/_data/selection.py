"""Select some of a database's transactions, or join several databases."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data import entries
from ufim._data.aligned import RowMatcher, as_vector, is_name
from ufim._data.groups.declared import groups_at_odds
from ufim._data.hierarchy import joined_links, with_hierarchy, without_hierarchy
from ufim._data.labels import arrange, ids_as_objects, listed
from ufim._data.limits import check_size
from ufim._data.model import Model
from ufim._data.relations import Groups, Relations
from ufim._data.transactions import Transactions


def positions_of(key: Any, transactions: Transactions) -> NDArray[np.intp]:
    """The non-negative positions that a slice, a mask or a list of positions selects."""
    n_rows = transactions.entries.n_rows
    if isinstance(key, tuple) and len(key) == 2 and key[1] is ...:  # as scikit-learn selects rows
        key = key[0]
    if isinstance(key, slice):
        return np.arange(*key.indices(n_rows))
    selection = np.empty((0, 0)) if is_name(key) or isinstance(key, tuple) else _as_array(key)
    if selection.ndim != 1 or (selection.size and selection.dtype.kind not in "biu"):
        hint = f"; db[[{key}]] has that one" if isinstance(key, int | np.integer) else ""
        raise TypeError(
            "select transactions with a slice, a mask without missing values or a list of "
            f"positions, not with this {type(key).__name__}{hint}"
        )
    if selection.dtype == bool:
        if len(selection) != n_rows:
            raise IndexError(f"the mask has {len(selection):,} values for {n_rows:,} transactions")
        # Only a mask is matched by its index. A Series of positions keeps its own order.
        mask = selection if isinstance(key, Sequence) else key
        return np.flatnonzero(RowMatcher.of(transactions).vector("the mask", mask))
    if len(outside := selection[(selection < -n_rows) | (selection >= n_rows)]):
        raise IndexError(f"there is no transaction {outside[0]} among {n_rows:,}")
    return selection.astype(np.intp) % max(n_rows, 1)


def _as_array(key: Any) -> NDArray[Any]:
    """Convert a mask or positions. NumPy finds the type of a plain list's values."""
    return np.asarray(key) if isinstance(key, Sequence) else as_vector("the selection", key)


def concat(parts: Sequence[Transactions]) -> Transactions:
    """The transactions of all parts, whose items are matched by label."""
    if not parts:
        raise ValueError("concat needs at least one database")
    sizes = [part.entries.n_rows for part in parts]
    check_size(sum(sizes), 0, sum(part.entries.n_entries for part in parts))
    parts, hierarchies = zip(*map(without_hierarchy, parts), strict=True)
    links = joined_links([part.items for part in parts], hierarchies)
    items = tuple(dict.fromkeys(chain.from_iterable(part.items for part in parts)))
    if all(part.items == arrange(part.items)[0] for part in parts):
        items = arrange(items)[0]
    parts = [part.among(items) for part in parts]
    are_declared = any(part.relations.are_declared for part in parts)
    joined = parts[0]._replace(
        entries=entries.concat([part.entries for part in parts]),
        make_ids=_joined_ids(parts),
        metadata=_joined_metadata(parts),
        existence=_joined_existence(parts),
        relations=Relations(_joined_groups(parts), are_declared=are_declared),
        layout=parts[0].layout if all(part.layout == parts[0].layout for part in parts) else None,
    )
    if not (joined.relations.groups or are_declared):
        joined = Model().apply(joined)  # parts may each have been too small to show a group
    return with_hierarchy(joined, links) if links else joined


def _joined_groups(parts: Sequence[Transactions]) -> Groups:
    """Groups that share an item become one. Every part must then agree with each."""
    joined: list[set[int]] = []
    for group in dict.fromkeys(chain.from_iterable(part.relations.groups for part in parts)):
        touching = [other for other in joined if not other.isdisjoint(group)]
        joined = [other for other in joined if other.isdisjoint(group)]
        joined.append(set(group).union(*touching))
    groups, items = tuple(sorted(tuple(sorted(group)) for group in joined)), parts[0].items
    for number, part in enumerate(parts):
        if new := tuple(group for group in groups if group not in part.relations.groups):
            for group in groups_at_odds(part.entries, part.relations, new, len(items)):
                raise ValueError(
                    f"the items {listed([items[code] for code in group])} exclude each other in "
                    f"one database, but not in database {number}; give all the same exclusive="
                )
    return groups


def _joined_ids(parts: Sequence[Transactions]) -> partial[NDArray[Any]] | None:
    if all(part.make_ids is None for part in parts):
        return None
    ids = [np.full(p.entries.n_rows, None) if p.make_ids is None else p.make_ids() for p in parts]
    are_alike = len({each.dtype.kind for each in ids}) == 1
    return partial(np.asarray, np.concatenate(ids if are_alike else list(map(ids_as_objects, ids))))


def _joined_existence(parts: Sequence[Transactions]) -> NDArray[np.float64] | None:
    if all(part.existence is None for part in parts):
        return None
    return np.concatenate(
        [np.ones(p.entries.n_rows) if p.existence is None else p.existence for p in parts]
    )


def _joined_metadata(parts: Sequence[Transactions]) -> Any:
    """A column that a part lacks is null there."""
    tables = [part.metadata for part in parts if part.metadata is not None]
    if not tables:
        return None
    import pyarrow as pa

    name = tables[0].column_names[0]
    tables = [
        pa.table({name: pa.nulls(p.entries.n_rows)}) if p.metadata is None else p.metadata
        for p in parts
    ]
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"the databases' metadata columns differ in type: {error}") from None
