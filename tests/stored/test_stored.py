"""Old pickles open, and new ones hold nothing that a later version could lack."""

import copy
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import make_pickles
import numpy as np
import pandas as pd
import pytest
from make_pickles import BASKETS, IDS, MATRIX, NAMES, SOFTMAX, contents

import ufim
from ufim.sklearn import ItemsetTransformer

HERE = Path(__file__).parent
ARCHIVES = {
    path.stem: zipfile.ZipFile(io.BytesIO(path.read_bytes())) for path in HERE.glob("pickles/*.zip")
}
RELEASED = [
    (version, name)
    for version, archive in sorted(ARCHIVES.items())
    for name in archive.namelist()
    if name.endswith(".pickle")
]


def run(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Load a released pickle, with its Parquet files in a folder of the test's."""
    folder = tmp_path_factory.mktemp("parquet")
    make_pickles.write_parquet(folder)
    new = folder.as_posix().encode().ljust(len(make_pickles.FOLDER), b"/")
    return lambda version, name: pickle.loads(
        ARCHIVES[version].read(name).replace(make_pickles.FOLDER.encode(), new)
    )


@pytest.mark.parametrize(("version", "name"), RELEASED)
def test_a_released_pickle_opens_whole_and_is_stored_anew(version, name, opened):
    case, stored = name.partition(".")[0], ARCHIVES[version].read(name)
    if np.__version__ < "2" and (b"numpy._core.numeric" in stored or b"DatetimeIndex" in stored):
        pytest.skip("newer versions of NumPy and pandas pickled parts of it")
    obj = opened(version, name)
    for each in (obj, pickle.loads(plain_pickle(obj))):
        assert repr(contents(each, case)) == ARCHIVES[version].read(f"{case}.txt").decode()
        assert repr(each)
    assert (type(obj) is make_pickles.Subclass) == (case == "subclass")
    assert type(each) is type(obj)


@pytest.mark.parametrize("version", ARCHIVES)
@pytest.mark.parametrize(
    "name",
    [
        "pandas-long",
        *(
            pytest.param(name, marks=pytest.mark.sweep)
            for name in ("rules", "itemset", "sets", "transformer-array", "dask-array")
        ),
    ],
)
def test_a_pickle_opens_before_ufim_is_imported(version, name, tmp_path):
    (path := tmp_path / "old").write_bytes(ARCHIVES[version].read(f"{name}.pickle"))
    script = "import pickle, sys; print(type(pickle.load(open(sys.argv[1], 'rb'))))"
    assert "ufim" in run(script, path)


def test_the_items_of_0_1_stay_independent(opened):
    assert ufim.Database(SOFTMAX).exclusive
    old = opened("0.1.0", "softmax.pickle")
    for db in (old, ufim.Database(old), old[:30], pickle.loads(pickle.dumps(old))):
        assert not db.exclusive
        assert (0, 1) in ufim.mine(db, min_count=1)
    refitted = opened("0.1.0", "transformer-softmax.pickle").fit(SOFTMAX)
    assert (0, 1) in refitted.itemsets_


@pytest.mark.parametrize("name", ["closed", "softmax-itemsets", "evaluated"])
def test_rules_from_a_result_of_0_1(name, opened):
    found = opened("0.1.0", f"{name}.pickle")
    rules = ufim.association_rules(found, 0)
    mean = lambda items: found.source.probabilities(items).sum()  # noqa: E731
    assert len(rules) > 0
    for rule in rules:
        whole = rule.antecedents + rule.consequents
        assert rule.confidence == pytest.approx(mean(whole) / mean(rule.antecedents))


@pytest.mark.parametrize("case", [case for case in RELEASED if "dask-parquet" in case[1]], ids=str)
def test_a_partitioned_result_still_reaches_its_files(case, opened):
    old = opened(*case)
    for found in (old, pickle.loads(pickle.dumps(old))):
        again = ufim.dask.mine(found.source, min_count=1, tau=0.5, target="maximal")
        assert list(again.itemsets) == list(found.itemsets)
        assert again.expected_support == pytest.approx(found.expected_support)


def test_a_dask_graph_of_0_1_is_not_run(opened):
    with pytest.raises(ValueError, match="again"):
        ufim.association_rules(opened("0.1.0", "dask-array.pickle"))


def plain_pickle(obj):
    """Pickle, naming only NumPy, the standard library, the user's classes and what must stay."""
    libraries = {"numpy", "make_pickles", *sys.stdlib_module_names}
    lasting = {"ufim._stored.restore", "ufim.sklearn.ItemsetTransformer"}

    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.partition(".")[0] in libraries or f"{module}.{name}" in lasting
            return super().find_class(module, name)

    saved = pickle.dumps(obj)
    Strict(io.BytesIO(saved)).load()
    return saved


def everything():
    """Objects in which every field has another value than its default."""
    frame = pd.DataFrame(SOFTMAX, columns=NAMES).assign(id=np.arange(40) + 7, site="north")
    modelled = ufim.Database.from_wide(frame, "id", exclusive=True, existence=np.full(40, 0.5))
    modelled = modelled.with_hierarchy({"cat": "pet", "dog": "pet"})
    assert modelled.metadata.column_names == ["site"]
    dense = ufim.Database(np.tile(MATRIX, (50, 1)).astype("f4"), NAMES)
    # Tested results have a heading of their own, and added columns.
    found = ufim.significance(ufim.mine(dense, min_count=1, tau=0.5, min_len=2))
    rules = ufim.significance(ufim.association_rules(ufim.mine(dense, min_count=1), 0))
    return {
        "modelled": modelled,
        "read": ufim.read(io.StringIO("tid,item\nx,a\nx,b\ny,a\n")),
        "dense": dense,
        "itemsets": found,
        "modelled itemsets": ufim.mine(modelled, min_count=1),
        "rules": pickle.loads(pickle.dumps(rules)),  # which leaves their data behind
        "itemset": found[0],
        "rule": rules[0],
        "sets": rules.consequents,
        "transformer": ItemsetTransformer(min_count=1).fit(SOFTMAX),
    }


def insides(value):
    """All that an object holds, whether or not its pickle knows of it, in a form that compares."""
    if isinstance(value, ItemsetTransformer):  # whose tree is built again on loading
        return insides(value.__getstate__()), value.transform(MATRIX).tolist()
    if getattr(value, "make_ids", None):
        value = value._replace(make_ids=value.make_ids())
    if isinstance(value, np.ndarray):
        return value.dtype, repr(value.tolist())
    if isinstance(value, dict):
        return {key: insides(part) for key, part in value.items()}
    parts = list(map(insides, value)) if isinstance(value, tuple | list) else None
    if not type(value).__module__.startswith("ufim"):
        return value if parts is None else parts
    # What a cached property has left is made again when it is needed.
    held = getattr(value, "__dict__", {}).items()
    held = {k: v for k, v in held if not hasattr(getattr(type(value), k, None), "attrname")}
    held.pop("_variables", None)  # a finding's strata and outcome, which are left out on purpose
    return type(value), parts, insides(held)


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_every_attribute_is_stored(protocol):
    for name, obj in everything().items():
        plain_pickle(obj)
        assert insides(pickle.loads(pickle.dumps(obj, protocol))) == insides(obj), name


def test_a_released_format_never_changes():
    """Each release lists its fields. If today's differ from the last list, FORMAT must rise."""
    released = max(int(path.stem.removeprefix("format_")) for path in HERE.glob("format_*.json"))
    fields = stored_fields()
    assert {"DenseEntries", "SparseEntries"} <= fields.keys()
    is_unchanged = fields == json.loads((HERE / f"format_{released}.json").read_text())
    assert current_format() == (released if is_unchanged else released + 1)


def current_format():
    _, (number, *_) = ufim.Database([]).__reduce__()
    return number


def test_a_field_that_an_old_pickle_lacks_takes_its_default(opened):
    old = opened("0.2.0", "pandas-long.pickle")
    assert old.layout == ufim.Database(make_pickles.long_frame()).layout


def test_partitions_pickle_and_copy_by_themselves():
    partitions = ufim.dask.Partitions(dask_array(), NAMES)
    expected = list(ufim.dask.mine(partitions, min_count=1))
    for twin in (pickle.loads(pickle.dumps(partitions)), copy.deepcopy(partitions)):
        assert list(ufim.dask.mine(twin, min_count=1)) == expected


def stored_fields():
    """The names of the fields of each kind of object, as pickles now hold them."""
    seen = {}

    class Listing(pickle.Pickler):
        def reducer_override(self, obj):
            if isinstance(obj, ItemsetTransformer):
                seen["ItemsetTransformer"] = set(obj.__getstate__())
            elif type(obj).__module__.startswith("ufim"):
                _, (_, kind, fields) = obj.__reduce__()
                seen.setdefault(kind, set()).update(fields)
            return NotImplemented

    Listing(io.BytesIO()).dump([everything(), ufim.dask.mine(dask_array(), min_count=1)])
    return {kind: " ".join(sorted(names)) for kind, names in sorted(seen.items())}


def dask_array():
    import dask.array

    return dask.array.from_array(MATRIX, (2, 3))


def test_a_newer_format_is_refused():
    restore, (number, *contents) = ufim.mine(MATRIX, 0.25).__reduce__()
    with pytest.raises(pickle.UnpicklingError, match=r"newer ufim.*upgrade"):
        restore(number + 1, *contents)


DAYS = pd.date_range("2020-03-07", periods=4, unit="ns")
INDEXES = {
    "range": pd.RangeIndex(4),
    "text": pd.Index(IDS),
    "text with a null byte": pd.Index(["a\0b", "", "c", "d"]),
    "categories": pd.CategoricalIndex(IDS),
    "nullable": pd.Index([1, None, 3, 4], "Int64"),
    "dates": DAYS,
    "zoned dates": DAYS.tz_localize("America/New_York"),
    "zoned nanoseconds": DAYS.tz_localize("America/New_York") + pd.Timedelta(1),
    "durations": DAYS - DAYS[0],
    "periods": DAYS.to_period(),
    "intervals": pd.IntervalIndex.from_breaks(range(5)),
    "levels": pd.MultiIndex.from_arrays([DAYS, DAYS.to_period(), [pd.Timedelta(1)] * 4]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_ids_and_labels_from_pandas_come_back_as_they_were(index):
    labelled = ufim.Database(MATRIX.T, index.dropna().tolist() + ["x"] * (index.dtype == "Int64"))
    for db in (labelled, ufim.Database(pd.DataFrame(MATRIX, index, NAMES))):
        assert insides(pickle.loads(plain_pickle(db))) == insides(db)


def test_pickles_open_without_pandas_and_dask(tmp_path):
    found = [ufim.mine(pd.DataFrame(MATRIX, index, NAMES), 0.25) for index in INDEXES.values()]
    found.append(ufim.dask.mine(dask_array(), 0.25, items=NAMES))
    (path := tmp_path / "new").write_bytes(pickle.dumps([found, everything()["modelled"]]))
    script = """
import pickle, sys

class Absent:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("pandas", "dask", "cloudpickle", "dateutil", "pytz"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
found, db = pickle.load(open(sys.argv[1], "rb"))
print({(len(each), each[0].items) for each in found}, db.exclusive[0][0])
print({len(each.source.transaction_ids) for each in found[:-1]})
"""
    assert run(script, path) == f"{ {(len(found[0]), ('cat',))} } cat\n{ {4} }\n"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_share_what_cannot_change(duplicate):
    db = ufim.Database(dict(zip(IDS, BASKETS, strict=True)))
    assert np.shares_memory(duplicate(db).transaction_ids, db.transaction_ids)
    rules = ufim.association_rules(ufim.mine(db, 0.25), 0)
    twin = duplicate(rules)
    assert list(twin) == list(rules)
    assert duplicate(db).data is twin.source.data is db.data
    twin.parameters.clear()
    assert rules.parameters
    transformer = ItemsetTransformer(0.25).fit(MATRIX)
    assert insides(duplicate(transformer)) == insides(transformer)


def test_joblib_may_map_the_arrays(tmp_path):
    objects = everything()
    joblib.dump(objects, tmp_path / "saved")
    loaded = joblib.load(tmp_path / "saved", mmap_mode="r")
    for name in ("modelled", "read", "dense"):
        assert list(ufim.mine(loaded[name], min_count=1)) == list(
            ufim.mine(objects[name], min_count=1)
        )
    assert list(loaded["rules"]) == list(objects["rules"])
