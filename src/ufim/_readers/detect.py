"""Tell a text file's syntax from its first lines.

They are a line format with probabilities, a table, or else baskets. What a table's columns mean is
not decided here, but by the rules that frames follow too.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ufim._data import limits
from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, Layout, Reading, UnclearLayout
from ufim._data.tables.names import ITEMS, KEYS, Hint, folded, hint_of, is_item_slot
from ufim._readers import entry_forms, header
from ufim._readers.doubts import FEWEST_LINES, FEWEST_NUMBERED_LINES
from ufim._readers.foreign import refuse_unknown_entries
from ufim._readers.sample import BLANKS, ENOUGH_CELLS, SEPARATORS, Line, SplitLines, as_grid, split

_EXCEL_HINT = re.compile(r'"?sep=([ !#-~\t])"?')
_ID_AT_END = re.compile(r"[0-9.:() ]++\|[0-9]++")  # SPMF's timestamps
_ONLY_NUMBERS = re.compile(r"[-+0-9.eE:()\s,;|]+")
_PROBABILITY = re.compile(r"0(?:\.[0-9]*)?|1(?:\.0*)?|\.[0-9]+|[0-9.]+[eE]-[0-9]+|")
_WRITTEN_LIST = re.compile(r'"\[.*,.*\]"')
_FEWEST_MARK_COLUMNS = 8  # of 0 and 1, which are then surely no ids or labels
_RARE_SHARE = 0.1  # a mark that fewer lines hold may be part of a name


class Dialect(NamedTuple):
    """How a text file is written."""

    layout: Layout
    separator: str
    lines_above: int = 0  # the first row or transaction
    header_line: str = ""  # to be passed over wherever it comes again
    # With a transaction on each line:
    id_place: str = "nowhere"  # or "first", or "last"
    any_comment: bool = False  # whether #, % and @ start a comment without a blank after them
    # With a table:
    names: Sequence[Any] = ()
    types: Mapping[int, str] = {}  # for the positions of columns that need not be read as text


def detect(lines: list[Line], asked: Layout) -> Dialect:
    """Return how the lines are written, and which of them is a header."""
    if not (lines and (hint := _EXCEL_HINT.fullmatch(lines[0].text))):
        return _dialect(lines, asked)
    dialect = _dialect(lines[1:], asked._replace(separator=asked.separator or hint[1]))
    return dialect._replace(lines_above=dialect.lines_above or lines[0].number)


def _dialect(lines: list[Line], asked: Layout) -> Dialect:
    if not lines:
        return Dialect(_syntax(asked, None, format="baskets"), BLANKS)
    if _has_a_basket_in_each_cell(lines, asked):
        bare = [Line(number, text.replace('"', "")) for number, text in lines]
        dialect = _dialect(
            bare, asked._replace(separator=asked.item_separator, item_separator=None)
        )
        if dialect.layout.format == "baskets":
            layout = dialect.layout._replace(separator=None, item_separator=asked.item_separator)
            return dialect._replace(layout=layout)
    needs_table = asked.format not in (None, "baskets", *ENTRY_FORMATS) or asked.transpose
    needs_table |= asked._replace(transaction=None).names_columns  # a line may start with its id
    if needs_table and asked.timestamps:
        raise ValueError("timestamps=True is for line formats; a table's ids are transaction=")
    of_entries = None if needs_table else _of_entries(lines, asked)
    if of_entries:
        return of_entries

    grid = as_grid(lines, asked.separator, asked.item_separator or "")
    header_at = None if asked.header is False else header.by_names(grid, asked)
    if needs_table or (not asked.timestamps and _is_table(grid, header_at, asked)):
        return _of_table(grid, header_at, asked)
    return _of_baskets(lines, 0 if header_at is None and asked.header else header_at, asked)


def _has_a_basket_in_each_cell(lines: list[Line], asked: Layout) -> bool:
    """Return whether the file is one column of baskets: lines, once the quotes are gone."""
    between = asked.item_separator or ""
    is_mark = len(between) == 1 and between.isascii() and between not in '"\r\n'
    has_other_options = asked._replace(item_separator=None).names_columns or asked.transpose
    if not is_mark or has_other_options or asked.format not in (None, "baskets"):
        return False
    return as_grid(lines, asked.separator, between).width == 1


def _syntax(
    asked: Layout, separator: str | None, title: Line | None = None, **found: Any
) -> Layout:
    """Return the options that read the file so. `title` is the last line above the header."""
    return Layout(
        separator=separator if asked.sheet is None else None,
        encoding=asked.encoding,
        sheet=asked.sheet,
        skip_rows=title.number if title else asked.skip_rows,
        comments=asked.comments,
        values=asked.values,
        missing=asked.missing,
        duplicates=asked.duplicates,
        **found,
    )


def _without_comments(lines: list[Line]) -> tuple[list[Line], bool]:
    """SPMF's comments need no blank after the mark. Its items are numbers, so none is a hashtag."""
    unmarked = [line for line in lines if line.text.lstrip()[0] not in "#%@"]
    any_comment = bool(unmarked) and all(_ONLY_NUMBERS.fullmatch(text) for _, text in unmarked)
    return unmarked if any_comment else lines, any_comment


