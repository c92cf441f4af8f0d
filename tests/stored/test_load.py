"""`ufim.load` opens a Parquet result as what it was, and refuses any other file in plain words."""

import datetime as dt
import enum
import io
import json
import pickle
import subprocess
import sys
import uuid
import zipfile
import zlib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import make_results
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from make_results import BASKETS, contents, labelled

import ufim

FOUND = ufim.mine(BASKETS, min_count=1, tau=0.5)
RULES = ufim.association_rules(FOUND, 0.3)


def written(result, **options):
    file = io.BytesIO()
    result.write(file, "parquet", **options)
    return file.getvalue()


def reloaded(result):
    return ufim.load(io.BytesIO(written(result)))


def newer_results():
    rng = np.random.default_rng(0)
    truth = rng.random((200, 3)) < 0.5
    scores, losses = truth * 0.8 + 0.1, rng.normal(3.0 * truth[:, 0])
    found = ufim.mine(scores, 0.1)
    yield "estimate", ufim.estimate(found, truth[:100], rows=range(100))
    yield "numeric", ufim.contrast(scores, losses, clusters=np.arange(200) // 4)
    yield "evaluated-rules", ufim.evaluate(BASKETS, RULES, 0.5)


@pytest.mark.parametrize(("name", "result"), [*make_results.results(), *newer_results()])
def test_a_result_comes_back_as_it_was(name, result):
    loaded = reloaded(result)
    for twin in (loaded, reloaded(loaded), pickle.loads(pickle.dumps(loaded))):
        assert repr(contents(twin)) == repr(contents(result))
        assert repr(twin) == repr(result)
        assert repr(twin[::-2]) == repr(result[::-2])
        assert list(twin.itemsets) == list(result.itemsets)
        assert twin.expected_support == pytest.approx(result.expected_support, rel=1e-15)
        assert twin.source.layout == result.source.layout


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.3.0"])
def test_the_files_of_earlier_releases_open(version):
    with zipfile.ZipFile(Path(__file__).parent / "results" / f"{version}.zip") as archive:
        names = [name.removesuffix(".txt") for name in archive.namelist() if name.endswith(".txt")]
        loaded = {name: ufim.load(archive.open(f"{name}.parquet")) for name in names}
        for name, result in loaded.items():
            for twin in (result, reloaded(result)):
                assert repr(contents(twin)) == archive.read(f"{name}.txt").decode()
    assert repr(loaded["itemsets"]).startswith("6 frequent itemsets in 4 transactions (")
    if version < "0.3":
        assert "rules in transactions of unknown number" in repr(loaded["rules"])
        with pytest.raises(ValueError, match="supports only as shares"):
            _ = loaded["rules"].expected_support
    assert loaded["rules"].predict([["cat"]])["item"].to_pylist() == ["sofa", "dog"]
    assert ufim.evaluate(BASKETS, loaded["rules"]).lift == pytest.approx(loaded["rules"].lift)


DAYS = pd.date_range("2020-03-07 00:00:00.000000001", periods=3)
LABELS = {
    "text": ["a", "", "é\n"],
    "surrogates": ["a", "\udcff", "b"],
    "integers": [3, -1, 2**62],
    "huge integers": [3, 2**70, -(2**64)],
    "mixed": [7, "7", 2.5],
    "floats": [0.1, float("inf"), -3.0],
    "bools": [True, False, "maybe"],
    "tuples": [("a", 1), ("a", (2, None)), ()],
    "bytes": [b"\xff", b"", b"a"],
    "dates": [dt.date(2020, 1, day) for day in (1, 2, 3)],
    "moments": [dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in (1, 2, 3)],
    "times": [dt.time(1, 2), dt.timedelta(1, 2, 3), dt.datetime(2020, 1, 1)],
    "decimals": [Decimal("1.50"), Decimal("-20"), Decimal("0.001")],
    "identifiers": [uuid.UUID(int=n) for n in (1, 2, 3)],
    "others": [Fraction(1, 3), frozenset({1, "a"}), 1j],
    "numpy days": list(np.arange(3).astype("M8[D]")),
    "numpy seconds": list(np.arange(3).astype("M8[s]")),
    "timestamps": list(DAYS),
    "zoned timestamps": list(DAYS.tz_localize("UTC")),
    "periods": list(DAYS.to_period("D")),
    "intervals": list(pd.interval_range(0, 3)),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_as_they_went_in(kind):
    found = labelled(LABELS[kind])
    for result in (found, found[:1], ufim.association_rules(found, 0.1)):
        assert list(reloaded(result).itemsets) == list(result.itemsets)
    assert list(map(type, reloaded(found).source.items)) == list(map(type, found.source.items))


@pytest.mark.parametrize("kind", ["integers", "floats", "bytes", "dates", "identifiers"])
def test_typed_labels_come_back_from_a_file_of_0_2(kind):
    table = (found := labelled(LABELS[kind])).to_arrow()
    if kind == "identifiers" and table["itemsets"].type.value_type == "large_string":
        pytest.skip("this pyarrow does not know Python's UUIDs, so they are written as text")
    loaded = ufim.load(io.BytesIO(parquet(table)))  # which has only the parameters
    assert repr(list(loaded.itemsets)) == repr(list(found.itemsets))


def test_a_label_of_the_user_s_own_class_comes_back_as_its_text():
    found = labelled(list(enum.Enum("Pet", "CAT DOG FISH")))
    assert reloaded(found).source.items == ("Pet.CAT", "Pet.DOG", "Pet.FISH")


def test_a_path_may_be_compressed(tmp_path):
    for name in ("a.parquet", "a.parquet.gz"):
        RULES.write(tmp_path / name)
        assert list(ufim.load(tmp_path / name)) == list(ufim.load(str(tmp_path / name))) == [*RULES]
    with pytest.raises(FileNotFoundError):
        ufim.load(tmp_path / "b.parquet")


def test_loading_and_predicting_do_not_import_pandas(tmp_path):
    RULES.write(saved := tmp_path / "rules.parquet")
    (new := tmp_path / "new.txt").write_text("cat sofa\ndog\n")
    script = "import sys, ufim.cli; sys.exit(ufim.cli.main() or 'pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "predict", saved, new], check=True)


def test_whole_counts_stay_whole():
    rules = ufim.association_rules(ufim.mine([["a", "b"]] * 29 + [[]] * 71, 0.1))
    assert reloaded(rules).expected_support.tolist() == [29, 29]


def test_a_file_has_no_rows_and_no_label_that_only_they_list():
    found = ufim.mine({"patient 17": ["a", "secret"], "patient 18": ["a"]}, 1.0)
    assert b"secret" not in written(found)
    assert b"patient" not in written(found)


@pytest.mark.parametrize(
    "use",
    [
        lambda found: found.supporters(["cat"]),
        lambda found: ufim.significance(found),
        lambda found: ufim.validate(found, [["cat", "dog", "sofa"]] * 4),
        lambda found: ufim.association_rules(found[-1:], 0.1),
    ],
)
def test_what_needs_the_data_says_so(use):
    with pytest.raises(ValueError, match=r"needs the transactions.*ufim\.evaluate"):
        use(reloaded(FOUND))


def test_rules_of_a_complete_result_need_no_data():
    assert list(ufim.association_rules(reloaded(FOUND), 0.3)) == list(RULES)


def changed(result, columns=(), edit=lambda text: text, checked=True):
    """Return a result's file with other columns, or with its description edited."""
    file = pq.ParquetFile(io.BytesIO(written(result)))
    table, metadata = file.read(), file.metadata.metadata
    text = edit(metadata[b"ufim.result"].decode()).encode()
    metadata = {b"ufim": metadata[b"ufim"], b"ufim.checksum": metadata[b"ufim.checksum"]}
    columns = table.to_pydict() | dict(columns)
    if checked:
        metadata[b"ufim.checksum"] = (
            f"{zlib.crc32(b','.join([text, *map(str.encode, columns)])):08x}"
        )
    return parquet(pa.table(columns, metadata=metadata | {b"ufim.result": text}))


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def with_field(name, value):
    return changed(FOUND, edit=lambda text: json.dumps(json.loads(text) | {name: value}))


ONE, RULE = FOUND[:3][::-1], RULES[:1]
NUMBERED = ufim.mine([[0, 2]], min_count=1)
REFUSED = {
    "empty": (b"", "only Parquet"),
    "pickle": (pickle.dumps(FOUND), "only Parquet"),
    "data": (parquet(pa.table({"itemsets": [["a"]]})), "no result of ufim's"),
    "newer": (with_field("format", 99), "newer ufim, in format 99.*upgrade"),
    "some columns": (written(FOUND, columns=["itemsets", "support"]), "lacks 'expected_support'"),
    "cut short": (written(FOUND)[:-20], "damaged"),
    "edited": (changed(FOUND, edit=lambda t: t.replace("0.5", "0.6"), checked=False), "damaged"),
    "deep": (changed(FOUND, edit=lambda text: "[" * 100_000), "damaged"),
    "a function": (with_field("parameters", {"print": ["hello"]}), "damaged"),
    "pandas' function": (with_field("texts", {"PandasLabel": ["Series", [], 0]}), "damaged"),
    "no source": (with_field("source", 3), "damaged"),
    "too many labels": (with_field("texts", ["x", "cat", "dog", "sofa"]), "damaged"),
    "unknown item": (changed(ONE, {"itemsets": [["cat"], ["cow"], ["dog"]]}), "unknown item"),
    "null item": (changed(ONE, {"itemsets": [["cat"], [None], ["dog"]]}), "unknown item"),
    "unknown number": (changed(NUMBERED, {"itemsets": [[0], [1], [0, 2]]}), "unknown item"),
    "negative number": (changed(NUMBERED, {"itemsets": [[0], [-1], [0, 2]]}), "unknown item"),
    "empty set": (changed(ONE, {"itemsets": [["cat"], [], ["dog"]]}), "empty"),
    "null set": (changed(ONE, {"itemsets": [["cat"], None, ["dog"]]}), "empty"),
    "no lists": (changed(ONE, {"itemsets": [1, 2, 3]}), "damaged"),
    "repeat": (changed(ONE, {"itemsets": [["cat"], ["dog", "dog"], ["dog"]]}), "twice"),
    "both sides": (changed(RULE, {"antecedents": [["cat"]], "consequents": [["cat"]]}), "twice"),
    "gap": (changed(ONE, {"variance": [1.0, None, 2.0]}), "gaps"),
    "text for numbers": (changed(ONE, {"variance": ["a", "b", "c"]}), "damaged"),
    "an attribute": (changed(ONE, {"codes": [9, 9, 9]}), "no result has a column"),
    "a private attribute": (changed(RULE, {"_splits": [9]}), "no result has a column"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_other_files_are_refused_by_name(case, tmp_path):
    content, message = REFUSED[case]
    (tmp_path / "it.parquet").write_bytes(content)
    with pytest.raises(ValueError, match=rf"it\.parquet: .*{message}"):
        ufim.load(tmp_path / "it.parquet")


def test_a_file_that_is_rewritten_without_a_change_opens():
    assert list(ufim.load(io.BytesIO(changed(RULES)))) == list(RULES)


@pytest.mark.parametrize("result", [FOUND, RULES], ids=["itemsets", "rules"])
@pytest.mark.parametrize("step", [41, pytest.param(1, marks=pytest.mark.sweep)])
def test_a_changed_byte_is_refused_or_changes_nothing(result, step):
    content, n_refused = written(result), 0
    for at in range(0, len(content), step):
        damaged = bytearray(content)
        damaged[at] ^= 1 << at % 8
        try:
            loaded = ufim.load(io.BytesIO(damaged))
        except ValueError:
            n_refused += 1
        else:
            assert repr(contents(loaded)) == repr(contents(result)), at
    assert n_refused > len(content) / step / 4


def test_a_result_of_several_row_groups_comes_back(tune):
    tune(RESULT_ROWS_AT_ONCE=3)
    found = ufim.mine([list("abcdef"), list("abc")], min_count=1)
    for result in (found, ufim.association_rules(found, 0.6)):
        assert pq.read_metadata(io.BytesIO(written(result))).num_row_groups > 2
        assert list(reloaded(result)) == list(result)
        older = parquet(result.to_arrow(), row_group_size=5)  # which has only the parameters
        assert list(ufim.load(io.BytesIO(older))) == list(result)
