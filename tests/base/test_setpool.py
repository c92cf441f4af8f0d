import numpy as np
import pytest

from ufim._base.set_pool import SetPool


def test_agrees_with_a_dict_as_it_grows():
    rng = np.random.default_rng(0)
    pool, numbers = SetPool(), {frozenset(): 0}
    assert pool.find(np.zeros(0, np.int32)) == -1
    pool.add(np.zeros(2, np.int64), np.zeros(0, np.int32))
    for size in [0, 1, 5, 31, 32, 33, 500, 3000, 3000]:
        sets = rng.integers(len(pool), size=size, dtype=np.int32)
        codes = rng.integers(14, size=size, dtype=np.int32)
        known = list(numbers)
        toggled = [known[s] ^ {c} for s, c in zip(sets.tolist(), codes.tolist(), strict=True)]
        expected = [numbers.setdefault(s, len(numbers)) for s in toggled]
        assert pool.toggle(sets, codes).tolist() == expected

    offsets, codes = (array.copy() for array in pool.arrays())
    stored = np.split(codes, offsets[1:-1])
    assert [s.tolist() for s in stored] == [sorted(s) for s in numbers]
    assert (
        pool.add(offsets, codes).tolist() == list(map(pool.find, stored)) == list(range(len(pool)))
    )


def test_refuses_to_read_outside_its_arrays():
    one = np.zeros(1, np.int32)
    with pytest.raises(IndexError):
        SetPool().toggle(one, one)
    for offsets in ([], [0, 2], [-1, 0], [0, 5, 1]):
        with pytest.raises(ValueError, match="offsets"):
            SetPool().add(np.array(offsets, np.int64), one)