def _of_entries(lines: list[Line], asked: Layout) -> Dialect | None:
    """Recognise the formats that write probabilities beside items, and SPMF's timestamps."""
    content, any_comment = _without_comments(lines[1:] if asked.header else lines)
    texts = [text.strip() for _, text in content]
    ends_in_ids = all(map(_ID_AT_END.fullmatch, texts)) and any(" " in text for text in texts)
    if ends_in_ids and asked.separator in (None, BLANKS):
        format = asked.format or entry_forms.format_of([text.partition("|")[0] for text in texts])
        separator, id_place = BLANKS, "last"
    else:
        format = asked.format or entry_forms.format_of(texts)
        if format == "baskets":
            return None
        if not (asked.format or asked.timestamps) and _is_table_after_all(lines, texts, asked):
            return None
        separator = asked.separator or entry_forms.separator_of(texts, format)
        id_place = "first" if asked.timestamps else "nowhere"
    has_ids = id_place != "nowhere"
    layout = _syntax(asked, separator, format=format, header=asked.header, timestamps=has_ids)
    above = lines[0].number if asked.header else 0
    return Dialect(layout, separator, above, id_place=id_place, any_comment=any_comment)


def _is_table_after_all(lines: list[Line], texts: list[str], asked: Layout) -> bool:
    """A table's rows may end in what looks like an entry, as 9:30 does, but its header does not."""
    if asked.transaction:
        return True
    starts_with_entries = all(map(entry_forms.has_entry, texts[:2]))
    return not starts_with_entries and _holds_numbers(as_grid(lines, asked.separator), asked)


def _is_table(grid: SplitLines, header_at: int | None, asked: Layout) -> bool:
    """Return whether the lines have columns. Baskets, padded or not, need none."""
    has_header, names = header_at is not None or bool(asked.header), grid.rows[header_at or 0]
    first_column = ["0"], [folded(names[0]) if has_header else "0"]
    if asked.transaction and list(map(folded, asked.transaction)) not in first_column:
        return True
    if _WRITTEN_LIST.search(grid.lines[-1].text) or _WRITTEN_LIST.search(grid.lines[0].text):
        return True
    if header_at is None:  # with no names to say so, ragged lines of words are no table
        is_regular = grid.width > 1 and all(len(row) == grid.width for row in grid.rows)
    else:
        is_regular = len(names) >= grid.width > 1 and grid.is_rectangular(header_at)
    has_only_slots = names[0] and all(is_item_slot(name) for name in names if name)
    if is_regular and (asked.transaction or (has_header and not has_only_slots)):
        return True
    if asked.format == "baskets":
        return False
    if is_regular and not has_header and _has_columns(grid):
        return True
    if has_header and header.names_rows(names[0]) and not grid.is_rectangular(1):
        grid = grid._replace(rows=[row[1:] for row in grid.rows], width=grid.width - 1)
    fits_header = len(names) >= grid.width - 1 or not has_header
    return fits_header and _holds_numbers(grid, asked, below_slots=bool(has_only_slots))


