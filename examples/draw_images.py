"""Draw the images in docs/images from photo_tags.csv and birds.csv."""

from pathlib import Path

import numpy as np

import ufim

examples = Path(__file__).resolve().parent
photos, birds, heard = (
    ufim.read(examples / f"{name}.csv") for name in ("photo_tags", "birds", "birds_heard")
)
rules = ufim.association_rules(
    ufim.pfim(photos, 0.1), 0.6, max_consequent_len=1, min_improvement=0.02
)
pairs = ufim.mine(birds, top_k=20, min_len=2)
together = ufim.surprising(birds, strata=["site", "hour"])
labelled = heard[np.random.default_rng(0).choice(len(heard), 200, replace=False)]
plots = {
    "lifts": ufim.plot.lifts(ufim.estimate(together, labelled)),
    "support-distribution": ufim.plot.support_distribution(photos, {"sea", "sand"}, min_count=85),
    "itemset-counts": ufim.plot.itemset_counts(photos),
    "pair-lifts": ufim.plot.pair_lifts(photos),
    "rule-network": ufim.plot.network(rules),
    "contrast": ufim.plot.contrast(ufim.contrast(birds, "site", top_k=2)),
    "validation": ufim.plot.validation(ufim.validate(pairs, heard)),
}
for name, ax in plots.items():
    ax.figure.savefig(examples.parent / "docs" / "images" / f"{name}.png", dpi=110)
