"""Seeded databases and questions for the differential tests.

UFIM_TEST_SEEDS=start:stop replaces the seeds of every such test, for a longer run or a repeat.
"""

import heapq
import math
import os

import numpy as np

TAUS = [0.9, 0.9, 0.8, 0.72, 0.5, 0.5, 0.25, 0.1, 0.999, 1e-4, 1e-9, 1 - 1e-9, 1.0]
MEASURES = ["probabilistic"] * 3 + ["expected", "normal", "poisson"]
TARGETS = ["frequent", "closed", "maximal"]


def seeds(n):
    start, stop = os.environ.get("UFIM_TEST_SEEDS", f"0:{n}").split(":")
    return range(int(start), int(stop))


def pick(random, choices):
    return choices[random.integers(len(choices))]


def tiny_database(random, max_rows=12, max_items=6):
    """Round values make ties; ones and copied columns make sets that are not closed."""
    shape = random.integers(1, max_rows + 1), random.integers(1, max_items + 1)
    palettes = [
        [1.0],
        [0.5, 1.0],
        [0.25, 0.5, 0.75, 1.0],
        [0.8, 0.9, 1.0],
        np.arange(1, 11) / 10,
        [0.99, 0.999, 1.0],
        [1e-200, 3e-14, 7e-6, 0.5, 1 - 7e-6, 1 - 3e-14, 1.0],
        random.random(50),
        1 - random.random(50) ** 4,
    ]
    matrix = random.choice(pick(random, palettes), shape)
    matrix[:, random.random(shape[1]) < pick(random, [0, 0, 0.4])] = 1
    matrix *= random.random(shape) < pick(random, [0.3, 0.6, 0.8, 0.95, 1])
    if random.random() < 0.25:
        matrix[:, random.integers(shape[1])] = matrix[:, 0]
    return matrix


def constraints(random, items):
    options = {}
    items = random.permutation(items).tolist()
    if random.random() < 0.25:
        options["min_len"] = int(random.integers(1, 4))
    if random.random() < 0.3:
        options["max_len"] = options.get("min_len", 1) + int(random.integers(3))
    if random.random() < 0.25:
        options["include"] = items[: min(random.integers(1, 3), options.get("max_len", 2))]
    if random.random() < 0.2:
        options["exclude"] = items[2 : random.integers(3, 5)]
    return options


def tiny_question(random, matrix):
    n_rows, n_items = matrix.shape
    options = {
        "tau": pick(random, TAUS),
        "measure": pick(random, MEASURES),
        "target": pick(random, TARGETS),
        **constraints(random, n_items),
    }
    share = random.random() ** 2
    kind = random.random()
    if kind < 0.3 and options["target"] != "maximal":
        options["top_k"] = pick(random, [1, 2, 3, 5, 10, 100])
    elif kind < 0.45:
        options["min_support"] = max(round(share, 2), 0.01)
    elif options["measure"] == "expected":
        options["min_count"] = max(round(share * n_rows, 1), 0.1)
    else:
        options["min_count"] = math.ceil(share * (n_rows + 1))
    return options


def barely_normal_question(random):
    """A database and a question where an itemset may pass the normal measure, and a subset fail.

    That takes certain rows at the threshold, a few doubtful ones, and an extreme tau.
    """
    n_certain, n_doubtful, n_items = random.integers([1, 1, 2], [5, 4, 6])
    certain = random.random((n_certain, n_items)) < pick(random, [0.8, 1])
    doubtful = random.choice([0, 0, 0, 0.1, 0.5, 0.9, 1], (n_doubtful, n_items))
    options = {
        "tau": pick(random, [0.95, 0.99, 0.99, 0.999, 1 - 1e-9, 1e-4]),
        "measure": "normal",
        "target": pick(random, TARGETS),
    }
    for _ in range(2):
        options |= constraints(random, n_items) if len(options) == 3 else {}
    if random.random() < 0.3 and options["target"] != "maximal":
        options["top_k"] = pick(random, [1, 2, 3, 5])
    else:
        options["min_count"] = int(random.integers(max(n_certain - 1, 1), n_certain + 2))
    return np.vstack([certain, doubtful]), options


def strategy(random, options):
    """Options that choose how to mine, and must never change the answer."""
    exact = options["measure"] == "probabilistic"
    return {
        "algorithm": pick(random, ["auto", "depth-first", "apriori"]),
        "method": pick(random, ["auto", "auto", "dp"]) if exact else "auto",
        "n_jobs": pick(random, [1, 1, 2, 5]),
    }


