"""Select some of a database's transactions, or join several databases.

Both take time in proportion to what they return. To join, each part's items get their codes among
all the items, and exclusive groups that share an item are merged and checked against every part.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data import entries
from ufim._data.aligned import RowMatcher, as_vector, is_name
from ufim._data.groups.declared import groups_at_odds
from ufim._data.hierarchy import with_hierarchy, without_hierarchy
from ufim._data.labels import arrange, joined_ids, listed
from ufim._data.limits import check_size
from ufim._data.model import Model
from ufim._data.relations import Relations
from ufim._data.transactions import Transactions


def positions_of(key: Any, transactions: Transactions) -> NDArray[np.intp]:
    """Return the non-negative positions that a slice, a mask or a list of positions selects."""
    n_rows = transactions.entries.n_rows
    if isinstance(key, tuple) and len(key) == 2 and key[1] is ...:  # as scikit-learn selects rows
        key = key[0]
    if isinstance(key, slice):
        return np.arange(*key.indices(n_rows))
    # NumPy finds the type of a plain list's values.
    as_array = np.asarray if isinstance(key, Sequence) else partial(as_vector, "the selection")
    selection = np.empty((0, 0)) if is_name(key) or isinstance(key, tuple) else as_array(key)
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
    for outside in selection[(selection < -n_rows) | (selection >= n_rows)]:
        raise IndexError(f"there is no transaction {outside} among {n_rows:,}")
    return selection.astype(np.intp) % max(n_rows, 1)


def concat(parts: Sequence[Transactions]) -> Transactions:
    """Return the transactions of all parts, whose items are matched by label."""
    if not parts:
        raise ValueError("concat needs at least one database")
    check_size(sum(p.entries.n_rows for p in parts), 0, sum(p.entries.n_entries for p in parts))
    links = _joined_links(parts)
    parts = [without_hierarchy(part)[0] for part in parts]
    code_of = _joined_items(parts)
    items = tuple(code_of)
    groups = sorted(tuple(sorted(map(code_of.__getitem__, g))) for g in _joined_groups(parts))
    are_declared = any(part.relations.are_declared for part in parts)
    ids = _joined_vector(parts, [part.make_ids and part.make_ids() for part in parts], None)
    recoded = [p.entries if p.items == items else _recoded(p, code_of) for p in parts]
    joined = Transactions(
        entries=entries.concat(recoded),
        items=items,
        make_ids=None if ids is None else partial(np.asarray, ids),
        metadata=_joined_metadata(parts),
        existence=_joined_vector(parts, [part.existence for part in parts], 1.0),
        relations=Relations(tuple(groups), are_declared=are_declared),
        layout=parts[0].layout if all(part.layout == parts[0].layout for part in parts) else None,
    )
    if not (groups or are_declared):
        joined = Model().apply(joined)  # parts may each have been too small to show a group
    return with_hierarchy(joined, links) if links else joined


def _joined_links(parts: Sequence[Transactions]) -> list[tuple[Any, Any]]:
    """Return all the hierarchies' links. Each has only those above its own database's items."""
    placed = {label for part in parts if len(part.relations.parents) for label in part.items}
    for number, part in enumerate(parts if placed else ()):
        if unplaced := [label for label in part.items if label not in placed]:
            raise ValueError(
                f"database {number} has no hierarchy, and the others lack its items "
                f"{listed(unplaced)}; join the databases first, and then call with_hierarchy"
            )
    return [link for part in parts for link in part.relations.hierarchy(part.items).items()]


def _joined_items(parts: Sequence[Transactions]) -> dict[Any, int]:
    """Give all the items codes. They are sorted if each part's are."""
    orders = dict.fromkeys(part.items for part in parts)
    items = tuple(dict.fromkeys(chain.from_iterable(orders)))
    are_sorted = all(order == arrange(order)[0] for order in orders)
    items = arrange(items, None if are_sorted else items)[0]
    return {label: code for code, label in enumerate(items)}


def _recoded(part: Transactions, code_of: dict[Any, int]) -> entries.Entries:
    codes = np.fromiter(map(code_of.__getitem__, part.items), np.int32)
    return part.entries.recoded(codes, len(code_of))


def _joined_groups(parts: Sequence[Transactions]) -> set[frozenset[Any]]:
    """Merge the parts' groups that share a label, and raise if some part's entries break one."""
    group_of: dict[Any, frozenset[Any]] = {}
    for group in chain.from_iterable(part.relations.exclusive(part.items) for part in parts):
        merged = frozenset(group).union(*{group_of[item] for item in group if item in group_of})
        group_of.update(dict.fromkeys(merged, merged))
    for number, part in enumerate(parts if group_of else ()):
        codes_in: dict[frozenset[Any], list[int]] = defaultdict(list)
        for code, label in enumerate(part.items):
            if label in group_of:
                codes_in[group_of[label]].append(code)
        new = tuple(sorted(set(map(tuple, codes_in.values())) - set(part.relations.groups)))
        for group in new and groups_at_odds(part.entries, part.relations, new, len(part.items)):
            raise ValueError(
                f"the items {listed([part.items[code] for code in group])} exclude each other in "
                f"one database, but not in database {number}; give all the same exclusive="
            )
    return set(group_of.values())


def _joined_vector(parts: Sequence[Transactions], vectors: list[Any], default: Any) -> Any:
    """Join the parts' vectors, with the default for the rows of a part that has none."""
    if all(vector is None for vector in vectors):
        return None
    pairs = zip(parts, vectors, strict=True)
    return joined_ids([np.full(p.entries.n_rows, default) if v is None else v for p, v in pairs])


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
