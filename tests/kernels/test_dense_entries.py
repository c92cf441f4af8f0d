"""A matrix that is held as columns must behave as the same matrix in sparse rows does."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import ufim
from ufim._data.entries import DenseEntries, SparseEntries, concat
from ufim.sklearn import ItemsetTransformer


def scores_of(shape, dtype=np.float32, seed=0):
    random = np.random.default_rng(seed)
    scores = np.minimum(random.random(shape) * 1.2, 1) * (random.random(shape) < 0.8)
    scores[0, 0] = 0.5
    return scores.astype(dtype)


def entries_of(data, **options):
    return ufim.Database(data, exclusive=False, **options)._transactions.entries


def as_matrix(entries, n_items):
    indptr, indices, data = entries.sparse()
    assert (data > 0).all()
    return csr_array((data, indices, indptr), shape=(entries.n_rows, n_items)).toarray()


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 5), (8, 8), (1024, 7), (1031, 131), (5, 3001)], ids=str
)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", ">f8"])
def test_every_memory_order_is_copied_exactly(shape, dtype):
    scores = scores_of(shape, dtype)
    unaligned = np.frombuffer(b"x" + scores.tobytes(), dtype, offset=1).reshape(shape)
    stepped = np.repeat(scores, 2, axis=1)[:, ::2]
    backwards = scores[::-1].copy()[::-1]
    for matrix in (scores, np.asfortranarray(scores), unaligned, stepped, backwards):
        entries = entries_of(matrix)
        assert entries.columns.itemsize == max(scores.itemsize, 4)
        assert np.array_equal(entries.matrix, scores)
        assert not entries.columns[:, shape[0] :].any()
        assert not np.shares_memory(entries.columns, matrix)
        assert not entries.columns.flags.writeable


def test_sparse_and_certain_matrices_are_held_as_rows():
    scores = scores_of((50, 40))
    assert isinstance(
        entries_of(scores * (scores > 0.95) * 0.9 * (np.arange(40) < 9)), SparseEntries
    )
    assert isinstance(entries_of(np.ceil(scores)), SparseEntries)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e-6, 1.000001, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (700, 129), (1202, 202), (1202, 0), (9, 202)], ids=str)
def test_the_first_bad_cell_is_named(dtype, value, place):
    scores = scores_of((1203, 203), dtype)
    scores[place] = value
    for matrix in (scores, np.asfortranarray(scores)):
        with pytest.raises(ValueError, match=f"^row {place[0]}, item {place[1]}: "):
            ufim.Database(matrix)
    scores[-1, -1] = 7
    with pytest.raises(ValueError, match=f"^row {place[0]}, item {place[1]}: "):
        ufim.Database(scores)


def test_missing_cells_and_negative_zeros_are_absent():
    scores = scores_of((40, 30))
    given = scores.copy()
    scores[[3, 4], [5, 6]], given[[3, 4], [5, 6]] = 0, [np.nan, -0.0]
    assert entries_of(given, missing="absent").matrix.tobytes() == scores.tobytes()
    assert np.isnan(given[3, 5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_both_forms_answer_alike(dtype):
    scores = scores_of((2500, 60), dtype)
    dense, sparse = entries_of(scores), entries_of(csr_array(scores))
    assert isinstance(dense, DenseEntries)
    rows, codes = np.array([7, 7, 2499, 0]), np.array([5, 59, 0], np.int32)
    for entries in (dense, sparse):
        assert entries.n_entries == np.count_nonzero(scores)
        assert np.array_equal(as_matrix(entries.take(rows), 60), scores[rows])
        assert entries.take(rows[:0]).n_rows == 0
        assert np.array_equal(entries.row_lengths(), np.count_nonzero(scores, axis=1))
        values = np.concatenate(list(entries.values()))
        assert np.array_equal(np.sort(values), np.sort(scores[scores > 0]))
        a, b, c = scores.T[codes].astype(float)
        assert np.array_equal(entries.product(codes, 60), a * b * c)
        for n_items in (60, 70, 700):
            new_codes = np.arange(n_items, dtype=np.int32)[::-1][:60].copy()
            moved = as_matrix(entries.recoded(new_codes, n_items), n_items)
            assert np.array_equal(moved[:, new_codes], scores)
            assert np.count_nonzero(moved) == entries.n_entries
        joined = concat([entries, entries_of(scores[:3] / np.float64(3))])
        assert type(joined) is type(entries)
        assert np.array_equal(
            as_matrix(joined, 60), np.vstack([scores, scores[:3] / np.float64(3)])
        )


@pytest.mark.parametrize("algorithm", ["depth-first", "apriori"])
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("kind", ["uncertain", "partly certain", "only rare items uncertain"])
def test_both_forms_are_mined_alike(kind, target, algorithm):
    scores = scores_of((601, 14))
    if kind != "uncertain":
        scores[:, 4:] = np.ceil(scores[:, 4:])
        scores[:, 5], scores[:, 6] = 1, scores[:, 7]
    if kind == "only rare items uncertain":
        scores[:, :4] /= 100
    for include in ([], [7]):
        dense, sparse = (
            ufim.mine(data, 0.09, target=target, algorithm=algorithm, include=include)
            for data in (scores, csr_array(scores))
        )
        assert len(dense) > 0
        assert list(dense.itemsets) == list(sparse.itemsets)
        for name, column in sparse.columns.items():
            assert dense[name] == pytest.approx(column, rel=1e-11, abs=2e-10)


def test_no_usual_path_builds_sparse_rows(monkeypatch):
    def sparse_sample(entries, convert=DenseEntries.sparse):
        assert entries.n_rows < 3000
        return convert(entries)

    monkeypatch.setattr(DenseEntries, "sparse", sparse_sample)
    scores = scores_of((3000, 20))
    found = ufim.pfcim(scores, 0.2)
    assert len(ufim.evaluate(scores, found)) == len(found) > 20
    assert len(ufim.mine(scores, top_k=30, include=[3], algorithm="apriori")) == 30
    assert len(ufim.association_rules(found, min_confidence=0.1)) > 0
    features = ItemsetTransformer(top_k=30, min_len=2, max_len=2).fit(scores)
    a, b = np.array(features.itemsets_.itemsets).T
    products = scores[:, a].astype(float) * scores[:, b]
    assert np.array_equal(features.transform(scores), products)
    assert np.array_equal(
        features.set_params(sparse_output=True).transform(scores).toarray(), products
    )
