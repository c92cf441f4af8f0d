"""`estimate`: how often its intervals hold, and its time beside that of `evaluate`."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

import ufim
from benchmarks.report import Table, at_least, at_most, duration
from benchmarks.timing import best

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
N_DRAWS = 1000


def _labelled(inputs):
    """Yield a name, scores, their true labels, and how many of those to draw."""
    import pandas as pd

    heard = pd.read_csv(EXAMPLES / "birds_heard.csv", index_col=0)
    birds = pd.read_csv(EXAMPLES / "birds.csv")[heard.columns]
    yield "birds", birds.to_numpy(), heard.to_numpy(), 200
    real = inputs.shared / "data" / "real"
    if (real / "chexnet_labels.csv.gz").exists():
        frame = pd.read_csv(real / "chexnet_preds.csv", index_col=0)
        labels = pd.read_csv(real / "chexnet_labels.csv.gz")[frame.columns].to_numpy()
        scores, random = frame.to_numpy(), np.random.default_rng(0)
        yield "CheXNet", scores, labels, 500
        yield "CheXNet", scores, labels, 2000
        yield "CheXNet, square roots", np.sqrt(scores), labels, 500
        yield "CheXNet, shuffled", random.permutation(scores), labels, 500
        yield "CheXNet, 1 − p", 1 - scores, labels, 500


def _binomial_widths(hits, n_labels, n_rows):
    """The widths of Clopper and Pearson's 90% intervals, which use the labels alone."""
    low = np.nan_to_num(stats.beta.ppf(0.05, hits, n_labels - hits + 1))
    return n_rows * (stats.beta.ppf(0.95, hits + 1, n_labels - hits) - low)


def intervals(inputs):
    """How often estimate's 90% intervals hold the truth."""
    names = "count", "lift", "confidence"
    table = Table(
        "Intervals from a labelled sample",
        f"{N_DRAWS:,} random samples; every item, and every pair that truly occurs. The worst is "
        "of any one interval. The width of a count's is over that of the exact binomial interval.",
        ["Scores", "Labels", "Counts", "Lifts", "Confidences", "Width", "Worst, %"],
        each=at_least(88),
    )
    for name, scores, truth, n_labels in _labelled(inputs):
        items, random = range(scores.shape[1]), np.random.default_rng(0)
        sets = [[item] for item in items] + list(map(list, combinations(items, 2)))
        holds = np.column_stack([truth[:, own].all(axis=1) for own in sets])
        found = ufim.evaluate(ufim.Database(scores, exclusive=False), sets)[holds.any(axis=0)]
        holds, rules = holds[:, holds.any(axis=0)], ufim.association_rules(found, 0)
        both = np.array([truth[:, own].all(axis=1).mean() for own in rules.itemsets])
        left, right = (
            truth.mean(axis=0)[[item for (item,) in side]]
            for side in (rules.antecedents, rules.consequents)
        )
        true = dict(zip(names, (holds.sum(axis=0), both / left / right, both / left), strict=True))
        held, widths = dict.fromkeys(names, 0), []
        for _ in range(N_DRAWS):
            rows = random.choice(len(truth), n_labels, replace=False)
            of_sets, of_rules = (
                ufim.estimate(x, truth[rows], rows, n_jobs=1) for x in (found, rules)
            )
            for measure, result in zip(names, (of_sets, of_rules, of_rules), strict=True):
                low, high = result[f"true_{measure}_low"], result[f"true_{measure}_high"]
                held[measure] += ((low <= true[measure]) & (true[measure] <= high)) / N_DRAWS
            binomial = _binomial_widths(holds[rows].sum(axis=0), n_labels, len(truth))
            widths.append((of_sets.true_count_high - of_sets.true_count_low) / binomial)
        shares = [f"{share.mean():.1%}" for share in held.values()]
        worst = 100 * min(share.min() for share in held.values())
        table.add(name, [f"{n_labels:,}", *shares, f"{np.mean(widths):.2f}"], worst)
    yield table


def estimating(inputs):
    """estimate's time over that of evaluate."""
    table = Table(
        "The time of an estimate",
        "One thread. The truth is a Database, and its rows are given.",
        ["Result", "estimate", "evaluate", "Ratio"],
        each=at_most(2),
    )
    for name, scores, truth, n_labels in _labelled(inputs):
        if "," in name or n_labels > 500:
            continue
        rows = np.random.default_rng(0).choice(len(truth), n_labels, replace=False)
        db, known = ufim.Database(scores), ufim.Database(truth[rows])
        for top_k in (100, 2000):
            found = ufim.mine(db, top_k=top_k, measure="expected", max_len=5)
            kinds = {"itemsets": found, "rules": ufim.association_rules(found, 0.05)}
            for kind, result in (kinds | {"tested itemsets": ufim.significance(found)}).items():
                times = best(
                    partial(ufim.estimate, result, known, rows, n_jobs=1),
                    partial(ufim.evaluate, db, result, n_jobs=1),
                )
                label = f"{name}, {len(result):,} {kind}"
                table.add(label, list(map(duration, times)), times[0] / times[1])
    yield table


SECTIONS = intervals, estimating