def _holds_numbers(grid: SplitLines, asked: Layout, below_slots: bool = False) -> bool:
    """Return whether the lines have fractions, are one-hot, or have numbers below words."""
    body = grid.rows[1:] or grid.rows
    if 2 * sum(any(map(header.is_fraction, row)) for row in body) >= len(body):
        return True
    if not grid.is_rectangular():
        return False
    rows = grid.full_rows()
    columns = zip(*rows[1:] or rows, strict=True)
    scores = [c for c in columns if header.could_be_scores(c) and any(map(header.is_number, c))]
    cells = {cell.lower() for column in scores for cell in column}
    is_one_hot = len(scores) >= max(grid.width - 1, 2) and not cells.isdisjoint(("0", "false"))
    if is_one_hot or any(map(header.is_fraction, cells)) or (asked.values and grid.width > 1):
        return True
    if below_slots or grid.width == 1 or not (scores or len(rows) > 2):
        return False
    at = header.above_numbers(grid, asked)
    return at is not None and len(grid.rows[at]) > 1


def _has_columns(grid: SplitLines) -> bool:
    """Return whether lines of equal length are unlike baskets, whose items may stand anywhere."""
    rows = [[cell for cell in row if cell] for row in grid.rows]
    if len(rows) < FEWEST_LINES:
        return False
    if 2 * sum(len(set(row)) < len(row) for row in rows) > len(rows):  # most repeat a cell
        return grid.separator != BLANKS or rows[-1][0].isdecimal()
    if all(cell.isdecimal() for row in rows for cell in row):
        ids = [first for first, _ in groupby(row[0] for row in grid.rows)]
        has_runs_of_ids = 2 < len(ids) == len(set(ids)) <= 0.75 * len(rows)
        n_sorted = sum(row == sorted(row, key=int) for row in rows)
        is_unsorted = 2 * n_sorted < len(rows) and min(map(len, rows)) == grid.width
        if grid.separator == BLANKS:
            return len(rows) >= FEWEST_NUMBERED_LINES and has_runs_of_ids and grid.width == 2
        return len(rows) >= FEWEST_NUMBERED_LINES and (has_runs_of_ids or is_unsorted)
    places = {(cell, at) for row in grid.rows for at, cell in enumerate(row) if cell}
    labels = {cell for cell, _ in places}
    name_their_columns = all("=" in label for label in labels)
    if grid.separator == BLANKS or name_their_columns:
        return False
    # Two columns may share values, such as yes and no, but baskets have no holes.
    has_holes = any("" in row[: len(filled)] for row, filled in zip(grid.rows, rows, strict=True))
    is_full = 2 * sum(len(row) == grid.width for row in rows) > len(rows)
    is_full &= len(labels) > grid.width  # or it is one basket, again and again
    return (is_full or has_holes) and len(places) == len(labels)


def _of_table(grid: SplitLines, header_at: int | None, asked: Layout) -> Dialect:
    if grid.width == ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = as_grid(grid.lines, grid.separator, max_cells=limits.MAX_ITEMS + 1)
    if header_at is None and asked.header is not False:
        header_at = header.above_numbers(grid, asked)
        header_at = header.of_table(grid, asked) if header_at is None else header_at
    cells, below, above, header_line = None, grid.rows, 0, ""
    if header_at is not None:
        if asked.skip_rows is None:
            header.check_is_last(grid, header_at)
        cells, *below = grid.rows[header_at:]
        above, text = grid.lines[header_at]
        is_like_a_row = all(header.is_number(cell) for cell in cells if cell)
        is_like_a_row |= header.names_its_marks(grid, header_at)
        header_line = "" if is_like_a_row else text.strip(" \t")
    title = grid.lines[header_at - 1] if header_at else None
    below = [row for row in below if len(row) == grid.width]
    names = header.column_names(cells, below)
    layout = _syntax(asked, grid.separator, title, header=header_at is not None)
    types = _types(names, below, asked)
    return Dialect(layout, grid.separator, above, header_line, names=names, types=types)


