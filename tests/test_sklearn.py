import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks
from sklearn.utils.validation import validate_data

import ufim
import ufim.sklearn
from ufim.sklearn import ItemsetTransformer

NAMES = list("abcdefgh")


def scores(n_rows, density=0.7, seed=0):
    rng = np.random.default_rng(seed)
    return np.minimum(rng.random((n_rows, 8)) * 1.5, 1) * (rng.random((n_rows, 8)) < density)


def as_dicts(matrix):
    return [{name: p for name, p in zip(NAMES, row, strict=True) if p} for row in matrix.tolist()]


def as_polars(matrix):
    return pytest.importorskip("polars").DataFrame(matrix, schema=NAMES, orient="row")


def products(matrix, transformer):
    columns = [
        [NAMES.index(item) if isinstance(item, str) else item for item in itemset]
        for itemset in transformer.itemsets_.itemsets
    ]
    return np.stack([matrix[:, chosen].prod(axis=1) for chosen in columns], axis=1)


@pytest.fixture
def any_positive_input(monkeypatch):
    """scikit-learn's checks use numbers above 1: map them into [0, 1) once it has seen them."""

    def validate_and_squash(*arguments, **options):
        table = validate_data(*arguments, **options).astype(float)
        if not sparse.issparse(table):
            return table / (1 + table)
        table = table.tocsr()
        table.data /= 1 + table.data
        return table

    monkeypatch.setattr(ufim.sklearn, "validate_data", validate_and_squash)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("any_positive_input")
@pytest.mark.parametrize("options", [{}, {"min_count": 1, "tau": 0.1, "sparse_output": False}])
def test_estimator_checks(options):
    estimator_checks.check_estimator(ItemsetTransformer(max_len=3, **options))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("any_positive_input")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_checks_of_names_and_frames(check):
    getattr(estimator_checks, check)("ItemsetTransformer", ItemsetTransformer(max_len=2))


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize(("n_rows", "n_jobs"), [(1, None), (2033, 1), (20_001, 3)])
@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0.02},
        {"min_support": 0.02, "target": "maximal"},
        {"top_k": 30, "target": "closed", "min_len": 2},
        {"min_count": 2.5, "measure": "expected", "include": [3], "exclude": [0]},
    ],
)
def test_features_are_products(options, n_rows, n_jobs, sparse_output):
    train, test = scores(300), scores(n_rows, 0.5, seed=1)
    transformer = ItemsetTransformer(**options, sparse_output=sparse_output, n_jobs=n_jobs)
    features = transformer.fit(train).transform(test)
    assert list(transformer.itemsets_) == list(ufim.mine(train, **options))
    if sparse_output:
        assert features.has_canonical_format
        assert features.data.all()
        features = features.toarray()
    np.testing.assert_allclose(features, products(test, transformer), rtol=1e-14)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.coo_matrix,
        lambda matrix: pd.DataFrame(matrix, columns=NAMES),
        as_polars,
        as_dicts,
        lambda matrix: pd.Series(as_dicts(matrix)),
        lambda matrix: iter(as_dicts(matrix)),
        lambda matrix: ufim.Database(matrix, items=NAMES),
    ],
)
def test_every_kind_of_input(convert):
    train, test = scores(100), scores(20, seed=1)
    transformer = ItemsetTransformer(0.1)
    for matrix, features in [
        (train, transformer.fit_transform(convert(train))),
        (test, transformer.transform(convert(test))),
    ]:
        assert sparse.issparse(features) == sparse.issparse(convert(test))
        expected = products(matrix, ItemsetTransformer(0.1).fit(train))
        np.testing.assert_allclose(sparse.csr_array(features).toarray(), expected)


