"""Name the formats that could pass for ours, and would then give nonsense."""

import re

from ufim._data.layout import Layout
from ufim._readers.text import ENCODING_ADVICE, Line

# How a line of each format starts, and what to say of it. No option makes these readable.
_NEVER_OURS = {
    re.compile(r"(?i:@relation|@attribute)\s"): (
        "is ARFF, which ufim does not read; load it with "
        '`frame = pandas.DataFrame(scipy.io.arff.loadarff(path)[0]).replace(b"?", None)`, then '
        'call `ufim.Database(frame, format="categorical", missing="absent")`'
    ),
    re.compile(r"[0-9 ]++:-?[0-9]++:(?=.*(?:[2-9]|1[0-9]|-))[-0-9 ]++$"): (
        "has quantities or profits, as in SPMF's utility format, and not probabilities; to "
        "mine its items as certain, keep what is before the first colon: "
        '`ufim.Database(line.split(":")[0].split() for line in open(path) if ":" in line)`'
    ),
}
# These are refused unless the caller gives the format or the separator.
_HARDLY_OURS = {
    re.compile(r".*#SUP:"): "is an itemset with its support, so the file is a miner's output",
    re.compile(r".* -1 -2$"): "is a sequence in SPMF's form; ufim mines transactions, one a line",
    re.compile(r"""[\[{]\s*+(?:[\[{("']|$)|\{.*\},?$|\[.*\],?$|<[?!]|<html"""): (
        "looks like markup or a program's printout, and is not JSON; load it, and pass it to "
        "ufim.Database. If the brackets are part of the items' names, give the separator"
    ),
}
_JSON_RECORD = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:')


def refuse_foreign(start: bytes, lines: list[Line], asked: Layout) -> None:
    """Raise if the first bytes or lines of a file are those of another format."""
    if start.count(b"\0", 0, 8192) > max(len(start[:8192]) // 16, 1):  # a stray one is padding
        raise ValueError(f"it is not text, or any kind of file that ufim reads; {ENCODING_ADVICE}")
    if start.startswith(b"%%MatrixMarket"):
        code = '`ufim.Database(scipy.io.mmread(path), values="presence")`'
        raise ValueError(f"it is Matrix Market; call {code}, without values= for probabilities")
    causes = _NEVER_OURS if asked.format or asked.separator else _NEVER_OURS | _HARDLY_OURS
    for number, text in lines:
        if not asked.format and number > 1 and _JSON_RECORD.match(text):
            raise ValueError(f"line {number} is JSON, but other text is above it; remove that")
        for pattern, cause in causes.items():
            if pattern.match(text.strip()):
                raise ValueError(f"line {number} {cause}")
        causes = _NEVER_OURS  # the others show in the first line
