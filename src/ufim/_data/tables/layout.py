"""Decide whether a table is wide or long, and what each column is for."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ufim._data.iterables import from_iterable
from ufim._data.labels import listed, shown
from ufim._data.tables.cells import NotANumber, number
from ufim._data.tables.columns import Column, Table
from ufim._data.tables.conversion import from_long, from_wide
from ufim._data.tables.names import Choice, describes, folded, is_unnamed, names_ids, usual
from ufim._data.transactions import Transactions
from ufim._data.validation import Policy

TOTALS = ("total", "totals", "grandtotal", "sum")


def from_table(table: Table, policy: Policy, choice: Choice) -> Transactions:
    """Convert a table of either layout, or a column of whole transactions beside their ids."""
    if (lists := column_of_transactions(table)) is not None:
        ids = _without(table.columns, [lists])
        rows = from_iterable(lists.cells(table.n_rows), None, policy)
        return rows._replace(make_ids=ids[0].ids() if ids else table.make_ids)
    roles = column_roles(table, choice)
    _refuse_totals(table, roles[0])
    if len(roles) == 3:
        return from_long(table, *roles, policy)
    return from_wide(table, *roles, policy)


def column_of_transactions(table: Table) -> Column | None:
    """Return the column whose cells are whole transactions, if the table is just that and ids."""
    lists = [c for c in table.columns if c.holds_transactions] if len(table.columns) <= 2 else []
    has_scores = (column.kind == "fraction" for column in _without(table.columns, lists))
    return lists[0] if len(lists) == 1 and not any(has_scores) else None


def column_roles(
    table: Table, choice: Choice
) -> tuple[Column, Column, Column | None] | tuple[Column | None, list[Column]]:
    """Return a long table's transaction, item and probability, or a wide one's ids and items."""
    columns = [c for c in table.columns if not (is_unnamed(c.name) and c.kind == "empty")]
    table = table._replace(columns=columns)
    names_long_columns = choice.item is not None or choice.probability is not None
    if choice.layout == "wide" and names_long_columns:
        raise ValueError("item= and probability= name a long table's columns, not a wide one's")
    if choice.layout == "long" or names_long_columns or (not choice.layout and _looks_long(table)):
        return _long_columns(table, choice)
    return _wide_columns(table, choice)


def _looks_long(table: Table) -> bool:
    columns = [*table.columns, *table.index_columns]
    names = [folded(column.name) for column in columns]
    items = [columns[at] for at in usual("item", names)]
    has_scores = bool(usual("probability", names))
    kinds = {item.kind for item in items}
    if has_scores or not kinds & {"text", "integer", "empty"}:
        return has_scores and bool(kinds - {"fraction"})
    ids = [columns[at] for at in usual("transaction", names)]
    # A classifier's scores, with the true label beside them, have one row for each id.
    has_scores_across = sum(column.kind == "fraction" for column in columns[:64]) > 1
    return bool(ids) and not (has_scores_across and _is_distinct(ids[0]))


def _long_columns(table: Table, choice: Choice) -> tuple[Column, Column, Column | None]:
    free = [*table.columns, *table.index_columns]
    everything = listed([column.name for column in free])
    given = dict(zip(choice._fields[1:], choice[1:], strict=True))
    is_certain = choice.probability == "none" and all(column.name != "none" for column in free)
    if is_certain:
        del given["probability"]
    found = {}
    for role in sorted(given, key=lambda role: given[role] is None):
        if given[role] is not None:
            matches = [_named(free, given[role], role)]
        else:
            matches = [free[at] for at in usual(role, [folded(column.name) for column in free])]
        if len(matches) > 1:
            raise ValueError(
                f"the {role} column could be any of {listed([c.name for c in matches])}; "
                f"choose one with {role}="
            )
        if matches:
            found[role] = matches[0]
            free.remove(matches[0])
    free = [column for column in free if not is_unnamed(column.name)]
    if "transaction" not in found and len(free) == 1 and free[0].kind != "fraction":
        found["transaction"] = free.pop()
    for role in ("transaction", "item"):
        if role not in found:
            raise ValueError(
                f"cannot tell which of the columns {everything} holds the {role}; name it with "
                f'{role}=, or pass format="wide" if each column is an item'
            )
    if "probability" not in found and not is_certain:
        doubtful = ("fraction",) if choice.item is not None else ("fraction", "binary", "integer")
        if numeric := [column.name for column in free if column.kind in doubtful]:
            raise ValueError(
                f"the table looks long, with items in {shown(found['item'].name)}, but it is not "
                f"clear whether {listed(numeric)} holds their probabilities; name the column with "
                'probability=, pass probability="none" if the items are certain, or '
                'format="wide" (Database.from_wide for a frame) if each column is an item'
            )
    return found["transaction"], found["item"], found.get("probability")


def _wide_columns(table: Table, choice: Choice) -> tuple[Column | None, list[Column]]:
    columns = table.columns
    ids = [c for c in columns if names_ids(c.name) and _could_be_ids(c, c is columns[0])]
    if choice.transaction is not None:
        ids = [_named([*columns, *table.index_columns], choice.transaction, "transaction"), *ids]
    named = [column for column in ids if not is_unnamed(column.name)]
    rest = _without(columns, ids)
    texts = [column for column in rest if not column.has_number_type and column.kind == "text"]
    if not named and len(rest) > 1:
        named = [column for column in texts[:1] + texts[-1:] if _is_distinct(column)][:1]
        named = named or [column for column in (rest[0], rest[-1]) if _counts_rows(column)][:1]
    items, texts = _without(rest, named + texts), _without(texts, named)
    if len(items) > 1 and (all(map(_is_distinct, named[:1])) if named else len(texts) == 1):
        texts = [column for column in texts if not describes(column.name)]
    if texts and table.n_rows and choice.layout != "wide":
        raise ValueError(
            f"column {shown(texts[0].name)} holds text, not probabilities. If the table is long, "
            "name its columns with transaction=, item= and probability= (Database.from_long for "
            'a frame); if each other column is an item, pass format="wide" (Database.from_wide) '
            "to leave text columns out"
        )
    for column in items:
        if column.name == "":
            raise ValueError(
                f"column {columns.index(column) + 1} has no name; give it one or, if a title "
                'was taken for the header, start that line with "# "'
            )
    if table.n_rows and columns and not items:
        raise ValueError(f"none of the columns {listed([c.name for c in columns])} holds numbers")
    return next(iter(named + ids), None), items


def _refuse_totals(table: Table, ids: Column | None) -> None:
    if ids is not None and table.n_rows > 1 and not ids.has_number_type:
        last = ids.values[table.n_rows - 1]
        if folded(last) in TOTALS:
            raise ValueError(
                f"{table.place(table.n_rows - 1)}: {shown(str(last))} is a row of totals, "
                "not a transaction; remove it"
            )


def _without(columns: list[Column], unwanted: list[Column]) -> list[Column]:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]


def _named(columns: list[Column], name: Any, role: str) -> Column:
    matches = [column for column in columns if column.name == name]
    matches = matches or [column for column in columns if folded(column.name) == folded(name)]
    if len(matches) != 1:
        raise ValueError(
            f"{role}={shown(name)} must name exactly one of the columns "
            f"{listed([column.name for column in columns])}"
        )
    return matches[0]


def _could_be_ids(column: Column, is_first: bool) -> bool:
    """Check a column that is named like an id: an item may be called "order" or "image" too."""
    if column.kind in ("binary", "empty"):
        plainly = is_unnamed(column.name) or folded(column.name) in ("id", "tid", "index")
        return plainly or (is_first and folded(column.name).endswith("id") and _is_distinct(column))
    return column.kind != "fraction"


def _is_distinct(column: Column) -> bool:
    cells = column.cells()
    return len(set(map(str, cells))) == len(cells)


def _counts_rows(column: Column) -> bool:
    """Tell a column of integer ids from one of quantities, which must be reported."""
    if column.kind != "integer":
        return False
    try:
        values = [number(cell) for cell in column.cells()]
    except NotANumber:
        return False
    ascends = all(a < b for a, b in pairwise(values))
    return len(set(values)) == len(values) >= (3 if ascends else 8)
