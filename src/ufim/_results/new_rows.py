"""Read new rows as a result's own data was read: with its layout, its groups and its hierarchy.

New rows need not come in the form of the old. A table that has the layout's columns is read with
its options, and anything else as `Database` would read it.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from ufim._data.convert import as_transactions
from ufim._data.database import Database
from ufim._data.foreign import loaded
from ufim._data.labels import clean_text, listed, shown, unknown_item
from ufim._data.layout import BY_ROW, SYNTAX_OPTIONS, Layout, requested
from ufim._data.model import Model
from ufim._data.tables.names import folded
from ufim._data.validation import BadEntry
from ufim._results.source import DetachedSource, items_are_columns

_READ_THEM_YOURSELF = "ufim.Database(rows, **result.source.layout.options"


def rows_to_apply(
    data: Any, source: DetachedSource, used: Sequence, n_threads: int, predicted: Container = ()
) -> Database:
    """Return the new rows for `transform` or `predict`, which use these items.

    A bare matrix has no names to check, so it must have as many columns as the old one had.
    """
    database = new_database(data, source, n_threads, row_by_row=True)
    check_items(database, source, used, predicted)
    if items_are_columns(database.layout) and database.n_items != len(source.items):
        old, new = _leaves(source), _leaves(database)
        if _are_positions(source, old) and _are_positions(database, new) and len(old) != len(new):
            raise ValueError(f"the new rows have {len(new)} columns, and the old had {len(old)}")
    return database


def new_database(data: Any, source: DetachedSource, n_threads: int, row_by_row: bool) -> Database:
    """Return the new rows, with the source's model.

    With `row_by_row`, no groups are sought in them, and a column of counts repeats none of them.
    """
    layout = source.layout or Layout()
    if isinstance(data, Database):
        _refuse_renamed_columns(layout, (data.layout or Layout()).item or ())
        return with_model(data, source)
    data = loaded(data)
    asked = requested(**_options(layout, data))
    items = None if column_names(data) else _matrix_labels(source, data)
    try:
        rows = as_transactions(data, items, asked, n_threads=n_threads)
    except BadEntry as error:
        advice = f"Options for reading go to {_READ_THEM_YOURSELF}, ...)"
        if layout.missing == "unknown":
            advice += ', where missing="unknown" takes the means of the new rows, not of the old'
        raise BadEntry(f"{error}. {advice}") from None
    model = Model(existence=asked.existence, counts=None if row_by_row else asked.counts)
    return with_model(Database._of(model.amend(rows) if row_by_row else model.apply(rows)), source)


def column_names(data: Any) -> list[Any]:
    """Return the keys of a mapping, or the names of the columns of any library's table."""
    if isinstance(data, Mapping):
        return list(data)
    if hasattr(data, "column_names"):
        return list(data.column_names)
    if hasattr(data, "shape") and hasattr(data, "columns"):
        return list(data.columns)
    return list(getattr(getattr(data, "dtype", None), "names", None) or ())


def _options(layout: Layout, data: Any) -> dict[str, Any]:
    """Return those of the layout's options that apply to data in memory."""
    names, shape = column_names(data), tuple(getattr(data, "shape", ()))
    is_frame = bool(names) and not isinstance(data, Mapping)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        names = list(data[0])
    elif not names and len(shape) == 2:
        names = list(range(shape[1]))
    layout = layout if len(shape) == 2 else layout._replace(transpose=False)
    return reading_options(layout, names, is_frame)


def reading_options(layout: Layout, columns: Any, is_frame: bool = True) -> dict[str, Any]:
    """Return the options for data with these columns. None stands for all of the old ones.

    Data that is like the old table gets its layout, less what concerns the columns that it lacks.
    Other data gets only the options that say what the values mean.
    """
    keys, items, scores = layout.transaction or (), layout.item or (), layout.score_columns
    others = [*keys, *layout.ignore, *layout.model_columns]
    columns = [*items, *scores, *others] if columns is None else columns
    names = {*map(str, columns)}

    def present(wanted: Iterable[Any]) -> list[Any]:
        return [column for column in wanted if str(column) in names]

    if layout.transpose or layout.records in columns:
        return _whole_options(layout)
    if items_are_columns(layout):  # a dict of items and probabilities is a basket, and no record
        is_alike: Any = present(items) and (layout.format != "wide" or is_frame or present(others))
    else:
        needed = [*items, *(keys if layout.format == "long" else ())]
        is_alike = items and present(needed) == needed
    if is_frame or is_alike:
        _refuse_renamed_columns(layout, columns)
    if not is_alike:
        return _options_for_any_form(layout)
    if len(present(scores)) < len(scores):
        advice = "if their items are certain, read them with ufim.Database first"
        raise ValueError(f"the new rows lack the probabilities, {listed(scores)}; {advice}")

    # New rows may lack ids, an outcome, or the column that is to be predicted.
    options = _whole_options(layout)
    options |= {"transaction": present(keys), "ignore": present(options.get("ignore", ()))}
    if items_are_columns(layout):
        options["item"] = present(items)
    lacking = {*map(str, items)} - names
    for name, value in options.items():
        if isinstance(value, dict):
            options[name] = {column: value[column] for column in value if column not in lacking}
        elif name in ("existence", "counts") and str(value) not in names:
            options[name] = None
    return options


