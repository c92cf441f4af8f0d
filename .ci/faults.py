"""The faults that .ci/mutate plants. Run only in its temporary copy: this edits the sources."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

VERDICT = "verdict mining distribution differential"
SEARCH = "differential mining differential_medium limits"
PAIR_BOUNDS = "pair_screen::test_bounds_are_above_the_exact_means_and_near_them"
MODEL_PARTS = "model::test_each_part_of_the_model_alone model::test_the_parts_in_combination"

# For each file under src/ufim: the tests to try, and for each fault the text and its replacement.
# The tests are named as for `path_of`.
FAULTS = {
    ("_stats/sketch.pxd", VERDICT): {
        "bound: half the remainder": ("remainder[i] = hypot(", "remainder[i] = 0.5 * hypot("),
        "bound: no dropped terms": ("= log(period / (2 * i + 1)) / 2", "= 0"),
        "bound: too short a period": ("period = reach + ", "period = "),
        "bound: ignored below": ("at - tails.error >= level", "at >= level"),
        "bound: ignored above": ("above + tails.error < level", "above < level"),
    },
    ("_stats/tilting.pxd", VERDICT): {
        "tilt: no remainder": ("series.error += (most", "series.error += 0 * (most"),
        "tilt: steps over a tail in doubt": ("side * first_side != -1", "first_side == 0"),
    },
    ("_base/tolerances.pxd", VERDICT): {
        "ties: no allowance": ("return TAU_TIE *", "return 0 *"),
        "ties: twice the allowance": ("return TAU_TIE *", "return 2 * TAU_TIE *"),
        "ties: absolute allowance": ("TAU_TIE * min(tau, 1 - tau)", "TAU_TIE * (tau < 1)"),
    },
    ("_stats/criterion.pyx", VERDICT): {
        "ties: none for means": ("return least_tie(m)", "return m * (1 - 1e-16)"),
        "floor: median for any tau": ("if threshold.tau >= 0.5", "if threshold.tau >= 0.05"),
    },
    ("_stats/judge.pyx", VERDICT): {
        "bounds: Cantelli overstated": ("+ shortfall * shortfall", "+ 2 * shortfall * shortfall"),
        "bounds: median off by one": ("and surplus >= 1", "and surplus >= 0"),
        "bounds: Bernstein overstated": (
            "> threshold.upper_exponent",
            "> threshold.upper_exponent * 0.8",
        ),
        "closed: Berry-Esseen left out": ("BERRY_ESSEEN = 0.56", "BERRY_ESSEEN = -1"),
        "cells: rounding ignored": ("> level * (1 + rounding)", "> level * (1 - rounding)"),
        "closed: floor too high": ("least = m - 1  #", "least = m  #"),
    },
    ("_stats/band.pxd", VERDICT): {
        "band: cut too early": ("return BAND_CUTOFF *", "return 1e-11 *"),
    },
    ("_stats/band.pxd", "leaks"): {
        "band: leaked": ("    release(&stack.scratch)\n", ""),
    },
    ("_core.pyx", VERDICT): {
        "recurrence: a column short": (
            "n - minsup + top + height)",
            "n - minsup + top + height - 1)",
        ),
    },
    ("_search/walker.pyx", SEARCH): {
        "closed: the tail never beats": ("beaten |= self", "beaten &= self"),
        "closed: witnesses never beat": ("    standing = BEATEN\n", "    pass\n"),
        "closed: a beaten set ends its subtree": (
            "    standing = BEATEN\n",
            "    standing = SUBTREE_BEATEN\n",
        ),
        "closed: look-ahead by the threshold": (
            "cdef double support = self.support_to_beat(stats)",
            "cdef double support = self.judge.threshold.min_count",
        ),
        "closed: look-ahead by the mean": (
            "and is_frequent(&self.judge, &vector, &column, support, DECISION)",
            "and True",
        ),
        "threads: a split loses a child": (
            "return self.shared, self.frames[0].stop, stop",
            "return self.shared, self.frames[0].stop + 1, stop",
        ),
    },
    ("_kernels/dense.pxi", SEARCH): {
        "closed: nearly certain is perfect": ("total(doubt) == 0", "total(doubt) < 1e-9"),
    },
    ("_search/columns.pxd", SEARCH): {
        "compaction: the last row lost": (
            "False), weights, node.n, kept)",
            "False), weights, node.n - 8, kept)",
        ),
    },
    ("_search/columns.pxd", "compaction"): {
        "compaction: trusts the sample": (
            "n_nonzero = kernels.count_positive(weights, node.n)",
            "n_nonzero = node.n - node.n * n_zeros // n_sampled",
        ),
    },
    ("_kernels/screening.pxi", SEARCH): {
        "screen: gives up too soon": ("unseen_mass >= job.floor", "unseen_mass * 0.9 >= job.floor"),
        "screen: too little slack": ("job.mass * (1 + SCREENING_SLACK)", "job.mass * (1 - 1e-3)"),
    },
    ("_search/levels.py", SEARCH): {
        "closed: level-wise as maximal": (
            'if query.target == "maximal":\n        return supersets',
            "if True:\n        return supersets",
        ),
    },
    ("_search/folding.py", "folding"): {
        "folding: any item": ("role[is_perfect & (role == _TAIL)]", "role[role == _TAIL]"),
    },
    ("_search/tail.pxd", "top_k::test_the_commonest_columns_need_not_make_the_best_itemsets"): {
        "top-k: alike columns not moved": (
            "more_extreme(other, value_at(node, c, row), extreme)",
            "value_at(node, c, row)",
        ),
    },
    ("_search/tail.pxd", "tail"): {
        "length: Hoelder overstated": ("    needed *= n_added\n", "    needed *= n_added * 1.01\n"),
    },
    ("_kernels/lattice.pxi", "certain"): {
        "lattice: a tie does not reach": ("cells[i] >= levels[i]", "cells[i] > levels[i]"),
    },
    ("_search/weighted_lattice.pxd", "differential_medium"): {
        "lattice: a superset's rows left out": ("(pattern + 1) | column", "(pattern + 2) | column"),
    },
    ("_search/normal.py", SEARCH): {
        "normal: subsets unchecked": ("if doubtful.size:", "if False:"),
    },
    ("_search/query.py", "mining"): {
        "ties: k in n asks for more": ("rounded(count / n))", "rounded(count / n) - 1e-15)"),
    },
    ("_kernels/pairs.pxi", PAIR_BOUNDS): {
        "pairs: doubles rounded down": ("(p * <double>SCALE) + 1)", "(p * <double>SCALE))"),
        "pairs: floats rounded to nearest": ("<float>SCALE) + 1)", "<float>SCALE + 0.5))"),
    },
    ("_kernels/types.pxd", PAIR_BOUNDS): {
        "pairs: a tile's sum wraps": ("PAIR_TILE = 992", "PAIR_TILE = 1024"),
    },
    ("_search/pairs.pxd", "pair_screen"): {
        "pairs: Cauchy-Schwarz cuts ties": ("floor * (1 - SCREENING_SLACK)", "floor * (1 + 1e-6)"),
    },
    ("_search/siblings.pxd", "pair_screen"): {
        "pairs: siblings cut ties": ("+ known.mass * SCREENING", "- known.mass * SCREENING"),
    },
    ("_search/constraints.py", MODEL_PARTS): {
        "model: a group's members meet": ("node_of[member] = group[0]", "pass"),
        "model: a child meets its parent": ("if parent >= 0 and", "if False and"),
    },
    ("_search/root.pyx", MODEL_PARTS): {
        "model: existence ignored": (".entries, transactions.existence", ".entries, None"),
    },
    (
        "_data/csr.pyx",
        "model::test_a_parent_is_present_if_any_of_its_independent_children_is",
    ): {
        "model: independent children add": ("min(p, q) * (1 - max(p, q))", "min(p, q)"),
    },
    ("_data/hierarchy.py", MODEL_PARTS): {
        "model: exclusive children as independent": (
            "len(self._unions), adds=True)",
            "len(self._unions), adds=False)",
        ),
    },
    ("_stats/fisher.pyx", "fisher"): {
        "findings: strata cut too early": ("bands, NEGLIGIBLE_TERM,", "bands, 1e-6,"),
    },
    ("_stats/chance.pyx", "findings_ranking"): {
        "findings: a split left out": ("range(1, (self.full + 1)", "range(2, (self.full + 1)"),
    },
    ("_stats/chance.pyx", "findings_bounds"): {
        "findings: supersets' reach too short": ("gain = 1 + TIE -", "gain = 0.9 -"),
    },
    ("_stats/corrections.py", "findings_ranking"): {
        "findings: half the correction": ("(k - shortest + 1)", "(k - shortest)"),
    },
    ("_analysis/inference.py", "findings_test"): {
        "findings: no shared error": ("SHARED_ERROR = 0.02", "SHARED_ERROR = 0.0"),
    },
    ("_analysis/clusters.py", "findings_test"): {
        "findings: order never shows": ("if len(series) < 2 or", "if len(series) < 99 or"),
    },
    ("_analysis/sample.py", "estimation"): {
        "estimate: no unseen hit": ("lacking = z * step", "lacking = 0 * step"),
    },
    ("_analysis/improvement.py", "rule_options"): {
        "rules: no ancestor is more general": ("parents[item] >= 0 if", "parents[item] < -1 if"),
    },
}


def run(*arguments):
    # Without bytecode files, which do not notice an edit of the same size in the same second.
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def path_of(test):
    """pytest's name for `verdict`, which is test_verdict.py, or for `verdict::test_name`."""
    suite, separator, function = test.partition("::")
    (path,) = (ROOT / "tests").rglob(f"test_{suite}.py")
    return f"{path.relative_to(ROOT)}{separator}{function}"


