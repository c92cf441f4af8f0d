"""Which exclusive groups the data shows, and which it does not."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from score_tables import GROUPED, NOT_GROUPED, softmax
from worlds import sampled

import ufim
from ufim import Database

SAVED_AS = {
    "float64": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "6 places": lambda x: x.round(6),
    "2 places": lambda x: x.round(2),
    "3 places in float32": lambda x: x.round(3).astype(np.float32),
    "2 places in float16": lambda x: x.round(2).astype(np.float16),
    "255ths": lambda x: (x * 255).round() / 255,
    "256ths in float32": lambda x: ((x * 256).round() / 256).astype(np.float32),
    "3 digits": np.vectorize(lambda p: float(f"{p:.3g}")),
}


def spans(db):
    return [(group[0], group[-1] + 1) for group in db.exclusive]


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("n_classes", [2, 3, 10, 40])
def test_a_softmax_is_found_however_it_was_rounded(saved_as, n_classes):
    scores, others = softmax(300, n_classes), np.random.default_rng(1).random((300, 2))
    saved = SAVED_AS[saved_as]
    assert spans(Database(saved(scores))) == [(0, n_classes)]
    assert spans(Database(saved(scores), exclusive=True)) == [(0, n_classes)]
    assert spans(Database(saved(np.hstack([others, scores, others / 10])))) == [(2, 2 + n_classes)]


def test_impossible_itemsets_are_not_reported():
    scores = softmax(2000, 4, sharpness=0.5)
    assert ufim.pfim(scores, min_count=20).itemsets.lengths.tolist() == [1] * 4
    assert len(ufim.pfim(Database(scores, exclusive=False), min_count=20)) > 4
    assert "1 exclusive group of 4 items" in repr(Database(scores))


def test_adjacent_groups_stay_apart_where_some_rows_lack_one():
    scores = np.hstack([softmax(500, size, seed) for seed, size in enumerate([2, 5, 3, 2])])
    scores[::7, 2:7] = 0
    assert spans(Database(scores.round(4))) == [(0, 2), (2, 7), (7, 10), (10, 12)]


def test_whole_transactions_of_rarely_met_items():
    random = np.random.default_rng(0)
    rows = [dict(zip(random.choice(500, 3, False), p, strict=True)) for p in softmax(400, 3)]
    db = Database([*rows, {}])
    assert db.exclusive == (db.items,)


def test_a_group_that_few_rows_divide():
    scores = np.eye(3)[np.arange(5000) % 3]
    scores[2000:2025] = softmax(25, 3)
    assert spans(Database(scores)) == [(0, 3)]


def test_an_edge_column_that_the_first_sample_misses():
    scores = np.hstack([softmax(5000, 3), np.zeros((5000, 2))])
    scores[1234, :4] = 0.25
    scores[::2, 4] = 0.7
    assert spans(Database(scores)) == [(0, 4)]


def with_one_row(scores, row):
    scores[len(scores) // 3 + 1] = row
    return scores


@pytest.mark.parametrize(
    "scores",
    [
        np.full((100, 2), 0.5),
        np.hstack([np.random.default_rng(0).random((100, 5)).round(2), np.full((100, 4), 0.25)]),
        softmax(7, 3),
        np.eye(30).repeat(2, axis=0),
        with_one_row(softmax(3000, 2), [0.5, 0.55]),
        np.random.default_rng(0).uniform(0.085, 0.115, (500, 30)).round(2),
        np.random.default_rng(0).uniform(0, 0.002, (40, 3000)).round(3),
    ],
)
def test_without_evidence_items_stay_independent(scores):
    assert Database(scores).exclusive == ()


@pytest.mark.parametrize("seed", sampled(30, 8))
def test_chance_shows_no_group(seed):
    random = np.random.default_rng(seed)
    scores = random.beta(*random.uniform(0.1, 3, 2), (random.integers(20, 60), 200))
    assert (
        Database(scores.round(1 + seed % 2) * (random.random(scores.shape) < 0.7)).exclusive == ()
    )


def test_a_declared_group_may_add_up_to_less_but_not_to_more():
    scores = 0.5 * softmax(100, 3)
    assert spans(Database(scores, exclusive=True)) == [(0, 3)]
    with pytest.raises(ValueError, match=r"row 34: .* adds up to 1\.001,"):
        Database(with_one_row(scores, [0.5, 0.3, 0.201]), exclusive=True)


def shuffled_heads(sizes, n_others, n_rows=400):
    """Softmax heads and independent columns in a random order, with each column's former place."""
    random = np.random.default_rng(len(sizes))
    heads = [softmax(n_rows, size, seed) for seed, size in enumerate(sizes)]
    scores = np.hstack([*heads, random.random((n_rows, n_others))])
    order = random.permutation(scores.shape[1])
    return scores[:, order], order.tolist()


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("sizes", "n_others"), [([3, 3], 0), ([2], 9), ([2, 10, 5], 40), ([2] * 30, 0), ([10] * 20, 0)]
)
def test_groups_are_found_in_any_order(saved_as, sizes, n_others):
    scores, places = shuffled_heads(sizes, n_others)
    scores[::9] = 0
    db = Database(SAVED_AS[saved_as](scores), items=places)
    heads = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    assert sorted(map(sorted, db.exclusive)) == [head.tolist() for head in heads]