def _whole_options(layout: Layout) -> dict[str, Any]:
    """Return the options that read a table with the very columns of the old one."""
    if any(sd == BY_ROW for _, sd in layout.sd):
        advice = f'give the new rows their own: {_READ_THEM_YOURSELF} | {{"sd": ...}})'
        raise ValueError(f"the result's data had an sd for each row, so {advice}")
    options = {name: value for name, value in layout.options.items() if name not in SYNTAX_OPTIONS}
    return options | _options_for_any_form(layout)


def _options_for_any_form(layout: Layout) -> dict[str, Any]:
    """Return the options that say what the values mean, whatever the form of the data.

    An unknown cell is refused, since the old means are not kept, and a few new rows have none.
    """
    missing = "error" if layout.missing == "unknown" else layout.missing
    values = layout.values or "probabilities"
    return {"values": values, "missing": missing, "duplicates": layout.duplicates}


def _refuse_renamed_columns(layout: Layout, names: Sequence[Any]) -> None:
    """Raise if a column differs only in spelling. It would pass for one that is to be predicted."""
    if items_are_columns(layout):
        old, new = {*map(str, layout.item or ())}, {*map(str, names)}
        _refuse_respelled(old - new, new - old, folded, "rename the column")


def _refuse_respelled(old: Iterable, new: Iterable, plainly: Any, advice: str) -> None:
    """Raise if a new label is no old one, but the same as one when both are spelled `plainly`."""
    by_text = {plainly(label): label for label in old if isinstance(label, str)}
    for label in {*new}.difference(old):
        if isinstance(label, str) and plainly(label) in by_text:
            both = f"{shown(label)} where the old had {shown(by_text[plainly(label)])}"
            raise ValueError(f"the new rows have {both}; {advice}")


def _leaves(source: DetachedSource | Database) -> list[Any]:
    """Return the items that are no parents."""
    parents = set(source.hierarchy.values())
    return [item for item in source.items if item not in parents]


def _are_positions(source: DetachedSource | Database, labels: list[Any]) -> bool:
    """Return whether the labels are those of a bare matrix's columns."""
    return items_are_columns(source.layout) and set(labels) == set(range(len(labels)))


def _matrix_labels(source: DetachedSource, data: Any) -> list[Any] | None:
    """Return the labels of a wide source's columns, if the data is a matrix with as many."""
    layout, shape = source.layout, getattr(data, "shape", ())
    if layout is None or layout.format != "wide" or len(shape) != 2:
        return None
    leaves = _leaves(source)
    if _are_positions(source, leaves):
        return None
    if set(layout.item or ()) == set(leaves):  # the columns' order, which `items` may have changed
        leaves = list(layout.item or ())
    return leaves if shape[0 if layout.transpose else 1] == len(leaves) else None


def with_model(database: Database, source: DetachedSource) -> Database:
    """Give a database the source's groups and hierarchy, but for what its maker has declared."""
    own, known = database._relations, database._code_of
    if len(own.parents) or not (source.exclusive or source.hierarchy):
        return database
    # Rows that bring all their parents as plain items keep them so.
    needs_parents = any(source.hierarchy.get(item, item) not in known for item in known)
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


def check_items(
    database: Database, source: DetachedSource, used: Sequence[Any], predicted: Container = ()
) -> None:
    """Refuse rows that lack a needed column, or that have other labels than the source's.

    An item that no basket lists is simply absent, and so is a `predicted` one without a column.
    """
    known = database._code_of
    if items_are_columns(database.layout):
        # A parent that was worked out here needs the columns of all its children.
        wanted = [label for label in used if label not in predicted]
        children, links = defaultdict(list), database.hierarchy
        if links and links.items() <= source.hierarchy.items():
            for child, parent in source.hierarchy.items():
                children[parent].append(child)
        for label in wanted:  # which grows by the children of each
            wanted += children.pop(label, ())
            if label not in known:
                problem = f"the new rows lack an item: {unknown_item(label, database.items)}"
                raise ValueError(f'{problem} (evaluate, with unknown="absent", takes it as 0)')
    elif known and used and known.keys().isdisjoint(source.items):
        refuse_lookalikes(used, database.items)
        if items_are_columns(source.layout):
            both = f"{listed(database.items)}, and none of the result's items, {listed(used)}"
            raise ValueError(f"the new rows have {both}; give them in the form of the old")
    if any(layout and layout.separator for layout in (database.layout, source.layout)):
        # A text file's labels lose their padding, and those in memory do not.
        _refuse_respelled(used, database.items, clean_text, "strip the labels, as ufim.read does")
    # A file with one item on each line does not show its separator, so it is split at blanks.
    if database.layout and database.layout.separator == " ":
        for label in used:
            words = label.split() if isinstance(label, str) and label not in known else ()
            if len(words) > 1 and all(word in known for word in words):
                problem = f"the new rows were split at blanks, which parts {shown(label)}"
                raise ValueError(f'{problem}; give their separator, such as separator=","')


def refuse_lookalikes(unknown: Iterable[Any], items: Sequence[Any]) -> None:
    """Raise if an unknown label is one of the items in disguise, whose support is not really 0.

    A file holds as text the labels that it has no type for, such as dates or a mix of kinds.
    """
    by_text = {as_text(item): item for as_text in (str, repr) for item in items}
    for label in unknown:
        item = by_text.get(str(label))
        if item is not None and isinstance(label, str) != isinstance(item, str):
            problem = f"the itemsets have {shown(label)} where the data has {shown(item)}"
            raise ValueError(f"{problem}; give the labels the data's own types")
