"""Write the pickles that every later version must open, with what each must then say.

Usage: python make_pickles.py, once for each format, with the release that introduced it.
The file goes to pickles/VERSION.zip. It holds NAME.pickle and NAME.txt for each case.
The format's fields go to format_N.json.
"""

import datetime
import decimal
import io
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np

import ufim

MATRIX = np.array([[0.9, 0.8, 0], [0.7, 1, 0.25], [1, 0.5, 0.5], [0, 0.95, 1]])
NAMES = ["cat", "dog", "sofa"]
IDS = ["p1", "p2", "p3", "p4"]
BASKETS = [{name: p for name, p in zip(NAMES, row, strict=True) if p} for row in MATRIX.tolist()]
# Rows that add to 1, which later versions would take for an exclusive group.
SOFTMAX = np.random.default_rng(0).dirichlet([2, 2, 2], 40)
# Parquet files are named under this folder, whose name a test replaces by one as long.
FOLDER = "/tmp/" + "ufim-stored-".ljust(200, "x")


class Subclass(ufim.Database):
    """A user's own class."""


def databases():
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import scipy.sparse

    wide = pd.DataFrame(MATRIX, columns=NAMES)
    long = long_frame()
    days = pd.date_range("2020-01-01", periods=4)
    inputs = {
        "array": MATRIX,
        "float32": MATRIX.astype(np.float32),
        "bools": MATRIX > 0.6,
        "softmax": SOFTMAX,
        "sparse": scipy.sparse.csr_array(MATRIX),
        "lists": [["a", "b"], [], ["b", 7, ("c", "d")]],
        "dicts": BASKETS,
        "dict-of-dicts": dict(zip(IDS, BASKETS, strict=True)),
        "odd-labels": [{datetime.date(2020, 1, 1): 0.5, decimal.Decimal("1.5"): 1}],
        "pandas": wide,
        "pandas-text-index": wide.set_axis(IDS),
        "pandas-dates": wide.set_axis(days),
        "pandas-zoned-dates": wide.set_axis(days.tz_localize("UTC")),
        "pandas-periods": wide.set_axis(days.to_period()),
        "pandas-multi-index": wide.set_axis(pd.MultiIndex.from_arrays([IDS, range(4)])),
        "pandas-integer-column": wide.assign(id=[5, 6, 7, 8]),
        "pandas-text-column": wide.assign(id=IDS),
        "pandas-series": pd.Series(BASKETS, IDS),
        "pandas-long": long,
        "pandas-long-integers": long.assign(transaction=long.transaction.str[1].astype(int)),
        "polars": pl.from_pandas(wide.assign(id=IDS)).cast({"id": pl.Categorical}),
        "polars-long": pl.from_pandas(long),
        "arrow": pa.table(wide.set_axis(IDS)),
        "arrow-lists": pa.table({"id": [3, 4], "items": [["a", "b"], ["b"]]}),
    }
    yield from ((name, ufim.Database(data)) for name, data in inputs.items())
    floats = long.assign(transaction=long.transaction.str[1].astype(int) / 8)
    yield "pandas-long-floats", ufim.Database.from_long(floats, *floats.columns)
    yield "empty", ufim.Database([], NAMES)
    yield "csr", ufim.Database.from_csr([0, 2, 3], [5, 2**40, 5], [0.5, 1, 0.25])
    people = pd.DataFrame({"age": [20, 30, 40, 50], "job": list("abab")})
    yield "bins", ufim.Database(people, format="categorical", bins=2, sd={"age": 3})
    yield "conditions", ufim.Database(people, format="conditions")
    yield "transposed", ufim.Database(wide, transpose=True, values="presence")
    yield "subclass", Subclass(MATRIX)
    files = {
        "pairs": b"a:0.5 b:1\nb:0.25\n",
        "wide-csv": wide.set_axis(IDS).to_csv(index_label="id").encode(),
        "wide-csv-numbered": wide.to_csv().encode(),
        "long-csv": long.to_csv(index=False).encode(),
        "long-csv-accents": "tid,item\né,a\né,b\nü,a\n".encode(),
        "parquet": wide.assign(id=IDS).to_parquet(),
    }
    yield from ((name, ufim.read(io.BytesIO(content))) for name, content in files.items())
    yield "timestamps", ufim.read(io.BytesIO(b"10 a b\n20 b\n"), timestamps=True)


def long_frame():
    import pandas as pd

    rows = [(id, *pair) for id, row in zip(IDS, BASKETS, strict=True) for pair in row.items()]
    return pd.DataFrame(rows, columns=["transaction", "item", "probability"])


