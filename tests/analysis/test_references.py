"""The same answers as other programs, on public data."""

import importlib.util
import json

import numpy as np
import pytest
from cases import SHAPES, mean_of_rank, medium_database

import ufim

QUICK = ["peterson-chess", "chexnet", "moss", "kosarak", "bms1"]
SLOW = ["connect", "chess", "accidents", "mushroom-beta", "mushroom-mixed", "t40", "t10", "retail"]
WORKLOADS = QUICK + [pytest.param(name, marks=pytest.mark.sweep) for name in SLOW]


@pytest.fixture(scope="module")
def workloads(shared):
    spec = importlib.util.spec_from_file_location("workloads", shared / "workloads.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def supports(found):
    return zip(found.itemsets, found.probabilistic_support.tolist(), strict=True)


@pytest.mark.parametrize("name", WORKLOADS)
def test_standard_workloads(shared, workloads, name):
    expected = json.loads((shared / "expected/workloads.json").read_text())[name]
    db = ufim.Database.from_csr(*workloads.load(name))
    options = {key: getattr(workloads.WORKLOADS[name], key) for key in ("min_count", "tau")}
    for target in ("maximal", "closed", "frequent"):
        found = ufim.mine(db, target=target, **options)
        assert len(found) == expected[target]["count"]
        assert workloads.digest(supports(found)) == expected[target]["digest"]
    assert found.frequentness.sum() == pytest.approx(expected["frequent"]["frequentness_sum"])
    assert ufim.count(db, measure="expected", **options) == expected["by_expected_support"]["count"]


@pytest.mark.parametrize("options", [{}, {"algorithm": "apriori", "method": "dp"}])
def test_the_output_of_petersons_own_program(shared, options):
    lines = (shared / "expected/authors_pfcim_peterson_chess_320_0.9.txt").read_text().splitlines()
    db = ufim.read(shared / "data/real/peterson_chess.dat")
    found = ufim.pfcim(db, min_count=320, tau=0.9, **options)
    assert sorted(found.itemsets) == sorted(tuple(sorted(map(int, x.split()))) for x in lines)


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
def test_the_output_of_spmf(shared, algorithm):
    folder = shared / "data/dialects"
    lines = (folder / "spmf_uapriori_minsup0.1_output_rerun.txt").read_text().splitlines()
    fields = [line.split("#SUP:") for line in lines]
    theirs = {tuple(map(int, items.split())): float(support) for items, support in fields}
    db = ufim.read(folder / "spmf_contextUncertain_comments.txt")
    found = ufim.mine(db, min_count=0.1, measure="expected", algorithm=algorithm)
    assert len(found) == 19
    assert {s.items: s.expected_support for s in found} == pytest.approx(theirs)


def certain_baskets(shape):
    """A matrix and a count that a few thousand itemsets reach."""
    matrix = medium_database(np.random.default_rng(3), shape, "certain") == 1
    matrix[0] = False  # pyfim omits items that are in every transaction
    return matrix, max(int(mean_of_rank(matrix.astype(float), 300) * 0.6), 3)


@pytest.mark.parametrize("shape", SHAPES)
def test_certain_data_as_pyfim_mines_it(shape):
    fim = pytest.importorskip("fim")
    matrix, count = certain_baskets(shape)
    baskets = [np.flatnonzero(row).tolist() for row in matrix]
    for target, letter in {"frequent": "s", "closed": "c", "maximal": "m"}.items():
        theirs = fim.eclat(baskets, target=letter, supp=-count)
        ours = ufim.mine(baskets, min_count=count, target=target)
        assert len(ours) > 0
        assert sorted(supports(ours)) == sorted((tuple(sorted(x)), n) for x, n in theirs)


@pytest.mark.parametrize("shape", ["dense", "half full", "sparse"])
def test_certain_data_as_mlxtend_mines_it(shape):
    pandas = pytest.importorskip("pandas")
    patterns = pytest.importorskip("mlxtend.frequent_patterns")
    matrix, count = certain_baskets(shape)
    fraction = (count - 0.5) / len(matrix)
    theirs = patterns.fpgrowth(pandas.DataFrame(matrix), fraction)
    ours = ufim.pfim(matrix, fraction)
    assert len(ours) > 0
    assert dict(zip(map(frozenset, ours.itemsets), ours.support, strict=True)) == pytest.approx(
        dict(zip(theirs.itemsets, theirs.support, strict=True))
    )
