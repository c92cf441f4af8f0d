"""Select some of a database's transactions, or join several databases.

Both take time in proportion to what they return. To join, each part's items get their codes among
all the items, and exclusive groups that share an item are merged and checked against every part.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._base.ragged import Codes
from ufim._data import entries
from ufim._data.aligned import RowMatcher, as_vector, is_name
from ufim._data.groups.declared import groups_at_odds
from ufim._data.hierarchy import joined_links, with_hierarchy, without_hierarchy
from ufim._data.labels import arrange, joined_ids, listed
from ufim._data.limits import check_size
from ufim._data.model import Model
from ufim._data.relations import Groups, Relations
from ufim._data.transactions import Transactions


def positions_of(key: Any, transactions: Transactions) -> NDArray[np.intp]:
    """Return the non-negative positions that a slice, a mask or a list of positions selects."""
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
    outside = selection[(selection < -n_rows) | (selection >= n_rows)]
    if len(outside):
        raise IndexError(f"there is no transaction {outside[0]} among {n_rows:,}")
    return selection.astype(np.intp) % max(n_rows, 1)


def _as_array(key: Any) -> NDArray[Any]:
    """Convert a mask or positions. NumPy finds the type of a plain list's values."""
    return np.asarray(key) if isinstance(key, Sequence) else as_vector("the selection", key)


def concat(parts: Sequence[Transactions]) -> Transactions:
    """Return the transactions of all parts, whose items are matched by label."""
    if not parts:
        raise ValueError("concat needs at least one database")
    sizes = [part.entries.n_rows for part in parts]
    check_size(sum(sizes), 0, sum(part.entries.n_entries for part in parts))
    parts, hierarchies = zip(*map(without_hierarchy, parts), strict=True)
    links = joined_links([part.items for part in parts], hierarchies)
    items, codes = _joined_items(parts)
    are_declared = any(part.relations.are_declared for part in parts)
    recoded = [
        part.entries if part.items == items else part.entries.recoded(own, len(items))
        for part, own in zip(parts, codes, strict=True)
    ]
    groups = _joined_groups(parts, codes, recoded, items)
    joined = Transactions(
        entries=entries.concat(recoded),
        items=items,
        make_ids=_joined_ids(parts),
        metadata=_joined_metadata(parts),
        existence=_joined_existence(parts),
        relations=Relations(groups, are_declared=are_declared),
        layout=parts[0].layout if all(part.layout == parts[0].layout for part in parts) else None,
    )
    if not (joined.relations.groups or are_declared):
        joined = Model().apply(joined)  # parts may each have been too small to show a group
    return with_hierarchy(joined, links) if links else joined


def _joined_items(parts: Sequence[Transactions]) -> tuple[tuple[Any, ...], list[Codes]]:
    """Return all the items, sorted if each part's are, and each part's codes among them."""
    orders = dict.fromkeys(part.items for part in parts)
    items = tuple(dict.fromkeys(chain.from_iterable(orders)))
    check_size(n_items=len(items))
    if all(order == arrange(order)[0] for order in orders):
        items = arrange(items)[0]
    code_of = {label: code for code, label in enumerate(items)}
    codes = {order: np.fromiter(map(code_of.__getitem__, order), np.int32) for order in orders}
    return items, [codes[part.items] for part in parts]


def _joined_groups(
    parts: Sequence[Transactions], codes: list[Codes], recoded: list[Any], items: tuple[Any, ...]
) -> Groups:
    """Merge the parts' groups that share an item, and raise if some part's entries break one."""
    relations = [p.relations.recoded(own, len(items)) for p, own in zip(parts, codes, strict=True)]
    group_of: dict[int, frozenset[int]] = {}
    for group in chain.from_iterable(own.groups for own in relations):
        merged = frozenset(group).union(*{group_of[code] for code in group if code in group_of})
        group_of.update(dict.fromkeys(merged, merged))
    for place, own in enumerate(relations if group_of else ()):
        touched = {group_of[code] for code in codes[place].tolist() if code in group_of}
        new = _in_order(touched - set(map(frozenset, own.groups)))
        for group in groups_at_odds(recoded[place], own, new, len(items)) if new else ():
            raise ValueError(
                f"the items {listed([items[code] for code in group])} exclude each other in one "
                f"database, but not in database {place}; give all the same exclusive="
            )
    return _in_order(set(group_of.values()))


def _in_order(groups: set[frozenset[int]]) -> Groups:
    return tuple(sorted(tuple(sorted(group)) for group in groups))


def _joined_ids(parts: Sequence[Transactions]) -> partial[NDArray[Any]] | None:
    """Join the ids. Those of a part that has none are None."""
    if all(part.make_ids is None for part in parts):
        return None
    ids = [np.full(p.entries.n_rows, None) if p.make_ids is None else p.make_ids() for p in parts]
    return partial(np.asarray, joined_ids(ids))


def _joined_existence(parts: Sequence[Transactions]) -> NDArray[np.float64] | None:
    """Join the existence, which is 1 in a part that has none."""
    if all(part.existence is None for part in parts):
        return None
    return np.concatenate(
        [np.ones(p.entries.n_rows) if p.existence is None else p.existence for p in parts]
    )


def _joined_metadata(parts: Sequence[Transactions]) -> Any:
    """Join the metadata. A column that a part lacks is null there."""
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
