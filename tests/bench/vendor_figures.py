"""Holds ptolab's default kernels, simulated, against published times of the vendor's operators.

usage: vendor_figures.py FOLDER [--only SET]... [--chip-set KEY=VALUE]...

FOLDER has vendor_ops_msopmodeling.csv, vendor_ops_from_traces.csv and cann_bench.csv. Their rows are written
as a profiler's table and go through `profile --simulate --launch stream`. The vendor's tilings are unknown,
so an error is partly the model's and partly the difference between two kernels.
"""

import argparse
import csv
import json
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from accuracy_sets import ptolab

LONG_US = 20
HEADINGS = ["Op Name", "OP Type", "Task Duration(us)", "Input Shapes", "Input Data Types", "Input Formats"]
HEADINGS += ["Output Shapes", "Output Data Types"]
CHIPS = {
    "910B1": ("--chip", "910b1"),
    "910B2": ("--chip", "910b2"),
    "910B3": ("--chip", "910b3"),
    "910B4-1": ("--chip", "910b3", "--chip-set", "clock_mhz=1650"),
}
NOTES = {
    "msopmodeling": "Its 910B4-1 has 20 cube and 40 vector cores at 1650 MHz and 192 MiB of L2. It is "
    "simulated with the 910B3's HBM, which its large rows evidently have; the source does not say so.",
    "traces": "Only the rows whose chip is named.",
    "cann_bench": "Under --l2 cold, since the source's evaluator clears L2 before each trial.",
}
Shapes = Sequence[Sequence[int] | None]


@dataclass(frozen=True)
class Row:
    chip: str
    type: str
    shapes: str
    dtypes: str
    output_shapes: str
    output_dtypes: str
    measured_us: float
    formats: str = ""
    l2: str = "dirty"
    tilesim_us: float | None = None
    #: None if it does not compile, and then `not_simulated` says why.
    simulated_us: float | None = None
    bound_us: float | None = None
    interval_us: tuple[float, float] | None = None
    not_simulated: str = ""

    @property
    def name(self) -> str:
        return f"{self.chip} {self.type} {self.shapes} {self.dtypes.split(';')[0]}"


def listed(shapes: Shapes) -> str:
    return ";".join(",".join(map(str, shape or [])) for shape in shapes)


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def msopmodeling(folder: Path) -> Iterator[Row]:
    for row in table(folder / "vendor_ops_msopmodeling.csv"):
        shapes, types = json.loads(row["inputs"]), row["input_types"].split()
        # The source drops a scalar operand, which the profiler lists without a shape.
        if row["op"] in ("Add", "Mul") and len(shapes) == 1:
            shapes, types = [*shapes, []], types * 2
        blocked = row["op"] == "QuantBatchMatmulV3"
        yield Row(
            row["chip"],
            "Cast" if row["op"] == "DtypeCast" else row["op"],
            listed(shapes),
            ";".join(types),
            listed(json.loads(row["outputs"])),
            ";".join(row["output_types"].split()),
            float(row["median_us"]),
            ";".join("FRACTAL_NZ" if blocked and at == 1 else "ND" for at in range(len(shapes))),
            tilesim_us=float(row["tilesim_us"]) if row["tilesim_us"] else None,
        )


def traces(folder: Path) -> Iterator[Row]:
    for row in table(folder / "vendor_ops_from_traces.csv"):
        if row["chip"] in CHIPS:
            operands = (row[f"{side}_{key}"] for side in ("input", "output") for key in ("shapes", "dtypes"))
            shapes, dtypes, output_shapes, output_dtypes = operands
            time_us = float(row["task_duration_median_us"])
            yield Row(row["chip"], row["op_type"], shapes, dtypes, output_shapes, output_dtypes, time_us)


