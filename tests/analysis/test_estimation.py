"""`estimate`: exact when every row is labelled, and with intervals that hold when few are."""

import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ufim

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
N = 3000


def subsets(n_items, lengths):
    return [list(s) for length in lengths for s in combinations(range(n_items), length)]


@pytest.fixture(scope="module")
def world():
    """Five items that depend on a site and on each other, and scores that run too high."""
    random = np.random.default_rng(0)
    site = random.integers(4, size=N)
    truth = random.random((N, 5)) < np.outer(site + 1, [0.12, 0.1, 0.08, 0.15, 0.004])
    truth[:, 1] |= truth[:, 0] & (random.random(N) < 0.5)
    scores = 1 / (1 + np.exp(2 - 5 * truth + random.normal(size=truth.shape)))
    return scores, truth, site


def true_lift(truth, itemset, strata):
    """The count over the most that chance gives for any split."""

    def count(items):
        return np.bincount(strata, truth[:, list(items)].all(axis=1))

    sides = (side for k in range(1, len(itemset)) for side in combinations(itemset, k))
    chances = [(count(side) * count(set(itemset) - set(side)) / count(())).sum() for side in sides]
    return count(itemset).sum() / max(chances) if chances else np.nan


def shares_held(found, truth, n_labels, n_draws):
    """For each measure, how often each row's interval held what all the labels show."""
    random, census = np.random.default_rng(1), ufim.estimate(found, truth)
    names = [name for name in census.columns if f"{name}_low" in census.columns and "true" in name]
    held = dict.fromkeys(names, 0)
    for _ in range(n_draws):
        rows = random.choice(len(truth), n_labels, replace=False)
        drawn = ufim.estimate(found, truth[rows], rows, n_jobs=1)
        for name in names:
            low, value, high = drawn[f"{name}_low"], census[name], drawn[f"{name}_high"]
            held[name] += ~((value < low - 1e-9) | (value > high + 1e-9))
    return {name: n_held / n_draws for name, n_held in held.items()}


def assert_exact(found, name, expected):
    for end in ("", "_low", "_high"):
        assert found[f"true_{name}{end}"] == pytest.approx(np.array(expected), nan_ok=True)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_with_every_row_labelled_it_is_the_truth(world, is_sparse, tune):
    scores, truth, _ = world
    tune(RESIDUALS_AT_ONCE=4 * N)
    found = ufim.evaluate(scores * (scores > 0.97 * is_sparse), subsets(4, [4, 1, 2, 3]))
    rows = np.random.default_rng(0).permutation(N)
    estimated = ufim.estimate(ufim.significance(found), truth[rows], rows)
    assert_exact(estimated, "count", [truth[:, s].all(axis=1).sum() for s in found.itemsets])
    assert_exact(estimated, "lift", [true_lift(truth, s, np.zeros(N, int)) for s in found.itemsets])
    rules = ufim.estimate(ufim.association_rules(found, 0), truth)
    sides = rules.itemsets, rules.antecedents, rules.consequents
    whole, left, right = (np.array([truth[:, s].all(axis=1).sum() for s in side]) for side in sides)
    assert_exact(rules, "count", whole)
    assert_exact(rules, "confidence", whole / left)
    assert_exact(rules, "lift", whole * N / left / right)


def test_lifts_are_reckoned_within_the_strata(world):
    scores, truth, site = world
    found = ufim.evaluate(scores, subsets(4, [2, 3]))
    for result in (found, ufim.association_rules(found[:6], 0)):
        tested = ufim.significance(result, site)[::-1]
        expected = [true_lift(truth, own, site) for own in tested.itemsets]
        assert_exact(ufim.estimate(tested, truth), "lift", expected)


