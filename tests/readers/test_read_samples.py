"""Public files, compared with what a few plain lines of Python make of them."""

import csv
import gzip
import re

import pytest
from contents import contents

import ufim


def records(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["chexnet_preds.csv", "moss_california_occurrence_wide.csv"])
def test_wide(shared, name):
    header, *rows = records(shared / "data/real" / name)
    db = ufim.read(shared / "data/real" / name)
    assert db.items == tuple(header[1:])
    assert db.transaction_ids.tolist() == [row[0] for row in rows]
    assert contents(db) == [
        {item: float(p) for item, p in zip(header[1:], row[1:], strict=True) if float(p)}
        for row in rows
    ]


def test_detections(shared):
    path, images = shared / "data/real/object_detections_long.csv", {}
    for image, label, p, *_ in records(path)[1:]:
        found = images.setdefault(image, {})
        found[label] = max(float(p), found.get(label, 0))
    with pytest.raises(ValueError, match=r"line 7, item 'book'.*duplicates="):
        ufim.read(path)
    db = ufim.read(path, duplicates="max")
    assert dict(zip(db.transaction_ids, contents(db), strict=True)) == images


def test_groceries(shared):
    path = shared / "data/real/groceries.csv"
    db = ufim.read(path)
    assert (len(db), db.n_items) == (9835, 169)
    assert contents(db) == [{item.strip(): 1 for item in row} for row in records(path)]


@pytest.mark.parametrize(
    "name",
    [
        "real/peterson_chess.dat",
        "dialects/pami_colon_tab.txt",
        "dialects/pami_docs_paren_space.txt",
        "dialects/pami_manual_3field.txt",
        "dialects/pami_paren_tab.txt",
        "dialects/pami_temporal_colon_tab.txt",
        "dialects/pami_temporal_paren_tab.txt",
        "dialects/spmf_contextUncertain_comments.txt",
    ],
)
def test_lines(shared, name):
    path, timestamps, expected = shared / "data" / name, "temporal" in name, []
    for line in path.read_text().splitlines():
        if line.startswith("#"):
            continue
        line = line.split(maxsplit=1)[1] if timestamps else line
        if "colon" in name or "3field" in name:
            pairs = zip(line.split(":")[0].split(), line.split(":")[-1].split(), strict=True)
        else:
            pairs = re.findall(r"(\w+)[:(]([-\d.e]+)", line)
        expected.append({int(x) if x.isdigit() else x: float(p) for x, p in pairs if float(p)})
    db = ufim.read(path, timestamps=timestamps)
    assert contents(db) == expected
    if timestamps:
        assert db.transaction_ids.tolist() == list(range(1, len(db) + 1))
        with pytest.raises(ValueError, match="timestamps=True"):
            ufim.read(path)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["BMS1", "chess", "kosarak_first36682", "mushroom", "retail"])
def test_fimi(shared, name):
    path = shared / f"data/fimi/{name}.dat.gz"
    lines = gzip.decompress(path.read_bytes()).splitlines()
    assert contents(ufim.read(path)) == [dict.fromkeys(map(int, x.split()), 1) for x in lines]


def test_a_miners_output_is_not_a_database(shared):
    with pytest.raises(ValueError, match="miner's output"):
        ufim.read(shared / "data/dialects/spmf_uapriori_minsup0.1_output_rerun.txt")
