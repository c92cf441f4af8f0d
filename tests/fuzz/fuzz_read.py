"""Fuzz the readers with atheris: `fuzz_read.py lines|files [libFuzzer's options]`.

Start it with run.sh, which builds the native code with coverage and sanitizers.
"""

import io
import re
import sys

import atheris
import pyarrow.csv  # noqa: F401  (imported first, so that it is not instrumented)
from contents import contents

with atheris.instrument_imports(include=["ufim"]):
    import ufim
    import ufim._data.tables.layout
    import ufim._readers.delimited
    import ufim._readers.reader
    from ufim._data.validation import Policy
    from ufim._readers.detect import LINE_STYLES, LineDialect
    from ufim._readers.lines import read_lines

PLAIN_PAIRS = re.compile(r"(?: *(?:[a-z]+:[0-9]*\.?[0-9]+(?:e-?[0-9]+)?(?: +|(?=\n)))*\n)*")


def lines(data):
    """Give the native parser any text in any dialect, and check plain pairs against Python."""
    if not data:
        return
    flags, text = data[0], data[1:].decode(errors="ignore")
    style, separator = LINE_STYLES[flags & 3], ("", ",", "\t", ":")[flags >> 2 & 3]
    dialect = LineDialect(style, separator, 1, bool(flags & 16), is_guess=bool(flags & 32))
    policy = Policy("absent" if flags & 128 else "error", "max")
    expected = plain_pairs(text) if flags & 79 == 0 else None
    try:
        rows = read_lines([text.encode()], dialect, bool(flags & 64), policy)
    except ValueError as error:
        assert expected is None
        assert str(error).startswith("line ")
        return
    found = contents(ufim.Database._of(rows))
    assert expected is None or found == expected


def plain_pairs(text):
    if not PLAIN_PAIRS.fullmatch(text):
        return None
    rows = []
    for line in filter(str.strip, text.split("\n")):
        pairs = sorted((float(p), item) for item, p in (x.split(":") for x in line.split()))
        if pairs[-1][0] > 1:
            return None
        rows.append({item: p for p, item in pairs if p})
    return rows


def files(data):
    """Go through detection and every reader, which may only succeed or explain themselves."""
    if not data:
        return
    flags = data[0]
    options = {
        "format": (None, None, None, None, "wide", "long", "pami", "baskets")[flags & 7],
        "separator": (None, None, ";", " ")[flags >> 3 & 3],
        "missing": "absent" if flags & 32 else "error",
        "duplicates": "noisy_or" if flags & 64 else "error",
        "transaction": 0 if flags & 128 else None,
    }
    try:
        db = ufim.read(io.BytesIO(data[1:]), **options)
    except ValueError as error:
        # Our messages give a remedy; a ValueError from a library or from a slip does not.
        if not re.search(r"[;.] |columns|damaged|cannot be|for tables", str(error)):
            raise
    else:
        contents(db)


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], *sys.argv[2:]], {"lines": lines, "files": files}[sys.argv[1]])
    atheris.Fuzz()