@pytest.mark.parametrize("n_strata", [4, 300])
def test_lifts_hold_in_strata_of_any_size(world, n_strata):
    scores, truth, site = world
    strata = site + 4 * (np.arange(N) % (n_strata // 4))
    found = ufim.significance(ufim.evaluate(scores[::-1], subsets(4, [2, 3])), strata)
    assert shares_held(found, truth, 300, 100)["true_lift"].min() >= 0.88


def outcomes_of(truth, site):
    random = np.random.default_rng(2)
    marks = random.random(N) < 0.1 + 0.4 * truth[:, 0] + 0.05 * site
    return {
        "bools": 1.0 * marks,
        "gaps": np.where(random.random(N) < 0.3, np.nan, marks),
        "amounts": random.lognormal(truth[:, 0] + 0.5 * truth[:, 3], 1),
        "signed": random.normal(truth[:, 0]),
        "classes": np.array(["a", "b", "c"])[marks * (1 + truth[:, 3])],
        "item": 1,
    }


@pytest.mark.parametrize("has_strata", [False, True])
@pytest.mark.parametrize("kind", ["bools", "gaps", "amounts", "signed", "classes", "item"])
def test_contrasts_are_estimated_against_their_outcome(world, kind, has_strata):
    scores, truth, site = world
    outcome, strata = outcomes_of(truth, site)[kind], site * has_strata
    options = {"strata": site if has_strata else None, "alpha": 1, "distinct": False}
    found = ufim.contrast(scores, outcome, 4, **options)[::-1]
    counts, means, lifts = [], [], []
    for row in found:
        y = 1.0 * (outcome == row.group) if kind == "classes" else outcome
        y = 1.0 * truth[:, 1] if kind == "item" else y
        holds = truth[:, row.items].all(axis=1) & ~np.isnan(y)
        usual = pd.Series(y).groupby(strata).transform("mean")
        counts.append(holds.sum())
        means.append(y[holds].mean())
        lifts.append(np.nan if kind == "signed" else y[holds].sum() / usual[holds].sum())
    census = ufim.estimate(found, truth)
    assert_exact(census, "mean" if kind in ("amounts", "signed") else "rate", means)
    assert_exact(census, "count", counts)
    assert_exact(census, "lift", lifts)
    assert min(shares.min() for shares in shares_held(found, truth, 300, 50).values()) >= 0.84
    assert "true_lift_low" in ufim.estimate(found[:0], truth).columns


def test_a_count_follows_its_formula(world):
    scores, truth, _ = world
    p, y, unseen, z = scores[:, :2].prod(axis=1), truth[:300, :2].all(axis=1), 9, 1.2815515655446
    dp, dy = p[:300] - p[:300].mean(), y - y.mean()
    slope = (dp @ dy + 1) / (dp @ dp + 1)
    count = N * (y.mean() + slope * (p.mean() - p[:300].mean()))
    variance = unseen * (unseen + 1) * ((dy - slope * dp) ** 2).sum()
    margin = z * z * unseen / 2 + z * np.sqrt(variance + (z * unseen / 2) ** 2)
    (row,) = ufim.estimate(ufim.evaluate(scores, [[0, 1]]), truth[:300], slice(300), 0.8)
    ends = row.true_count_low, row.true_count, row.true_count_high
    assert ends == pytest.approx((count - margin, count, count + margin))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p, random: p,
        lambda p, random: 1 - p,
        lambda p, random: random.permutation(p),
        pytest.param(lambda p, random: p**0.2, marks=pytest.mark.sweep),
        pytest.param(lambda p, random: p / 100, marks=pytest.mark.sweep),
        pytest.param(
            lambda p, random: 1.0 * (random.random(p.shape) < 0.01), marks=pytest.mark.sweep
        ),
    ],
    ids=["good", "opposed", "useless", "inflated", "timid", "rare and wrong"],
)
def test_intervals_hold_whatever_the_scores(world, spoil):
    scores, truth, _ = world
    db = ufim.Database(spoil(scores, np.random.default_rng(0)), exclusive=False)
    found = ufim.evaluate(db, subsets(5, [1, 2, 3]))
    for result in (ufim.significance(found), ufim.association_rules(found[:15], 0)):
        for shares in shares_held(result, truth, 200, 100).values():
            assert shares.mean() >= 0.9
            assert shares.min() >= 0.84  # two standard errors under 90%


def test_good_scores_narrow_the_intervals(world):
    scores, truth, _ = world
    widths = []
    for given in (scores, scores[::-1]):
        found = ufim.estimate(ufim.evaluate(given, subsets(4, [1])), truth[:300], slice(300))
        widths.append(found.true_count_high - found.true_count_low)
    assert (widths[0] < 0.65 * widths[1]).all()


def test_intervals_hold_on_x_rays(shared):
    real = shared / "data/real"
    scores = pd.read_csv(real / "chexnet_preds.csv", index_col=0)
    truth = pd.read_csv(real / "chexnet_labels.csv.gz", index_col=0)[scores.columns].to_numpy()
    found = ufim.mine(scores, min_count=20, measure="expected", max_len=2)
    for shares in shares_held(ufim.significance(found), truth, 500, 300).values():
        assert shares.min() >= 0.88


