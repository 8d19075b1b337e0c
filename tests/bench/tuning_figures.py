"""Prints the tables of docs/tuning.md. usage: tuning_figures.py [examples] [defaults] [gemm] [search] [speed]

All times of kernels are simulated. The exit status is 1 if a target is missed.
"""

import os
import random
import re
import resource
import statistics
import sys
import time

from accuracy_sets import ROOT, ptolab

GRAPHS = ROOT / "experiments" / "graphs"
SEEDS = range(5)
# Spaces small enough to run every schedule.
ENUMERATED = [
    ("softmax", "rows=1024 cols=1024", "order=interleaved"),
    ("rmsnorm", "rows=512 cols=4096", "order=interleaved cores=48"),
    ("add", "n=1000000", ""),
    ("gemm", "m=512 n=512 k=512", "order=rows swizzle=4 buffers=2"),
]


def tune(name, sizes, *options):
    seed = [] if any(option.startswith("--seed") for option in options) else ["--seed=0"]
    return ptolab(
        "tune", GRAPHS / f"{name}.onnxtxt", *(f"--dim={size}" for size in sizes.split()), *seed, *options
    )


def best(report):
    return report["candidates"][0]["time_us"]


def heading(*columns):
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)


def row(*cells):
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def examples():
    heading("Graph", "Sizes", "Greedy, us", "Default, us", "Tuned, us", "Greedy / tuned")
    for path in sorted(GRAPHS.glob("*.onnxtxt")):
        sizes = " ".join(re.findall(r"--dim (\w+=\d+)", path.read_text()))
        report = tune(path.stem, sizes)
        greedy, default = (report["baselines"][start] for start in ("greedy", "default"))
        row(path.stem, sizes, greedy, default, best(report), f"{greedy / best(report):.2f}")
    return True


def defaults():
    """Each example at four sizes, with every dimension scaled at random by 1/8 to 1."""
    scales = random.Random(0)
    ratios = {"default": [], "greedy": []}
    for path in sorted(GRAPHS.glob("*.onnxtxt")) * 4:
        sizes = " ".join(
            f"{name}={round(int(size) * scales.randint(2, 16) / 16)}"
            for name, size in re.findall(r"--dim (\w+)=(\d+)", path.read_text())
        )
        report = tune(path.stem, sizes, "--no-check")
        for start, values in ratios.items():
            values.append(report["baselines"][start] / best(report))
    heading("Over tuned", "Geometric mean", "Worst")
    for start, values in ratios.items():
        row(start, f"{statistics.geometric_mean(values):.2f}", f"{max(values):.2f}")
    return True


def gemm():
    heading("m = n = k", "By hand, us", "Tuned, us", "Tuned with `--set library=off`, us")
    met = True
    for side in (1024, 2048, 4096):
        sizes = f"m={side} n={side} k={side}"
        arguments = (f"--arg={size}" for size in sizes.split())
        by_hand = ptolab("run", ROOT / "experiments/kernels/gemm_manual.pto", "--blocks=24", *arguments)
        tuned, generated = best(tune("gemm", sizes)), best(tune("gemm", sizes, "--set=library=off"))
        row(side, by_hand["time_us"], tuned, generated)
        met = met and tuned <= by_hand["time_us"]
    return met


def search():
    heading("Graph", "Sizes", "Fixed", "Schedules", "Best, us", "Default", "Search", "Worst of 5 seeds")
    met = True
    for name, sizes, fixed in ENUMERATED:
        options = [
            "--no-check",
            "--sync=minimal",
            "--memory=spread",
            *(f"--set={setting}" for setting in fixed.split()),
        ]
        everything = tune(name, sizes, *options, "--exhaustive")
        found = [best(tune(name, sizes, *options, f"--seed={seed}")) for seed in SEEDS]
        times = (everything["baselines"]["default"], found[0], max(found))
        excesses = (f"{100 * (each / best(everything) - 1):+.2f}%" for each in times)
        row(name, sizes, fixed, everything["searches"][0]["fitting"], best(everything), *excesses)
        met = met and found[0] <= 1.01 * best(everything)
    return met


def speed():
    def cpu_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    heading("Softmax, 4096 x 4096", "Runs", "Elapsed, s", "CPU, s")
    start, cpu_start = time.monotonic(), cpu_seconds()
    runs = tune("softmax", "rows=4096 cols=4096")["runs"]
    elapsed = time.monotonic() - start
    row(f"{len(os.sched_getaffinity(0))} cores", runs, elapsed, cpu_seconds() - cpu_start)
    return elapsed < 5


if __name__ == "__main__":
    tables = {table.__name__: table for table in (examples, defaults, gemm, search, speed)}
    missed = [name for name in sys.argv[1:] or tables if not tables[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
