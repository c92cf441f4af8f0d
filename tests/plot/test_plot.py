import io
from itertools import accumulate

import numpy as np
import pytest
from handmade import AWKWARD_LABELS
from matplotlib.figure import Figure
from scipy.stats import binom

import ufim

COINS = np.tile([0.5, 0.8, 1.0], (40, 1))


@pytest.fixture
def ax():
    return Figure().subplots()


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_support_distribution_is_the_binomial(ax):
    found = ufim.mine(COINS, min_support=0.45, tau=0.8)
    assert ufim.plot.support_distribution(found, 0, ax=ax) is ax
    (mass, edges, _), (tail, _, _) = (patch.get_data() for patch in ax.patches)
    assert mass == pytest.approx(binom.pmf(edges[:-1] + 0.5, 40, 0.5))
    assert tail.sum() == pytest.approx(binom.sf(17, 40, 0.5), abs=1e-4)
    assert f"P(support ≥ 18) = {binom.sf(17, 40, 0.5):.4g}" in legend(ax)
    assert "probabilistic support 17 at τ = 0.8" in legend(ax)
    x, density = ax.lines[-1].get_data()
    assert x[density.argmax()] == pytest.approx(20, abs=0.1)
    assert density.sum() * (x[1] - x[0]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("data", [[["a"], ["a", "b"]], [["a"], ["b"]]])
def test_a_certain_support_has_no_normal_curve(data, ax):
    render(ufim.plot.support_distribution(data, {"a", "b"}, ax=ax))
    assert "normal approximation" not in legend(ax)


@pytest.mark.parametrize("measure", ["probabilistic", "expected", "poisson"])
def test_top_itemsets_have_exact_intervals(measure, ax):
    found = ufim.mine(COINS, min_count=5, measure=measure, max_len=1)
    ufim.plot.top_itemsets(found, level=0.8, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["{2}", "{1}", "{0}"]
    drawn = [tuple(segment[:, 0]) for segment in ax.collections[0].get_segments()]
    assert drawn == [(40, 40), binom.interval(0.8, 40, 0.8), binom.interval(0.8, 40, 0.5)]


def test_top_itemsets_of_an_empty_result(ax):
    render(ufim.plot.top_itemsets(ufim.mine(COINS, min_count=41), ax=ax))
    assert ax.get_yticklabels() == []


@pytest.mark.parametrize("min_counts", [None, [3, 1, 2]])
def test_itemset_counts(min_counts, ax):
    nested = list(accumulate("abc"))  # "a", "ab", "abc"
    render(ufim.plot.itemset_counts(list(map(list, nested)), min_counts, ax=ax))
    assert {line.get_label(): line.get_xydata().tolist() for line in ax.lines} == {
        "frequent": [[1, 7], [2, 3], [3, 1]],
        "closed": [[1, 3], [2, 2], [3, 1]],
        "maximal": [[1, 1], [2, 1], [3, 1]],
    }


@pytest.mark.filterwarnings("ignore:Glyph")
def test_labels_are_not_typeset(ax):
    labels = [r"$\nonsense$", *filter(None, AWKWARD_LABELS)]
    found = ufim.mine([dict.fromkeys(labels, 0.9)] * 9, min_count=1, max_len=1)
    render(ufim.plot.top_itemsets(found, 99, ax=ax))
    captions = [label.get_text() for label in ax.get_yticklabels()]
    assert "{$x$}" in captions
    assert all(caption.isprintable() for caption in captions)
    render(ufim.plot.support_distribution(found, labels[0], ax=Figure().subplots()))


def test_bad_arguments():
    found = ufim.mine(COINS, min_count=5)
    with pytest.raises(ValueError, match="level"):
        ufim.plot.top_itemsets(found, level=90)
    with pytest.raises(TypeError, match="Itemsets"):
        ufim.plot.top_itemsets(ufim.association_rules(found))
    with pytest.raises(ValueError, match="nope"):
        ufim.plot.support_distribution(found, "nope")
