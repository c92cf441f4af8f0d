"""Certain data, against the supports of all subsets counted in Python's sets."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from agreement import sampled_seeds
from cases import pick, presence

import ufim

# Rows, items and density: for lattices, for packing rows, and for bits straight from sparse rows.
SHAPES = [(40, 18, 0.8), (700, 17, 0.9), (5000, 30, 0.3), (3000, 150, 0.03), (9000, 400, 0.004)]


def frequent_sets(present, min_count, are_rivals):
    rows_of = [int.from_bytes(np.packbits(column).tobytes()) for column in present.T]
    found = {}

    def extend(items, rows, candidates):
        kept = [x for x in candidates if (rows & rows_of[x]).bit_count() >= min_count]
        for at, x in enumerate(kept):
            found[(*items, x)] = (rows & rows_of[x]).bit_count()
            later = [y for y in kept[at + 1 :] if not are_rivals(x, y)]
            extend((*items, x), rows & rows_of[x], later)

    extend((), -1, range(len(rows_of)))
    return found


def unbeaten(found, target):
    beaten = {
        subset
        for items, count in found.items()
        for subset in combinations(items, len(items) - 1)
        if subset and (target == "maximal" or (target == "closed" and found[subset] == count))
    }
    return {items: count for items, count in found.items() if items not in beaten}


@pytest.mark.parametrize("seed", sampled_seeds(20, 3))
def test_every_target_is_that_of_plain_counting(seed):
    random = np.random.default_rng(seed)
    present = presence(random, *SHAPES[seed % len(SHAPES)])
    db, n_items = ufim.Database(present), present.shape[1]
    parents = {x: n_items + x % 4 for x in range(8)} if seed % 4 == 3 else {}
    if parents:
        db = db.with_hierarchy(parents)
        present = np.column_stack([db.probabilities([x]) for x in db.items]) > 0
    best = ufim.mine(db, top_k=pick(random, [2000, 8000]), measure="expected")
    min_count = int(best.expected_support[-1]) + 1
    found = frequent_sets(present, min_count, lambda x, y: parents.get(x) == y)
    lengths = pick(random, [{}, {}, {"min_len": 3}, {"max_len": 4}, {"min_len": 4, "max_len": 5}])
    for target in ("frequent", "closed", "maximal"):
        wanted = {
            items: count
            for items, count in unbeaten(found, target).items()
            if lengths.get("min_len", 1) <= len(items) <= lengths.get("max_len", 99)
        }
        options = {"min_count": min_count, "target": target, "algorithm": "depth-first", **lengths}
        options["measure"] = pick(random, ["probabilistic", "expected", "normal"])
        assert ufim.count(db, **options) == len(wanted)
        with ThreadPoolExecutor(2) as executor:
            batches = ufim.stream(
                db, batch_size=300, executor=pick(random, [None, executor]), **options
            )
            rows = [(row.items, row.expected_support) for batch in batches for row in batch]
        assert sorted(rows) == sorted(wanted.items())
