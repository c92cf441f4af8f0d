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
from ufim._data.tables.names import ITEM_SLOT, ITEMS, KEYS, Hint, folded, hint_of
from ufim._readers import entry_forms, header, sample
from ufim._readers.sample import BLANKS, SEPARATORS, Line, SplitLines, as_grid, split

_EXCEL_HINT = re.compile(r'"?sep=([ !#-~\t])"?')
_ID_AT_END = re.compile(r"[0-9.:() ]++\|[0-9]++")  # SPMF's timestamps
_ONLY_NUMBERS = re.compile(r"[-+0-9.eE:()\s,;|]+")
_PROBABILITY = re.compile(r"0(?:\.[0-9]*)?|1(?:\.0*)?|\.[0-9]+|[0-9.]+[eE]-[0-9]+|")
_WRITTEN_LIST = re.compile(r'"\[.*,.*\]"')
_FEWEST_TYPED_COLUMNS = 8  # of probabilities, which are then surely no ids or labels
_RARE_SHARE = 0.1  # a mark that fewer lines hold may be part of a name
_KEPT_OPTIONS = ("encoding", "sheet", "skip_rows", "comments", "values", "missing", "duplicates")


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
    if not lines:
        return Dialect(_syntax(asked, None, format="baskets"), BLANKS)
    if hint := _EXCEL_HINT.fullmatch(lines[0].text):
        dialect = detect(lines[1:], asked._replace(separator=asked.separator or hint[1]))
        return dialect._replace(lines_above=dialect.lines_above or lines[0].number)
    # A line may start with its id, and a cell's items may be a line's. Other options need columns.
    needs_table = asked._replace(transaction=None, item_separator=None).names_columns
    needs_table |= asked.transpose or asked.format not in (None, "baskets", *ENTRY_FORMATS)
    between = asked.item_separator or ""
    if needs_table and asked.timestamps:
        raise ValueError("timestamps=True is for line formats; a table's ids are transaction=")
    of_entries = None if needs_table or between else _of_entries(lines, asked)
    if of_entries:
        return of_entries

    grid = as_grid(lines, asked.separator, between)
    if grid.width == 1 and between in (*SEPARATORS, BLANKS) and not needs_table:
        # One column of baskets is a file of lines, once the quotes are gone.
        bare = [Line(number, text.replace('"', "")) for number, text in lines]
        dialect = detect(bare, asked._replace(separator=between, item_separator=None))
        if dialect.layout.format == "baskets":
            layout = dialect.layout._replace(separator=None, item_separator=between)
            return dialect._replace(layout=layout)
    first = header.first_full_row(grid, asked)
    if needs_table or between or (not asked.timestamps and _is_table(grid, first, asked)):
        return _of_table(grid, first, asked)
    return _of_baskets(grid, asked)


def _syntax(asked: Layout, separator: str | None, **found: Any) -> Layout:
    """Return the options that read the file so."""
    options = {name: getattr(asked, name) for name in _KEPT_OPTIONS} | found
    return Layout(separator=separator if asked.sheet is None else None, **options)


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
        if format == "baskets" or _ends_in_times(lines, asked):
            return None
        separator = asked.separator or entry_forms.separator_of(texts, format)
        id_place = "first" if asked.timestamps else "nowhere"
    has_ids = id_place != "nowhere"
    layout = _syntax(asked, separator, format=format, header=asked.header, timestamps=has_ids)
    above = lines[0].number if asked.header else 0
    return Dialect(layout, separator, above, id_place=id_place, any_comment=any_comment)


def _ends_in_times(lines: list[Line], asked: Layout) -> bool:
    """A table's rows may end in what looks like an entry, as 9:30 does, but its header does not."""
    if asked.format or asked.timestamps:
        return False
    formats = {entry_forms.format_of([line.text.strip()]) for line in lines[:2]}
    if asked.transaction or "baskets" not in formats:
        return bool(asked.transaction)
    grid = as_grid(lines, asked.separator)
    is_exact = grid.separator != BLANKS and grid.width > 1 and grid.full_rows() == grid.rows
    return is_exact or _has_scores(grid)


def _is_table(grid: SplitLines, first: int, asked: Layout) -> bool:
    """Return whether the lines have columns. Baskets, padded or not, need none."""
    names = grid.rows[first]
    keys = list(map(folded, asked.transaction or ()))
    if keys not in ([], ["0"], [folded(names[0])]) or _WRITTEN_LIST.search(grid.lines[-1].text):
        return True
    may_be_table = asked.format != "baskets"
    if may_be_table and _has_scores(grid):
        return True
    has_only_slots = grid.rows[0][0] and all(
        ITEM_SLOT.fullmatch(folded(x)) for x in grid.rows[0] if x
    )
    if not (1 < grid.width <= len(names) and grid.is_rectangular(first)):
        return False
    if keys or has_only_slots:
        return bool(keys)
    is_exact = grid.full_rows() == grid.rows
    has_known_name = names[0] == "0" or any(hint_of(name) is not Hint.OTHER for name in names)
    has_numbers = any(map(header.is_number, grid.rows[-1])) and not header.is_number(names[0])
    has_names = has_known_name or (asked.header and is_exact) or (may_be_table and has_numbers)
    if has_names and header.is_header(grid, first, asked):
        return True
    return may_be_table and is_exact and not _are_baskets(grid)


