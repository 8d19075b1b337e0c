"""Fits a shipped chip to the fitted cases of `validate` and to the Qwen3 capture together.

usage: fit_chip.py CHIP [--capture FOLDER --measurements FOLDER] [--hold-out] [--steps N]

The unknowns are the parameters whose source is "calibrate" or "joint fit", but for those of arithmetic. It
prints their new values. With --hold-out every third family of the capture's kernels is left out of the fit,
and scored. The "joint fit" values then start from half their size, so that they have to be found again.
"""

import argparse
import math
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from accuracy_sets import Capture, Point, Published, ptolab
from numpy.typing import NDArray

Vector = NDArray[np.float64]

# `calibrate` fits these to loops of single instructions, which show them directly.
ON_CHIP = ("cube.", "vector.", "scalar.float", "scalar.access", "dma.move")
LIMITS = {
    "memory.l2_usable_share": (0.1, 1),
    "dma.l1_conflict_share": (1e-3, 0.95),
    "scalar.outstanding_misses": (1.1, 64),
}
PIPE_WEIGHT = 0.3
LAYER_WEIGHT = 2.0
# The vendor's tables of single transfers disagree with each other and with whole kernels.
TABLE_WEIGHT = 0.3
# Doubling a parameter has to gain as much as an error of 2% on one case.
PULL = 0.03
# Beyond this, an error counts by its size and not by its square.
OUTLIER = 0.08
# A schedule jumps about under smaller changes.
PROBE = 0.08


def family_of(kernel: Point) -> str:
    return kernel.name.rstrip("0123456789").rstrip("_")


def held_out(kernels: Sequence[Point]) -> list[Point]:
    families = sorted({family_of(kernel) for kernel in kernels})[1::3]
    return [kernel for kernel in kernels if family_of(kernel) in families]


def residual(point: Point, weight: float) -> float:
    return weight * math.log(max(point.simulated_us, 1e-9) / point.measured_us)


def case_residuals(tasks: Sequence[Point], pipes: Sequence[Point]) -> list[float]:
    # The profiler's scalar time is that of the publishers' own code, which our cases do not have.
    return [residual(task, TABLE_WEIGHT if task.name.startswith("single/") else 1) for task in tasks] + [
        residual(pipe, PIPE_WEIGHT) for pipe in pipes if not pipe.name.endswith("_s")
    ]


def kernel_residuals(kernels: Sequence[Point]) -> list[float]:
    copies = Counter(map(family_of, kernels))
    return [residual(kernel, copies[family_of(kernel)] ** -0.25) for kernel in kernels]


def loss(residuals: Vector, unknowns: Vector) -> float:
    size = np.abs(residuals)
    huber = np.where(size < OUTLIER, size**2, 2 * OUTLIER * size - OUTLIER**2)
    return float(huber.sum() + ((PULL * unknowns) ** 2).sum())


def minimise(residuals_at: Callable[[Vector], Vector], bounds: Sequence[Vector], steps: int) -> Vector:
    """Levenberg-Marquardt from 0. Each matrix of slopes serves for as long as it brings a gain."""
    unknowns, unit = np.zeros(len(bounds[0])), np.eye(len(bounds[0]))
    residuals = residuals_at(unknowns)
    for _ in range(steps):
        with ThreadPoolExecutor(2) as pool:
            probes = np.array(list(pool.map(residuals_at, unknowns - PROBE * unit)))
        slopes = (residuals - probes).T / PROBE
        damping = 0.003
        while damping < 1:
            weighted = slopes.T * np.minimum(1, OUTLIER / np.maximum(np.abs(residuals), 1e-9))
            curvature = weighted @ slopes + (PULL**2 + damping) * unit
            move = np.linalg.solve(curvature, -weighted @ residuals - PULL**2 * unknowns)
            trial = np.clip(unknowns + np.clip(move, -0.5, 0.5), bounds[0], bounds[1])
            outcome = residuals_at(trial)
            gain = 1 - loss(outcome, trial) / loss(residuals, unknowns)
            if gain > 0:
                unknowns, residuals = trial, outcome
            if gain < 0.01:
                damping *= 6
        print(f"# loss {loss(residuals, unknowns):.4f}", flush=True)
    return unknowns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chip")
    parser.add_argument("--capture", type=Path)
    parser.add_argument("--measurements", type=Path)
    parser.add_argument("--hold-out", action="store_true")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--chip-set", action="append", default=[], metavar="KEY=VALUE", help="where to start")
    arguments = parser.parse_args()
    given = [f"--chip-set={setting}" for setting in arguments.chip_set]
    shipped = ptolab("chips", "--chip", arguments.chip)["parameters"]
    keys = [key for key, row in shipped.items() if row["source"] in ("calibrate", "joint fit")]
    keys = [key for key in keys if not key.startswith(ON_CHIP)]
    begun = ptolab("chips", "--chip", arguments.chip, *given)["parameters"]
    first = np.array([begun[key]["value"] for key in keys])
    if arguments.hold_out:
        first *= [0.5 if shipped[key]["source"] == "joint fit" else 1 for key in keys]
    bounds = list(np.log(np.array([LIMITS.get(key, (1e-3, math.inf)) for key in keys]).T / first))

    def settings(unknowns: Vector) -> list[str]:
        return [f"{key}={value:.4g}" for key, value in zip(keys, first * np.exp(unknowns), strict=True)]

    def options(unknowns: Vector) -> list[str]:
        fixed = [word for word in given if word.split("=")[1] not in keys]
        return fixed + [f"--chip-set={setting}" for setting in settings(unknowns)]

    with tempfile.TemporaryDirectory() as folder:
        cases = Published("fit", Path(folder))
        capture = arguments.capture and Capture(arguments.capture, arguments.measurements, Path(folder))

        def residuals_at(unknowns: Vector) -> Vector:
            residuals = case_residuals(*cases.run(["--chip", arguments.chip, *options(unknowns)]))
            if capture:
                kernels, layer = capture.run(options(unknowns))
                left_out = held_out(kernels) if arguments.hold_out else []
                residuals += kernel_residuals([kernel for kernel in kernels if kernel not in left_out])
                residuals += [] if left_out else [residual(layer, LAYER_WEIGHT)]
            return np.array(residuals)

        unknowns = minimise(residuals_at, bounds, arguments.steps)
        print(*settings(unknowns), sep="\n")
        if capture and arguments.hold_out:
            errors = [abs(kernel.error) for kernel in held_out(capture.run(options(unknowns))[0])]
            print(
                f"# {len(errors)} held out: median {statistics.median(errors):.1%}, worst {max(errors):.1%}"
            )


if __name__ == "__main__":
    main()
