"""Check groups that come from the caller, or from another database, against the data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ufim._base.ragged import Floats
from ufim._data.entries import Entries, concat
from ufim._data.groups.evidence import adds_up_to_one, fits
from ufim._data.groups.rounding import SOFTMAX_ERROR
from ufim._data.groups.sums import RowNumbers, as_matrix, group_sums, spread_rows
from ufim._data.labels import listed, shown, unknown_item
from ufim._data.relations import Groups, Relations


def declared_groups(exclusive: Any, items: tuple[Any, ...]) -> Groups:
    """Return the groups of codes that True, False or a list of groups of labels stands for."""
    if isinstance(exclusive, bool | np.bool_):
        return (tuple(range(len(items))),) if exclusive and len(items) > 1 else ()
    if not _is_list(exclusive):
        raise ValueError(
            'exclusive must be "auto", True, False or a list of groups of items, '
            f"not {shown(exclusive)}"
        )
    code_of = {label: code for code, label in enumerate(items)}
    groups: list[tuple[int, ...]] = []
    taken: set[int] = set()
    for group in exclusive:
        if not _is_list(group):
            raise TypeError(
                f"exclusive must be a list of groups, such as [[{shown(group)}, ...]], not of items"
            )
        try:
            codes = {code_of[label] for label in group}
        except KeyError as error:
            raise ValueError(f"exclusive: {unknown_item(error.args[0], items)}") from None
        if shared := codes & taken:
            label = shown(items[min(shared)])
            raise ValueError(f"exclusive: {label} is in two groups, and may be in one")
        taken |= codes
        groups.append(tuple(sorted(codes)))
    return tuple(group for group in groups if len(group) > 1)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def check_groups(entries: Entries, groups: Groups, items: tuple[Any, ...], *more: Entries) -> None:
    """Refuse a group that adds up to more than 1, beyond the rounding that `more` rows share."""
    for group, (rows, sums) in zip(groups, group_sums(entries, groups, len(items)), strict=True):
        exceeds = sums.max(initial=0) > 1 + SOFTMAX_ERROR
        if exceeds and not fits(_block(group, len(items), _some(entries, rows, sums), *more), 1):
            raise ValueError(
                f"row {rows[sums.argmax()]}: the exclusive group "
                f"{listed([items[code] for code in group])} adds up to {sums.max():.6g}, which is "
                "more than 1; scale it, or leave out of it the items that can occur together"
            )


def groups_at_odds(entries: Entries, own: Relations, groups: Groups, n_items: int) -> Groups:
    """Return those of another database's groups that these entries neither have nor could have."""
    at_odds, counts = [], np.bincount(entries.sparse().indices, minlength=n_items)
    for group, (rows, sums) in zip(groups, group_sums(entries, groups, n_items), strict=True):
        held = {code for code in group if counts[code]}
        if counts[list(group)].sum() > len(rows) and not any(map(held.issubset, own.groups)):
            block = _block(group, n_items, _some(entries, rows, sums))
            if own.are_declared or not (fits(block) and adds_up_to_one(block)):
                at_odds.append(group)
    return tuple(at_odds)


def _some(entries: Entries, rows: RowNumbers, sums: Floats) -> Entries:
    """Return a group's row with the highest sum, and then enough others to show their rounding."""
    return entries.take(rows[[sums.argmax(), *spread_rows(len(rows), 128)]])


def _block(group: tuple[int, ...], n_items: int, *samples: Entries) -> Floats:
    used, matrix = as_matrix(concat(samples), n_items)
    return matrix[np.isin(used, group)]