def _types(names: list[Any], rows: list[list[str]], asked: Layout) -> dict[int, str]:
    """Return Arrow's type for each column that plainly holds probabilities, and no labels.

    Labels need their spelling, by which 007 is not 7, so all other columns are read as text.
    """
    has_labels = asked.format in ("baskets", "categorical") or asked.bins or asked.categories
    if has_labels or (asked.format == "long" and not asked.item) or asked.transpose:
        return {}
    named = set(map(folded, (*(asked.transaction or ()), *(asked.item or ()))))
    types = {}
    for at, (name, cells) in enumerate(zip(names, zip(*rows[:16], strict=True), strict=False)):
        is_label = hint_of(name) in (*KEYS, *ITEMS, Hint.UNNAMED) or (
            named and folded(name) in named
        )
        if not is_label and all(map(_PROBABILITY.fullmatch, cells)):
            types[at] = "uint8" if {"0", "1"}.issuperset(cells) else "float64"
    if "float64" in types.values() or len(types) < _FEWEST_MARK_COLUMNS:
        are_many = len(types) >= _FEWEST_MARK_COLUMNS
        return {at: "float64" for at, kind in types.items() if are_many or kind == "float64"}
    return types


def _is_key_or_time(name: str) -> bool:
    return hint_of(name) in (*KEYS, Hint.TIME)


def _of_baskets(lines: list[Line], header_at: int | None, asked: Layout) -> Dialect:
    content, any_comment = _without_comments(lines if header_at is None else lines[header_at + 1 :])
    separator = asked.separator or _basket_separator(content)
    if asked.values == "logits":
        raise ValueError('values="logits" needs numbers, but the lines only list items')
    if not asked.format and not asked.timestamps:
        refuse_unknown_entries(content, separator)
    has_ids, above, header_line = asked.timestamps or bool(asked.transaction), 0, ""
    if header_at is not None:
        above, text = lines[header_at]
        first, *others = split(text, separator)
        has_ids |= asked.transaction is None and bool(others) and header.names_rows(first)
        header_line = "" if asked.header else text.strip(" \t")
        for name in filter(_is_key_or_time, others):
            raise ValueError(
                f"line {above} names the column {shown(name)}, but the lines below differ in "
                "length; put quotes round each basket, or pad the lines with separators"
            )
    title, has_header = lines[header_at - 1] if header_at else None, header_at is not None
    layout = _syntax(
        asked, separator, title, format="baskets", header=has_header, timestamps=has_ids
    )
    id_place = "first" if has_ids else "nowhere"
    return Dialect(layout, separator, above, header_line, id_place, any_comment)


def _basket_separator(lines: list[Line]) -> str:
    """Return the mark that most lines hold outside quotes, or else blanks."""
    if all(re.fullmatch(r"[0-9\s]+", text) for _, text in lines):
        return BLANKS
    texts = [re.sub(r'"[^"]*"', "name", text.strip()) for _, text in lines]
    share = {mark: sum(mark in text for text in texts) / len(texts) for mark in (*SEPARATORS, " ")}
    best = max(SEPARATORS, key=share.__getitem__)
    if 0 < share[best] < _RARE_SHARE and share[" "] > 0.5:
        raise UnclearLayout(
            f"few lines hold {shown(best)}, and most hold spaces",
            [
                Reading("spaces separate items", {"separator": "space"}),
                Reading("they are part of names", {"separator": "tab" if best == "\t" else best}),
            ],
        )
    return best if share[best] else BLANKS
