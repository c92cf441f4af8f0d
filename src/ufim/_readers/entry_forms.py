"""Tell apart the line formats that have probabilities: a:0.5, a(0.5) and a b:0.5 0.2."""

import re
from collections import Counter

from ufim._readers.grid import BLANKS, SEPARATORS, split

NUMBER = r"[-+]?(?:[0-9]++[.,]?+[0-9]*+|[.,][0-9]++)(?:[eE][-+]?[0-9]++)?+"
_VALUE = rf"(?:{NUMBER}%?|(?i:nan?|inf))"
_ENTRY = {
    "pairs": re.compile(rf'.+: *{_VALUE}"?'),
    "spmf": re.compile(rf'.+\( *{_VALUE} *\)"?'),
}
_ENDS_IN_ENTRY = re.compile(rf"(?:: *{_VALUE}|\( *{_VALUE} *\))[\s,;|\"]*+$")
_PAMI_WITH_TOTAL = re.compile(rf"[^:]++:[0-9]*+\.[0-9]++:{NUMBER}")
_PAMI_VALUES = re.compile(r"([^:]++):(?:[-+.,0-9eE]++:)?([-+.0-9eE\s,;]++)")
# These keep the patterns quick on very long lines.
_ENTRY_CHARACTERS = 200
_LINE_CHARACTERS = 4096


def format_of(texts: list[str]) -> str:
    """Return the format that most lines are written in; "baskets" if it is none of these."""
    votes: Counter[str] = Counter()
    n_lone_pairs = 0  # a:0.5 alone means the same in PAMI's form
    for text in texts:
        if _is_pami(text):
            votes["pami"] += 1
        elif found := _ENDS_IN_ENTRY.search(text[-_ENTRY_CHARACTERS:]):
            if found[0].startswith("("):
                votes["spmf"] += 1
            elif text.count(":") > 1:
                votes["pairs"] += 1
            else:
                n_lone_pairs += 1
    votes["pami" if votes["pami"] > votes["pairs"] else "pairs"] += n_lone_pairs
    format, count = votes.most_common(1)[0]
    return format if count and 2 * count >= len(texts) else "baskets"


def separator_of(texts: list[str], format: str) -> str:
    """Choose the separator that leaves the most whole entries and the fewest scraps."""
    if format == "pami":
        seen = Counter(filter(None, map(_pami_separator, texts)))
        if not seen:
            return "\t" if any("\t" in text for text in texts) else BLANKS
        best = seen.most_common(1)[0][0]
        return BLANKS if best == "\t" and seen[BLANKS] else best
    texts = [text[:_LINE_CHARACTERS].replace(": ", ":") for text in texts]

    def score(separator: str) -> int:
        fields = [field for text in texts for field in split(text, separator) if field]
        n_entries = sum(bool(_ENTRY[format].fullmatch(f[-_ENTRY_CHARACTERS:])) for f in fields)
        return 2 * n_entries - (len(fields) - n_entries)

    candidates = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
    return max([BLANKS, *candidates], key=score) if candidates else BLANKS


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