def test_sorted_labels_interleave_two_heads():
    labels = ["cat", "dog", "fox", "day", "dusk", "night"]
    scores = np.hstack([softmax(50, 3), softmax(50, 3, 1)])
    db = Database([dict(zip(labels, row, strict=True)) for row in scores])
    assert db.exclusive == (("cat", "dog", "fox"), ("day", "dusk", "night"))


def test_one_row_speaks_against_a_group_in_any_order():
    scores, places = shuffled_heads([3, 4], 2, 3000)
    scores[1001, [places.index(0), places.index(1), places.index(2)]] = 0.55
    assert list(map(sorted, Database(scores, items=places).exclusive)) == [[3, 4, 5, 6]]


@pytest.mark.parametrize("seed", sampled(30, 8))
def test_chance_shows_no_group_among_few_items(seed):
    random = np.random.default_rng(seed)
    n_items = random.integers(4, 40)
    scores = random.beta(1, random.uniform(1, 8), (max(n_items + 8, 20), n_items))
    assert Database(scores.round(1)).exclusive == ()


@pytest.mark.parametrize("form", [np.asarray, np.float32, csr_array])
@pytest.mark.parametrize("n_others", [2, 300])
@pytest.mark.parametrize("rows", [slice(100), slice(-25, None), slice(7, None, 101)])
def test_a_group_that_few_rows_hold(form, n_others, rows):
    scores = np.random.default_rng(0).random((5000, 4 + n_others))
    scores[:, :4] = 0
    scores[rows, :4] = softmax(len(scores[rows]), 4)
    assert spans(Database(form(scores))) == [(0, 4)]


@pytest.mark.parametrize("place", [0, 150, 300])
def test_a_group_among_many_dense_items(place):
    others = np.random.default_rng(0).random((100, 300))
    assert Database(others).exclusive == ()
    scores = np.insert(others, [place], softmax(100, 5).round(2), axis=1)
    assert spans(Database(scores.astype(np.float32))) == [(place, place + 5)]


@pytest.mark.parametrize(
    "scores",
    [
        softmax(19, 3),
        np.tile(softmax(5, 3), (100, 1)),
        0.999 * softmax(100, 3),
        with_one_row(softmax(3000, 3), [0.5, 0.3, 0.1999]),
    ],
)
def test_few_different_rows_and_sums_under_one_can_show_a_group(scores):
    assert Database(scores).exclusive == ((0, 1, 2),)