def results():
    import pandas as pd

    db = ufim.Database(pd.DataFrame(MATRIX, IDS, NAMES))
    found = ufim.mine(db, min_count=1, tau=0.5)
    rules = ufim.association_rules(found, 0.3)
    yield "itemsets", found
    yield "closed", ufim.pfcim(MATRIX, 0.25, tau=0.5, include=[1])
    yield "top-k", ufim.mine(BASKETS, top_k=3, measure="expected")
    yield "nothing", ufim.mine(BASKETS, 1.0)
    yield "evaluated", ufim.evaluate(BASKETS, [["cat", "sofa"]])
    yield "softmax-itemsets", ufim.mine(SOFTMAX, min_count=1)
    yield "rules", rules
    yield "some-rules", rules[1::2]
    yield "itemset", found[4]
    yield "rule", rules[0]
    yield "sets", found.itemsets
    yield "antecedents", rules.antecedents


def transformers():
    import pandas as pd

    from ufim.sklearn import ItemsetTransformer

    for name, data in transformer_inputs(pd).items():
        yield name, ItemsetTransformer(min_count=1, tau=0.5).fit(data)
    yield "transformer-unfitted", ItemsetTransformer(0.5, max_len=2)


def transformer_inputs(pd):
    return {
        "transformer-array": MATRIX,
        "transformer-softmax": SOFTMAX,
        "transformer-frame": pd.DataFrame(MATRIX, columns=NAMES),
        "transformer-numbered-frame": pd.DataFrame(MATRIX, columns=[101, 2, 0]),
        "transformer-baskets": BASKETS,
    }


def write_parquet(folder):
    """Write files, and return for each case its path and the options that read it."""
    import pandas as pd

    wide, long = pd.DataFrame(MATRIX, columns=NAMES), long_frame()
    renamed = long.set_axis(["photo", "thing", "sure"], axis=1)
    tables = {
        "wide.parquet": wide.assign(photo=IDS),
        "softmax.parquet": pd.DataFrame(SOFTMAX, columns=NAMES),
        "lists.parquet": pd.DataFrame({"items": [list(basket) for basket in BASKETS]}),
        "seams/0.parquet": renamed[:3],
        "seams/1.parquet": renamed[3:],
        "shuffled/0.parquet": long[::2],
        "shuffled/1.parquet": long[1::2],
        **{
            f"keys/item={x}/0.parquet": rows.drop(columns="item")
            for x, rows in long.groupby("item")
        },
    }
    for name, table in tables.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(Path(folder, name), index=False)
    return {
        "wide.parquet": {"transaction": "photo"},
        "softmax.parquet": {},
        "lists.parquet": {},
        "seams": {"transaction": "photo", "item": "thing", "probability": "sure"},
        "shuffled": {},
        "keys": {},
    }


def partitioned_results():
    import dask.array as da
    import dask.dataframe as dd

    import ufim.dask

    def mine(data, **options):
        partitions = ufim.dask.Partitions(data, **options)
        return ufim.dask.mine(partitions, min_count=1, tau=0.5, target="maximal")

    for name, options in write_parquet(FOLDER).items():
        yield f"dask-parquet-{name.removesuffix('.parquet')}", mine(f"{FOLDER}/{name}", **options)
    yield "dask-array", mine(da.from_array(MATRIX, (2, 3)).map_blocks(lambda block: block))
    yield "dask-frame", mine(dd.from_pandas(long_frame(), npartitions=2))


def contents(obj, name=""):
    """What a user can see of an object, by the interface of 0.1."""
    if isinstance(obj, ufim.Database):
        ids = obj.transaction_ids
        rows = [obj.probabilities([item]).tolist() for item in obj.items]
        return obj.items, rows, None if ids is None else (ids.dtype.kind, list(map(str, ids)))
    if isinstance(obj, ufim.Itemsets):
        source = obj.source
        data = contents(source) if isinstance(source, ufim.Database) else source.items
        return contents(list(obj)), obj.support.tolist(), obj.parameters, data
    if isinstance(obj, ufim.Rules):
        return contents(list(obj)), obj.n_transactions, obj.parameters
    if hasattr(obj, "itemsets_"):
        import pandas as pd

        features = obj.transform(transformer_inputs(pd)[name]).round(12).tolist()
        return contents(obj.itemsets_), obj.get_feature_names_out().tolist(), features
    if hasattr(obj, "get_params"):
        return obj.min_support, obj.max_len
    return [contents(x) if isinstance(x, tuple) else x for x in obj]


def main():
    os.chdir(Path(__file__).parent)
    with zipfile.ZipFile(f"pickles/{ufim.__version__}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for cases in (databases, results, transformers, partitioned_results):
            for name, obj in cases():
                archive.writestr(f"{name}.txt", repr(contents(obj, name)))
                archive.writestr(f"{name}.pickle", pickle.dumps(obj))
                if name in ("dict-of-dicts", "evaluated", "rules", "rule", "transformer-array"):
                    for protocol in (0, 2, 5):
                        archive.writestr(f"{name}.{protocol}.pickle", pickle.dumps(obj, protocol))
    shutil.rmtree(FOLDER)
    from test_stored import current_format, stored_fields

    listing = json.dumps(stored_fields(), indent=2) + "\n"
    Path(f"format_{current_format()}.json").write_text(listing)


if __name__ == "__main__":
    import make_pickles  # so that pickles name `Subclass` as the tests import it

    make_pickles.main()
