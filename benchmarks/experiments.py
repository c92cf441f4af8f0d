"""Repeat the papers' experiments, and renew the plots and tables of docs/experiments.md."""

import argparse
import re
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ufim
from benchmarks import answers
from benchmarks.inputs import OWN_ROWS, Inputs, baskets, sized
from benchmarks.report import duration, markdown, number
from benchmarks.timing import best
from ufim.datasets import with_beta, with_gaussian

DOCS = Path(__file__).resolve().parents[1] / "docs"
BETA_DATA = ("chess", "mushroom")
GAUSSIAN_DATA = ("connect", "accidents", "kosarak", "T40I10D100K")
TAUS = np.linspace(0.1, 0.9, 9)
CALDERS_TAU = 0.8
TIMED_ROWS = 10_000
PATIENCE = 1.0  # seconds; a curve ends at its first point that takes longer
PUBLISHED = {"algorithm": "apriori", "method": "dp"}
PFCIM = {"published": PUBLISHED | {"miner": ufim.pfcim}, "default": {"miner": ufim.pfcim}}
PFIM = {
    "published": PUBLISHED,
    "default": {},
    "AprioriApprox": {"algorithm": "apriori", "measure": "normal"},
    "normal, depth-first": {"measure": "normal"},
}
REPORTED = {"mean": 0.0005, "largest": 0.0035}  # Calders et al.'s limits on the error
COLOURS = ("tab:green", "tab:red")


def curves(workloads, variants):
    """Thread CPU seconds for each variant at each workload, NaN past the end of its curve."""
    times = {name: np.full(len(workloads), np.nan) for name in variants}
    runs = dict(variants)
    for i, workload in enumerate(workloads):
        if "published" in runs:
            pair = (workload.mine(**runs[name]) for name in ("published", "default"))
            if len(set(map(answers.of_result, pair))) > 1:
                raise AssertionError(f"the exact answers differ on {workload}")
        calls = (partial(workload.mine, **options) for options in runs.values())
        for name, seconds in zip(runs, best(*calls, clock=time.thread_time), strict=True):
            times[name][i] = seconds
        runs = {name: options for name, options in runs.items() if times[name][i] < PATIENCE}
    return times


def falling_thresholds(name, db, tau, fewest, most, n_points):
    """Evenly spaced, between those that give the fewest and the most itemsets."""
    high, low = (sized(name, db, n, tau) for n in (fewest, most))
    counts = np.unique(np.linspace(low.min_count, high.min_count, n_points).round())[::-1]
    return [low._replace(min_count=int(count)) for count in counts]


def r_squared(x, y):
    known = ~np.isnan(y)
    return f"{np.corrcoef(np.asarray(x)[known], y[known])[0, 1] ** 2:.2f}"


def span(values, show=duration):
    known = [value for value in values if not np.isnan(value)]
    return f"{show(known[0])} to {show(known[-1])}"


def counts(workloads, **options):
    return span([w.mine(ufim.count, **options) for w in workloads], "{:,}".format)


def panels(titles, n_rows=1):
    figure = Figure((max(3 * len(titles), 8), 3.1 * n_rows + 0.3), layout="constrained")
    grid = figure.subplots(n_rows, len(titles), squeeze=False)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, parse_math=False)
    return figure, grid.T


def draw(axes, x, lines, **settings):
    for label, y in lines.items():
        axes.plot(x, y, "o-", markersize=3, label=label)
    axes.set(**settings)
    axes.grid(alpha=0.3)


def time_against_tau(data):
    figure, columns = panels(data)
    rows = []
    for (axes,), (name, db) in zip(columns, data.items(), strict=True):
        base = sized(name, db, 150, 0.5)
        workloads = [base._replace(tau=tau) for tau in TAUS.tolist()]
        times = curves(workloads, PFCIM)
        draw(axes, TAUS, times, xlabel="τ", ylabel="CPU seconds", yscale="log")
        found = counts(workloads, target="closed")
        rows.append([name, f"{base.min_count:,}", found, *map(span, times.values())])
        rows[-1].append(r_squared(TAUS, times["published"]))
    header = ["Data", "minsup", "Closed sets", "Published", "Default", "R², published time"]
    return figure, header, rows


