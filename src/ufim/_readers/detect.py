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
_FEWEST_TYPED_COLUMNS = 8  # of probabilities, which are then surely no ids or labels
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
    first = header.first_full_row(grid, asked)
    if needs_table or (not asked.timestamps and _is_table(grid, first, asked)):
        return _of_table(grid, first, asked)
    header_at = None if asked.header is False else header.of_baskets(grid, asked)
    return _of_baskets(lines, header_at, asked)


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
    return not starts_with_entries and _has_scores(as_grid(lines, asked.separator))


def _is_table(grid: SplitLines, first: int, asked: Layout) -> bool:
    """Return whether the lines have columns. Baskets, padded or not, need none."""
    names = grid.rows[first]
    keys = list(map(folded, asked.transaction or ()))
    if keys not in ([], ["0"], [folded(names[0])]) or _WRITTEN_LIST.search(grid.lines[-1].text):
        return True
    if asked.format != "baskets" and _has_scores(grid):
        return True
    is_regular = grid.width > 1 and len(names) >= grid.width and grid.is_rectangular(first)
    has_only_slots = grid.rows[0][0] and all(map(is_item_slot, filter(None, grid.rows[0])))
    if not is_regular or keys or has_only_slots:
        return bool(is_regular and keys)
    is_exact = len(grid.full_rows()) == len(grid.rows)
    has_known_name = names[0] == "0" or any(hint_of(name) is not Hint.OTHER for name in names)
    has_numbers = any(map(header.is_number, grid.rows[-1])) and not header.is_number(names[0])
    may_be_table = asked.format != "baskets"
    may_have_header = (
        has_known_name or (asked.header and is_exact) or (may_be_table and has_numbers)
    )
    if may_have_header and header.is_header(grid, first, asked):
        return True
    return may_be_table and is_exact and _has_columns(grid)


def _has_scores(grid: SplitLines) -> bool:
    """Return whether most lines have fractions, a column has, or the lines are one-hot."""
    body = grid.rows[1:] or grid.rows
    if 2 * sum(any(map(header.is_fraction, row)) for row in body) >= len(body):
        return True
    rows = grid.full_rows(1) if grid.is_rectangular() else []
    scores = list(filter(header.could_be_scores, zip(*rows, strict=True)))
    cells = {cell.lower() for column in scores for cell in column}
    is_one_hot = len(scores) >= max(grid.width - 1, 2) and not cells.isdisjoint(("0", "false"))
    return is_one_hot or any(map(header.is_fraction, cells))


def _has_columns(grid: SplitLines) -> bool:
    """Return whether lines of equal length are unlike baskets, whose items may stand anywhere."""
    rows = [list(filter(None, row)) for row in grid.rows]
    are_integers = all("".join(row).isdecimal() for row in rows)
    is_spaced = grid.separator == BLANKS
    if len(rows) < FEWEST_LINES or (is_spaced and not are_integers):
        return False
    if 2 * sum(len(set(row)) < len(row) for row in rows) > len(rows):  # most repeat a cell
        return True
    if header.names_its_marks(grid.rows[0], grid.rows[1:]) and any(not row[0] for row in grid.rows):
        return True
    if 2 * sum(len(row) == grid.width for row in rows) <= len(rows):  # most are padded
        return False
    if are_integers:  # a table's ids come in runs, and a basket's integers ascend
        ids = [first for first, _ in groupby(row[0] for row in rows)]
        has_runs_of_ids = 2 < len(ids) == len(set(ids)) <= 0.75 * len(rows)
        is_unsorted = 2 * sum(row == sorted(row, key=int) for row in rows) < len(rows)
        fits = has_runs_of_ids and grid.width == 2 if is_spaced else has_runs_of_ids or is_unsorted
        return fits and len(rows) >= FEWEST_NUMBERED_LINES
    places = {(cell, at) for row in grid.rows for at, cell in enumerate(row) if cell}
    labels = {cell for cell, _ in places}
    return grid.width < len(labels) == len(places) and not all("=" in x for x in labels)


def _of_table(grid: SplitLines, first: int, asked: Layout) -> Dialect:
    if grid.width == ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = as_grid(grid.lines, grid.separator, max_cells=limits.MAX_ITEMS + 1)
    title, below = grid.lines[first - 1] if first else None, grid.full_rows(first + 1)
    positions = (*(asked.transaction or ()), *(asked.item or ()))
    row = grid.rows[first]
    has_positions = any(str(name).isdecimal() and str(name) not in row for name in positions)
    if not asked.header and (has_positions or not header.is_header(grid, first, asked)):
        if title:
            as_title = {"skip_rows": title.number, "header": False}
            doubt = f"{title.cited} is not as long as the rows below"
            raise UnclearLayout(doubt, [Reading("it is a title, and there is no header", as_title)])
        names = header.column_names(None, grid.full_rows())
        layout = _syntax(asked, grid.separator, header=False)
        return Dialect(layout, grid.separator, names=names, types=_types(names, below, asked))
    if asked.skip_rows is None:
        header.check_is_last(grid, first)
    above, text = grid.lines[first]
    is_like_a_row = all(map(header.is_number, filter(None, row))) or header.names_its_marks(
        row, below
    )
    header_line = "" if is_like_a_row else text.strip(" \t")
    names = header.column_names(row, below)
    layout, types = _syntax(asked, grid.separator, title, header=True), _types(names, below, asked)
    return Dialect(layout, grid.separator, above, header_line, names=names, types=types)


def _types(names: list[Any], rows: list[list[str]], asked: Layout) -> dict[int, str]:
    """Return Arrow's type for the columns of a large matrix that plainly hold probabilities.

    Labels need their spelling, by which 007 is not 7, so all other columns are read as text.
    """
    if asked.format not in (None, "wide") or asked.item or asked.bins or asked.transpose:
        return {}
    keys, types = set(map(folded, asked.transaction or ())), {}
    for at, (name, cells) in enumerate(zip(names, zip(*rows[:8], strict=True), strict=False)):
        is_label = hint_of(name) in (*KEYS, *ITEMS, Hint.UNNAMED) or (keys and folded(name) in keys)
        if not is_label and all(map(_PROBABILITY.fullmatch, cells)):
            types[at] = "uint8" if {"0", "1"}.issuperset(cells) else "float64"
    if len(types) < max(_FEWEST_TYPED_COLUMNS, len(names) - _FEWEST_TYPED_COLUMNS):
        return {}
    return dict.fromkeys(types, "float64") if "float64" in types.values() else types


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
        for name in (name for name in others if hint_of(name) in (*KEYS, Hint.TIME)):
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
