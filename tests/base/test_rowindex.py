import numpy as np
import pytest

from ufim._base.row_index import RowIndex


@pytest.mark.parametrize("width", [1, 2, 3, 7])
@pytest.mark.parametrize("n_rows", [0, 1, 33, 2000])
def test_agrees_with_a_dict(n_rows, width):
    rng = np.random.default_rng(n_rows + width)
    n_codes = 2 + round(3000 ** (1 / width))
    rows = rng.integers(n_codes, size=(n_rows, width), dtype=np.int32)
    rows.flags.writeable = False
    first = {tuple(row): i for i, row in reversed(list(enumerate(rows.tolist())))}
    queries = np.vstack([rows, rng.integers(n_codes, size=(500, width), dtype=np.int32)])
    expected = [first.get(tuple(query), -1) for query in queries.tolist()]

    index = RowIndex(rows)
    assert index.find(queries).tolist() == expected
    for column in range(width + 1):
        wider = np.insert(queries, column, 5, axis=1)
        assert index.find_without(wider, column).tolist() == expected


def test_refuses_queries_of_another_width():
    rows = np.zeros((2, 3), np.int32)
    with pytest.raises(ValueError, match="3 codes, the queries 2"):
        RowIndex(rows).find_without(rows, 0)
    with pytest.raises(ValueError, match="no column 4"):
        RowIndex(rows).find_without(np.zeros((1, 4), np.int32), 4)
