"""Read new rows as a result's own data was read: with its layout, its groups and its hierarchy.

New rows need not come in the form of the old. A table that has the layout's columns is read with
its options, and anything else as `Database` would read it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from ufim._data.convert import as_transactions
from ufim._data.database import Database
from ufim._data.foreign import loaded
from ufim._data.labels import listed, shown, unknown_item
from ufim._data.layout import ATTRIBUTE_FORMATS, SYNTAX_OPTIONS, Layout, requested
from ufim._data.model import Model
from ufim._data.validation import Policy
from ufim._results.source import DetachedSource, items_are_columns


def rows_to_apply(
    data: Any, source: DetachedSource, needed: Sequence[Any], n_threads: int
) -> Database:
    """Return the new rows for `transform` or `predict`, which need these items."""
    database = new_database(data, source, n_threads, row_by_row=True)
    check_items(database, source, needed)
    return database


def new_database(data: Any, source: DetachedSource, n_threads: int, row_by_row: bool) -> Database:
    """Return the new rows, with the source's model.

    With `row_by_row`, no groups are sought in them, and a column of counts repeats none of them.
    """
    if not isinstance(data, Database):
        layout, data = source.layout or Layout(), loaded(data)
        names = column_names(data)
        asked = requested(**_options(layout, data, {*map(str, names)}))
        items = _matrix_labels(source, data) if not names else None
        policy = Policy(asked.missing, asked.duplicates)
        rows = as_transactions(data, items, asked, policy, n_threads)
        if row_by_row:
            data = Database._of(Model(existence=asked.existence).amend(rows))
        else:
            data = Database._of(Model(existence=asked.existence, counts=asked.counts).apply(rows))
    return with_model(data, source)


def column_names(data: Any) -> list[Any]:
    """Return the keys of a mapping, or the names of the columns of any library's table."""
    if isinstance(data, Mapping):
        return list(data)
    if hasattr(data, "column_names"):
        return list(data.column_names)
    if hasattr(data, "shape") and hasattr(data, "columns"):
        return list(data.columns)
    return list(getattr(getattr(data, "dtype", None), "names", None) or ())


def _options(layout: Layout, data: Any, names: set[str]) -> dict[str, Any]:
    """Return those of the layout's options that apply to data with columns of these names."""
    options = {name: value for name, value in layout.options.items() if name not in SYNTAX_OPTIONS}
    options |= {"missing": layout.missing, "duplicates": layout.duplicates}
    is_frame = bool(names) and not isinstance(data, Mapping)
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        names = {*map(str, data[0])}
    elif not names and len(shape) == 2:
        names = {*map(str, range(shape[1]))}
    if layout.records in names or (layout.transpose and len(shape) == 2):
        return options

    def present(columns: Iterable[Any] | None) -> list[Any]:
        return [column for column in columns or () if str(column) in names]

    keys, items = layout.transaction or (), layout.item or ()
    if layout.format in ATTRIBUTE_FORMATS:
        is_alike = bool(present(items))
    elif layout.format == "wide":  # a dict of items and probabilities is a basket, and no record
        has_others = present([*keys, *layout.ignore, *layout.model_columns])
        is_alike = bool(present(items) and (is_frame or has_others))
    else:
        needed = [*items, *layout.score_columns, *(keys if layout.format == "long" else ())]
        is_alike = bool(items) and present(needed) == needed
    if not is_alike:
        return {
            name: options[name] for name in options.keys() & {"values", "missing", "duplicates"}
        }

    # New rows may lack ids, an outcome, or the column that is to be predicted.
    options |= {"transaction": present(keys), "ignore": present(options.get("ignore"))}
    if items_are_columns(layout):
        options["item"] = present(items)
    for name, value in options.items():
        if isinstance(value, dict):
            lacking = {*map(str, items)} - names
            options[name] = {column: value[column] for column in value if column not in lacking}
        elif name in ("existence", "counts") and str(value) not in names:
            options[name] = None
    return options


def _matrix_labels(source: DetachedSource, data: Any) -> list[Any] | None:
    """Return the labels of a wide source's columns, if the data is a matrix with as many."""
    layout, shape = source.layout, getattr(data, "shape", ())
    if layout is None or layout.format != "wide" or len(shape) != 2:
        return None
    parents = set(source.hierarchy.values())
    leaves = [item for item in source.items if item not in parents]
    if set(leaves) == set(range(len(leaves))):  # which are a matrix's own labels
        return None
    if set(layout.item or ()) == set(leaves):  # the columns' order, which `items` may have changed
        leaves = list(layout.item or ())
    return leaves if shape[0 if layout.transpose else 1] == len(leaves) else None


def with_model(database: Database, source: DetachedSource) -> Database:
    """Give a database the source's groups and hierarchy, but for what its maker has declared."""
    own, known = database._relations, database._code_of
    if len(own.parents) or not (source.exclusive or source.hierarchy):
        return database
    # Rows that bring the parents as plain items keep them so.
    needs_parents = known.keys().isdisjoint(source.hierarchy.values()) and any(
        item in source.hierarchy for item in known
    )
    groups = [{item for item in group if item in known} for group in source.exclusive]
    if own.are_declared:
        declared = set(chain.from_iterable(database.exclusive))
        groups = [group for group in groups if declared and declared.isdisjoint(group)]
    model, rows = Model([group for group in groups if len(group) > 1]), database._transactions
    try:
        if needs_parents and not own.are_declared:
            database = Database._of(model.amend(rows))  # which drops the groups that were found
        elif model.exclusive and model.exclusive != list(map(set, database.exclusive)):
            database = Database._of(model.apply(rows))
    except ValueError:
        # These rows prove that the items can occur together. Only a parent's probability needs
        # them not to.
        if needs_parents:
            raise
    return database.with_hierarchy(source.hierarchy) if needs_parents else database


def check_items(database: Database, source: DetachedSource, needed: Sequence[Any]) -> None:
    """Refuse rows that lack a needed column, or that have other labels than the source's.

    An item that no basket lists is simply absent.
    """
    known = database._code_of
    if items_are_columns(database.layout):
        for label in needed:
            if label not in known:
                raise ValueError(
                    f"the new rows lack an item: {unknown_item(label, database.items)}"
                )
    elif known and needed and known.keys().isdisjoint(source.items):
        refuse_lookalikes(needed, database.items)
        if items_are_columns(source.layout):
            raise ValueError(
                f"the new rows have {listed(database.items)}, and none of the result's items, "
                f"{listed(source.items)}; give them in the form of the data that it came from"
            )


def refuse_lookalikes(unknown: Iterable[Any], items: Sequence[Any]) -> None:
    """Raise if an unknown label is one of the items in disguise, whose support is not really 0.

    A file holds as text the labels that it has no type for, such as dates or a mix of kinds.
    """
    by_text = {as_text(item): item for as_text in (str, repr) for item in items}
    for label in unknown:
        item = by_text.get(str(label))
        if item is not None and isinstance(label, str) != isinstance(item, str):
            raise ValueError(
                f"the itemsets have {shown(label)} where the data has {shown(item)}; "
                "give the labels the data's own types"
            )
