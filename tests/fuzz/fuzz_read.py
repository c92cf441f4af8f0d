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
    import ufim._data.tables.conversion
    import ufim._readers.delimited
    import ufim._readers.records
    from ufim._data.layout import Layout, UnclearLayout
    from ufim._readers.detect import Dialect
    from ufim._readers.lines import LineReader

PLAIN_PAIRS = re.compile(r"(?: *(?:[a-z]+:[0-9]*\.?[0-9]+(?:e-?[0-9]+)?(?: +|(?=\n)))*\n)*")


def lines(data):
    """Give the native parser any text in any dialect, and check plain pairs against Python."""
    if not data:
        return
    flags, text = data[0], data[1:].decode(errors="ignore")
    style, separator = ("pairs", "spmf", "pami", "baskets")[flags & 3], " ,\t:"[flags >> 2 & 3]
    id_place = ("nowhere", "first", "last", "nowhere")[flags >> 5 & 3]
    layout = Layout(style, separator, timestamps=id_place != "nowhere")
    missing = "absent" if flags & 128 else "error"
    reader = LineReader(layout._replace(missing=missing, duplicates="max"))
    expected = plain_pairs(text) if flags & 111 == 0 else None
    try:
        dialect = Dialect(layout, any_comment=bool(flags & 16), ids_come_last=id_place == "last")
        reader.add_file("", [text.encode()], dialect, spaced=False)
        rows = reader.finish()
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
    flags, content = data[0], data[1:]
    options = {
        "format": (None, None, None, "categorical", "wide", "long", "pami", "baskets")[flags & 7],
        "missing": "absent" if flags & 32 else "error",
        "duplicates": "noisy_or" if flags & 64 else "error",
        "transaction": 0 if flags & 128 else None,
    } | ({}, {"header": True}, {"separator": " "}, {"item_separator": ";"})[flags >> 3 & 3]
    for reading in check(content, options):
        check(content, options | reading.options)


def check(content, options):
    """Read, and return the readings that an error offers."""
    try:
        db = ufim.read(io.BytesIO(content), **options)
    except UnclearLayout as error:
        return error.readings
    except ValueError as error:
        # Our messages give a remedy; a ValueError from a library or from a slip does not.
        if not re.search(r"[;.] |columns?|damaged|cannot be|for t|cells|sheet", str(error)):
            raise
    else:
        contents(db)
        assert db.metadata is None or len(db.metadata) == len(db)
    return []


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], *sys.argv[2:]], {"lines": lines, "files": files}[sys.argv[1]])
    atheris.Fuzz()
