"""Tell a text file's syntax from its first lines.

They are a line format with probabilities, a table, or else baskets. What a table's columns mean is
not decided here, but by the rules that frames follow too.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, Layout, Reading, UnclearLayout
from ufim._data.limits import MAX_ITEMS
from ufim._data.tables.names import ITEM_SLOT, ITEMS, KEYS, SCORES, Hint, folded, hint_of
from ufim._readers import entry_forms
from ufim._readers.grid import (
    BLANKS,
    ENOUGH_CELLS,
    SEPARATORS,
    LineGrid,
    is_number,
    names_rows,
    split,
)
from ufim._readers.text import Line

FEWEST_LINES = 4  # fewer show no pattern
FEWEST_NUMBERED_LINES = 10  # and integers fall into one by chance more easily than names do
_EXCEL_HINT = re.compile(r'"?sep=([ !#-~\t])"?')
_ID_AT_END = re.compile(r"[0-9.:() ]++\|[0-9]++")  # SPMF's timestamps
_ONLY_NUMBERS = re.compile(r"[-+0-9.eE:()\s,;|]+")
_PROBABILITY = re.compile(r"0(?:\.[0-9]*)?|1(?:\.0*)?|\.[0-9]+|[0-9.]+[eE]-[0-9]+|")
_FEWEST_TYPED_COLUMNS = 8  # of probabilities, which are then surely no ids or labels
_RARE_SHARE = 0.1  # a mark that fewer lines hold may be part of a name


class Dialect(NamedTuple):
    """How a text file is written."""

    layout: Layout  # the options, with the separator, the header and a line format's name
    lines_above: int = 0  # the first row or transaction
    header_line: str = ""  # to be passed over wherever it comes again
    # With a transaction on each line:
    any_comment: bool = False  # whether #, % and @ start a comment without a blank after them
    ids_come_last: bool = False
    # With a table:
    names: Sequence[Any] = ()
    types: Mapping[int, str] = {}  # for the positions of columns that need not be read as text


def detect(lines: list[Line], asked: Layout) -> Dialect:
    """Return how the lines are written, and which of them is a header."""
    if not lines:
        return Dialect(asked._replace(format="baskets"))
    if hint := _EXCEL_HINT.fullmatch(lines[0].text):
        dialect = detect(lines[1:], asked._replace(separator=asked.separator or hint[1]))
        return dialect._replace(lines_above=dialect.lines_above or lines[0].number)
    # A line may start with its id, and a cell's items may be a line's. Of ragged baskets, the first
    # cells may be ignored. Other options need columns.
    are_first = asked.ignore and all(str(name) == str(at) for at, name in enumerate(asked.ignore))
    is_ragged = are_first and asked.format == "baskets" and not LineGrid(lines, asked).is_exact
    ignore = () if is_ragged else asked.ignore
    needs_table = asked._replace(transaction=None, item_separator=None, ignore=ignore).names_columns
    needs_table |= asked.transpose or asked.format not in (None, "baskets", *ENTRY_FORMATS)
    between = asked.item_separator
    if needs_table and asked.timestamps:
        raise ValueError("timestamps=True is for line formats; a table's ids are transaction=")
    if not (needs_table or between) and (of_entries := _of_entries(lines, asked)):
        return of_entries
    grid = LineGrid(lines, asked)
    if grid.width == 1 and between in (*SEPARATORS, BLANKS) and not needs_table:
        # One column of baskets is a file of lines, once the quotes are gone.
        bare = [Line(number, text.replace('"', "")) for number, text in lines]
        dialect = detect(bare, asked._replace(separator=between, item_separator=None))
        if (layout := dialect.layout).format == "baskets" and not dialect.names:
            return dialect._replace(layout=layout._replace(separator=None, item_separator=between))
    if needs_table or between or (not asked.timestamps and _is_table(grid, asked)):
        return _of_table(grid, asked)
    return _of_baskets(grid, asked)


def _without_comments(lines: list[Line]) -> tuple[list[str], bool]:
    """Return the texts, and whether a comment needs no blank after its mark.

    SPMF's comments have none. Its items are numbers, so none of them is a hashtag.
    """
    texts = [line.text.strip() for line in lines]
    unmarked = [text for text in texts if text[0] not in "#%@"]
    any_comment = bool(unmarked) and all(map(_ONLY_NUMBERS.fullmatch, unmarked))
    return unmarked if any_comment else texts, any_comment


def _of_entries(lines: list[Line], asked: Layout) -> Dialect | None:
    """Recognise the formats that write probabilities beside items, and SPMF's timestamps."""
    texts, any_comment = _without_comments(lines[1:] if asked.header else lines)
    is_spaced = asked.separator in (None, BLANKS) and any(" " in text for text in texts)
    if end_in_ids := is_spaced and all(map(_ID_AT_END.fullmatch, texts)):
        texts = [text.partition("|")[0] for text in texts]
        asked = asked._replace(separator=BLANKS, timestamps=True)
    format = asked.format or entry_forms.format_of(texts)
    is_guess = not (asked.format or asked.timestamps)
    if (format == "baskets" and not end_in_ids) or (is_guess and _end_in_times(lines, asked)):
        return None
    separator = asked.separator or entry_forms.separator_of(texts, format)
    layout = asked._replace(format=format, separator=separator, transaction=None)
    return Dialect(layout, lines[0].number if asked.header else 0, "", any_comment, end_in_ids)


