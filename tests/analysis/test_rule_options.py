"""The sides of a rule, its improvement and its probability, against possible worlds."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from cases import pick
from handmade import independent, itemsets_of, within_megabytes
from worlds import random_model

import ufim

FIRST_SEEDS = [0, *(pytest.param(first, marks=pytest.mark.sweep) for first in (60, 120, 180))]


def splits_of(itemsets):
    """In the documented order."""
    splits = [
        (tuple(x for x in whole if x not in consequent), consequent)
        for whole in dict.fromkeys(itemsets)
        for length in range(1, len(whole))
        for consequent in combinations(whole, length)
    ]
    return sorted(splits, key=lambda split: len(split[1]))


def chance_of_holding(model, antecedent, consequent, min_count, min_confidence):
    """Sum over the worlds, merged by how many transactions hold the rule and how many only A."""
    worlds = {(0, 0): Fraction(1)}
    for row in model.rows:
        steps = Counter()
        for held, chance in model.outcomes(row):
            if held.issuperset(antecedent):
                steps[(1, 0) if held.issuperset(consequent) else (0, 1)] += chance
        steps[0, 0] = 1 - sum(steps.values())
        before, worlds = worlds, Counter()
        for (y, z), so_far in before.items():
            for (more_y, more_z), chance in steps.items():
                if chance:
                    worlds[y + more_y, z + more_z] += so_far * chance
    return sum(p for (y, z), p in worlds.items() if y >= max(min_count, min_confidence * (y + z)))


def expected_rules(model, found, min_confidence, options):
    @cache
    def support(items):
        return sum(model.probabilities(tuple(sorted(items)))) if items else Fraction(model.size)

    def confidence(antecedent, consequent):
        return support(antecedent + consequent) / support(antecedent)

    def more_general(antecedent, consequent):
        for choice in product(*([None, *lineage(item)] for item in antecedent)):
            side = tuple({item for item in choice if item is not None})
            has_ancestor = any(
                set(lineage(x)[1:]) & {*side, *consequent} for x in side + consequent
            )
            if set(side) != set(antecedent) and not (has_ancestor or set(side) & set(consequent)):
                yield side

    def lineage(item):
        return [item, *lineage(parents[item])] if item in parents else [item]

    parents = found.source.hierarchy
    min_count, rules = math.ceil(found.parameters["min_count"] or 1), {}
    for a, c in splits_of(found.itemsets):
        if not support(a + c) or len(c) > options.get("max_consequent_len", math.inf):
            continue
        if set(a) - set(options.get("antecedents", a)) or set(c) - set(
            options.get("consequents", c)
        ):
            continue
        general = (confidence(b, c) for b in more_general(a, c))
        if "min_improvement" in options and (
            confidence(a, c) - max(general) <= options["min_improvement"]
        ):
            continue
        values = {"support": support(a + c) / support(())}
        values["lift"] = confidence(a, c) / confidence((), c)
        if "tau" in options:
            values["probability"] = chance_of_holding(model, a, c, min_count, min_confidence)
        if values.get("probability", confidence(a, c)) >= options.get("tau", min_confidence):
            rules[a, c] = values
    return rules


def check_random_case(seed, tune, **options):
    random = np.random.default_rng(seed)
    if seed % 2:
        tune(RULE_CODES_AT_ONCE=16, RULES_COMPARED_AT_ONCE=2, RESULT_ROWS_AT_ONCE=5)
    model = random_model(random, 7, 5, features=None if seed % 3 else [])
    db = model.database()
    mining = pick(
        random,
        [
            {"min_count": 1, "tau": 0.2},
            {"min_count": 2, "tau": 0.3, "target": "closed"},
            {"min_count": 1, "tau": 0.4, "target": "maximal"},
            {"min_count": 1.25, "measure": "expected"},
            {"min_count": 2, "tau": 0.3, "measure": "normal"},
            {"top_k": 8, "min_len": 2, "tau": 0.3},
            {"top_k": 8, "min_len": 3, "measure": "expected"},
        ],
    )
    found = ufim.mine(db, **mining)
    if random.random() < 0.2:
        found = ufim.evaluate(db, list(found.itemsets)[::-1] * 2)
    for side in ("antecedents", "consequents"):
        if random.random() < 0.35:
            options[side] = [item for item in db.items if random.random() < 0.7]
    if random.random() < 0.4:
        options["min_improvement"] = pick(random, [0, 0, 1 / 16])
    if random.random() < 0.25:
        options["max_consequent_len"] = pick(random, [1, 2])
    min_confidence = Fraction(int(pick(random, [0, 3, 5, 6, 8, 10])), 10)

    expected = expected_rules(model, found, min_confidence, options)
    rules = ufim.association_rules(
        found, float(min_confidence), max_rules=len(expected) or 1, n_jobs=2, **options
    )
    assert [rule[:2] for rule in rules] == list(expected)
    for rule in rules:
        for name, value in expected[rule[:2]].items():
            assert getattr(rule, name) == pytest.approx(float(value), rel=1e-10, abs=1e-10)
    return len(rules)


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_sides_and_improvement_under_any_model(first, tune):
    assert sum(check_random_case(seed, tune) for seed in range(first, first + 60)) > 100


def test_a_distant_generalisation_makes_a_rule_redundant():
    # The confidence is 32/35 from a alone, 1/2 from any two of a, b and c, and 2/3 from all three.
    rows = ["abcz"] * 2 + ["abc", "ab", "ac", "bc"] + ["az"] * 30 + [""] * 30
    found = ufim.evaluate(list(map(list, rows)), [list("abcz"), list("az")])
    rules = ufim.association_rules(found, 0.6, consequents=["z"])
    assert list(rules.antecedents) == [tuple("abc"), ("a",)]
    rules = ufim.association_rules(found, 0.6, consequents=["z"], min_improvement=0)
    assert list(rules.antecedents) == [("a",)]


@pytest.mark.parametrize("seed", range(4))
def test_an_ancestors_rule_is_more_general(seed):
    random = np.random.default_rng(seed)
    parents = dict(zip("abcdefPQ", "PPQQSRRR", strict=True))
    db = ufim.Database(random.random((60, 7)) < 0.4, list("abcdefg")).with_hierarchy(parents)
    rules = ufim.association_rules(ufim.mine(db, min_count=2), 0)
    lineages = {
        item: {item, parents.get(item), parents.get(parents.get(item))} for item in db.items
    }
    rivals = {}
    for rule in rules:
        rivals.setdefault(rule.consequents, []).append(rule)
    expected = [
        (rule.antecedents, rule.consequents)
        for rule in rules
        if rule.lift > 1 + 1e-9
        and not any(
            other.antecedents != rule.antecedents
            and other.confidence > rule.confidence - 1e-9
            and set().union(*map(lineages.get, rule.antecedents)).issuperset(other.antecedents)
            for other in rivals[rule.consequents]
        )
    ]
    # Of a part of the itemsets too, whose generalisations must then be measured.
    for min_len in (1, 4):
        found = ufim.mine(db, min_count=2, min_len=min_len)
        kept = ufim.association_rules(found, 0, min_improvement=0)
        wanted = [(a, c) for a, c in expected if len(a + c) >= min_len]
        assert list(zip(kept.antecedents, kept.consequents, strict=True)) == wanted != []


def test_the_figures_of_arules_on_groceries(shared):
    found = ufim.mine(ufim.read(shared / "data/real/groceries.csv"), 0.001)

    def count(**options):
        return len(ufim.association_rules(found, 0.5, max_consequent_len=1, **options))

    assert count() == 5668
    assert count(min_improvement=0) == 5668 - 572
    assert count(consequents=["whole milk"]) == 2679


def test_the_sides_are_pushed_into_the_search():
    found = itemsets_of(independent(np.ones((2, 60))), [range(60)])
    with within_megabytes(1):
        assert len(ufim.association_rules(found, consequents=[3, 4])) == 3
        assert len(ufim.association_rules(found, antecedents=[3, 4])) == 3
    with pytest.raises(ufim.TooManyRulesError):
        ufim.association_rules(found, antecedents=range(50))
    assert len(ufim.association_rules(found, antecedents=range(50), max_consequent_len=11)) == 51


def test_redundant_rules_of_a_long_itemset_are_not_listed():
    closed = ufim.mine([list(range(60))] * 3 + [[]], min_count=1, target="closed")
    rules = ufim.association_rules(closed, min_improvement=0)
    assert sorted(rules.antecedents) == [(item,) for item in range(60)]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(s, marks=pytest.mark.sweep) for s in range(4, 12))]
)
def test_skipping_implied_items_loses_no_rule(seed):
    random = np.random.default_rng(seed)
    present = random.random((14, 5)) < 0.8
    p = present[:, random.integers(5, size=8)] * random.choice([1, 1, 1, 0.5], 8)
    closed = ufim.mine(p, min_count=1, tau=0.01, target="closed", min_len=5)
    every = ufim.association_rules(ufim.mine(p, min_count=1e-9, measure="expected"), 0)
    confidence = {rule[:2]: rule.confidence for rule in every}
    confidence |= {((), rule.consequents): rule.consequent_support for rule in every}
    expected = [
        (a, c)
        for a, c, *_ in ufim.association_rules(closed, seed % 3 / 8)
        if all(
            confidence[b, c] < confidence[a, c] - 1e-9
            for k in range(len(a))
            for b in combinations(a, k)
        )
    ]
    rules = ufim.association_rules(closed, seed % 3 / 8, min_improvement=0)
    assert [rule[:2] for rule in rules] == expected


def test_too_many_generalisations_are_refused():
    found = itemsets_of(independent([[1] * 40, [0.9] * 40]), [range(40)])
    with pytest.raises(ufim.TooManyRulesError, match="min_improvement would compare"):
        ufim.association_rules(found, min_improvement=0, max_consequent_len=1)


@pytest.mark.parametrize(
    ("mining", "options", "note"),
    [
        ({}, {"min_confidence": 0.9}, "The best confidence is 0.666666, for {b} -> {a}."),
        ({}, {"consequents": "b"}, "The best confidence is 0.5, for {a} -> {b}."),
        ({}, {"min_confidence": 0.5, "min_improvement": 0}, "left none of 2 rules."),
        ({}, {"antecedents": []}, "between these antecedents and consequents."),
        ({"max_len": 1}, {}, "two items or more, and there is none."),
    ],
)
def test_an_empty_result_says_what_came_nearest(mining, options, note):
    found = ufim.mine(list(map(list, ["ab", "ab", "a", "a", "b"])), min_count=1, **mining)
    assert repr(ufim.association_rules(found, **options)).endswith(note)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"antecedents": ["tee"]}, "antecedents: unknown item 'tee'; did you mean 'tea'"),
        ({"consequents": [["tea"]]}, "consequents: unknown item"),
        ({"min_improvement": 5}, "min_improvement is a gain"),
        ({"min_improvement": -0.1}, "min_improvement is a gain"),
        ({"tau": 90}, "tau is a probability"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ufim.association_rules(ufim.mine([["tea", "jam"]], 1.0), **options)


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_probabilities_under_any_model(first, tune):
    seeds = range(1000 + first, 1060 + first)
    taus = [2**-10, 0.25, 0.5, 0.9, 1]
    assert sum(check_random_case(seed, tune, tau=taus[seed % 5]) for seed in seeds) > 50


def test_the_two_counts_of_a_rule_depend_on_each_other():
    found = ufim.mine([{"a": 1, "c": 0.5}], min_count=1, tau=0.5)
    rule = ufim.association_rules(found, 0.8, tau=0.4, antecedents="a")[0]
    assert (rule.confidence, rule.probability) == (0.5, pytest.approx(0.5))


@pytest.mark.parametrize(
    "form", ["sparse", "float32", pytest.param("float64", marks=pytest.mark.sweep)]
)
def test_probabilities_of_many_rows_against_the_recurrence(form):
    random = np.random.default_rng(5)
    p = random.uniform(0.4, 1, (100, 4)).astype(np.float32)
    p *= random.random(p.shape) < [0.15, 0.6, 0.95, 1]
    data = [dict(enumerate(row)) for row in p.tolist()] if form == "sparse" else p.astype(form)
    found = ufim.mine(data, min_count=4, tau=0.01)
    expected = {}
    for a, c in splits_of(found.itemsets):
        mass = np.zeros((101, 101))
        mass[0, 0] = 1
        for p_a, p_c in zip(*(p[:, side].astype(float).prod(1) for side in (a, c)), strict=True):
            steps = p_c * np.roll(mass, 1, 0) + (1 - p_c) * np.roll(mass, 1, 1)
            mass = (1 - p_a) * mass + p_a * steps
        y, z = np.indices(mass.shape)
        if (probability := mass[(y >= 4) & (5 * y >= 3 * (y + z))].sum()) >= 0.01:
            expected[a, c] = probability
    rules = ufim.association_rules(found, 0.6, tau=0.01, n_jobs=2)
    assert len(expected) > 10
    assert {rule[:2]: rule.probability for rule in rules} == pytest.approx(expected, abs=1e-10)


@pytest.mark.sweep
@pytest.mark.parametrize("column", [[0.99999] * 2, [1, 0.9, 0]])
def test_identical_columns_are_refused_within_a_budget(column):
    found = itemsets_of(independent(np.tile(np.c_[column], 300)), [range(300)])
    with within_megabytes(400), pytest.raises(ufim.TooManyRulesError):
        ufim.association_rules(found, min_improvement=0, max_rules=1000)


@pytest.mark.sweep
def test_many_identical_certain_columns_give_one_rule_each():
    found = itemsets_of(independent(np.tile([[1], [0]], 300)), [range(300)])
    with within_megabytes(400):
        assert len(ufim.association_rules(found, min_improvement=0, max_rules=1000)) == 300


def test_items_that_an_unmoved_one_implies_are_not_taken_for_too_many_rules():
    common = np.vstack([np.ones((40, 30)), 1 - np.eye(30)])
    found = ufim.evaluate(np.column_stack([common, np.arange(70) < 20]), [range(31)])
    (rule,) = ufim.association_rules(found, min_improvement=0)
    assert rule.antecedents == (30,)
