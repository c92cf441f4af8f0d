"""A result is applied to new rows, which are read as its own were: evaluate, transform, predict."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ufim


def reloaded(result):
    result.write(file := io.BytesIO(), "parquet")
    return ufim.load(io.BytesIO(file.getvalue()))


def scores(seed, n_rows, density=1.0):
    rng = np.random.default_rng(seed)
    matrix = rng.choice([0.25, 0.5, 0.75, 1], (n_rows, 7))  # whose products are exact, and so tie
    return matrix * (rng.random(matrix.shape) < density)


def products(matrix, sets):
    return np.column_stack([matrix[:, list(items)].prod(axis=1) for items in sets])


RULES = ufim.association_rules(ufim.mine(scores(0, 60, 0.7), min_count=1, max_len=4), 0.3)


@pytest.mark.parametrize("n_rows", [0, 1, 50, 4500])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_transform_and_predict_follow_their_formulas(n_rows, density, tune):
    tune(PREDICTIONS_AT_ONCE=8000, ROW_STEPS_WORTH_A_THREAD=1000)
    new, rules = scores(1, n_rows, density), RULES[::3]
    assert np.array_equal(rules.transform(new), products(new, rules.itemsets))
    best = np.zeros(new.shape)
    by_rule = products(new, rules.antecedents) * rules.confidence
    for values, consequents in zip(by_rule.T, rules.consequents, strict=True):
        for item in consequents:
            best[:, item] = np.maximum(best[:, item], values)
    best *= 1 - new
    confidences = {}
    for rule in rules:
        for item in rule.consequents:
            confidences.setdefault((rule.antecedents, item), []).append(rule.confidence)
    for k in (1, 3, None):
        table = reloaded(rules).predict(new, k, n_jobs=2).to_pydict()
        ranked = np.argsort(-best, axis=1, kind="stable")[:, :k].tolist()
        wanted = [(at, c, best[at, c]) for at, row in enumerate(ranked) for c in row if best[at, c]]
        assert list(zip(table["position"], table["item"], table["score"], strict=True)) == wanted
    for (at, item, score), items in zip(wanted[:200], table["antecedents"], strict=False):
        assert score == new[at, items].prod() * max(confidences[*[tuple(items), item]]) * (
            1 - new[at, item]
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predictions_from_dense_columns_are_those_from_baskets(dtype):
    new = scores(4, 3000, 0.95)
    baskets = [{item: p for item, p in enumerate(row) if p} for row in new.tolist()]
    assert RULES.predict(new.astype(dtype)).equals(RULES.predict(baskets))


def test_a_rule_whose_antecedents_exclude_each_other_predicts_nothing():
    rules = ufim.association_rules(ufim.mine([["a", "b", "c"]], 1.0), consequents=["c"])
    both, rows = rules[rules.antecedents.lengths == 2], [{"a": 0.5, "b": 0.5}]
    assert both.predict(rows)["score"].to_pylist() == [0.25]
    assert len(both.predict(ufim.Database(rows, exclusive=True))) == 0


def test_certain_rows_get_the_consequents_that_they_lack():
    """That is what Spark's FPGrowthModel.transform gives, by its documentation."""
    rng = np.random.default_rng(2)
    baskets = [set(rng.choice(list("abcdefgh"), 4).tolist()) for _ in range(200)]
    rules = ufim.association_rules(ufim.mine(baskets[:100], 0.03), 0.5)
    new = dict(enumerate([*baskets[100:], set(), {"z"}], 500))
    wanted = {
        (name, item)
        for name, basket in new.items()
        for rule in rules
        if basket.issuperset(rule.antecedents)
        for item in set(rule.consequents) - basket
    }
    table = rules.predict(new, k=None)
    assert table.column_names == ["position", "id", "item", "score", "antecedents"]
    assert sorted(zip(*table.select(["id", "item"]).to_pydict().values(), strict=True)) == sorted(
        wanted
    )
    assert len(wanted) > 30
    assert len(rules[:0].predict(new)) == 0
    assert rules[:0].transform(new).shape == (102, 0)
    with pytest.raises(ValueError, match="k must"):
        rules.predict(new, k=0)


