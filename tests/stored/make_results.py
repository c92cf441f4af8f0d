"""Write the Parquet results that every later version must load, with what each must then say.

Usage: python make_results.py, with each release that changes the format.
The file goes to results/VERSION.zip. It holds NAME.parquet and NAME.txt for each case.
"""

import datetime
import io
import zipfile
from pathlib import Path

import numpy as np

import ufim

BASKETS = [
    {"sofa": 0.9, "cat": 0.8},
    {"sofa": 0.7, "cat": 1, "dog": 0.25},
    {"sofa": 1, "cat": 0.5, "dog": 0.5},
    {"cat": 0.95, "dog": 1},
]


def labelled(labels):
    rows = [dict(zip(labels, basket.values(), strict=False)) for basket in BASKETS]
    return ufim.mine(rows, min_count=1, tau=0.3)


def results():
    db = ufim.Database(BASKETS, ["sofa", "dog", "cat"])
    found = ufim.mine(db, min_count=1, tau=0.5)
    yield "itemsets", found
    yield "reversed", found[::-1]
    yield "closed", ufim.pfcim(db, 0.25, tau=0.5, include=["cat"])
    yield "top-k", ufim.mine(db, top_k=3, measure="expected")
    yield "approximate", ufim.apriori_approx(db, 0.25, tau=0.5)
    yield "nothing", ufim.mine(db, 1.0)
    yield "evaluated", ufim.evaluate(db, [["cat", "sofa"]])
    yield "rules", ufim.association_rules(found, 0.3)
    yield "no-rules", ufim.association_rules(found, 1)
    yield "integers", labelled([30, -2, 2**40])
    yield "dates", labelled([datetime.date(2020, 1, day) for day in (3, 1, 2)])
    if ufim.__version__ == "0.1.0":
        return
    rng = np.random.default_rng(0)
    truth = rng.random((300, 4)) < 0.4
    truth[:, 1] |= truth[:, 0]
    truth[::9, 1] = False
    scores = ufim.Database(truth * 0.9 + 0.05, list("abcd"))
    pairs = ufim.mine(scores, 0.1)
    halves = np.arange(300) % 2
    yield "surprising", ufim.surprising(scores)
    yield "contrast", ufim.contrast(scores, np.where(truth[:, 2], "yes", "no"))
    yield "tested-rules", ufim.significance(ufim.association_rules(pairs, 0.3), halves)
    yield "probable-rules", ufim.association_rules(pairs, 0.3, tau=0.5)
    yield "validated", ufim.validate(pairs, ufim.Database(truth, list("abcd")))
    yield "existence", ufim.mine(ufim.Database(BASKETS, existence=[1, 0.5, 0.9, 1]), 0.1, tau=0.5)


def contents(result):
    """What a user can see of a result, by the interface of 0.1."""
    return type(result).__name__, result.parameters, result.exact, result.to_arrow().to_pydict()


if __name__ == "__main__":
    path = Path(__file__).parent / "results" / f"{ufim.__version__}.zip"
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, result in results():
            result.write(file := io.BytesIO(), "parquet")
            archive.writestr(f"{name}.parquet", file.getvalue())
            archive.writestr(f"{name}.txt", repr(contents(result)))
