import gc
import io
import threading
import tracemalloc
import weakref
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.stats import binomtest

import ufim

BASKETS = list(map(list, ["abc"] * 4 + ["ab"] * 2 + ["c"] * 3 + ["de"] * 3))
PLOTS = {
    "pair_lifts": lambda found: found,
    "rules": lambda found: ufim.association_rules(found, 0.5),
    "network": lambda found: ufim.association_rules(found, 0.5),
    "top_itemsets": lambda found: found,
    "contrast": lambda found: with_rates(found),
    "lifts": lambda found: ufim.estimate(ufim.significance(found), certain(found.source)),
    "validation": lambda found: ufim.validate(found, certain(found.source)),
}


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def found():
    return ufim.mine(BASKETS, min_count=3)


def certain(db):
    return ufim.Database.from_csr(db.indptr, db.indices, db.data.round(), db.items)


def with_rates(found):
    half = np.full(len(found), 0.5)
    groups = np.resize(["$\\x$", "$\\x$", "b"], len(found))
    return found._with({"group": groups, "rate": half, "other_rate": half / 3})


def texts(ax):
    return [text.get_text() for text in ax.figure.findobj(Text)]


def test_pair_lifts(ax):
    ufim.plot.pair_lifts(BASKETS, items=list("abcd"), ax=ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert [cells[0, y] for y in (1, 2, 3)] == ["2.0", "1.1", "0.0"]  # 12/6, 4·12/(6·7), never
    assert ax.images[0].get_array()[0, 2] == pytest.approx(8 / 7)


def test_pair_lifts_follow_the_model(ax):
    p, existence = np.array([[0.5, 0.5, 1], [1, 0, 0.5], [0, 1, 0]]), np.array([1, 0.5, 0.25])
    db = ufim.Database(p, exclusive=[[0, 1]], existence=existence).with_hierarchy({2: 3})
    lifts = ufim.plot.pair_lifts(db, items=range(4), ax=ax).images[0].get_array()
    assert lifts.mask[0, 1]
    assert lifts.mask[2, 3]
    assert lifts[0, 2] == pytest.approx(0.75 * 1.75 / (1 * 1.25))


def test_pairs_that_strata_explain_are_faded(ax):
    random = np.random.default_rng(1)
    site, a = random.integers(2, size=600), random.random(600) < 0.5
    c, d = random.random((2, 600)) < 0.1 + 0.8 * site
    data = np.column_stack([a, ~a & (random.random(600) < 0.9), c, d])
    for strata, clear in ((None, [[0, 1], [2, 3]]), (site, [[0, 1]])):
        veil = ufim.plot.pair_lifts(data, items=range(4), strata=strata, ax=ax).images[-1]
        assert np.argwhere(np.triu(veil.get_array()[..., 3] == 0, 1)).tolist() == clear
    with pytest.raises(ValueError, match="clusters"):
        ufim.plot.pair_lifts(data, clusters=np.zeros(600), ax=ax)


def test_a_forest_plot_has_both_lifts_with_their_intervals(ax):
    truth = np.random.default_rng(0).random((600, 3)) < 0.4
    found = ufim.significance(ufim.mine(0.1 + 0.8 * truth, 0.01, max_len=2))
    estimated = ufim.estimate(found, truth[:300], slice(300))
    ufim.plot.lifts(estimated, 2, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["{0, 1}", "{0, 2}"]
    for name, dots, bars in zip(("lift", "true_lift"), ax.lines, ax.collections, strict=False):
        value, low, high = (estimated[name + end][3:5].tolist() for end in ("", "_low", "_high"))
        assert dots.get_xdata().tolist() == value
        assert np.array(bars.get_segments())[..., 0].T.tolist() == [low, high]


def test_rows_without_an_outcome_do_not_narrow_an_interval(ax):
    has_item, outcome = np.arange(100)[:, np.newaxis] < 10, np.full(100, np.nan)
    outcome[:30] = np.arange(30) < 12
    ufim.plot.contrast(ufim.contrast(has_item, outcome, clusters=False), ax=ax)
    expected = binomtest(2, 20).proportion_ci(0.9, "wilson")
    assert tuple(ax.collections[1].get_segments()[0][:, 0]) == pytest.approx(tuple(expected))


def test_a_contrast_of_numbers_shows_its_means(ax):
    has_item = np.random.default_rng(0).random((200, 1)) < 0.5
    ufim.plot.contrast(ufim.contrast(has_item, 2.5 - 7 * has_item[:, 0], alternative="less"), ax=ax)
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([-4.5, 2.5])
    assert ax.get_xlim()[0] < -4.5
    assert ax.get_xlabel() == "mean of the outcome"


def test_rules_are_points(found, ax):
    rules = ufim.association_rules(found, 0.5)
    ufim.plot.rules(rules, 4, n_named=1, ax=ax)
    best = rules.sort_by("lift", descending=True)[:4]
    drawn = ax.collections[0].get_offsets()[::-1].tolist()
    assert drawn == [[rule.support, rule.confidence] for rule in best]
    assert {"1. {e} → {d}, lift 4", f"The 4 of {len(rules)} rules with the highest lift"} <= set(
        texts(ax)
    )


def test_a_rule_runs_through_a_dot(found, ax):
    rules = ufim.association_rules(found[-1:], 0.6, consequents="c")
    ufim.plot.network(rules, ax=ax)
    names = {text.get_position(): text.get_text() for text in ax.texts if text.get_text()}
    lines = [[names.get(tuple(xy), "dot") for xy in line.get_xydata()] for line in ax.lines]
    assert sorted(lines) == [["a", "dot"], ["b", "dot"], ["dot"], ["dot", "c"]]


def test_a_networks_labels_do_not_overlap():
    labels = [f"a label that is long enough to take lines, number {i}" for i in range(14)]
    found = ufim.mine(ufim.Database(np.ones((2, 14)), labels), min_count=1, max_len=2)
    ax = ufim.plot.network(found, 40)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    pyplot.close(ax.figure)
    assert len({text.get_text() for text in ax.texts}) == 14
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_contrast_has_wilsons_intervals_and_every_group(found, ax):
    ufim.plot.contrast(with_rates(found), 2, level=0.8, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$\\x$: {a}", "b: {c}"]
    for drawn, n_hits in zip(ax.collections, (3, 1), strict=True):
        expected = binomtest(n_hits, 6).proportion_ci(0.8, "wilson")
        assert tuple(drawn.get_segments()[0][:, 0]) == pytest.approx(tuple(expected))


def test_a_contrast_with_strata_shows_the_adjusted_rates(ax):
    # The item raises the outcome at both sites, but is commonest where the outcome is rare.
    cells = [("a", 1, 900, 0.2), ("a", 0, 100, 0.1), ("b", 1, 100, 0.9), ("b", 0, 900, 0.45)]
    site, has_item = (np.repeat([c[i] for c in cells], [c[2] for c in cells]) for i in (0, 1))
    outcome = np.concatenate([np.arange(n) % 20 < 20 * rate for *_, n, rate in cells])
    order = np.random.default_rng(0).permutation(len(site))
    found = ufim.contrast(has_item[order, np.newaxis] == 1, outcome[order], strata=site[order])
    ufim.plot.contrast(found, ax=ax)
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([0.27, 0.135])
    assert "without it, in like strata" in texts(ax)
    assert len(ax.collections) == 1


def test_a_validation_of_rules_draws_their_itemsets(found, ax):
    rules = ufim.association_rules(found, 0.5)
    ufim.plot.validation(ufim.validate(rules, BASKETS), ax=ax)
    assert f"held: {len(rules)} of {len(rules)}" in texts(ax)


def test_a_validation_marks_the_misses(ax):
    checked = ufim.validate(
        ufim.mine(np.full((100, 2), 0.5), 0.3), np.tri(100, 2, -49, bool).cumsum(1) == 2
    )
    ufim.plot.validation(checked, ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines[:2]] == [[[50, 50]], [[50, 0]]]
    assert "missed: 1 of 2" in texts(ax)
    assert any(text.endswith("\n1. {0}: 0 against 42 to 58") for text in texts(ax))


@pytest.mark.parametrize("name", PLOTS)
def test_labels_stay_text_and_an_empty_result_says_why(name):
    labels = [r"$\nonsense$", "\x1b[31m", "long " * 4000, ("a", 1), 7]
    db = ufim.Database(np.ones((3, 5)), labels)
    for min_count in (1, 4):
        result = PLOTS[name](ufim.mine(db, min_count=min_count, max_len=2))
        ax = getattr(ufim.plot, name)(result, ax=Figure(layout="none").subplots())
        ax.figure.savefig(io.BytesIO(), format="png", dpi=20)
        assert all(text.replace("\n", "").isprintable() for text in texts(ax))
        assert max(map(len, texts(ax))) < 2000
    assert any(text.startswith("0 ") and "in 3 transactions" in text for text in texts(ax))


@pytest.mark.parametrize("name", ["rules", "network", "contrast", "validation", "lifts"])
def test_the_wrong_kind_of_result_is_named(name, found):
    with pytest.raises(TypeError, match="takes"):
        getattr(ufim.plot, name)(found.source if name == "network" else found)


@pytest.mark.parametrize("name", ["top_itemsets", "contrast", "validation"])
def test_intervals_say_what_they_assume(name, found, ax):
    getattr(ufim.plot, name)(PLOTS[name](found), ax=ax)
    assert any("calibrated" in text for text in texts(ax))


@pytest.mark.parametrize("name", [*PLOTS, "itemset_counts", "support_distribution"])
def test_a_figure_keeps_no_data_and_one_job_starts_no_thread(name, ax, monkeypatch):
    found = ufim.mine(np.random.default_rng(0).random((30_000, 8)), 0.2)
    data, result = weakref.ref(found.source), PLOTS.get(name, lambda same: same)(found)
    options = {"itemset_counts": {"min_counts": [6000]}, "support_distribution": {"itemset": 0}}
    threaded = {"n_jobs": 1} if name in (*options, "top_itemsets", "pair_lifts") else {}
    monkeypatch.setattr(threading.Thread, "start", None)
    gc.disable()
    try:
        getattr(ufim.plot, name)(result, ax=ax, **options.get(name, {}), **threaded)
        del found, result
        assert data() is None
    finally:
        gc.enable()


@pytest.mark.sweep
def test_the_top_of_many_itemsets_takes_little_memory(ax):
    found = ufim.mine(np.ones((2, 20)), min_count=1)
    ufim.plot.top_itemsets(found[:1], ax=Figure().subplots())  # imports
    tracemalloc.start()
    try:
        ufim.plot.top_itemsets(found, ax=ax)
        assert tracemalloc.get_traced_memory()[1] < found.expected_support.nbytes / 2
    finally:
        tracemalloc.stop()