def test_rows_are_matched_by_id_in_any_form():
    db, heard = ufim.read(EXAMPLES / "birds.csv"), pd.read_csv(EXAMPLES / "birds_heard.csv")
    found, labelled = ufim.mine(db, top_k=20), heard.sample(200, random_state=0)
    expected = ufim.estimate(found, labelled.iloc[:, 1:].to_numpy(), labelled.index).true_count
    long = labelled.melt("id", var_name="item").query("value == 1")[["id", "item"]]
    with pytest.raises(ValueError, match="a long table needs all the labelled ids"):
        ufim.estimate(found, long)
    for truth in (
        labelled,
        labelled.set_index("id"),
        ufim.Database(long, transactions=labelled.id),
    ):
        assert ufim.estimate(found, truth).true_count == pytest.approx(expected)
    mask = heard.index.isin(labelled.index)
    assert ufim.estimate(found, heard[mask], mask).true_count == pytest.approx(expected)
    with pytest.raises(ValueError, match="rows is in another order than the truth's ids"):
        ufim.estimate(found, labelled, mask)
    without_ids = ufim.mine(pd.read_csv(EXAMPLES / "birds.csv").iloc[:, 3:], top_k=20)
    assert ufim.estimate(without_ids, labelled.iloc[:, 1:]).true_count == pytest.approx(expected)


def test_the_model_of_the_scores_is_followed(world):
    scores, truth, _ = world
    exists = np.arange(N) % 3 > 0
    db = ufim.Database(scores, existence=0.3 + 0.5 * exists).with_hierarchy({0: "x", 1: "x"})
    found = ufim.significance(ufim.evaluate(db, [["x", 2]]))
    estimated = ufim.estimate(found, ufim.Database(truth, existence=exists))
    real = np.column_stack([truth[:, :2].any(axis=1), truth[:, 2]])[exists]
    assert_exact(estimated, "count", [real.all(axis=1).sum()])
    assert_exact(estimated, "lift", [true_lift(real, (0, 1), np.zeros(len(real), int))])
    rivals = ufim.evaluate(ufim.Database(scores[:, :2] / 2, exclusive=True), [[0, 1]])
    count = ufim.estimate(rivals, truth[:300, :2], slice(300)).true_count
    assert count == pytest.approx(10 * truth[:300, :2].all(axis=1).sum())


def test_what_the_sample_never_has_is_not_claimed(world):
    scores, truth, _ = world
    rules = ufim.association_rules(ufim.evaluate(scores, [[0, 4]]), 0, antecedents=[4])
    labelled = [[0] if held else [] for held in truth[:100, 0]]
    estimated = ufim.estimate(rules, labelled, slice(100))
    assert "The truth never has 4." in repr(estimated)
    (row,) = estimated
    assert np.isnan([row.true_confidence, row.true_lift]).all()
    assert (row.true_confidence_low, row.true_confidence_high) == (0, 1)
    assert (row.true_count_low, row.true_lift_low, row.true_lift_high) == (0, 0, np.inf)
    assert ufim.estimate(rules[:0], labelled, slice(100)).true_lift_high.tolist() == []


def test_a_biased_sample_is_refused(world):
    scores, truth, _ = world
    found = ufim.evaluate(scores, [[0]])
    for key, message in [
        (-scores[:, 2], "the score of 2 averages 0.9"),
        (~truth[:, 3], "the score of 3"),
        (abs(scores[:, 3] - 0.5), "the doubt about 3"),
    ]:
        rows = np.argsort(key, kind="stable")[:200]
        with pytest.raises(ValueError, match=f"plainly no random sample: .*{message}"):
            ufim.estimate(found, truth[rows], rows)
    is_wrong = np.arange(N) % 10 == 0
    with pytest.raises(ValueError, match="a high outcome averages 1 in its rows"):
        ufim.estimate(ufim.contrast(scores, is_wrong), truth[is_wrong], is_wrong)
    doubted = ufim.Database(scores, existence=np.where(is_wrong, 0.1, 1))
    with pytest.raises(ValueError, match=r"existence averages 0\.1 in its rows"):
        ufim.estimate(ufim.evaluate(doubted, [[0]]), truth[is_wrong], is_wrong)