def _has_scores(grid: SplitLines) -> bool:
    """Return whether most first lines have fractions, a column has, or the lines are one-hot."""
    body = grid.rows[1:21] or grid.rows
    if 2 * sum(any(map(header.is_fraction, row)) for row in body) >= len(body):
        return True
    rows = grid.full_rows(1) if grid.is_rectangular() else []
    scores = list(filter(header.could_be_scores, zip(*rows, strict=True)))
    cells = {cell.lower() for column in scores for cell in column}
    is_one_hot = len(scores) >= max(grid.width - 1, 2) and not cells.isdisjoint(("0", "false"))
    return is_one_hot or any(map(header.is_fraction, cells))


def _are_baskets(grid: SplitLines) -> bool:
    """Return whether equally long lines are like baskets: no item twice, and none in one place."""
    rows = [list(filter(None, row)) for row in grid.rows]
    are_integers, is_spaced = all("".join(r).isdecimal() for r in rows), grid.separator == BLANKS
    if len(rows) < sample.FEWEST_LINES or (is_spaced and not are_integers):
        return True
    mostly_repeat = 2 * sum(len(set(row)) < len(row) for row in rows) > len(rows)
    if mostly_repeat or not all(row[0] for row in grid.rows):
        return False
    if 2 * sum(len(row) == grid.width for row in rows) <= len(rows):  # most are padded
        return True
    if are_integers:  # a table's ids come in runs, and a basket's integers ascend
        ids = [first for first, _ in groupby(row[0] for row in rows)]
        has_runs_of_ids = 2 < len(ids) == len(set(ids)) <= 0.75 * len(rows)
        is_unsorted = 2 * sum(row == sorted(row, key=int) for row in rows) < len(rows)
        if is_spaced:  # as FIMI's baskets are, in any order
            return not has_runs_of_ids or grid.width > 2 or len(rows) < sample.FEWEST_NUMBERED_LINES
        return not (has_runs_of_ids or is_unsorted)
    places = {(cell, at) for row in grid.rows for at, cell in enumerate(row) if cell}
    labels = {cell for cell, _ in places}
    return not grid.width < len(labels) == len(places) or all("=" in x for x in labels)


def _of_table(grid: SplitLines, first: int, asked: Layout) -> Dialect:
    if grid.width == sample.ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = as_grid(grid.lines, grid.separator, max_cells=limits.MAX_ITEMS + 1)
    row, below = grid.rows[first], grid.full_rows(first + 1)
    positions = map(str, (*(asked.transaction or ()), *(asked.item or ())))
    has_positions = any(name.isdecimal() and name not in row for name in positions)
    if not asked.header and (has_positions or not header.is_header(grid, first, asked)):
        if first:
            as_title = {"skip_rows": grid.lines[first - 1].number, "header": False}
            doubt = f"{grid.lines[first - 1].cited} is not as long as the rows below"
            raise UnclearLayout(doubt, [Reading("it is a title, and there is no header", as_title)])
        names = header.column_names(None, grid.full_rows())
        layout = _syntax(asked, grid.separator, header=False)
        return Dialect(layout, grid.separator, names=names, types=_types(names, below, asked))
    if asked.skip_rows is None:
        header.check_is_last(grid, first)
    above, text = grid.lines[first]
    is_like_a_row = all(map(header.is_number, filter(None, row))) or header.names_marks(row, below)
    header_line = "" if is_like_a_row else text.strip(" \t")
    names = header.column_names(row, below)
    layout = _syntax(asked, grid.separator, header=True, skip_rows=_skipped(grid, first, asked))
    types = _types(names, below, asked)
    return Dialect(layout, grid.separator, above, header_line, names=names, types=types)


def _skipped(grid: SplitLines, header_at: int | None, asked: Layout) -> int | None:
    """Return how many lines to pass over: those down to the last title above the header."""
    return grid.lines[header_at - 1].number if header_at else asked.skip_rows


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


def _of_baskets(grid: SplitLines, asked: Layout) -> Dialect:
    if asked.values == "logits":
        raise ValueError('values="logits" needs numbers, but the lines only list items')
    at = header.of_baskets(grid, asked)
    content, any_comment = _without_comments(grid.lines[0 if at is None else at + 1 :])
    separator = asked.separator or _basket_separator(content)
    has_ids, above, header_line = asked.timestamps or bool(asked.transaction), 0, ""
    if at is not None:
        above, text = grid.lines[at]
        first, *others = split(text, separator)
        has_ids |= asked.transaction is None and bool(others) and header.names_rows(first)
        header_line = "" if asked.header else text.strip(" \t")
        for name in (name for name in others if hint_of(name) in (*KEYS, Hint.TIME)):
            raise ValueError(
                f"line {above} names the column {shown(name)}, but the lines below differ in "
                "length; put quotes round each basket, or pad the lines with separators"
            )
    layout = _syntax(asked, separator, format="baskets", header=at is not None, timestamps=has_ids)
    layout = layout._replace(skip_rows=_skipped(grid, at, asked))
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
        readings = [Reading("spaces separate items", {"separator": "space"})]
        readings.append(Reading("they are part of names", {"separator": best.replace("\t", "tab")}))
        raise UnclearLayout(f"few lines hold {shown(best)}, and most hold spaces", readings)
    return best if share[best] else BLANKS
