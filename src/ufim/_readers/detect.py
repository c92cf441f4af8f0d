"""Tell a text file's syntax from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, NamedTuple

from ufim._data import limits
from ufim._data.labels import shown
from ufim._data.layout import ENTRY_FORMATS, Layout, Reading, UnclearLayout
from ufim._data.tables.cells import NUMBER
from ufim._data.tables.names import (
    KEYS,
    Hint,
    folded,
    hint_of,
    is_item_slot,
    is_named_by_r,
    is_slot,
)
from ufim._readers import header
from ufim._readers.sample import BLANKS, ENOUGH_CELLS, SEPARATORS, Line, SplitLines, as_grid, split

_VALUE = rf"(?:{NUMBER}%?|(?i:nan?|inf))"
_ENTRY = {
    "pairs": re.compile(rf'.+: *{_VALUE}"?'),
    "spmf": re.compile(rf'.+\( *{_VALUE} *\)"?'),
}
_HAS_ENTRY = re.compile(rf"[^\s:](?::[ ]?{_VALUE}|\({_VALUE}\))(?:$|[\s,;|\"])")
_ENDS_IN_ENTRY = re.compile(rf"(?:: *{_VALUE}|\( *{_VALUE} *\))[\s,;|\"]*+$")
_PAMI_WITH_TOTAL = re.compile(rf"[^:]++:[0-9]*+\.[0-9]++:{NUMBER}")
_PAMI_VALUES = re.compile(r"([^:]++):(?:[-+.,0-9eE]++:)?([-+.0-9eE\s,;]++)")
_UTILITIES = re.compile(r"[0-9 ]++:[0-9]++:[0-9 ]++")
_ID_AT_END = re.compile(r"[0-9.:() ]++\|[0-9]++")  # SPMF's timestamps
_HOLDS_PROBABILITY = re.compile(r"(?<![\w.])0\.[0-9]")
_EXCEL_HINT = re.compile(r'"?sep=([ !#-~\t])"?')
_BRACKETED = re.compile(r"""[\[{]\s*+(?:[\[{("']|$)|\{.*\},?$|\[.*\],?$|<[?!]|<html""")
_JSON_RECORD = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:')
_ONLY_NUMBERS = re.compile(r"[-+0-9.eE:()\s,;|]+")


class LineDialect(NamedTuple):
    """How a file with one transaction on each line is written."""

    layout: Layout
    separator: str
    lines_above: int = 0
    header_line: str = ""  # to be passed over wherever it comes again
    id_place: str = "nowhere"  # or "first", or "last"
    any_comment: bool = False


class TableDialect(NamedTuple):
    """How a table's rows are written."""

    layout: Layout
    separator: str
    lines_above: int
    header_line: str
    names: list[Any]
    could_be_baskets: bool


def detect(lines: list[Line], asked: Layout) -> LineDialect | TableDialect:
    """Return how the lines are written, and whether the first is a header."""
    above = 0
    if lines and (declared := _EXCEL_HINT.fullmatch(lines[0].text)):
        asked = asked._replace(separator=asked.separator or declared[1])
        above, lines = lines[0].number, lines[1:]
    _refuse_foreign(lines, asked)
    if not lines:
        return LineDialect(_syntax(asked, format="baskets"), BLANKS, above)
    needs_table = asked._replace(transaction=None).names_columns or asked.format not in (
        None,
        "baskets",
        *ENTRY_FORMATS,
    )
    if needs_table and asked.timestamps:
        raise ValueError("timestamps=True is for line formats; a table's ids are transaction=")
    if not needs_table and (dialect := _of_entries(lines, asked, above)):
        return dialect
    grid = as_grid(lines, asked.separator, asked.item_separator or "")
    at = None if asked.header is False else header.named_header(grid, asked)
    if needs_table or (not asked.timestamps and _is_table(grid, at, asked)):
        return _of_table(grid, at, asked, above)
    return _of_baskets(lines, 0 if at is None and asked.header else at, asked, above)


def _syntax(asked: Layout, **found: Any) -> Layout:
    return Layout(None, None, asked.encoding, asked.sheet, asked.skip_rows or None)._replace(
        **found
    )


def _without_comments(lines: list[Line]) -> tuple[list[Line], bool]:
    """SPMF's comments need no blank after the mark. Its items are numbers, so none is a hashtag."""
    unmarked = [line for line in lines if line.text.lstrip()[0] not in "#%@"]
    any_comment = bool(unmarked) and all(_ONLY_NUMBERS.fullmatch(text) for _, text in unmarked)
    return unmarked if any_comment else lines, any_comment


def _of_entries(lines: list[Line], asked: Layout, above: int) -> LineDialect | None:
    """Recognise the formats that write probabilities beside items, and SPMF's timestamps."""
    content, any_comment = _without_comments(lines[bool(asked.header) :])
    texts = [text.strip() for _, text in content]
    has_last_ids = (
        asked.separator in (None, BLANKS)
        and all(map(_ID_AT_END.fullmatch, texts))
        and any(" " in text for text in texts)
    )
    texts = [text.partition("|")[0] for text in texts] if has_last_ids else texts
    style = asked.format or _entry_style(texts) or "baskets"
    if style == "baskets" and not has_last_ids:
        return None
    if not (asked.format or has_last_ids or asked.timestamps):
        starts_so = all(_HAS_ENTRY.search(text) or _is_pami(text) for text in texts[:2])
        grid = as_grid(lines, asked.separator)
        if asked.transaction or (not starts_so and header.holds_numbers(grid)):
            return None
    separator = asked.separator or (BLANKS if has_last_ids else _entry_separator(texts, style))
    has_ids = has_last_ids or asked.timestamps
    return LineDialect(
        _syntax(asked, format=style, separator=separator, header=asked.header, timestamps=has_ids),
        separator,
        lines[0].number if asked.header else above,
        id_place="last" if has_last_ids else "first" if has_ids else "nowhere",
        any_comment=any_comment,
    )


def _entry_style(texts: list[str]) -> str | None:
    """Return the format with probabilities that most lines are written in, if any."""
    votes: Counter[str] = Counter()
    n_lone_pairs = 0
    for text in texts:
        if _is_pami(text):
            votes["pami"] += 1
        elif found := _ENDS_IN_ENTRY.search(text[-200:]):
            if found[0][0] == "(":
                votes["spmf"] += 1
            elif text.count(":") > 1:
                votes["pairs"] += 1
            else:
                n_lone_pairs += 1  # a:0.5 alone means the same in PAMI's form
    votes["pami" if votes["pami"] > votes["pairs"] else "pairs"] += n_lone_pairs
    style, count = votes.most_common(1)[0]
    return style if count and 2 * count >= len(texts) else None


def _is_pami(text: str) -> bool:
    return bool(_PAMI_WITH_TOTAL.fullmatch(text)) or _pami_separator(text) is not None


def _pami_separator(text: str) -> str | None:
    """Return what separates several probabilities after a colon. In a:0,5 there is one."""
    if not (found := _PAMI_VALUES.fullmatch(text)):
        return None
    items, values = found[1], found[2].strip()
    for mark in ";,":
        if items.strip(mark).count(mark) >= values.strip(mark).count(mark) > 0:
            return mark
    if len(values.split()) < 2 or not all(re.fullmatch(NUMBER, v) for v in values.split()):
        return None
    return BLANKS if " " in values else "\t"


def _entry_separator(texts: list[str], style: str) -> str:
    """Choose the separator that leaves the most whole entries and the fewest scraps."""
    if style == "pami":
        seen = Counter(filter(None, map(_pami_separator, texts)))
        if not seen:
            return "\t" if any("\t" in text for text in texts) else BLANKS
        best = seen.most_common(1)[0][0]
        return BLANKS if best == "\t" and seen[BLANKS] else best
    texts = [text[:4096] for text in texts]

    def score(separator: str) -> int:
        fields = [f for text in texts for f in split(text.replace(": ", ":"), separator) if f]
        return sum(2 if _ENTRY[style].fullmatch(field[-200:]) else -1 for field in fields)

    candidates = [s for s in SEPARATORS if any(s in text for text in texts)]
    return max([BLANKS, *candidates], key=score) if candidates else BLANKS


def _is_table(grid: SplitLines, at: int | None, asked: Layout) -> bool:
    """Whether the lines have columns. Baskets, padded or not, need none."""
    has_header = at is not None or asked.header
    names = grid.rows[at or 0]
    fills_header = grid.is_rectangular(at or 0) and len(names) >= grid.width > 1
    if at is None and any(len(row) != grid.width for row in grid.rows):
        fills_header = False  # with no names to say so, ragged lines of words are no table
    if asked.format == "baskets":
        is_keyed_first = not asked.transaction or _names_first(asked, names, bool(has_header))
        has_roles = _has_other_columns(names) or asked.transaction is not None
        has_roles |= is_named_by_r(names[-1]) and any(row[-1] == "NA" for row in grid.rows)
        return not is_keyed_first or bool(has_header and has_roles and fills_header)
    if has_header and fills_header:
        is_all_slots = all(is_item_slot(name) for name in names if name)
        return not (is_all_slots and names[0]) or header.holds_numbers(grid)
    if asked.transaction and (not _names_first(asked, names, bool(has_header)) or fills_header):
        return True
    if has_header and header.names_rows(names[0]) and not grid.is_rectangular(1):
        grid = grid._replace(rows=[row[1:] for row in grid.rows], width=grid.width - 1)
    return header.holds_numbers(grid) and (len(names) >= grid.width - 1 or not has_header)


def _has_other_columns(names: list[str]) -> bool:
    """Whether a header names more than an id and a basket's items."""
    others = [name for name in names[1:] if name and not is_slot(name)]
    is_beside_slots = bool(others) and any(map(is_slot, names))
    return is_beside_slots or any(hint_of(name) in (*KEYS, Hint.TIME) for name in others)


def _names_first(asked: Layout, names: list[str], has_header: bool) -> bool:
    first = folded(names[0]) if has_header else "0"
    return list(map(folded, asked.transaction or ())) in ([first], ["0"])


def _of_table(grid: SplitLines, at: int | None, asked: Layout, above: int) -> TableDialect:
    if grid.width == ENOUGH_CELLS:  # enough to detect a table, but it has more
        grid = as_grid(grid.lines, grid.separator, max_cells=limits.MAX_ITEMS + 1)
    if at is None and asked.header is not False:
        at = header.header_of_table(grid, asked)
    below = grid.rows if at is None else grid.rows[at + 1 :]
    names = None if at is None else grid.rows[at]
    is_like_data = names is None or all(header.is_number(name) or not name for name in names)
    title_lines = grid.lines[at - 1].number if at else asked.skip_rows or None
    return TableDialect(
        _syntax(asked, separator=grid.separator, header=at is not None, skip_rows=title_lines),
        grid.separator,
        above if at is None else grid.lines[at].number,
        "" if at is None or is_like_data else grid.lines[at].text.strip(" \t"),
        header.column_names(names, [row for row in below if len(row) == grid.width]),
        could_be_baskets=not (
            asked.format or asked.names_columns or _has_other_columns(names or [])
        ),
    )


def _of_baskets(lines: list[Line], at: int | None, asked: Layout, above: int) -> LineDialect:
    content, any_comment = _without_comments(lines if at is None else lines[at + 1 :])
    separator = asked.separator or _basket_separator(content)
    if not asked.format and not asked.timestamps:
        _refuse_unknown_entries(content, separator)
    has_ids, header_line = asked.timestamps or bool(asked.transaction), ""
    if at is not None:
        names, above = split(lines[at].text, separator), lines[at].number
        has_ids |= asked.transaction is None and len(names) > 1 and header.names_rows(names[0])
        header_line = "" if asked.header else lines[at].text.strip(" \t")
        if others := [name for name in names[1:] if hint_of(name) in (*KEYS, Hint.TIME)]:
            raise ValueError(
                f"line {above} names the column {shown(others[0])}, but the lines below differ in "
                "length; put quotes round each basket, or pad the lines with separators"
            )
    layout = _syntax(asked, format="baskets", separator=separator, header=at is not None)
    return LineDialect(
        layout._replace(
            timestamps=has_ids, skip_rows=lines[at - 1].number if at else layout.skip_rows
        ),
        separator,
        above,
        header_line,
        "first" if has_ids else "nowhere",
        any_comment,
    )


def _basket_separator(lines: list[Line]) -> str:
    texts = [line.text.strip() for line in lines]
    if all(re.fullmatch(r"[0-9\s]+", text) for text in texts):
        return BLANKS
    bare = [re.sub(r'"[^"]*"', "q", text) for text in texts]
    counts = {separator: sum(separator in text for text in bare) for separator in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return BLANKS
    if 10 * counts[best] < len(texts) < 2 * sum(" " in text for text in bare):
        raise UnclearLayout(
            f"few lines hold {shown(best)}, and most hold spaces",
            [
                Reading("spaces separate items", {"separator": "space"}),
                Reading("they are part of names", {"separator": "tab" if best == "\t" else best}),
            ],
        )
    return best


def _refuse_foreign(lines: list[Line], asked: Layout) -> None:
    """Name the formats that could pass for ours, and would then give nonsense."""
    for number, text in lines:
        if re.match(r"(?i:@relation|@attribute)\s", text):
            raise ValueError(
                f"line {number} is ARFF, which ufim does not read; load it with scipy.io.arff, "
                "and pass the table to ufim.Database"
            )
        if not asked.format and number > 1 and _JSON_RECORD.match(text):
            raise ValueError(
                f"line {number} is JSON, but the file starts with other text; remove that"
            )
        if _UTILITIES.fullmatch(text.strip()) and re.search(r"[2-9]|1[0-9]", text.split(":")[2]):
            raise ValueError(
                f"line {number} has quantities or profits, as in SPMF's utility format, and not "
                "probabilities; to mine its items as certain, keep what is before the first colon"
            )
    for number, text in lines[:1] if not asked.format else ():
        if "#SUP:" in text:
            raise ValueError(
                f"line {number} is an itemset with its support, so the file is a miner's output; "
                "pass the file of transactions"
            )
        if text.rstrip().endswith(" -1 -2"):
            raise ValueError(
                f"line {number} is a sequence in SPMF's form; ufim mines transactions, one a line"
            )
        if _BRACKETED.match(text.strip()) and not asked.separator:
            raise ValueError(
                f"line {number} looks like markup or a program's printout, and is not JSON; load "
                "it, and pass the transactions to ufim.Database. If the brackets are part of the "
                "items' names, give the separator"
            )


def _refuse_unknown_entries(lines: list[Line], separator: str) -> None:
    if not any("0." in text for _, text in lines):
        return
    cells = [cell for _, text in lines for cell in split(text, separator) if cell]
    if 2 * sum(bool(_HOLDS_PROBABILITY.search(cell)) for cell in cells) >= len(cells) > 0:
        raise UnclearLayout(
            f"line {lines[0].number}, {shown(lines[0].text)}, seems to hold probabilities in a "
            "form that ufim does not know; write item:probability",
            [Reading("they are part of the items' names", {"format": "baskets"})],
        )