def first_failure(tests):
    """On a fresh build: a test that fails, all of them if one crashes, or else none."""
    build = run("setup.py", "-q", "build_ext", "-i")
    if build.returncode:
        sys.exit(build.stdout + build.stderr)
    outcome = run("-m", "pytest", "-xq", "-rfE", "-m", "sweep or not sweep", *tests)
    failed = re.findall(r"^(?:FAILED|ERROR) ([^\s[]+)", outcome.stdout, re.MULTILINE)
    return failed[:1] or (tests if outcome.returncode else [])


def main(chosen):
    n_missed, catchers = 0, set()
    for (file, tests), faults in FAULTS.items():
        path = ROOT / "src/ufim" / file
        sound = path.read_text()
        for name, (text, replacement) in faults.items():
            if chosen and not any(part in name for part in chosen):
                continue
            if text not in sound:
                sys.exit(f"{name}: {file} no longer has {text!r}")
            try:
                path.write_text(sound.replace(text, replacement, 1))
                failed = first_failure(list(map(path_of, tests.split())))
            finally:
                path.write_text(sound)
            print("caught" if failed else "MISSED", name, *failed, sep="  ", flush=True)
            n_missed += not failed
            catchers.update(failed)
    if not (n_missed or catchers):
        sys.exit(f"no fault's name has any of {chosen}")
    if catchers and (failed := first_failure(sorted(catchers))):
        sys.exit(f"with no fault planted, this fails too: {' '.join(failed)}")
    return n_missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
