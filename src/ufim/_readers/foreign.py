"""Name the formats that could pass for ours, and would then give nonsense."""

from __future__ import annotations

import re

from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._readers.sample import Line, split

_ARFF = re.compile(r"(?i:@relation|@attribute)\s")
_JSON_RECORD = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:')
_UTILITIES = re.compile(r"[0-9 ]++:-?[0-9]++:(?=.*(?:[2-9]|1[0-9]|-))[-0-9 ]++")  # not 0 or 1
_BRACKETED = re.compile(r"""[\[{]\s*+(?:[\[{("']|$)|\{.*\},?$|\[.*\],?$|<[?!]|<html""")
_HOLDS_PROBABILITY = re.compile(r"(?<![\w.])0\.[0-9]")


def refuse_foreign(start: bytes, lines: list[Line], asked: Layout) -> None:
    """A caller who names the format is refused only where it cannot be right."""
    if start.startswith(b"%%MatrixMarket"):
        raise ValueError(
            "it is in Matrix Market's format, which ufim does not read; call "
            '`ufim.Database(scipy.io.mmread(path), values="presence")`, or leave values= out if '
            "the numbers are probabilities"
        )
    for line in lines:
        if cause := _cause(line, line is lines[0], asked):
            raise ValueError(f"line {line.number} {cause}")


def _cause(line: Line, is_first: bool, asked: Layout) -> str | None:
    text = line.text.strip()
    if _ARFF.match(text):
        return (
            "is ARFF, which ufim does not read; load it with "
            '`frame = pandas.DataFrame(scipy.io.arff.loadarff(path)[0]).replace(b"?", None)`, then '
            'call `ufim.Database(frame, format="categorical", missing="absent")`'
        )
    if _UTILITIES.fullmatch(text):
        return (
            "has quantities or profits, as in SPMF's utility format, and not probabilities; to "
            "mine its items as certain, keep what is before the first colon: "
            '`ufim.Database(line.split(":")[0].split() for line in open(path) if ":" in line)`'
        )
    if not asked.format and line.number > 1 and _JSON_RECORD.match(text):
        return "is JSON, but the file starts with other text; remove that"
    if asked.format or not is_first:
        return None
    if "#SUP:" in text:
        return (
            "is an itemset with its support, so the file is a miner's output; pass the file of "
            "transactions"
        )
    if text.endswith(" -1 -2"):
        return "is a sequence in SPMF's form; ufim mines transactions, one a line"
    if _BRACKETED.match(text) and not asked.separator:
        return (
            "looks like markup or a program's printout, and is not JSON; load it, and pass the "
            "transactions to ufim.Database. If the brackets are part of the items' names, give "
            "the separator"
        )
    return None


def refuse_unknown_entries(lines: list[Line], separator: str) -> None:
    """Lines in which most items hold a number such as 0.5 are hardly baskets."""
    if not any("0." in text for _, text in lines):
        return
    cells = [cell for _, text in lines for cell in split(text, separator) if cell]
    if 2 * sum(bool(_HOLDS_PROBABILITY.search(cell)) for cell in cells) >= len(cells) > 0:
        raise UnclearLayout(
            f"{lines[0].cited} seems to hold probabilities in a form that ufim does not know; "
            "write item:probability",
            [Reading("they are part of the items' names", {"format": "baskets"})],
        )
