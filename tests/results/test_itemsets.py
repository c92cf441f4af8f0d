import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from handmade import AWKWARD_LABELS, all_subsets, everything, independent, itemsets_of

import ufim


@pytest.fixture
def found():
    return everything("abcde", min_count=2, tau=0.9)


def test_rows_are_native_objects(found):
    rows = list(found)
    assert [row.items for row in rows] == [tuple("abcde"[c] for c in s) for s in all_subsets(5)]
    assert [type(value) for value in rows[0]] == [tuple, float, float, int, float]
    assert [row.variance for row in rows] == found.variance.tolist()
    assert found[-1] == found[np.int32(30)] == rows[30]
    assert found.itemsets[-1] == tuple("abcde")


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:],
        np.s_[3:9],
        np.s_[9:3],
        np.s_[40:],
        np.s_[-4:],
        np.s_[::-1],
        np.s_[20:2:-3],
        np.s_[::7],
    ],
)
def test_slices_as_a_list_does(found, key):
    assert list(found[key]) == list(found)[key]
    assert list(found.itemsets[key]) == list(found.itemsets)[key]


def test_masks_and_positions(found):
    rows = list(found)
    assert list(found[[4, -1, 4]]) == [rows[4], rows[-1], rows[4]]
    assert list(found[[]]) == []
    assert list(found[found.expected_support > 5]) == [r for r in rows if r.expected_support > 5]
    assert list(found[found.itemsets.lengths == 2]) == [r for r in rows if len(r.items) == 2]
    both = found[found.itemsets.contains("d", "a")]
    assert list(both) == [r for r in rows if {"a", "d"} <= set(r.items)]


@pytest.mark.parametrize(
    ("key", "error"),
    [(31, IndexError), ([31], IndexError), ([True], IndexError), (["a"], TypeError),
     (0.5, TypeError), ("nope", KeyError), ({"a", "z"}, KeyError)],
)  # fmt: skip
def test_bad_keys(found, key, error):
    with pytest.raises(error):
        found[key]


def test_look_up(found):
    for row in found:
        assert found[set(row.items)] == found[row.items[::-1]] == found.get(list(row.items)) == row
        assert row in found
    assert found.get("a") == found[0]
    assert {"a", "b"} not in found[:5]
    assert () not in found
    assert {"a"} not in found[:0]
    assert found[[3, 3, 7, 1]][{"b"}] == found[1]


@pytest.mark.parametrize("descending", [False, True])
def test_sorting_is_stable(found, descending):
    by_support = sorted(found, key=lambda row: row.probabilistic_support, reverse=descending)
    assert list(found.sort_by("probabilistic_support", descending=descending)) == by_support
    by_length = sorted(found, key=lambda row: len(row.items), reverse=descending)
    assert list(found.sort_by("itemsets", descending=descending)) == by_length


def test_expected_support_has_no_probabilistic_columns():
    found = everything("ab", measure="expected")
    assert found.probabilistic_support is found[0].frequentness is None
    assert list(found.to_pandas()) == ["itemsets", "support", "expected_support", "variance"]
    with pytest.raises(ValueError, match=r"no column 'frequentness'; choose from .*'variance'$"):
        found.sort_by("frequentness")


def test_pickles_and_stays_read_only(found):
    assert {"a"} in found
    copy = pickle.loads(pickle.dumps(found))
    assert list(copy) == list(found)
    assert copy.parameters == found.parameters
    for result in (found, copy, found[[1, 2]]):
        with pytest.raises(ValueError, match="read-only"):
            result.expected_support[0] = 1


def test_iterates_past_one_batch():
    n = 70_000
    columns = {"expected_support": np.arange(n, dtype=float), "variance": np.zeros(n)}
    codes = np.arange(n, dtype=np.int32)
    found = ufim.Itemsets(independent(np.ones((1, n))), np.arange(n + 1), codes, columns, {})
    assert [row[:2] for row in found] == [((i,), i) for i in range(n)]


def test_repr():
    source = independent([[1, 0.5], [1, 1e-6]], ["milk", "牛乳"])
    found = itemsets_of(source, [(0,), (1,), (0, 1)], measure="expected", min_count=0.5, tau=0.9)
    assert repr(found).splitlines() == [
        "3 frequent itemsets in 2 transactions (min_count=0.5, measure='expected', exact)",
        "itemsets      expected_support  variance",
        "{milk}                  2.0000    0.0000",
        "{牛乳}                  0.5000    0.2500",
        "{milk, 牛乳}            0.5000    0.2500",
    ]


def test_repr_is_short_and_says_so(found):
    lines = repr(found).splitlines()
    assert len(lines) == 23
    assert lines[12].split() == ["..."] * 5
    long = itemsets_of(independent(np.ones((1, 500))), [range(500)])
    assert "10, ... 489 more}" in repr(long)


def test_says_when_it_is_approximate():
    found = everything("ab", measure="normal")
    assert not found.exact
    assert "measure='normal', approximate" in repr(found)


def test_an_empty_result_names_the_strongest_item():
    found = itemsets_of(independent([[1]]), [], min_count=5, strongest=("tea", 3))
    for text in (repr(found), found._repr_html_()):
        assert "tea" in text
        assert "has probabilistic support 3" in text


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_stay_text_on_screen(label):
    found = everything([label, "z"], include=(label,), strongest=(label, 1))
    lines = repr(found).split("\n")
    assert len(lines) == 5
    assert all(line.isprintable() for line in lines)

    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(found._repr_html_())
    assert tags <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td", "span"}
    assert any(f"{{{shown}, z}}" in "".join(text) for shown in (label, repr(label)))
    assert all(piece.count("$") < 2 for piece in text)


@pytest.mark.parametrize("fraction", [np.float32(0.1), np.float64(0.1)])
def test_numpy_parameters_show_as_numbers(fraction):
    found = ufim.mine([["a"]], fraction, max_len=np.int64(2), include=["a"])
    assert "(min_support=0.1, min_count=1, tau=0.9, max_len=2, include=('a',), exact)" in repr(
        found
    )
    assert found.to_arrow().num_rows == 1


def test_titles_show_the_model():
    p = np.tile([0.5, 0.5, 1], (4, 1))
    db = ufim.Database(p, exclusive=[[0, 1]], existence=[1, 1, 1, 0.5]).with_hierarchy({2: "top"})
    found = ufim.mine(db, min_count=1, tau=0.5, max_len=2)
    rules = ufim.association_rules(found)
    for result in (found, rules, pickle.loads(pickle.dumps(rules))):
        title = repr(result).splitlines()[0]
        assert "4 transactions with 1 exclusive group of 2 items and a hierarchy" in title
        assert "3.5 transactions expected to exist" in title
        assert "max_len=2" in title