def _end_in_times(lines: list[Line], asked: Layout) -> bool:
    """A table's rows may end in what looks like an entry, as 9:30 does, but its header does not."""
    if asked.transaction or all(entry_forms.format_of([x.text]) != "baskets" for x in lines[:2]):
        return bool(asked.transaction)
    grid = LineGrid(lines, asked)
    return (grid.separator != BLANKS and grid.width > 1 and grid.is_exact) or grid.has_scores()


def _is_table(grid: LineGrid, asked: Layout) -> bool:
    """Return whether the lines have columns. Baskets, padded or not, need none."""
    names, is_open = grid.first, asked.format != "baskets"
    keys = list(map(folded, asked.transaction or ()))
    has_lists = re.search(r'"\[.*,.*\]"', grid.lines[-1].text)
    if has_lists or keys not in ([], ["0"], [folded(names[0])]) or (is_open and grid.has_scores()):
        return True
    if not (1 < grid.width <= len(names) and grid.is_rectangular):
        return False
    if keys or (grid.rows[0][0] and all(ITEM_SLOT.fullmatch(folded(x)) for x in grid.rows[0] if x)):
        return bool(keys)
    has_known_name = names[0] == "0" or any(hint_of(name) is not Hint.OTHER for name in names)
    has_numbers = is_open and any(map(is_number, grid.rows[-1])) and not is_number(names[0])
    if (has_known_name or has_numbers or (asked.header and grid.is_exact)) and grid.has_header():
        return True
    return is_open and grid.is_exact and not _are_baskets(grid)


def _are_baskets(grid: LineGrid) -> bool:
    """Return whether equally long lines are like baskets: no item twice, and none in one place."""
    rows = [list(filter(None, row)) for row in grid.rows]
    are_integers, is_spaced = all("".join(r).isdecimal() for r in rows), grid.separator == BLANKS
    if len(rows) < FEWEST_LINES or (is_spaced and not are_integers):
        return True
    mostly_repeat = 2 * sum(len(set(row)) < len(row) for row in rows) > len(rows)
    if mostly_repeat or not all(row[0] for row in grid.rows):
        return False
    if 2 * sum(len(row) == grid.width for row in rows) <= len(rows):  # most are padded
        return True
    if are_integers:  # a table's ids come in runs, and a basket's integers ascend
        ids = [first for first, _ in groupby(row[0] for row in rows)]
        has_runs_of_ids = 2 < len(ids) == len(set(ids)) <= 0.75 * len(rows)
        if is_spaced:  # as FIMI's baskets are, in any order
            return not has_runs_of_ids or grid.width > 2 or len(rows) < FEWEST_NUMBERED_LINES
        return not has_runs_of_ids and 2 * sum(r == sorted(r, key=int) for r in rows) >= len(rows)
    places = {(cell, at) for row in grid.rows for at, cell in enumerate(row) if cell}
    labels = {cell for cell, _ in places}
    return not grid.width < len(labels) == len(places) or all("=" in x for x in labels)


