"""Run the benchmarks in this environment, and print the tables as Markdown."""

import argparse
import compileall
import os
import platform
import sys
import time
from pathlib import Path

import ufim
from benchmarks import (
    estimates,
    features,
    findings,
    footprint,
    formats,
    kernels,
    model,
    peers,
    rules,
    search,
    wide,
)
from benchmarks.inputs import Inputs
from benchmarks.report import Table, summary

SECTIONS = {
    section.__name__.replace("_", "-"): section
    for module in (
        search,
        wide,
        model,
        findings,
        estimates,
        rules,
        peers,
        formats,
        features,
        footprint,
        kernels,
    )
    for section in module.SECTIONS
}


def parse(arguments):
    listing = "\n".join(f"  {name:18}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="all of them by default")
    add(
        "--fimi", type=Path, metavar="FOLDER", help="make workloads from its .dat and .dat.gz files"
    )
    add("--only", nargs="+", default=(), metavar="NAME", help="workloads whose names hold a NAME")
    add(
        "--variations",
        nargs="?",
        type=int,
        const=1,
        metavar="SEED",
        help="other sources, models, seeds, thresholds and tau, drawn from SEED",
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    inputs = Inputs(options.fimi, options.variations, tuple(options.only))
    if options.fimi and not inputs.files:
        parser.error(f"{options.fimi} holds no .dat or .dat.gz file")
    return options.sections or list(SECTIONS), inputs


def main(arguments=None):
    names, inputs = parse(arguments)
    compileall.compile_dir(Path(ufim.__file__).parent, quiet=1)  # as pip does, for fresh processes
    print(f"## Benchmarks\n\n```text\n{platform.platform()}, load {os.getloadavg()[0]:.1f}")
    ufim.show_config()
    print("```\n", flush=True)
    parts = []
    for name in names:
        start = time.perf_counter()
        for part in SECTIONS[name](inputs):
            print(part, flush=True)
            parts.append(part)
        print(f"[{name}: {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    print(summary(parts))
    return int(any(part.disagreements for part in parts if isinstance(part, Table)))


if __name__ == "__main__":
    sys.exit(main())