@pytest.mark.parametrize(
    ("truth", "rows", "message"),
    [
        ({"id": ["p", "q"], "a": [1, 0]}, None, "matches no rows .* lack 'p', 'q', and have 'x'"),
        ({"id": ["x", "q"], "a": [1, 0]}, None, "only 1 of its 2 ids. The scores lack 'q'"),
        ({"id": ["z"], "a": [1]}, None, "the scores have the id 'z' more than once"),
        ({"id": ["x"], "a": [0.5]}, None, "truth must be 0 or 1, but row 0 has 0.5 for 'a'"),
        ({"a": [1, 0]}, None, "it has no ids to match them by"),
        ({"a": [1, 0]}, [0], "rows selects 1 transactions, but truth has 2"),
        ({"a": [1, 0]}, [1, 1], "row 1 twice"),
    ],
)
def test_bad_input_is_named(truth, rows, message):
    db = ufim.Database(pd.DataFrame({"id": list("xyz"), "a": [0.9, 0.1, 0.5]}), counts=[1, 1, 2])
    with pytest.raises(ValueError, match=message):
        ufim.estimate(ufim.evaluate(db, [["a"]]), pd.DataFrame(truth), rows)


@pytest.fixture
def frames():
    """Scores and their truth, indexed by the same ids."""
    random = np.random.default_rng(0)
    index = pd.Index([f"x{row}" for row in range(600)], name="image")
    truth = pd.DataFrame(random.random((600, 4)) < 0.3, index, list("abcd")).astype(int)
    return 0.25 + 0.1 * truth, truth


def test_a_column_that_was_not_labelled_is_named(frames):
    scores, truth = frames
    db = ufim.Database(scores).with_hierarchy({"a": "ab", "b": "ab", "c": "cd", "d": "cd"})
    for itemset, named in [(["a", "c"], "'c'"), (["cd"], "'c', 'd'")]:
        with pytest.raises(ValueError, match=f"truth has no column for {named}\\."):
            ufim.estimate(ufim.evaluate(db, [itemset]), truth[["a", "b"]][:200])
    estimated = ufim.estimate(ufim.evaluate(db, [["ab"]]), truth[["a", "b"]])
    assert estimated.true_count.tolist() == [(truth.a | truth.b).sum()]


def test_a_truths_other_columns_are_neither_ids_nor_items(frames):
    scores, truth = frames
    found, more = ufim.evaluate(scores, [["a"]]), truth.assign(patient=np.arange(600) // 3)
    for labelled in (more, more.reset_index().assign(reader="first")):
        assert ufim.estimate(found, labelled[::-1]).true_count.tolist() == [truth.a.sum()]


def test_a_sample_without_its_empty_rows_is_refused(frames):
    scores, truth = frames
    labelled = truth[:200].loc[lambda frame: frame.any(axis=1)]
    with pytest.raises(ValueError, match="every transaction in truth holds an item"):
        ufim.estimate(ufim.evaluate(scores, [["a"]]), labelled)


def test_one_class_in_each_row_is_no_sign_of_bias(frames):
    scores, truth = frames
    classes = pd.get_dummies(truth.idxmax(axis=1))
    (row,) = ufim.estimate(ufim.evaluate(scores, [["a"]]), classes[:200])
    assert row.true_count_low < classes.a.sum() < row.true_count_high


def test_a_matrix_needs_even_the_columns_that_no_row_uses(world):
    with pytest.raises(ValueError, match="columns, but the scores have"):
        ufim.estimate(ufim.evaluate(world[0], [[0]]), world[1][:, 1:])


def test_a_default_index_is_not_taken_for_ids(world):
    scores, truth = map(pd.DataFrame, world[:2])
    for given, labelled in ((scores, truth[:300]), (scores[::-1], truth)):
        with pytest.raises(ValueError, match="it has no ids to match them by"):
            ufim.estimate(ufim.evaluate(given, [[0]]), labelled)


def test_a_result_without_its_data_says_so(world):
    rules = ufim.association_rules(ufim.mine(world[0], top_k=10), 0)
    with pytest.raises(ValueError, match="estimate needs the transactions"):
        ufim.estimate(pickle.loads(pickle.dumps(rules)), world[1])
    tested = ufim.significance(ufim.mine(world[0], top_k=10), world[2])
    with pytest.raises(ValueError, match="does not keep its strata or its outcome"):
        ufim.estimate(pickle.loads(pickle.dumps(tested)), world[1])