def test_the_memory_of_predict_follows_its_output():
    baskets = [[2 * i, 2 * i + 1] for i in range(1000)]
    rules = ufim.association_rules(ufim.mine(baskets, min_count=1))
    new = ufim.Database([[i % 2000] for i in range(40_000)])
    tracemalloc.start()
    n_predictions = len(rules.predict(new, k=None, n_jobs=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_predictions == 40_000
    assert peak < 30e6  # a score for each row and rule would take 640 MB


def test_rules_stay_rules():
    new = scores(3, 40)
    for rules in (RULES[::-5], reloaded(RULES[::-5])):
        again = ufim.evaluate(new, rules)
        assert list(again.antecedents) == list(rules.antecedents)
        assert list(again.consequents) == list(rules.consequents)
        both, left = (
            products(new, sets).sum(axis=0) for sets in (rules.itemsets, rules.antecedents)
        )
        assert again.confidence == pytest.approx(both / left)
        assert again.support == pytest.approx(both / 40)
    wholes = ufim.evaluate(new, list(RULES.itemsets), 0.2)
    assert ufim.evaluate(new, RULES, 0.2).frequentness == pytest.approx(wholes.frequentness)
    assert len(ufim.evaluate(new, RULES[:0])) == 0


def test_a_rule_that_new_rows_never_try_has_no_confidence():
    rules = ufim.association_rules(ufim.mine([["a", "b"]], 1.0))
    again = ufim.evaluate([["b"]], rules)
    assert {row.antecedents: str(row.confidence) for row in again} == {("a",): "nan", ("b",): "0.0"}
    assert np.isnan(again.lift).all()
    assert len(again.predict([["a"], ["b"]])) == 0


PEOPLE = pd.DataFrame(
    {
        "id": range(100, 140),
        "age": range(20, 60),
        "job": ["clerk"] * 20 + ["cook", "smith"] * 10,
        "left": [True] * 15 + [False] * 25,
    }
)
FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: frame.to_dict("list"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "options",
    [
        {"format": "categorical", "bins": 3},
        {"format": "categorical", "bins": {"age": [30]}, "sd": {"age": 4}},
        {"format": "conditions"},
    ],
)
def test_a_raw_table_gets_the_same_items(options, form):
    db = ufim.Database(PEOPLE, ignore="left", **options)
    found = reloaded(ufim.mine(db, min_count=2, max_len=2))
    wanted = np.column_stack([db.probabilities(items) for items in found.itemsets])
    for rows, lacking in ((slice(30, None), []), (slice(7, 8), ["id", "left"])):
        new = form(PEOPLE[rows].drop(columns=lacking))
        assert found.transform(new) == pytest.approx(wanted[rows])
        assert ufim.evaluate(new, found).expected_support == pytest.approx(wanted[rows].sum(axis=0))


def test_a_column_may_be_lacking_only_if_it_is_to_be_predicted():
    found = ufim.mine(ufim.Database(PEOPLE, format="categorical", bins={"age": [35]}), 0.2)
    rules = ufim.association_rules(found, 0.9, consequents=["left=True", "left=False"])
    table = rules.predict(pd.DataFrame({"id": [7, 8], "age": [21, 50], "job": ["clerk", "pilot"]}))
    assert table["id"].to_pylist() == [7, 8]
    assert table["item"].to_pylist() == ["left=True", "left=False"]
    for use in (rules.predict, found.transform, lambda new: ufim.evaluate(new, found)):
        with pytest.raises(ValueError, match=r"unknown item '(35<=)?age"):
            use(PEOPLE.drop(columns="age"))


def test_new_rows_may_come_in_another_form():
    frame = pd.DataFrame({"b": [0.5, 1.0], "a": [1.0, 0.25]})
    found = reloaded(ufim.mine(frame.assign(id=[8, 9]), min_count=0.1, measure="expected"))
    long = frame.melt(var_name="item", value_name="probability", ignore_index=False)
    for new in (
        frame,
        frame[["a", "b"]].assign(note="text", price=12),
        frame.to_numpy(),
        frame.to_dict("records"),
        frame.assign(id=[3, 4]).to_dict("records"),
        long.reset_index(names="transaction"),
    ):
        assert found.transform(new).tolist() == [[0.5, 1, 0.5], [1, 0.25, 0.25]]
    assert found.transform([{"a": 0.5, "z": 1}]).tolist() == [[0, 0.5, 0]]
    with pytest.raises(ValueError, match="none of the result's items"):
        found.transform([["x", "y"]])
    with pytest.raises(ValueError, match="lack an item"):
        found.transform(np.ones((2, 3)))
    with pytest.raises(ValueError, match="data's own types"):
        ufim.mine([[7]], 1.0).transform([["7"]])


@pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
def test_a_matrix_has_the_old_columns_whatever_the_order_of_the_items(names):
    frame = pd.DataFrame([[0.5, 0.25]], columns=names)
    first = ufim.evaluate(ufim.Database(frame, names[::-1]), [names[:1]])
    assert first.transform(frame.to_numpy()).tolist() == [[0.5]]


def test_the_other_options_carry_over():
    logits = ufim.mine(ufim.Database(np.full((3, 1), 9.0), values="logits"), 0.5)
    assert logits.transform(np.zeros((1, 1))).tolist() == [[0.5]]
    turned = pd.DataFrame({"x": [1.0, 0.5], "y": [1.0, 1.0]}, ["a", "b"])
    found = ufim.mine(ufim.Database(turned, transpose=True), 0.5)
    assert found.transform(turned[["x"]].set_axis(["z"], axis=1)).tolist() == [[1, 0.5, 0.5]]
    long = pd.DataFrame({"who": [1, 1], "what": ["a", "b"], "sure": [1.0, 0.5]})
    found = ufim.mine(ufim.Database.from_long(long, *long), min_count=1, tau=0.1)
    assert reloaded(found).transform(long).tolist() == [[1, 0.5, 0.5]]


def test_existence_scales_a_row_and_counts_repeat_it_only_in_a_sum():
    frame = pd.DataFrame({"a": [1.0, 1.0], "b": [0.5, 1], "real": [0.5, 1], "n": [3, 2]})
    found = reloaded(ufim.mine(ufim.Database(frame, existence="real", counts="n"), min_count=1))
    assert found.transform(frame).tolist() == [[0.5, 0.25, 0.25], [1, 1, 1]]
    assert found.transform(frame[["a", "b"]]).tolist() == [[1, 0.5, 0.5], [1, 1, 1]]
    assert ufim.evaluate(frame, found).expected_support.tolist() == [3.5, 2.75, 2.75]
    rule = ufim.association_rules(found, 0.1, consequents=["b"])
    assert rule.predict(frame)["score"].to_pylist() == pytest.approx([0.5 * 0.5 * 2.75 / 3.5])


@pytest.mark.parametrize("wrap", [lambda rows: rows, ufim.Database], ids=["raw", "database"])
def test_one_new_row_gets_the_groups_and_the_hierarchy(wrap):
    rows = [{"cat": 0.5, "dog": 0.25, "oak": 0.5, "elm": 0.5}]
    parents = {"cat": "pet", "dog": "pet", "oak": "tree", "elm": "tree"}
    db = ufim.Database(rows, exclusive=[["cat", "dog"]]).with_hierarchy(parents)
    found = reloaded(ufim.evaluate(db, [["pet"], ["tree"], ["pet", "tree"], ["cat", "dog"]]))
    new = wrap([{"cat": 0.5, "dog": 0.5, "oak": 0.5, "elm": 0.5}])
    assert found.transform(new).tolist() == [[1, 0.75, 0.75, 0]]
    assert ufim.evaluate(new, found).expected_support.tolist() == [1, 0.75, 0.75, 0]
    assert found.transform(wrap([["dog"]])).tolist() == [[1, 0, 0, 0]]
    assert found.transform(wrap([["kite"]])).tolist() == [[0, 0, 0, 0]]
    assert found.transform(wrap([["dog", "pet"]])).tolist() == [[1, 0, 0, 0]]
    with pytest.raises(ValueError, match="both an item of the data and a parent"):
        found.transform(wrap([["oak"], ["pet"]]))
    with pytest.raises(ValueError, match="adds up to 2"):
        found.transform(wrap([["cat", "dog"]]))


def test_a_parent_needs_the_columns_of_all_its_children():
    frame = pd.DataFrame({"cat": [0.5], "dog": 0.5, "oak": 0.5})
    parents = {"cat": "pet", "dog": "pet", "pet": "animal", "oak": "tree"}
    found = reloaded(ufim.evaluate(ufim.Database(frame).with_hierarchy(parents), [["animal"]]))
    assert found.transform(frame[["cat", "dog"]]).tolist() == [[0.75]]
    for use in (found.transform, lambda new: ufim.evaluate(new, found)):
        with pytest.raises(ValueError, match="unknown item 'dog'"):
            use(frame[["cat", "oak"]])


def test_a_group_gives_way_to_the_caller_s_word_and_to_rows_that_disprove_it():
    rows = [{"cat": 0.5, "dog": 0.5}]
    pair = ufim.evaluate(ufim.Database(rows, exclusive=True), [["cat", "dog"]])
    assert pair.transform(rows).tolist() == [[0]]
    assert pair.transform(ufim.Database(rows, exclusive=False)).tolist() == [[0.25]]
    assert ufim.evaluate([["cat", "dog"]], pair).expected_support.tolist() == [1]


def test_a_row_s_features_do_not_depend_on_the_other_rows():
    pair = ufim.evaluate(np.ones((1, 3)), [[0, 1]])
    softmax = np.random.default_rng(0).dirichlet([1, 1, 1], 100)
    assert pair.transform(softmax)[:, 0] == pytest.approx(softmax[:, 0] * softmax[:, 1])


def visits(seed, n_rows=400):
    """Certain items, of which a and b go together, and a raises the outcome."""
    rng = np.random.default_rng(seed)
    a, other, noise = rng.random((3, n_rows)) < 0.4
    frame = pd.DataFrame({"a": a, "b": a ^ (rng.random(n_rows) < 0.2), "c": other}).astype(float)
    return frame.assign(
        y=(a & (rng.random(n_rows) < 0.5)) | noise, site=rng.choice(["x", "z"], n_rows)
    )


OLD, NEW = ufim.Database(visits(0), ignore=["y", "site"]), visits(1, 150)


def relatively(p_values):
    return pytest.approx(p_values, rel=1e-6, abs=0)


def fisher(rows, first, second):
    stats = pytest.importorskip("scipy.stats")
    return stats.fisher_exact(pd.crosstab(rows[first], rows[second]), "greater").pvalue


def test_findings_are_tested_again_on_the_new_rows_alone():
    pair = ufim.evaluate(NEW, reloaded(ufim.surprising(OLD)))
    assert list(pair.itemsets) == [("a", "b")]
    assert pair.adjusted_p_value == relatively([fisher(NEW, "a", "b")])
    assert repr(pair).startswith("1 surprising itemset in 150 transactions")
    slices = reloaded(ufim.contrast(OLD, "y", max_len=1, distinct=False))
    for outcome in ("y", NEW["y"]):
        again = ufim.evaluate(NEW, slices[:1], outcome=outcome)
        assert again.rate == pytest.approx([NEW["y"][NEW["a"] == 1].mean()])
        assert again.adjusted_p_value == relatively([fisher(NEW, "a", "y")])
    rules = ufim.significance(ufim.association_rules(ufim.mine(OLD, 0.25), 0.5))
    again = ufim.evaluate(NEW, reloaded(rules))
    assert again.p_value == relatively([fisher(NEW, "a", "b")] * 2)
    assert again.adjusted_p_value == relatively(2 * again.p_value)
    assert ufim.evaluate(NEW[:1], pair).p_value == relatively([1])
    assert ufim.evaluate([["z", "a"]], pair).expected_support.tolist() == [0]


def test_findings_keep_their_strata_or_say_that_they_need_them():
    found = reloaded(ufim.surprising(OLD, strata="site"))
    direct = ufim.surprising(ufim.Database(NEW, ignore=["y", "site"]), strata="site")
    assert ufim.evaluate(NEW, found).p_value == relatively(direct.p_value)
    bare = NEW.drop(columns="site")
    assert ufim.evaluate(bare, found, strata=NEW["site"]).p_value == relatively(direct.p_value)
    assert "give strata=." in repr(ufim.evaluate(bare, found))
    assert "p_value" not in ufim.evaluate(bare, found).columns
    with pytest.raises(ValueError, match="give strata= too"):
        ufim.evaluate(bare, ufim.contrast(OLD, "y", strata="site"), outcome="y")


def test_findings_still_get_the_columns_of_mine():
    for found in (ufim.surprising(OLD), ufim.contrast(OLD, "y")):
        again, plain = (
            ufim.evaluate(NEW[["a", "b", "c"]], x, 0.2) for x in (found, [*found.itemsets])
        )
        assert list(again) == list(plain)
    assert "give outcome=." in repr(again)
    assert len(ufim.significance(again)) == len(found)
    with pytest.raises(ValueError, match="never tested"):
        ufim.evaluate(OLD, plain, outcome="y")
    with pytest.raises(ValueError, match="result of contrast"):
        ufim.evaluate(OLD, ufim.surprising(OLD), outcome="y")


GAPS = pd.DataFrame({"a": [0.5, 1, np.nan], "b": 1.0})


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (GAPS, {}),
        (GAPS.to_numpy(), {}),
        (GAPS.to_dict("records"), {}),
        (pd.DataFrame({"job": ["cook", "clerk", None]}), {"format": "categorical"}),
    ],
)
def test_a_missing_cell_never_gets_the_mean_of_the_new_rows(data, options):
    db = ufim.Database(data, missing="unknown", **options)
    found = reloaded(ufim.mine(db, 0.1, measure="expected"))
    assert found.transform(data[:2]).tolist() == found.transform(db)[:2].tolist()
    for use in (found.transform, lambda new: ufim.evaluate(new, found)):
        with pytest.raises(ValueError, match=r"is missing.*means of the new rows"):
            use(data[2:])