def presence(random, n_rows, n_items, density):
    """Which cells are filled: items of uneven popularity, with patterns that share rows."""
    present = random.random((n_rows, n_items)) < density * 2 * random.random(n_items) ** 1.5
    for _ in range(random.integers(2, 8)):
        rows = random.random(n_rows) < min(4 * density, 0.4) * random.random()
        present[np.ix_(rows, random.choice(n_items, random.integers(2, 7), replace=False))] = True
    for _ in range(random.integers(4)):  # one item implies another, always or nearly so
        a, b = random.integers(n_items, size=2)
        present[:, b] |= present[:, a] & (random.random(n_rows) >= pick(random, [0, 2 / n_rows]))
    return present


# Ranges of rows and of items, and the density.
SHAPES = {
    "dense": ((100, 1500), (8, 13), 0.7),
    "half full": ((300, 3000), (12, 24), 0.3),
    "tall": ((5000, 25_000), (6, 9), 0.6),
    "sparse": ((500, 4000), (60, 300), 0.02),
    "tall and sparse": ((10_000, 20_000), (100, 200), 0.005),
    "long rows": ((700, 1000), (450, 600), 0.004),
}

VALUES = {
    "certain": lambda random, size: np.ones(size),
    "uniform": lambda random, size: random.random(size),
    "likely": lambda random, size: random.beta(8, 1, size),
    "round": lambda random, size: random.choice([0.5, 1], size),
    "certain items": lambda random, size: random.beta(4, 1, size) ** (np.arange(size[1]) % 3 < 1),
    "few doubts": lambda random, size: random.random(size) ** (random.random(size) < 0.01),
    "near one": lambda random, size: 1 - 10 ** random.uniform(-9, -1, size),
    "near both": lambda random, size: abs(
        (random.random(size) < 0.7) - 10 ** random.uniform(-12, -1, size)
    ),
    "small": lambda random, size: random.random(size) ** 6,
}


def medium_database(random, shape, values):
    rows, items, density = SHAPES[shape]
    present = presence(random, random.integers(*rows), random.integers(*items), density)
    if shape == "long rows":
        present[random.integers(len(present), size=6)] = True
    if random.random() < 0.2:
        present[:, random.integers(present.shape[1])] = True
    matrix = VALUES[values](random, present.shape) * present
    if shape == "long rows":  # whose subsets would otherwise all be frequent together
        matrix[present.all(axis=1)] *= 0.05
    return matrix


def mean_of_rank(matrix, rank):
    """The expected support of the itemset with that rank, by a best-first search."""
    waiting, mean = [(-len(matrix), ())], 0
    for _ in range(rank):
        if not waiting:
            break
        mean, items = heapq.heappop(waiting)
        weights = matrix[:, items].prod(axis=1)
        first = max(items, default=-1) + 1
        totals = np.einsum("j,jx->x", weights[weights > 0], matrix[weights > 0, first:])
        for item, total in enumerate(totals, first):
            heapq.heappush(waiting, (-total, (*items, item)))
    return float(-mean)


def medium_question(random, model, least_mean):
    """A question that about as many itemsets pass as have that expected support."""
    tau, measure = pick(random, TAUS), pick(random, MEASURES)
    commonest = np.argsort(-model.matrix.sum(axis=0))[:8]
    options = {"tau": tau, "measure": measure, "target": pick(random, TARGETS)}
    options |= constraints(random, commonest)
    count = least_mean * random.uniform(1, 1.3) + 1
    if tau < 0.5 and measure != "expected":
        count += math.sqrt(-2 * math.log(tau) * count) - math.log(tau) / 4
    options["min_count"] = count if measure == "expected" else math.ceil(count)
    n_found = len(model.answer(**options))
    if random.random() < 0.3 and n_found and options["target"] != "maximal":
        options |= {"min_count": None, "top_k": int(random.integers(n_found)) + 1}
    return options


def vector(random, values, n):
    """The probabilities of one itemset, which are products, and may hold zeros."""
    if values == "constant":
        return np.full(n, pick(random, [0.5, 0.9, 0.01, random.random()]))
    p = VALUES[values](random, (n, pick(random, [1, 1, 3]))).prod(axis=1)
    return p * (random.random(n) < pick(random, [1, 1, 0.5]))