def _time_against_minsup(data, variants, tau, most, n_points):
    figure, columns = panels(data)
    sweeps = {}
    for (axes,), (name, db) in zip(columns, data.items(), strict=True):
        workloads = falling_thresholds(name, db, tau, most // 100, most, n_points)
        times = curves(workloads, variants)
        shares = [100 * workload.min_count / len(db) for workload in workloads]
        draw(
            axes, shares, times, xlabel="minsup, % of the rows", ylabel="CPU seconds", yscale="log"
        )
        sweeps[name] = workloads, shares, times
    return figure, sweeps


def time_against_minsup(data):
    figure, sweeps = _time_against_minsup(data, PFCIM, 0.9, 1000, 7)
    rows = []
    for name, (workloads, shares, times) in sweeps.items():
        found, published = counts(workloads, target="closed"), times["published"]
        fits = r_squared(shares, published), r_squared(shares, np.log(published))
        rows.append(
            [name, span(shares, "{:.0f}%".format), found, *map(span, times.values()), *fits]
        )
    header = ["Data", "minsup", "Closed sets", "Published", "Default", "R², time", "R², log time"]
    return figure, header, rows


def exact_against_approximate(data):
    samples = {name: db[:TIMED_ROWS] for name, db in data.items()}
    figure, sweeps = _time_against_minsup(samples, PFIM, CALDERS_TAU, 3000, 6)
    rows = []
    for name, (workloads, shares, times) in sweeps.items():
        last = np.flatnonzero(~np.isnan(times["published"]))[-1]
        size = workloads[last].mine(ufim.count)
        rows.append([name, f"{number(shares[last])}%", f"{size:,}"])
        rows[-1] += [duration(seconds[last]) for seconds in times.values()]
    return figure, ["Data", "minsup", "Itemsets", *(n[0].upper() + n[1:] for n in PFIM)], rows


def accuracy(workload):
    """How the normal approximation errs, over the itemsets that either miner reports."""
    exact, normal = (
        {row.items for row in workload.mine(measure=m)} for m in ("probabilistic", "normal")
    )
    evaluate = partial(workload.mine, ufim.evaluate, itemsets=sorted(exact | normal))
    errors = abs(evaluate().frequentness - evaluate(measure="normal").frequentness)
    return len(exact), len(normal - exact), len(exact - normal), errors.mean(), errors.max()


def _accuracy_along(sweeps, **settings):
    """`sweeps` has a list of (x, workload) for each name. The table shows each one's two ends."""
    figure, columns = panels(sweeps, n_rows=2)
    rows = []
    for (upper, lower), (name, sweep) in zip(columns, sweeps.items(), strict=True):
        x, workloads = zip(*sweep, strict=True)
        n, extra, missed, mean, largest = np.transpose(list(map(accuracy, workloads)))
        wrong = {"false positives": 100 * extra / n, "false negatives": 100 * missed / n}
        draw(upper, x, wrong, ylabel="% of the frequent itemsets", **settings)
        upper.set_ylim(-0.03 * (top := max(upper.get_ylim()[1], 0.1)), top)
        lower.set_prop_cycle(color=COLOURS)
        errors = {"mean error": mean, "largest error": largest}
        draw(lower, x, errors, ylabel="error in frequentness", yscale="log", **settings)
        for (kind, limit), colour in zip(REPORTED.items(), COLOURS, strict=True):
            lower.axhline(limit, color=colour, linestyle=":", label=f"the paper's {kind}")
        for i in (0, -1):
            whole = len(workloads[i].db), workloads[i].min_count, n[i], extra[i], missed[i]
            rows.append(
                [name, *map("{:,.0f}".format, whole), f"{mean[i]:.6f}", f"{largest[i]:.4f}"]
            )
    header = ["Data", "Rows", "minsup", "Itemsets", "False positives", "False negatives"]
    return figure, [*header, "Mean error", "Largest error"], rows


def accuracy_against_minsup(data):
    sweeps = {}
    for name, db in data.items():
        workloads = (sized(name, db, n, CALDERS_TAU) for n in (300, 1000, 3000, 10_000, 30_000))
        sweeps[name] = [(100 * w.min_count / len(db), w) for w in workloads]
    return _accuracy_along(sweeps, xlabel="minsup, % of the rows")


def accuracy_against_rows(data):
    sweeps = {}
    for name, db in data.items():
        sizes = [n for n in (10_000, 3000, 1000, 300, 100) if n <= len(db)]
        sweeps[name] = [(n, sized(name, db[:n], 3000, CALDERS_TAU)) for n in sizes]
    return _accuracy_along(sweeps, xlabel="rows", xscale="log")


def load(inputs, names, make_uncertain):
    """The FIMI files of these names, or else generated data."""
    stems = {stem.partition("_")[0]: path for stem, path in inputs.files.items()}
    certain = {name: ufim.read(stems[name], format="fimi") for name in names if name in stems}
    if not certain:
        shapes = ["dense"] if make_uncertain is with_beta else OWN_ROWS
        certain = {shape: baskets(shape, OWN_ROWS[shape]) for shape in shapes}
    return {name: make_uncertain(db) for name, db in certain.items()}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--fimi", type=Path, metavar="FOLDER", help="a folder of FIMI files")
    parser.add_argument("--output", type=Path, default=DOCS, metavar="FOLDER", help="not docs/")
    options = parser.parse_args()
    inputs = Inputs(options.fimi)
    beta, gaussian = load(inputs, BETA_DATA, with_beta), load(inputs, GAUSSIAN_DATA, with_gaussian)
    page = (DOCS / "experiments.md").read_text("utf-8")
    (options.output / "images").mkdir(parents=True, exist_ok=True)
    for experiment, data in (
        (time_against_tau, beta),
        (time_against_minsup, beta),
        (exact_against_approximate, gaussian),
        (accuracy_against_minsup, gaussian),
        (accuracy_against_rows, gaussian),
    ):
        figure, header, rows = experiment(data)
        image, table = f"images/{experiment.__name__.replace('_', '-')}.png", markdown(header, rows)
        lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=6, frameon=False)
        figure.savefig(options.output / image, dpi=90)
        print(f"{image}\n\n{table}\n", flush=True)
        # Each table stands below its plot.
        page = re.sub(rf"(?<=\({image}\)\n\n)(\|.*\n)+", f"{table}\n", page)
    (options.output / "experiments.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