def test_new_rows_need_their_own_vector_of_sd():
    frame, sd = pd.DataFrame({"t": [10.0, 10.0]}), np.array([1.0, 2.0])
    found = reloaded(
        ufim.mine(ufim.Database.from_measurements(frame, [10], sd), min_count=1, tau=0.5)
    )
    with pytest.raises(ValueError, match="an sd for each row"):
        found.transform(frame)
    new = ufim.Database(frame, **found.source.layout.options | {"sd": sd})
    assert found.transform(new).tolist() == [[0.5, 0.5]] * 2


def test_what_would_be_misread_is_refused(tmp_path):
    for width in (6, 8):
        with pytest.raises(ValueError, match=f"have {width} columns, and the old had 7"):
            RULES[:1].transform(np.ones((1, width)))
    long = pd.DataFrame({"image": [1], "label": ["cat"], "confidence": [0.95]})
    with pytest.raises(ValueError, match="lack the probabilities"):
        ufim.mine(long, 1.0).transform(long[["image", "label"]])
    rules = ufim.association_rules(
        ufim.mine(ufim.Database(PEOPLE, format="categorical", bins=2), 0.2)
    )
    for new, message in (
        (PEOPLE.rename(columns={"job": " Job"}), "' Job' where the old had 'job'"),
        (PEOPLE.assign(job="Clerk"), "'Clerk' where its categories have 'clerk'"),
        (PEOPLE.assign(left=1), "'1' where its categories have 'True'"),
    ):
        with pytest.raises(ValueError, match=message):
            rules.predict(new)
    (tmp_path / "old.csv").write_text("cream cheese ,milk\nmilk\n")
    found = ufim.mine(ufim.read(tmp_path / "old.csv", format="baskets"), min_count=1)
    with pytest.raises(ValueError, match="strip the labels"):
        found.transform([["cream cheese ", "milk"], ["cream cheese"]])
    with pytest.raises(ValueError, match="split at blanks, which parts 'cream cheese'"):
        ufim.association_rules(found, 0.1).predict(ufim.read(io.StringIO("cream cheese\nmilk\n")))
