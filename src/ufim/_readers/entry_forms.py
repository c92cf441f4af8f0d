"""Tell apart the line formats that have probabilities: a:0.5, a(0.5) and a b:0.5 0.2."""

import re
from collections import Counter

from ufim._readers.grid import BLANKS, SEPARATORS, split

NUMBER = r"[-+]?(?:[0-9]++[.,]?+[0-9]*+|[.,][0-9]++)(?:[eE][-+]?[0-9]++)?+"
_VALUE = rf"(?:{NUMBER}%?|(?i:nan?|inf))"
_ENDS_IN_ENTRY = re.compile(rf"(?<=.)(?:: *{_VALUE}|\( *{_VALUE} *\))\"?$")
_PAMI_WITH_TOTAL = re.compile(rf"[^:]++:[0-9]*+\.[0-9]++:{NUMBER}")
_PAMI_VALUES = re.compile(r"([^:]++):(?:[-+.,0-9eE]++:)?([-+.0-9eE\s,;]++)")
# These keep the patterns quick on very long lines.
_ENTRY_CHARACTERS = 200
_LINE_CHARACTERS = 4096


def format_of(texts: list[str]) -> str:
    """Return the format that most lines are written in; "baskets" if it is none of these."""
    votes = Counter(map(_format_of_line, texts))
    del votes["baskets"]
    votes["pami" if votes["pami"] > votes["pairs"] else "pairs"] += votes.pop("either", 0)
    format, count = votes.most_common(1)[0]
    return format if count and 2 * count >= len(texts) else "baskets"


def _format_of_line(text: str) -> str:
    """A lone a:0.5 is "either" a pair or in PAMI's form, and means the same in both."""
    if _PAMI_WITH_TOTAL.fullmatch(text) or _pami_separator(text):
        return "pami"
    if not (found := _ENDS_IN_ENTRY.search(text.rstrip(' \t,;|"')[-_ENTRY_CHARACTERS:])):
        return "baskets"
    if found[0].startswith("("):
        return "spmf"
    return "pairs" if text.count(":") > 1 else "either"


def separator_of(texts: list[str], format: str) -> str:
    """Choose the separator that leaves the most whole entries and the fewest scraps."""
    if format == "pami":
        seen = Counter(filter(None, map(_pami_separator, texts)))
        best = max(seen, key=seen.__getitem__, default="\t" if "\t" in "".join(texts) else BLANKS)
        return BLANKS if best == "\t" and seen[BLANKS] else best
    texts = [text[:_LINE_CHARACTERS].replace(": ", ":") for text in texts]

    def score(separator: str) -> int:
        fields = [field for text in texts for field in split(text, separator) if field]
        return sum(2 if _ENDS_IN_ENTRY.search(f[-_ENTRY_CHARACTERS:]) else -1 for f in fields)

    candidates = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
    return max([BLANKS, *candidates], key=score) if candidates else BLANKS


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
