"""Prints the tables of docs/accuracy.md that span all sets of measurements.

usage: accuracy_figures.py MEASUREMENTS CAPTURE PTO_ISA [--ablate] [--chip-set KEY=VALUE]...
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy_sets import Capture, Point, Published
from source_figures import attention_rows, gemm_rows
from vendor_figures import LONG_US, vendor_rows

Scorer = Callable[[Sequence[str]], list[Point]]

ABLATIONS = {
    "Cores starting together": ["effects.start_together=false"],
    "Instruction cache": ["effects.instruction_cache=false"],
    "Scalar cache": ["effects.scalar_cache=false"],
    "Overlapping scalar misses": ["effects.miss_overlap=false"],
    "The library's scalar code": ["effects.library_code=false"],
    "HBM's cost for each row": ["effects.hbm_pattern=false"],
    "Latency under load": ["effects.loaded_latency=false"],
    "Scattered rows": ["effects.scattered_rows=false"],
    "Write-back": ["effects.write_back=false"],
    "Latency of signals": ["effects.signals=false"],
    "Queue depths": ["effects.queue_limit=false"],
    "Lines and alignment": ["effects.alignment=false"],
    "A5's vector ports": ["effects.vector_ports=false"],
}


def scorers(measurements: Path, capture: Path, library: Path, scratch: Path) -> dict[str, Scorer]:
    fitted, scored = Published("fit", scratch), Published("score", scratch)
    layer = Capture(capture, measurements, scratch)

    def vendor(options: Sequence[str], source: str) -> list[Point]:
        rows = vendor_rows(measurements, options, source)
        return [Point(r.name, r.measured_us, r.simulated_us, r.interval_us) for r in rows if r.simulated_us]

    return {
        "Fitted cases": lambda options: fitted.run(options)[0],
        "Capture": lambda options: layer.run(options)[0],
        "Scored cases": lambda options: scored.run(options)[0],
        "GEMM source": lambda options: gemm_rows(library, measurements, options),
        "Attention": lambda options: attention_rows(library, measurements, options),
        "Vendor, in models": lambda options: vendor(options, "msopmodeling"),
        "Vendor, in traces": lambda options: vendor(options, "traces"),
    }


def summary(points: Sequence[Point]) -> str:
    errors = [abs(point.error) for point in points]
    inside = [p.interval_us[0] <= p.measured_us <= p.interval_us[1] for p in points if p.interval_us]
    figures = f"{statistics.mean(errors):.1%} | {statistics.median(errors):.1%} | {max(errors):.1%}"
    return f"{len(points)} | {figures} | {sum(inside) if inside else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("measurements", "capture", "library"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--ablate", action="store_true", help="also with each mechanism switched off")
    parser.add_argument("--chip-set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        sets = scorers(arguments.measurements, arguments.capture, arguments.library, Path(folder))

        def score(settings: Sequence[str]) -> dict[str, list[Point]]:
            options = [f"--chip-set={setting}" for setting in [*arguments.chip_set, *settings]]
            return dict(zip(sets, pool.map(lambda run: run(options), sets.values()), strict=True))

        whole = score([])
        long = [point for point in whole["Vendor, in models"] if point.measured_us >= LONG_US]
        print("| Set | Rows | Mean error | Median | Worst | Inside the interval |\n" + "|---" * 6 + "|")
        for name, points in {**whole, f"Vendor, in models, from {LONG_US} us": long}.items():
            print(f"| {name} | {summary(points)} |")
        if not arguments.ablate:
            return
        print(f"\n| Without | {' | '.join(sets)} |\n" + "|---" * (len(sets) + 1) + "|")
        for name, settings in {"Nothing": [], **ABLATIONS}.items():
            results = (score(settings) if settings else whole).values()
            means = [statistics.mean(abs(point.error) for point in points) for points in results]
            print(f"| {name} | {' | '.join(f'{100 * mean:.1f}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    main()
