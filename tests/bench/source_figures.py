"""Scores the timing model on two kernels of pto-isa, run from the C++ that their publisher timed.

usage: source_figures.py PTO_ISA_FOLDER MEASUREMENTS_FOLDER [--only attention|gemm] [--chip-set KEY=VALUE]...

The measurements are flash_attention_pto.csv and gemm_pto_sizes.csv. Their rows are scored, never fitted.
"""

import argparse
import csv
import functools
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from accuracy_sets import Point, ptolab

# The instance that the benchmark's launcher starts without a causal mask, with a block for each 128 queries.
ATTENTION_ENTRY = "runTFA<{head}, 128, 128, 256, 4, 8, false, false, 1>"
QUERIES_PER_BLOCK = 128
# The benchmark launches back to back on the same buffers.
ATTENTION_CONDITIONS = ("--launch", "stream", "--l2", "warm")
# The launcher passes a null profiling buffer, and ptolab takes no pointer to be null.
PROFILING_TEST = "profile_buf != nullptr"

# The launcher's instance is for 6144 cubed. The other sizes keep its tiles and its grid of cores.
GEMM_ENTRY = (
    "GemmPerformance<uint16_t, {cores}, {m}, {k}, {n}, {core_m}, {k}, {core_n}, 128, 64, 256, 1, 4, 4, 1>"
)
GRID_ROWS, GRID_COLUMNS = 4, 6


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def simulate(*words: object) -> tuple[float, Sequence[float] | None]:
    report = ptolab("run", *words, "--no-check")
    return report["time_us"], report.get("interval_us")


def attention_rows(
    library: Path,
    measurements: Path,
    options: Sequence[str] = (),
    conditions: Sequence[str] = ATTENTION_CONDITIONS,
) -> list[Point]:
    """The `jit_*` rows. `options` are further words for `run`, such as ["--chip-set", "KEY=VALUE"]."""
    source = Path(library, "demos/torch_jit/flash_atten/fa_kernel.cpp")
    text = source.read_text()
    if PROFILING_TEST not in text:
        raise RuntimeError(f"{source} is of another version: it lacks '{PROFILING_TEST}'")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, source.name)
        copy.write_text(text.replace(PROFILING_TEST, "false"))

        @functools.cache
        def run(chip: str, queries: int, keys: int, head: int) -> tuple[float, Sequence[float] | None]:
            return simulate(
                copy,
                f"--include={Path(library, 'kernels/manual/common/flash_atten')}",
                f"--entry={ATTENTION_ENTRY.format(head=head)}",
                f"--chip={chip.lower()}",
                f"--blocks={queries // QUERIES_PER_BLOCK}",
                f"--arg=s0={queries}",
                f"--arg=s1={keys}",
                *conditions,
                *options,
            )

        return [
            Point(
                f"attention/{row['series']}/{row['q_len']}x{row['kv_len']}",
                float(row["duration_us"]),
                *run(row["chip"], int(row["q_len"]), int(row["kv_len"]), int(row["head_dim"])),
            )
            for row in read_table(Path(measurements, "flash_attention_pto.csv"))
            if row["series"].startswith("jit_")
        ]


def gemm_rows(library: Path, measurements: Path, options: Sequence[str] = ()) -> list[Point]:
    """Each size as a single launch from an empty L2, since the publisher states no conditions."""
    source = Path(library, "kernels/manual/a2a3/gemm_performance/gemm_performance_kernel.cpp")
    cores = GRID_ROWS * GRID_COLUMNS

    @functools.cache
    def run(m: int, n: int, k: int) -> tuple[float, Sequence[float] | None]:
        core_m, core_n = m // GRID_ROWS, n // GRID_COLUMNS
        if m % (GRID_ROWS * 128) or n % (GRID_COLUMNS * 256) or k % 256:
            raise RuntimeError(f"{m} x {n} x {k} is no whole number of tiles on each of {cores} cores")
        entry = GEMM_ENTRY.format(cores=cores, m=m, n=n, k=k, core_m=core_m, core_n=core_n)
        return simulate(source, f"--entry={entry}", "--chip=910c", f"--blocks={cores}", *options)

    return [
        Point(
            f"gemm/{row['m']}x{row['n']}x{row['k']}",
            float(row["duration_us"]),
            *run(int(row["m"]), int(row["n"]), int(row["k"])),
        )
        for row in read_table(Path(measurements, "gemm_pto_sizes.csv"))
    ]


def mean_error_percent(rows: Sequence[Point]) -> float:
    return statistics.mean(100 * abs(row.error) for row in rows)


def print_rows(rows: Sequence[Point]) -> None:
    print("| Case | Measured, us | Simulated, us | Error | Interval, us |\n|---|---|---|---|---|")
    for row in rows:
        interval = "{:.1f} to {:.1f}".format(*row.interval_us) if row.interval_us else ""
        times = f"{row.measured_us:.1f} | {row.simulated_us:.1f}"
        print(f"| {row.name} | {times} | {row.error:+.1%} | {interval} |")
    worst = max(100 * abs(row.error) for row in rows)
    inside = [row.interval_us[0] <= row.measured_us <= row.interval_us[1] for row in rows if row.interval_us]
    covered = f", {sum(inside)} inside their interval" if inside else ""
    print(f"\n{len(rows)} rows: mean error {mean_error_percent(rows):.1f}%, worst {worst:.1f}%{covered}\n")


def main() -> None:
    sets = {"attention": attention_rows, "gemm": gemm_rows}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path, help="a checkout of hw-native-sys/pto-isa")
    parser.add_argument("measurements", type=Path, help="the folder with the two tables")
    parser.add_argument("--only", choices=sets)
    parser.add_argument("--chip-set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    options = [f"--chip-set={setting}" for setting in arguments.chip_set]
    for name, score in sets.items():
        if arguments.only not in (None, name):
            continue
        try:
            rows = score(arguments.library, arguments.measurements, options)
        except (OSError, RuntimeError) as error:
            sys.exit(f"error: {error}")
        if not rows:
            sys.exit(f"error: the table has no row to score for {name}")
        print_rows(rows)


if __name__ == "__main__":
    main()
