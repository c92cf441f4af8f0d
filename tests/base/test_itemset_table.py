import numpy as np
import pytest

from ufim._base.itemset_table import ItemsetTable


def test_agrees_with_a_dict_as_it_grows():
    rng = np.random.default_rng(0)
    table, numbers = ItemsetTable(), {frozenset(): 0}
    assert table.find_rows(np.zeros((1, 0), np.int32)).tolist() == [-1]
    table.add(np.zeros(2, np.int64), np.zeros(0, np.int32))
    for size in [0, 1, 5, 31, 32, 33, 500, 3000, 3000]:
        sets = rng.integers(len(table), size=size, dtype=np.int32)
        codes = rng.integers(14, size=size, dtype=np.int32)
        known = list(numbers)
        toggled = [known[s] ^ {c} for s, c in zip(sets.tolist(), codes.tolist(), strict=True)]
        expected = [numbers.setdefault(s, len(numbers)) for s in toggled]
        assert table.toggle(sets, codes).tolist() == expected

    offsets, codes = (array.copy() for array in table.arrays())
    stored = np.split(codes, offsets[1:-1])
    assert [s.tolist() for s in stored] == [sorted(s) for s in numbers]
    assert (
        table.add(offsets, codes).tolist()
        == [table.find_rows(itemset[None])[0] for itemset in stored]
        == list(range(len(table)))
    )
    triples = rng.permuted(np.tile(np.arange(14, dtype=np.int32), (99, 1)), axis=1)[:, :3].copy()
    triples.sort()
    assert table.find_rows(triples).tolist() == [numbers.get(frozenset(t), -1) for t in triples]


def test_refuses_to_read_outside_its_arrays():
    one = np.zeros(1, np.int32)
    with pytest.raises(IndexError):
        ItemsetTable().toggle(one, one)
    for offsets in ([], [0, 2], [-1, 0], [0, 5, 1]):
        with pytest.raises(ValueError, match="offsets"):
            ItemsetTable().add(np.array(offsets, np.int64), one)
    rows = np.zeros((2, 3), np.int32)
    with pytest.raises(ValueError, match="no column 3"):
        ItemsetTable(rows).find_rows(rows, without=3)


@pytest.mark.parametrize("width", [0, 1, 2, 3, 7])
@pytest.mark.parametrize("n_rows", [0, 1, 33, 2000])
def test_the_rows_of_a_matrix_agree_with_a_dict(n_rows, width):
    rng = np.random.default_rng(n_rows + width)
    n_codes = 2 + round(3000 ** (1 / max(width, 1)))
    rows = rng.integers(n_codes, size=(n_rows, width), dtype=np.int32)
    rows.flags.writeable = False
    first = {row: i for i, row in enumerate(dict.fromkeys(map(tuple, rows.tolist())))}
    queries = np.vstack([rows, rng.integers(n_codes, size=(500, width), dtype=np.int32)])
    expected = [first.get(tuple(query), -1) for query in queries.tolist()]

    table = ItemsetTable(rows)
    assert table.find_rows(queries).tolist() == expected
    for column in range(width + 1):
        wider = np.insert(queries, column, 5, axis=1)
        assert (table.find_rows(wider) == -1).all()
        assert table.find_rows(wider, without=column).tolist() == expected
        assert table.find_subsets(wider)[column].tolist() == expected
