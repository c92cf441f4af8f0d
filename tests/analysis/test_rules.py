import math
import pickle
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from handmade import all_subsets, everything, independent, itemsets_of, within_megabytes
from mlxtend import frequent_patterns

import ufim
from ufim.sklearn import ItemsetTransformer


def seeds(n_quick, n):
    return [pytest.param(s, marks=[pytest.mark.sweep] * (s >= n_quick)) for s in range(n)]


def exact_rules(tenths, sets, min_confidence, max_consequent_len=math.inf):
    """(antecedent, consequent, confidence, lift) in exact arithmetic, in the documented order."""

    def support(codes):
        return sum(math.prod(Fraction(int(row[c]), 10) for c in codes) for row in tenths)

    rules = []
    for whole in dict.fromkeys(sets):
        for length in range(1, min(len(whole) - 1, max_consequent_len) + 1):
            for consequent in combinations(whole, length) if support(whole) else []:
                antecedent = tuple(c for c in whole if c not in consequent)
                confidence = support(whole) / support(antecedent)
                if confidence >= min_confidence:
                    lift = confidence * len(tenths) / support(consequent)
                    rules.append((antecedent, consequent, confidence, lift))
    return sorted(rules, key=lambda rule: len(rule[1]))


@pytest.mark.parametrize("seed", seeds(12, 60))
def test_any_selection_of_itemsets_against_fractions(seed, tune):
    rng = np.random.default_rng(seed)
    if seed % 2:
        tune(RULE_CODES_AT_ONCE=16)
    tenths = rng.choice([0, 5, 8, 9, 10, 10, 10], (rng.integers(1, 6), 6))
    subsets = all_subsets(6)
    sets = [subsets[i] for i in rng.integers(len(subsets), size=rng.integers(40))]
    threshold = Fraction(int(rng.choice([0, 25, 50, 72, 80, 90, 100])), 100)
    longest = [None, 1, 2][seed % 3]
    expected = exact_rules(tenths, sets, threshold, longest or math.inf)

    found = itemsets_of(independent(tenths / 10), sets)
    rules = ufim.association_rules(found, float(threshold), max_consequent_len=longest)
    assert [rule[:2] for rule in rules] == [rule[:2] for rule in expected]
    assert rules.confidence == pytest.approx([float(rule[2]) for rule in expected], rel=1e-12)
    assert rules.lift == pytest.approx([float(rule[3]) for rule in expected], rel=1e-12)
    assert np.isinf(rules.conviction).tolist() == [rule[2] == 1 for rule in expected]
    assert not rules.to_pandas().isna().any(axis=None)


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_results_with_all_their_subsets_or_nearly_against_fractions(seed):
    rng = np.random.default_rng(seed)
    tenths = rng.choice([0, 0, 5, 9, 10, 10, 10], (rng.integers(2, 6), 6))
    found = ufim.mine(
        ufim.Database(tenths / 10, exclusive=False), min_count=0.4, measure="expected"
    )
    rows = np.arange(len(found))
    swapped = rows.copy()
    swapped[[-2, -1]] = swapped[[-1, -2]]
    gap = rng.integers(len(found))
    threshold = Fraction(int(rng.choice([0, 50, 90, 100])), 100)
    longest, allowed = [None, 1, 2][seed % 3], np.flatnonzero(rng.random(6) < 0.85).tolist()
    for chosen in (rows, rows[: gap + 1], np.delete(rows, gap), np.insert(rows, gap, gap), swapped):
        expected = exact_rules(tenths, found[chosen].itemsets, threshold, longest or math.inf)
        expected = [rule for rule in expected if set(rule[1]) <= set(allowed)]
        options = {"max_consequent_len": longest, "consequents": allowed}
        rules = ufim.association_rules(
            found[chosen], float(threshold), max_rules=len(expected) or 1, **options
        )
        assert [rule[:2] for rule in rules] == [rule[:2] for rule in expected]
        assert rules.lift == pytest.approx([float(rule[3]) for rule in expected], rel=1e-12)
        if len(expected) > 1:
            with pytest.raises(ufim.TooManyRulesError):
                ufim.association_rules(
                    found[chosen], float(threshold), max_rules=len(expected) - 1, **options
                )


def test_itemsets_that_never_occur_have_no_rules():
    found = ufim.evaluate(np.array([[1, 1, 0], [1, 0, 0]]), all_subsets(3))
    assert [rule[:2] for rule in ufim.association_rules(found, 0)] == [((1,), (0,)), ((0,), (1,))]


def in_order(frame):
    key = [
        (sorted(a), sorted(c)) for a, c in zip(frame.antecedents, frame.consequents, strict=True)
    ]
    return frame.iloc[sorted(range(len(key)), key=key.__getitem__)].reset_index(drop=True)