def _of_table(grid: LineGrid, asked: Layout) -> Dialect:
    if grid.width == ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = LineGrid(grid.lines, asked._replace(separator=grid.separator), MAX_ITEMS + 1)
    given = map(str, (*(asked.transaction or ()), *(asked.item or ())))
    has_positions = any(name.isdecimal() and name not in grid.first for name in given)
    has_header = bool(asked.header) or (not has_positions and grid.has_header())
    skip_rows = grid.lines[grid.top - 1].number if grid.top else asked.skip_rows
    if grid.top and not has_header:
        as_title = Reading("it is a title", {"skip_rows": skip_rows, "header": False})
        raise UnclearLayout(f"{grid.lines[grid.top - 1]} is not as long as the rows", [as_title])
    if has_header and asked.skip_rows is None:
        grid.check_header_is_last()
    above, text = grid.lines[grid.top] if has_header else (0, "")
    is_like_a_row = all(map(is_number, filter(None, grid.first))) or grid.first_is_mark()
    layout = asked._replace(separator=grid.separator, header=has_header, skip_rows=skip_rows)
    names = grid.column_names(has_header)
    dialect = Dialect(layout, above, "" if is_like_a_row else text.strip(" \t"), names=names)
    return dialect._replace(types=_types(names, grid.below, asked))


def _types(names: list[Any], rows: list[list[str]], asked: Layout) -> dict[int, str]:
    """Return Arrow's type for the columns that plainly hold probabilities.

    Labels need their spelling, by which 007 is not 7, so all other columns are read as text. Only
    the many columns of a matrix, and one that is named like scores, are surely no labels.
    """
    if asked.format not in (None, "wide", "long") or asked.bins or asked.transpose:
        return {}
    labels, types = {*map(folded, (*(asked.transaction or ()), *(asked.item or ())))}, {}
    for at, (name, cells) in enumerate(zip(names, zip(*rows[:8], strict=True), strict=False)):
        is_label = hint_of(name) in (*KEYS, *ITEMS, Hint.UNNAMED) or folded(name) in labels
        if not is_label and all(map(_PROBABILITY.fullmatch, cells)):
            types[at] = "uint8" if {"0", "1"}.issuperset(cells) else "float64"
    if asked.item or len(types) < max(_FEWEST_TYPED_COLUMNS, len(names) - _FEWEST_TYPED_COLUMNS):
        return {at: "float64" for at in types if hint_of(names[at]) in SCORES}
    return dict.fromkeys(types, "float64") if "float64" in types.values() else types


def _of_baskets(grid: LineGrid, asked: Layout) -> Dialect:
    if asked.values == "logits":
        raise ValueError('values="logits" needs numbers, but the lines only list items')
    at = grid.header_of_baskets()
    above, text = Line(0, "") if at is None else grid.lines[at]
    texts, any_comment = _without_comments([line for line in grid.lines if line.number > above])
    separator = asked.separator or _basket_separator(texts)
    first, *others = split(text, separator) or [""]
    for name in (name for name in others if hint_of(name) in (*KEYS, Hint.TIME)):
        advice = "put quotes round each basket, or pad the lines with separators"
        raise ValueError(f"line {above} names a column {shown(name)} above uneven lines; {advice}")
    has_ids = bool(others and names_rows(first) if asked.transaction is None else asked.transaction)
    layout = asked._replace(format="baskets", separator=separator, header=at is not None)
    layout = layout._replace(skip_rows=grid.lines[at - 1].number if at else asked.skip_rows)
    layout = layout._replace(timestamps=has_ids or asked.timestamps, transaction=None)
    return Dialect(layout, above, "" if asked.header else text.strip(" \t"), any_comment)


def _basket_separator(texts: list[str]) -> str:
    """Return the mark that most lines hold outside quotes, or else blanks."""
    if all(re.fullmatch(r"[0-9\s]+", text) for text in texts):
        return BLANKS
    texts = [re.sub(r'"[^"]*"', "name", text) for text in texts]
    share = {mark: sum(mark in text for text in texts) / len(texts) for mark in (*SEPARATORS, " ")}
    best = max(SEPARATORS, key=share.__getitem__)
    if 0 < share[best] < _RARE_SHARE and share[" "] > 0.5:
        readings = [Reading("spaces separate items", {"separator": "space"})]
        readings.append(Reading("they are part of names", {"separator": best.replace("\t", "tab")}))
        raise UnclearLayout(f"few lines hold {shown(best)}, and most hold spaces", readings)
    return best if share[best] else BLANKS
