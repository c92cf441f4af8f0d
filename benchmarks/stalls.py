"""Ask seeded random questions of small, odd data, and list those that do not finish in time.

A case draws its shape, density, kind of values, copied and near-certain columns, hierarchy,
target, lengths and threshold. A refusal counts as finishing. The limit is on processor time, on one
thread, so a busy machine changes little.

With --sifting it times closed and maximal sets under `max_len` instead, against listing the
frequent sets of one more item and sifting those.
"""

import argparse
import signal
import time
from functools import partial

import numpy as np

import ufim
from benchmarks.inputs import Inputs, sized
from benchmarks.report import Table, at_most
from benchmarks.timing import Side

VALUES = {
    "certain": lambda random, shape: np.ones(shape),
    "uniform": lambda random, shape: random.uniform(0, 1, shape),
    "high": lambda random, shape: random.uniform(0.8, 1, shape),
    "near 1": lambda random, shape: random.uniform(0.99, 1, shape),
    "mixed": lambda random, shape: np.minimum(random.uniform(0.3, 2, shape), 1),
    "constant": lambda random, shape: np.full(shape, 0.9),
}


class OutOfTimeError(Exception):
    pass


def odd_data(random):
    """Return a database, and a description of it."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    shape = n_rows, n_items = pick(5, 12, 30, 100, 400, 2000), pick(8, 20, 40, 60, 100, 200)
    density, values = pick(0.05, 0.2, 0.5, 0.8, 0.95, 1), pick("certain", *VALUES)
    matrix = VALUES[values](random, shape) * (random.random(shape) < density)
    facts = [f"{n_rows} x {n_items}", f"{density:.0%} {values}"]

    n_odd, oddity = pick(n_items // 8, n_items // 2), pick(*range(6))
    if oddity == 0:
        matrix[:, :n_odd] = matrix[:, :1]
        facts.append(f"{n_odd} identical columns")
    elif oddity == 1:
        matrix[:, :n_odd] = value = pick(1, 0.999, 1 - 1e-9)
        facts.append(f"{n_odd} columns of {value}")
    elif oddity == 2:
        matrix[:3] = VALUES[values](random, (3, n_items))
        facts.append("3 full rows")
    database = ufim.Database(matrix, exclusive=False)

    if random.random() < 0.2:
        fan_out = pick(1, 2, 5)
        links = {item: f"p{item // fan_out}" for item in range(n_items)}
        if pick(False, True):
            links |= {f"p{at}": f"g{at // 3}" for at in range(-(-n_items // fan_out))}
        database = database.with_hierarchy(links)
        facts.append(f"{database.n_items - n_items} ancestors")
    return database, ", ".join(facts)


def odd_question(random, n_rows):
    """Return options for `ufim.mine`."""
    options = {
        "target": str(random.choice(["frequent", "closed", "maximal"])),
        "tau": float(random.choice([0.1, 0.5, 0.9, 0.9, 0.999])),
    }
    if options["target"] != "maximal" and random.random() < 0.25:
        options["top_k"] = int(random.choice([1, 10, 1000]))
    else:
        share = random.choice([0, 0.02, 0.1, 0.3, 0.6, 0.9])
        options["min_count"] = max(int(share * n_rows), int(random.integers(1, 4)))
    if random.random() < 0.35:
        options["max_len"] = int(random.choice([2, 3, 4, 6, 10]))
    if random.random() < 0.1:
        options["min_len"] = min(int(random.choice([2, 3, 5])), options.get("max_len", 5))
    if random.random() < 0.1:
        options["measure"] = "expected"
    return options


def case(seed):
    """Return the database, its description and the options of the case with this number."""
    random = np.random.default_rng(seed)
    database, description = odd_data(random)
    return database, description, odd_question(random, len(database))


def outcome(database, options, seconds):
    """Return the number of itemsets, "refused" or "unfinished"."""

    def interrupt(*_):
        raise OutOfTimeError

    signal.signal(signal.SIGPROF, interrupt)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        return len(ufim.mine(database, n_jobs=1, **options))
    except ufim.TooManyItemsetsError:
        return "refused"
    except OutOfTimeError:
        return "unfinished"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _keys(found):
    """Return a random number for each code of a result, and their sum for each itemset."""
    of_items = np.random.default_rng(0).integers(2**64, size=found.source.n_items, dtype=np.uint64)
    of_codes = of_items[found.codes]
    return of_codes, np.diff(np.append(np.uint64(0), of_codes.cumsum())[found.offsets])


def sifted_by_hand(workload, target, max_len):
    """List the frequent sets of up to one more item, and keep those that no superset beats."""
    found = workload.mine(max_len=max_len + 1)
    (of_codes, keys), lengths = _keys(found), np.diff(found.offsets)
    if target == "closed":  # a superset must then have the same support too
        keys = keys + found.probabilistic_support.astype(np.uint64)
    beaten, short = np.sort(np.repeat(keys, lengths) - of_codes), np.flatnonzero(lengths <= max_len)
    return found[short[beaten.take(beaten.searchsorted(keys[short]), mode="clip") != keys[short]]]


def against_sifting(inputs):
    """Yield a table for closed sets and one for maximal sets, of uncertain and certain data."""
    certain = [sized(name, db, 100_000) for name, db in inputs.certain.items()]
    for target in ("closed", "maximal"):
        columns = ["Workload", "ufim", "Listing and sifting", "Time ratio"]
        table = Table(f"{target.capitalize()} sets under `max_len`", "One thread.", columns)
        table.each = at_most(1)
        for workload in (*inputs.workloads, *certain):
            for max_len in (2, 4):
                ours = workload.side(target=target, max_len=max_len)
                theirs = Side(partial(sifted_by_hand, workload, target, max_len), ours.answer)
                table.race(f"{workload.name}, max_len={max_len}", ours, theirs)
        yield table


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.stalls", description=__doc__)
    add = parser.add_argument
    add("seeds", nargs="*", type=int, help="run just these cases, and show each")
    add("--first", type=int, default=0, help="the first seed")
    add("--cases", type=int, default=1000)
    add("--seconds", type=float, default=7, help="the limit for one case")
    add("--max-itemsets", type=int, default=1_000_000, help="a larger answer is refused")
    add("--sifting", nargs="*", metavar="NAME", help="on all workloads, or those with these names")
    given = parser.parse_args()
    if given.sifting is not None:
        print(*against_sifting(Inputs(only=tuple(given.sifting))), sep="\n")
        return
    seeds, unfinished = given.seeds or range(given.first, given.first + given.cases), []
    for seed in seeds:
        database, description, options = case(seed)
        started = time.process_time()
        found = outcome(database, options | {"max_itemsets": given.max_itemsets}, given.seconds)
        seconds = time.process_time() - started
        if given.seeds or seconds > given.seconds / 2:
            print(f"{seed}: {found} at {seconds:.2f} s: {description}; {options}", flush=True)
        if found == "unfinished":
            unfinished.append(seed)
    print(f"{len(unfinished)} of {len(seeds):,} unfinished at {given.seconds:g} s:", *unfinished)


if __name__ == "__main__":
    main()