@pytest.mark.filterwarnings("ignore:invalid value")  # mlxtend divides 0 by 0
@pytest.mark.parametrize("certain", [True, False])
def test_every_column_is_mlxtends(certain):
    p = np.random.default_rng(1).uniform(0.3, 1, (64, 6))
    if certain:
        p = (p > 0.45).astype(float)
        p[:, 0] = 1
    found = ufim.mine(ufim.Database(p, items=list("abcdef")), min_count=1, measure="expected")
    frame = found.to_pandas()
    if certain:
        frame = frequent_patterns.fpgrowth(
            pd.DataFrame(p > 0, columns=list("abcdef")), 1 / 64, use_colnames=True
        )
    theirs = frequent_patterns.association_rules(frame, min_threshold=0.41)
    assert len(theirs) > 100
    ours = ufim.association_rules(found, 0.41).to_pandas()
    pd.testing.assert_frame_equal(in_order(ours), in_order(theirs), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 3, "target": "closed"},
        {"min_count": 3, "target": "maximal"},
        {"min_count": 3, "min_len": 3, "include": [2]},
        {"min_count": 3, "exclude": [0], "target": "closed", "measure": "normal"},
        {"top_k": 12, "target": "closed"},
    ],
    ids=str,
)
def test_results_that_lack_subsets(options):
    tenths = np.random.default_rng(2).choice([0, 6, 9, 10, 10], (14, 6))
    found = ufim.mine(tenths / 10, **options)
    expected = exact_rules(tenths, list(found.itemsets), Fraction(1, 2))
    assert expected
    assert [rule[:2] for rule in ufim.association_rules(found, 0.5)] == [r[:2] for r in expected]


def test_a_complete_result_needs_nothing_from_the_data():
    transformer = ItemsetTransformer(min_count=1, measure="expected").fit(np.ones((2, 6)))
    assert len(ufim.association_rules(transformer.itemsets_, 0)) == 3**6 - 2**7 + 1


def test_a_tie_counts_and_a_near_miss_does_not():
    found = itemsets_of(independent([[0.7, 0.1]] * 3), [(0, 1)])
    assert len(ufim.association_rules(found, 0.1)) == 2
    assert len(ufim.association_rules(found, np.float32(0.1))) == 2
    assert len(ufim.association_rules(found, 0.1 + 1e-10)) == 1


def test_a_long_itemset_is_pruned_by_confidence():
    found = itemsets_of(independent(np.full((2, 100), 0.99)), [range(100)])
    with within_megabytes(20):
        assert len(ufim.association_rules(found, 0.985)) == 100


@pytest.mark.parametrize(
    ("p", "length"), [(1, 60), (0.97, 60), pytest.param(1, 1000, marks=pytest.mark.sweep)]
)
def test_too_many_rules_are_refused_without_listing_them(p, length):
    found = itemsets_of(independent(np.full((2, length), p)), [range(length)])
    message = r"more than 20,000,000 rules \(a random sample .*max_consequent_len"
    with pytest.raises(ufim.TooManyRulesError, match=message):
        ufim.association_rules(found)
    assert len(ufim.association_rules(found, max_consequent_len=1)) == length


@pytest.mark.parametrize("min_confidence", [0.9, 0.6])
def test_the_limit_is_exact_where_rules_are_sampled(min_confidence):
    p = np.random.default_rng(3).uniform(0.9, 1, (1, 15))
    found = itemsets_of(independent(p), [range(15)])
    is_in_consequent = np.arange(1, 2**15 - 1)[:, np.newaxis] >> np.arange(15) & 1
    n_rules = int(np.count_nonzero((p**is_in_consequent).prod(axis=1) >= min_confidence))
    assert len(ufim.association_rules(found, min_confidence, max_rules=n_rules)) == n_rules
    with pytest.raises(ufim.TooManyRulesError):
        ufim.association_rules(found, min_confidence, max_rules=n_rules - 1)


def test_nothing_frequent_gives_no_rules():
    for data in ([], [["a"], ["b"]]):
        rules = ufim.association_rules(ufim.mine(data, min_count=2))
        assert rules.to_pandas().shape == (0, 14)
        assert repr(rules).startswith("0 rules")


def test_selection_and_pickling():
    rules = ufim.association_rules(everything("abcdefgh"), 0.3)
    rows = list(rules)
    assert list(rules.sort_by("lift", descending=True)) == sorted(rows, key=lambda r: -r.lift)
    about_a = rules[rules.consequents.contains("a") & (rules.antecedents.lengths == 1)]
    assert list(about_a) == [r for r in rows if "a" in r.consequents and len(r.antecedents) == 1]
    assert rules["antecedent support"] is rules["antecedent_support"] is rules.antecedent_support
    for part in (rules, rules[-3:], rules[:0]):
        assert list(pickle.loads(pickle.dumps(part))) == list(part)
    assert len(pickle.dumps(rules[:3])) < 2000


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"min_confidence": 80}, ValueError),
        ({"min_confidence": math.nan}, ValueError),
        ({"min_confidence": "0.8"}, TypeError),
        ({"max_rules": 0}, ValueError),
        ({"max_consequent_len": 1.5}, ValueError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        ufim.association_rules(everything("ab"), **options)


def test_a_frame_is_not_itemsets():
    with pytest.raises(TypeError, match="not a DataFrame"):
        ufim.association_rules(everything("ab").to_pandas())
