"""Prints the figures of "The AICPU" in docs/accuracy.md. usage: aicpu_figures.py CAPTURE [options of replay]

The latencies are fitted to the records from before the second half of the tasks starts. The replay that
scores them has measured durations, so only its scheduling is simulated. The exit status is 1 if its time is
more than 5% off, or its median from dispatch to start more than 25%.
"""

import statistics
import sys
import tempfile

from accuracy_sets import ptolab
from aicpu_fit import Capture, Fit

TOTAL, TO_START = "time", "dispatch to start, idle core"


def replayed(folder, options, values):
    settings = [f"--chip-set={key}={value}" for key, value in values.items()]
    with tempfile.TemporaryDirectory() as out:
        ptolab("replay", folder, "--measured", folder, "--capture", out, *settings, *options)
        return Capture(out)


def figures(capture, since, until):
    blocks = [b for b in capture.blocks if since <= b.start < until]
    warm = [b for b in blocks if b.before]
    latencies = {
        TO_START: [b.start - b.sent for b in warm if b.before.end <= b.sent],
        "dispatch to start, first task": [b.start - b.sent for b in blocks if not b.before],
        "end to next start, already sent": [b.start - b.before.end for b in warm if b.before.end > b.sent],
        "end until the scheduler sees it": [b.seen - b.end for b in blocks],
    }
    phases = [p for p in capture.phases if since <= p.start < until]
    return {
        TOTAL: min(until, max(b.end for b in blocks)) - since,
        **{name: statistics.median(times) for name, times in latencies.items() if times},
        "schedulers busy": sum(p.end - p.start for p in phases),
    }


def by_part(capture):
    half, end = capture.halfway(), float("inf")
    spans = {"fitted half": (0, half), "held-out half": (half, end), "whole": (0, end)}
    return {part: figures(capture, *span) for part, span in spans.items()}


def main(folder, *options):
    capture = Capture(folder)
    chip = {key: entry["value"] for key, entry in ptolab("chips", "--chip", "910b2")["parameters"].items()}
    fit, whole = Fit(capture, chip, capture.halfway()), Fit(capture, chip, float("inf"))
    print(f"{'us':34}{'first half':>11}{'samples':>9}{'all records':>13}{'910b2':>8}")
    for key, value in fit.values.items():
        print(f"{key:34}{value:11.3f}{fit.samples[key]:9}{whole.values[key]:13.3f}{chip[key]:8.3f}")

    measured, simulated = by_part(capture), by_part(replayed(folder, options, fit.values))
    for part, rows in measured.items():
        print(f"\n{part + ', us':34}{'measured':>11}{'simulated':>11}{'error':>9}")
        for name in (name for name in rows if name in simulated[part]):
            theirs, ours = rows[name], simulated[part][name]
            print(f"{name:34}{theirs:11.2f}{ours:11.2f}{ours / theirs - 1:+9.1%}")

    # A small change can reorder a schedule, so one replay alone might agree by luck.
    nudged = [{**fit.values, "aicpu.loop_us": fit["loop_us"] * (1 + step / 50)} for step in range(-10, 11)]
    spread = [by_part(replayed(folder, options, values)) for values in nudged]
    print("\nerror of the time, with aicpu.loop_us moved by up to 20%")
    for part, rows in measured.items():
        errors = [run[part][TOTAL] / rows[TOTAL] - 1 for run in spread]
        print(f"{part:16}{min(errors):+.1%} to {max(errors):+.1%}, median {statistics.median(errors):+.1%}")

    limits = {TOTAL: 0.05, TO_START: 0.25}
    return any(abs(simulated["whole"][name] / measured["whole"][name] - 1) > limits[name] for name in limits)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