def as_sets(db, held):
    """An item that no row holds is in no form's groups, since a long table lacks it."""
    return {frozenset(group) & held for group in db.exclusive}


@pytest.mark.parametrize("seed", sampled(6, 1))
@pytest.mark.parametrize("kind", GROUPED)
def test_groups_are_the_same_in_any_order_and_form(kind, seed):
    random = np.random.default_rng(seed)
    *heads, tags = GROUPED[kind](random)
    scores = np.hstack([*heads, tags])
    held = frozenset(np.flatnonzero(scores.any(axis=0)).tolist())
    ends = np.cumsum([head.shape[1] for head in heads])
    expected = {
        frozenset(part.tolist()) & held for part in np.split(np.arange(ends[-1]), ends[:-1])
    }
    order = random.permutation(scores.shape[1])
    assert as_sets(Database(scores), held) == expected
    form = [csr_array, np.float32][seed % 2]
    assert as_sets(Database(form(scores[:, order]), items=order.tolist()), held) == expected


@pytest.mark.parametrize("seed", sampled(40, 3))
@pytest.mark.parametrize("kind", NOT_GROUPED)
def test_items_that_are_not_exclusive_show_no_group(kind, seed):
    assert Database(NOT_GROUPED[kind](np.random.default_rng(seed))).exclusive == ()


def test_a_softmax_beside_tags_sorted_by_name_or_melted():
    tags = [f"{chr(97 + number % 26)}{number}" for number in range(70)]
    scores = np.hstack([softmax(300, 3), np.random.default_rng(1).random((300, 70))])
    frame = pd.DataFrame(scores, columns=["cat", "dog", "fox", *tags])
    melted = frame.reset_index(names="id").melt("id", var_name="item", value_name="probability")
    for table in (frame.sort_index(axis=1), melted):
        assert Database(table).exclusive == (("cat", "dog", "fox"),)
        assert ("cat", "dog") not in list(ufim.mine(table, min_count=2, max_len=2).itemsets)


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_two_rounded_heads_keep_their_rare_classes(n_rows):
    """A class that has only a few values of 0.01 or 0.02 could belong to either head."""
    for seed in range(40):
        weights = np.exp(np.random.default_rng(seed).normal(-np.arange(10), 1.5, (n_rows, 2, 10)))
        scores = (weights / weights.sum(axis=2, keepdims=True)).reshape(n_rows, 20).round(2)
        held = frozenset(np.flatnonzero(np.linalg.norm(scores, axis=0) > 0.05).tolist())
        assert as_sets(Database(scores), held) == {held & set(range(at, at + 10)) for at in (0, 10)}


def test_real_scores_show_no_group(shared):
    for name in ("chexnet_preds.csv", "moss_california_occurrence_wide.csv", "peterson_chess.dat"):
        assert ufim.read(shared / "data/real" / name).exclusive == ()


@pytest.mark.parametrize(("n_rows", "n_tags"), [(30, 3), (300, 3000)])
def test_adjacent_heads_need_few_rows_and_may_be_missing_in_some(n_rows, n_tags):
    heads = np.hstack([softmax(n_rows, 20), softmax(n_rows, 20, 1)]).round(3)
    heads[::7, :20] = 0
    scores = np.hstack([heads, np.random.default_rng(0).random((n_rows, n_tags))])
    assert spans(Database(scores)) == [(0, 20), (20, 40)]


@pytest.mark.parametrize("seed", sampled(10, 2))
def test_a_flat_head_is_found_in_few_rows_beside_many_tags(seed):
    random = np.random.default_rng(seed)
    scores = np.hstack([random.random((60, 1200)), softmax(60, 40, random, 0.5)]).round(2)
    assert spans(Database(scores)) == [(1200, 1240)]


def test_rows_sorted_by_score_still_show_a_group():
    scores = softmax(500, 2)
    assert spans(Database(scores[np.argsort(scores[:, 0])].round(3))) == [(0, 2)]
