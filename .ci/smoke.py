"""Check an installed ufim with its required dependencies alone, quickly enough for an emulator.

Usage: smoke.py [KERNELS], where KERNELS are the ones that must have been chosen.
"""

import sys
import sysconfig
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

import ufim
from ufim._kernels import dispatch


def by_convolution(matrix, min_count, tau):
    """Each frequent itemset's probabilistic support and frequentness."""
    answer = {}
    for length in range(1, matrix.shape[1] + 1):
        for itemset in combinations(range(matrix.shape[1]), length):
            p = matrix[:, itemset].prod(axis=1)
            mass = np.ones(1)
            for chance in p[p > 0]:
                mass = np.convolve(mass, [1 - chance, chance])
            tails = mass[::-1].cumsum()[::-1]
            if (support := np.count_nonzero(tails >= tau) - 1) >= min_count:
                answer[itemset] = support, tails[min_count]
    return answer


def check_mining(matrix, min_count, tau):
    expected = by_convolution(matrix, min_count, tau)
    assert len(expected) > matrix.shape[1]
    for options in ({}, {"algorithm": "apriori"}, {"algorithm": "apriori", "method": "dp"}):
        found = ufim.pfim(matrix, min_count=min_count, tau=tau, **options)
        assert [itemset.items for itemset in found] == list(expected)
        supports, tails = zip(*expected.values(), strict=True)
        assert found.probabilistic_support.tolist() == list(supports)
        assert np.abs(found.frequentness - tails).max() < 1e-10


def check_files(folder):
    (folder / "long.csv").write_text("tid,item,probability\n1,a,0.9\n1,b,1\n2,a,1\n2,b,0.5\n")
    (folder / "lines.dat").write_text("a:0.9 b:1\na:1 b:0.5\n")
    for name in ("long.csv", "lines.dat"):
        found = ufim.pfim(ufim.read(folder / name), min_count=1)
        assert list(found.itemsets) == [("a",), ("b",), ("a", "b")]
        assert len(ufim.association_rules(found, min_confidence=0.9)) == 1
        found.write(folder / "found.parquet")


def main():
    ufim.show_config()
    assert sys.argv[1:] in ([], [dispatch.chosen])
    assert dispatch.lanes > 1 or sys.platform != "win32"  # MSVC's vectors take a path of their own
    rng = np.random.default_rng(0)
    for n_rows, density, min_count in [(30, 0.9, 3), (300, 0.9, 20), (1500, 1, 90), (4000, 0.1, 3)]:
        matrix = rng.beta(3, 1, (n_rows, 6)) * (rng.random((n_rows, 6)) < density)
        check_mining(matrix, min_count, 0.9)
        check_mining(np.where(matrix > 0.6, 1, matrix), min_count, 0.05)
    check_mining(np.round(rng.random((700, 6))), 30, 0.9)
    assert abs(ufim.frequentness(np.full(1000, 0.5), 1000) * 2.0**1000 - 1) < 1e-9
    with tempfile.TemporaryDirectory() as folder:
        check_files(Path(folder))
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        for module in Path(ufim.__file__).parent.rglob("*.pyi"):
            parts = module.relative_to(Path(ufim.__file__).parents[1]).with_suffix("").parts
            if parts[-1] not in {"avx2", "avx512"} - set(dispatch.available):
                __import__(".".join(parts))
        assert not sys._is_gil_enabled()
    print("the answers are right")


if __name__ == "__main__":
    main()