def test_baskets_of_numbers_are_not_a_table():
    transformer = ItemsetTransformer(min_count=2).fit([[0, 1], [1, 5], [0, 1]])
    assert transformer.get_feature_names_out().tolist() == ["0", "1", "0 & 1"]
    assert transformer.transform([[1, 0]]).tolist() == [[1, 1, 1]]
    assert transformer.transform([[1, 77], []]).tolist() == [[0, 1, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="fit was given transactions"):
        transformer.transform(np.ones((2, 2)))


def test_names():
    table = np.ones((2, 2))
    transformer = ItemsetTransformer().fit(table)
    assert transformer.get_feature_names_out().tolist() == ["x0", "x1", "x0 & x1"]
    assert transformer.get_feature_names_out(["p", "q"]).tolist() == ["p", "q", "p & q"]
    frame = pd.DataFrame(table, columns=["id", "score"], index=[7, 9])
    features = transformer.set_output(transform="pandas").fit_transform(frame)
    assert features.columns.tolist() == ["id", "score", "id & score"]
    assert features.index.tolist() == [7, 9]
    assert transformer.fit([["tea"]]).get_feature_names_out().tolist() == ["tea"]


def test_bad_input():
    with pytest.raises(ValueError, match=r"1\.5"):
        ItemsetTransformer().fit(np.array([[0.5, 1.5]]))
    with pytest.raises(ValueError, match=r"1\.5"):
        ItemsetTransformer().fit(np.ones((2, 2))).transform([[0.5, 1.5]])
    with pytest.raises(ValueError, match="min_count"):
        ItemsetTransformer(0.5, min_count=2).fit(scores(10))
    with pytest.raises(ValueError, match="sparse_output"):
        ItemsetTransformer(sparse_output="no").fit(scores(10))


@pytest.mark.parametrize("sparse_output", [False, True])
def test_nothing_frequent_gives_a_warning_and_no_columns(sparse_output):
    with pytest.warns(UserWarning, match="no itemset"):
        features = ItemsetTransformer(1.0, sparse_output=sparse_output).fit_transform(scores(10))
    assert features.shape == (10, 0)


def test_a_saved_model_does_not_hold_the_training_data():
    train = scores(20_000)
    transformer = ItemsetTransformer(0.1, min_len=2).fit(train)
    saved = pickle.dumps(transformer)
    assert len(saved) < 20_000
    assert np.array_equal(pickle.loads(saved).transform(train), transformer.transform(train))
    with pytest.raises(ValueError, match=r"ufim\.evaluate"):
        ufim.association_rules(transformer.itemsets_, min_confidence=0.1)
    assert len(ufim.association_rules(ufim.evaluate(train, transformer.itemsets_), 0.1))


def test_grid_search_finds_that_pairs_explain_an_exclusive_or():
    table = np.random.default_rng(0).beta(0.3, 0.3, (400, 4))
    labels = (table[:, 0] > 0.5) != (table[:, 1] > 0.5)
    pipeline = make_pipeline(ItemsetTransformer(0.1), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {"itemsettransformer__max_len": [1, 2]}, error_score="raise")
    search.fit(table, labels)
    assert search.best_params_ == {"itemsettransformer__max_len": 2}
    assert search.best_score_ > 0.9


def test_a_column_of_baskets_gives_sparse_features_to_a_tree():
    baskets = [[name for name in row if row[name] == 1] for row in as_dicts(scores(300, 1))]
    labels = ["a" in basket and "b" in basket for basket in baskets]
    columns = make_column_transformer(
        (ItemsetTransformer(0.03, sparse_output=True), "basket"), sparse_threshold=1
    )
    pipeline = make_pipeline(columns, DecisionTreeClassifier(max_depth=1))
    assert cross_val_score(pipeline, pd.DataFrame({"basket": baskets}), labels).min() == 1


def test_a_frames_items_are_its_column_names_even_if_they_are_integers():
    frame = pd.DataFrame(np.ones((2, 4)), columns=[101, 205, 307, 2])
    transformer = ItemsetTransformer(exclude=[2], max_len=1).fit(frame)
    assert transformer.get_feature_names_out().tolist() == ["101", "205", "307"]
    assert transformer.transform(frame * [0.1, 0.2, 0.3, 0.4]).tolist() == [[0.1, 0.2, 0.3]] * 2
    with pytest.raises(ValueError, match="but fit had 101"):
        transformer.transform(frame[[2, 101, 205, 307]])


@pytest.mark.parametrize("sparse_output", [False, True])
def test_counts_weigh_the_rows_in_fit_and_existence_scales_the_features(sparse_output):
    frame = pd.DataFrame({"a": [1, 0.0], "n": [9, 1], "b": [0.5, 1], "e": [0.5, 1]})
    options = {"min_count": 4, "measure": "expected", "sparse_output": sparse_output}
    transformer = ItemsetTransformer(**options, counts="n", existence="e")
    for features in (transformer.fit_transform(frame), transformer.transform(frame)):
        assert sparse.csr_array(features).toarray().tolist() == [[0.5], [0]]
    assert transformer.get_feature_names_out().tolist() == ["a"]
    by_vector = ItemsetTransformer(**options, counts=[9, 1]).fit_transform(frame[["a", "b"]])
    assert by_vector.shape == (2, 3)


def test_a_database_keeps_its_model():
    rng = np.random.default_rng(0)
    matrix = np.c_[rng.dirichlet([1, 1, 1], 60), rng.random(60)]
    plain = ufim.Database(matrix, list("abcd"), existence=rng.uniform(0.5, 1, 60))
    db = plain.with_hierarchy({"a": "ab", "b": "ab"})
    transformer = ItemsetTransformer(min_count=1).fit(db)
    expected = np.transpose([db.probabilities(row) for row in transformer.itemsets_.itemsets])
    assert ("d", "ab") in transformer.itemsets_
    for rows in (db, plain):
        np.testing.assert_allclose(transformer.transform(rows), expected)
    np.testing.assert_allclose(transformer.transform(plain[:2]), expected[:2])
    pipeline = make_pipeline(transformer, DecisionTreeClassifier(random_state=0))
    labels = db.probabilities(["ab"]) > 0.5
    assert cross_val_score(pipeline, db, labels, cv=3, error_score="raise").mean() > 0.9


@pytest.mark.parametrize("option", ["existence", "counts"])
def test_a_series_is_matched_by_the_frames_index(option):
    frame = pd.DataFrame({"a": [1.0, 0.5, 0.0]}, list("xyz"))
    values = pd.Series([0, 0, 1], list("zyx"))
    fitted = ItemsetTransformer(top_k=1, **{option: values}).fit(frame)
    assert fitted.itemsets_.expected_support.tolist() == [1]


def test_the_default_passes_every_item_on_and_adds_itemsets():
    table = np.random.default_rng(0).random((50, 130)) * np.linspace(0, 1, 130)
    fitted = ItemsetTransformer().fit(table)
    features = fitted.transform(table)
    assert np.array_equal(features[:, :130], table)
    assert list(fitted.itemsets_[130:].itemsets) == list(
        ufim.mine(table, top_k=100, min_len=2).itemsets
    )
    assert np.array_equal(
        ItemsetTransformer(max_len=1, exclude=[0]).fit_transform(table), table[:, 1:]
    )
    assert ItemsetTransformer(min_len=2).fit_transform(table).shape == (50, 100)
    assert ItemsetTransformer(include=[129]).fit(table).itemsets_.itemsets.contains(129).all()


def test_the_default_keeps_the_features_of_many_basket_items_sparse():
    baskets = [[item] for item in range(2, 1500)]
    assert ItemsetTransformer().fit_transform(baskets).nnz == len(baskets)
    assert ItemsetTransformer().fit_transform(baskets[:5]).tolist() == np.eye(5).tolist()
