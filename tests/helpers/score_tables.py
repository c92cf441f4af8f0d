"""Tables of scores with and without exclusive groups, each made from a random generator."""

import numpy as np


def softmax(n_rows, n_classes, seed=0, sharpness=2):
    """`seed` may be a generator."""
    exponentials = np.exp(np.random.default_rng(seed).normal(0, sharpness, (n_rows, n_classes)))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def top(k, scores):
    return scores * (scores >= np.sort(scores)[:, [-k]])


def votes(random, n_rows, n_classes, n_voters):
    return random.multinomial(n_voters, softmax(n_rows, n_classes, random)) / n_voters


def tags(random, n_rows, n_tags=0):
    return random.beta(0.2, 3, (n_rows, n_tags))


def related(random, n_rows, n_tags):
    """Tags whose logits share some hidden causes."""
    logits = random.normal(size=(n_rows, 8)) @ random.normal(0, 0.7, (8, n_tags))
    return 1 / (1 + np.exp(-random.normal(logits - 3)))


def heads_on_features(random, n_rows, sizes, n_tags):
    """A network's softmaxes and then its tags, whose logits all follow the same 12 features."""
    features = random.normal(size=(n_rows, 12))
    *heads, odds = (np.exp(features @ random.normal(0, 0.6, (12, k))) for k in (*sizes, n_tags))
    return [*(head / head.sum(axis=1, keepdims=True) for head in heads), odds / (odds + 3)]


def sparse(random, n_rows, n_tags, share):
    return random.random((n_rows, n_tags)) * (random.random((n_rows, n_tags)) < share)


def less_one_value(scores):
    """As ``missing="absent"`` reads a NaN."""
    scores[len(scores) // 3, 0] = 0
    return scores


def opposed(random, n_rows, correlation, mean=0):
    """Two tags whose logits have this correlation and mean."""
    logits = random.multivariate_normal(
        [mean, mean], [[4, 4 * correlation], [4 * correlation, 4]], n_rows
    )
    return 1 / (1 + np.exp(-logits))


def frames(random, n_scenes, n_tags):
    """Independent tags of a video, which barely change during a scene of 20 frames."""
    logits = random.normal(-2, 1.5, (n_scenes, n_tags)).repeat(20, axis=0)
    return 1 / (1 + np.exp(-random.normal(logits, 0.1)))


def attributes(random, n_rows, n_attributes):
    """Each has three values that never meet."""
    chosen = np.eye(3)[random.integers(3, size=(n_rows, n_attributes))].reshape(n_rows, -1)
    return chosen * random.random(chosen.shape)


# Each gives the columns of every group, and then the columns that are in none.
GROUPED = {
    "votes of 10 trees": lambda r: [votes(r, 300, 2, 10), tags(r, 300)],
    "two forests": lambda r: [votes(r, 300, 2, 10), votes(r, 300, 2, 10), tags(r, 300, 5).round(1)],
    "5 neighbours": lambda r: [votes(r, 150, 3, 5), tags(r, 150)],
    "5 neighbours beside tags": lambda r: [votes(r, 500, 10, 5), tags(r, 500, 20)],
    "top five": lambda r: [top(5, softmax(500, 20, r)), tags(r, 500)],
    "top five, far under 1": lambda r: [top(5, softmax(2000, 100, r, 1.5)), tags(r, 2000)],
    "top five of 1,000": lambda r: [top(5, softmax(60, 1000, r, 4)), tags(r, 60)],
    "top five beside tags": lambda r: [top(5, softmax(2000, 100, r, 3)), tags(r, 2000, 20)],
    "top five beside rare tags": lambda r: [
        top(5, softmax(900, 50, r, 3)),
        sparse(r, 900, 20, 0.1),
    ],
    "no background": lambda r: [softmax(500, 5, r)[:, 1:], tags(r, 500)],
    "no background, beside tags": lambda r: [softmax(1000, 5, r)[:, 1:], tags(r, 1000, 30)],
    "room for small scores": lambda r: [0.9 * softmax(1000, 5, r), r.random((1000, 10)) / 200],
    "one NaN": lambda r: [less_one_value(softmax(500, 4, r)), tags(r, 500, 4)],
    "170 pairs": lambda r: [*(softmax(250, 2, r) for _ in range(170)), tags(r, 250)],
    "rounded heads": lambda r: [
        *r.dirichlet(np.geomspace(1, 0.002, 10), (2, 5000)).round(2),
        tags(r, 5000),
    ],
    "small scores within the rounding": lambda r: [
        softmax(1000, 10, r).round(2),
        (r.random((1000, 5)) / 50).round(2),
    ],
    "1,000 classes and more": lambda r: [
        softmax(300, 1000, r, 3),
        softmax(300, 3, r),
        tags(r, 300, 70),
    ],
    "among 900 tags": lambda r: [softmax(300, 3, r), r.random((300, 900))],
    "fewer rows than tags": lambda r: [softmax(40, 3, r), tags(r, 40, 70)],
    "two heads in 20 rows": lambda r: [softmax(20, 3, r), softmax(20, 4, r), r.random((20, 3))],
    "two heads of 20 in 30 rows": lambda r: [
        softmax(30, 20, r),
        softmax(30, 20, r),
        tags(r, 30, 3),
    ],
    "two heads of 100": lambda r: [*(softmax(2000, 100, r) for _ in range(2)), tags(r, 2000, 10)],
    "among 500 related tags": lambda r: [softmax(2000, 10, r), related(r, 2000, 500)],
    "heads that share features with tags": lambda r: heads_on_features(r, 600, (10, 4), 60),
    "in half the rows": lambda r: [
        softmax(900, 2, r) * r.integers(2, size=(900, 1)),
        tags(r, 900, 9),
    ],
}

NOT_GROUPED = {
    "rare items": lambda r: sparse(r, 3000, 100, 0.005),
    "rare items, all 0.5": lambda r: (sparse(r, 3000, 30, 0.01) > 0) / 2,
    "short baskets, all 0.5": lambda r: np.eye(600)[r.integers(600, size=(3, 300))].max(axis=0) / 2,
    "small scores": lambda r: r.random((1000, 50)) * 0.03,
    "small scores in tenths": lambda r: (r.random((200, 40)) / 5).round(1),
    "more tags than rows": lambda r: tags(r, 60, 200),
    "a tiny table": lambda r: r.random((r.integers(8, 15), 6)).round(1),
    "a tiny table, repeated": lambda r: np.tile(r.random((4, 5)).round(2), (100, 1)),
    "opposed tags": lambda r: opposed(r, 300, -0.9),
    "opposed low scores": lambda r: opposed(r, 500, -0.81, -2),
    "frames of a short video": lambda r: frames(r, 3, 100),
    "frames of a longer video": lambda r: frames(r, 15, 20),
    "three items in each row, all 0.3": lambda r: (top(3, r.random((300, 26))) > 0) * 0.3,
    "values that never meet": lambda r: attributes(r, 1000, 10),
    "the same, beside small scores": lambda r: np.hstack(
        [0.9 * attributes(r, 1000, 1), r.random((1000, 3)) / 50]
    ),
}
