"""Tell a text file's format from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ufim._data.labels import shown
from ufim._data.tables.cells import NUMBER
from ufim._data.tables.names import Choice, folded
from ufim._readers.header import INTEGER, is_number, is_table
from ufim._readers.sample import BLANKS, SEPARATORS, Grid, Line, as_grid, split

LINE_STYLES = ("pairs", "spmf", "pami", "baskets")

_VALUE = rf"(?:{NUMBER}%?|(?i:nan?|inf))"
_ENTRY = {
    "pairs": re.compile(rf'.+: *{_VALUE}"?'),
    "spmf": re.compile(rf'.+\( *{_VALUE} *\)"?'),
}
_HAS_ENTRY = re.compile(rf"[^\s:](?::[ ]?{_VALUE}|\({_VALUE}\))(?:$|[\s,;|\"])")
_ENDS_IN_ENTRY = re.compile(rf"(?:: *{_VALUE}|\( *{_VALUE} *\))[\s,;|\"]*+$")
_PAMI = re.compile(
    rf"[^:]++:(?:[0-9]*+\.[0-9]++:{NUMBER}|(?:{NUMBER}:)?{NUMBER}(?:\s++{NUMBER})++)"
)
_HOLDS_PROBABILITY = re.compile(r"(?<![\w.])0\.[0-9]")
_EXCEL_HINT = re.compile(r'"?sep=([ !#-~\t])"?')
_HEADING = re.compile(r"(?:item|product)s?(?:\(s\)|[0-9]+)")
_FOREIGN = re.compile(
    r"""[\[{]\s*+(?:[\[{("']|$)|\{.*\},?$|\[.*\],?$|<[?!]|<html|(?i:@relation )"""
)
_ONLY_NUMBERS = re.compile(r"[-+0-9.eE:()\s,;|]+")


class LineDialect(NamedTuple):
    """How a file with one transaction on each line is written."""

    style: str
    separator: str
    first_line: int
    any_comment: bool
    is_guess: bool


def detect(
    lines: list[Line], format: str | None, separator: str | None, choice: Choice, timestamps: bool
) -> LineDialect | Grid:
    """Return a line format's dialect, or the start of a table."""
    first_line = 1
    if lines and (declared := _EXCEL_HINT.fullmatch(lines[0].text)):
        separator = declared[1].strip(" ") if separator is None else separator
        first_line, lines = lines[0].number + 1, lines[1:]
    if format not in (*LINE_STYLES, None) or any(part is not None for part in choice):
        return as_grid(lines, separator)
    # SPMF's comments need no blank after the mark. Its items are numbers, so none is a hashtag.
    unmarked = [line for line in lines if line.text.lstrip()[0] not in "#%@"]
    any_comment = bool(unmarked) and all(_ONLY_NUMBERS.fullmatch(text) for _, text in unmarked)
    content = unmarked if any_comment else lines
    style = format or _entry_style(content)
    if format is None:
        _refuse_foreign(lines)
        starts_with_entry = style and all(_HAS_ENTRY.search(text) for _, text in content[:2])
        if not (starts_with_entry or timestamps) and is_table(grid := as_grid(lines, separator)):
            return grid
    if style not in (None, "baskets"):
        separator = _entry_separator(content, str(style)) if separator is None else separator
        return LineDialect(str(style), separator, first_line, any_comment, format is None)
    separator = _basket_separator(content) if separator is None else separator
    rows = [[cell for cell in split(text, separator) if cell] for _, text in content]
    if _has_numbered_header(rows):
        first_line = content[0].number + 1
    elif format is None and not timestamps:
        _refuse_doubtful_baskets(content, rows)
    return LineDialect("baskets", separator, first_line, any_comment, format is None)


def _entry_style(lines: list[Line]) -> str | None:
    """Return the format with probabilities that most lines are written in, if any."""
    votes: Counter[str] = Counter()
    n_lone_pairs = 0
    for _, text in lines:
        text = text.strip()
        if _PAMI.fullmatch(text):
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
    return style if count and 2 * count >= len(lines) else None


def _entry_separator(lines: list[Line], style: str) -> str:
    """Choose the separator that leaves the most whole entries and the fewest scraps."""
    texts = [line.text.strip()[:4096] for line in lines]
    if style == "pami":
        has_tabs = any("\t" in text for text in texts)
        return "\t" if has_tabs and not any(" " in t.rpartition(":")[2] for t in texts) else BLANKS

    def score(separator: str) -> int:
        fields = [f for text in texts for f in split(text.replace(": ", ":"), separator) if f]
        return sum(2 if _ENTRY[style].fullmatch(field[-200:]) else -1 for field in fields)

    candidates = [s for s in SEPARATORS if any(s in text for text in texts)]
    return max([BLANKS, *candidates], key=score) if candidates else BLANKS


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
        raise ValueError(
            f"items could be separated by spaces or by {shown(best)}; say which with separator="
        )
    return best


def _has_numbered_header(rows: list[list[str]]) -> bool:
    """Tell the header "Item 1,Item 2" from a first basket whose items are named that way."""
    if len(rows) < 2 or len(rows[0]) < 2 or not all(_HEADING.fullmatch(folded(c)) for c in rows[0]):
        return False
    return not any(_HEADING.fullmatch(folded(cell)) for row in rows[1:] for cell in row)


def _refuse_foreign(lines: list[Line]) -> None:
    for number, text in lines[:1]:
        if "#SUP:" in text:
            raise ValueError(
                f"line {number} is an itemset with its support, so the file is a miner's output; "
                "pass the file of transactions"
            )
        if text.rstrip().endswith(" -1 -2"):
            raise ValueError(
                f"line {number} is a sequence in SPMF's form; ufim mines transactions, one a line"
            )
        if _FOREIGN.match(text.strip()):
            raise ValueError(
                f"line {number} looks like JSON, ARFF or markup, which ufim does not "
                "read; load it and pass the transactions to ufim.Database, or pass "
                'format="baskets" if the brackets belong to the items\' names'
            )


def _refuse_doubtful_baskets(lines: list[Line], rows: list[list[str]]) -> None:
    """Any text can be read as baskets, so stop where the lines suggest something else."""
    cells = [cell for row in rows for cell in row]
    if 2 * sum(bool(_HOLDS_PROBABILITY.search(cell)) for cell in cells) >= len(cells) > 0:
        raise ValueError(
            f"line {lines[0].number}, {shown(lines[0].text)}, seems to hold probabilities in a "
            'form that ufim does not know; write item:probability, or pass format="baskets" if '
            "they are part of the items' names"
        )
    if len(rows) < 4 or not all(rows):
        return
    first, rest = rows[0], rows[1:]
    later = Counter(cell for row in rest for cell in row)
    is_new = not any(cell in later for cell in first)
    gaps = [below.number - above.number > 1 for above, below in pairwise(lines)]
    stands_apart = gaps[0] and not any(gaps[1:])
    is_title = not is_number(first[0]) and (
        all(map(INTEGER.fullmatch, later)) or (stands_apart and len(first) == 1)
    )
    is_header = (
        len(rows) > 8
        and len(first) > 1
        and all(len(row) == len(first) for row in rest)
        and 4 * len(later) < later.total()
    )
    has_marks = len(later) <= 2 <= len(first) and later.total() > len(rest)  # x, or Y and N
    if is_new and (is_title or ((is_header or has_marks) and not any(map(is_number, first)))):
        raise ValueError(
            f"line {lines[0].number}, {shown(lines[0].text)}, looks like a title or a header. If "
            'it is a transaction, pass format="baskets"; to skip it, start it with "# "; for a '
            "long table, name its columns with transaction= and item="
        )
    numbered = re.compile(r"(?i:t|tid|tx)?[0-9]+:?").fullmatch
    if all(numbered(row[0]) and len(row) > 1 and not any(map(numbered, row[1:])) for row in rows):
        raise ValueError(
            f"each line starts with a number, such as {shown(first[0])}. If that is a timestamp "
            "or an id, pass timestamps=True; if a transaction spans several lines, pass "
            'transaction=0 and item=1; if it is an item, pass format="baskets"'
        )
