"""Prints the figures on shortlists and verdicts in docs/tuning.md and docs/comparing.md.

usage: ranking_figures.py [SEEDS]

No time is measured: a "card" is the simulated times, scaled for some choices, with normal noise.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

from accuracy_sets import ROOT, ptolab

SEARCHES = [
    ("kernels/add.pto", "--arg=n=16777216 --blocks=48"),
    ("kernels/softmax.pto", "--arg=rows=4096 --blocks=48"),
    ("graphs/add.onnxtxt", "--dim=n=16777216"),
    ("graphs/softmax.onnxtxt", "--dim=rows=4096 --dim=cols=4096"),
    ("graphs/gemm.onnxtxt", "--dim=m=1024 --dim=n=1024 --dim=k=1024"),
]
TILE = ["k0.rows", "k0.cols", "k0.tile_m", "k0.tile_n", "k0.tile_k", "k0.panel_k", "k0.split_k"]
MISPRICED = {
    None: lambda each, best: False,
    "sync": lambda each, best: each["sync"] == "barrier",
    "buffers": lambda each, best: each["buffers"] != "1",
    "memory": lambda each, best: each["memory"] == "compact",
    "tiling": lambda each, best: any(each.get(knob) != best.get(knob) for knob in TILE),
}
# The mispriced kind, by how much, the noise, and the launches of each variant.
CARDS = [
    *[(None, 0, 0.01, launches) for launches in (1, 3, 20)],
    (None, 0, 0.02, 1),
    *[(kind, 0.1, 0.01, 1) for kind in MISPRICED if kind],
    *[("sync", 0.05, 0.01, launches) for launches in (1, 5)],
]
# Errors that no choice has: the card's time, from the simulated one and the shortest of those.
COMMON = {
    "plus 2 us": lambda us, least: us + 2,
    "plus 25%": lambda us, least: us + least / 4,
    "less 25%": lambda us, least: us - least / 4,
    "1.1 times, plus 25%": lambda us, least: 1.1 * us + least / 4,
    "1.3 times, less 10%": lambda us, least: 1.3 * us - least / 10,
    "at least 20% more": lambda us, least: max(us, 1.2 * least),
}
CARDS += [(name, 0, 0.01, 1) for name in COMMON] + [("plus 25%", 0, 0.01, 20)]


def right_verdicts(folder, card, seeds):
    kind, excess, noise, launches = card
    with open(folder / "simulated.csv") as table:
        rows = list(csv.DictReader(table))
    choices = [dict(word.split("=") for word in row["choices"].split()) for row in rows]
    if kind in COMMON:
        times = [float(row["time_us"]) for row in rows]
        factors, kind = [COMMON[kind](us, min(times)) / us for us in times], None
    else:
        factors = [1 + excess * MISPRICED[kind](each, choices[0]) for each in choices]
    if kind and len(set(factors)) == 1:
        return ""
    right = 0
    for seed in range(seeds):
        draw = random.Random(seed)
        lines = [
            f"{row['symbol']},{float(row['time_us']) * factor * draw.gauss(1, noise)}\n"
            for row, factor in list(zip(rows, factors, strict=True)) * launches
        ]
        (folder / "card.csv").write_text("name,time_us\n" + "".join(lines))
        result = ptolab("compare", folder / "simulated.csv", folder / "card.csv")
        named = [each["kind"] for each in result["mispriced"]]
        right += named == [kind] if kind else result["verdict"] != "disagrees"
    return right


def main(seeds=100):
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(i) for i in range(len(SEARCHES))]
        for folder, (file, options) in zip(folders, SEARCHES, strict=True):
            report = ptolab(
                "tune", ROOT / "experiments" / file, *options.split(), "--no-check", "--export", folder
            )
            made = report["exported"]
            values = " | ".join(str(made["values"].get(kind, 1)) for kind in ("sync", "buffers", "tiling"))
            span = f"{made['span_percent']:.1f}%"
            print(f"| `{Path(file).name}` | {options} | {made['variants']} | {span} | {values} |")
        for card in CARDS:
            print("|", card, "|", " | ".join(str(right_verdicts(each, card, seeds)) for each in folders), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