def cann_bench(folder: Path) -> Iterator[Row]:
    """Without the cases whose attributes a profiler does not show, and `profile` would assume wrongly."""
    for row in table(folder / "cann_bench.csv"):
        shapes, types, attributes = (json.loads(row[key]) for key in ("shapes", "dtypes", "attributes"))
        kernel, first = row["vendor_kernel"], shapes[0]
        if row["op"].startswith("foreach") or attributes.get("dim", -1) not in (-1, len(first) - 1):
            continue
        output = [first[axis] for axis in attributes.get("perm", [])]
        if "output_size" in attributes:
            output = first[:2] + attributes["output_size"]
        if "perm" in attributes and len(first) > 2 and len(set(first)) < len(first) and output != first:
            continue
        dtypes = ";".join(name or "undefined" for name in types)
        output_dtype = attributes.get("output_dtype", "")
        time_us = float(row["measured_us"])
        yield Row("910B2", kernel, listed(shapes), dtypes, listed([output]), output_dtype, time_us, l2="cold")


SETS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "msopmodeling": msopmodeling,
    "traces": traces,
    "cann_bench": cann_bench,
}


def simulated(rows: Sequence[Row], options: Sequence[str]) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "op_summary.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(HEADINGS)
            for row in rows:
                inputs = [f'"{row.shapes}"', row.dtypes, row.formats]
                outputs = [f'"{row.output_shapes}"', row.output_dtypes]
                writer.writerow([row.type, row.type, row.measured_us, *inputs, *outputs])
        records = ptolab("profile", path, "--simulate", "--timeout=300", *options)["records"]
    for row, record in zip(rows, records, strict=True):
        reason = record.get("not_simulated", "")
        yield replace(
            row,
            simulated_us=record.get("simulated_us"),
            bound_us=record.get("bound_us"),
            interval_us=None if reason else (record["simulated_low_us"], record["simulated_high_us"]),
            not_simulated=reason,
        )


def vendor_rows(
    folder: str | Path,
    options: Sequence[str] = (),
    source: str = "msopmodeling",
    keep: Callable[[Row], bool] = lambda _: True,
) -> list[Row]:
    """The rows of one of SETS that `keep` takes, simulated. `options` are words such as --chip-set."""
    rows = [row for row in SETS[source](Path(folder)) if keep(row)]
    results: list[Row] = []
    for chip, l2 in dict.fromkeys((row.chip, row.l2) for row in rows):
        alike = [row for row in rows if (row.chip, row.l2) == (chip, l2)]
        results += simulated(alike, [*CHIPS[chip], "--launch=stream", f"--l2={l2}", *options])
    return results


def median_error(pairs: Iterable[tuple[float | None, float]]) -> str:
    errors = [abs(guess / truth - 1) for guess, truth in pairs if guess is not None]
    return f"{100 * statistics.median(errors):5.1f}% of {len(errors):3}" if errors else "none"


def report(source: str, rows: Sequence[Row]) -> None:
    def error(guess: float | None, row: Row) -> str:
        return "" if guess is None else f"{100 * (guess / row.measured_us - 1):+.0f}%"

    print(f"{source}. {NOTES[source]}\n  measured  simulated     bound   error tilesim")
    built = [row for row in rows if row.simulated_us is not None]
    for row in built:
        times = f"{row.measured_us:10.2f} {row.simulated_us:10.2f} {row.bound_us:9.2f}"
        print(f"{times} {error(row.simulated_us, row):>7} {error(row.tilesim_us, row):>7}  {row.name}")
    reasons = [f"{row.type}: {row.not_simulated}" for row in rows if row.simulated_us is None]
    for reason in dict.fromkeys(reasons):
        print(f"not simulated, {reasons.count(reason)} row(s): {reason}")
    long = [row for row in built if row.measured_us >= LONG_US]
    for title, part in [("all that compile", built), (f"{LONG_US} us or more", long)]:
        ours = median_error((row.simulated_us, row.measured_us) for row in part)
        theirs = median_error((row.tilesim_us, row.measured_us) for row in part)
        print(f"median error, {title + ':':17} {ours}; tilesim {theirs}")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=list(SETS))
    parser.add_argument("--chip-set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    options = [f"--chip-set={setting}" for setting in arguments.chip_set]
    for source in arguments.only or SETS:
        report(source, vendor_rows(arguments.folder, options, source))


if __name__ == "__main__":
    main()
