"""The sets of measured times that the fit and the figures of accuracy share."""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PTOLAB", ROOT / "build" / "ptolab"))


class Point(NamedTuple):
    name: str
    measured_us: float
    simulated_us: float
    interval_us: Sequence[float] | None = None

    @property
    def error(self) -> float:
        return self.simulated_us / self.measured_us - 1


def ptolab(*words: object) -> Any:
    command = [str(word) for word in (PROGRAM, *words, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


class Published:
    """The cases of `validate` that have one role."""

    def __init__(self, role: str, scratch: Path) -> None:
        self.table = scratch / f"{role}.csv"
        with (ROOT / "experiments/validate/published.csv").open(newline="") as source:
            rows = [row for row in csv.DictReader(source) if row["role"] == role]
        with self.table.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def run(self, options: Sequence[str]) -> tuple[list[Point], list[Point]]:
        """The tasks' times, and the pipes' as "case pipe"."""
        report = ptolab("validate", "--measurements", self.table, "--no-baselines", *options)
        tasks, pipes = [], []
        for case in report["cases"]:
            name, measured, simulated = case["name"], case["measured"], case["simulated"]["detailed"]
            tasks.append(Point(name, measured["time_us"], simulated["time_us"], simulated["interval_us"]))
            for pipe, time in measured["pipes_us"].items():
                pipes.append(Point(f"{name} {pipe}", time, simulated["pipes_us"][pipe]))
        return tasks, pipes


class Capture:
    """The decode layer, with its true arguments and the flags that the device ran."""

    def __init__(self, capture: Path, measurements: Path, scratch: Path) -> None:
        self.records = capture / "dfx_outputs"
        self.kernels = scratch / "kernels"
        self.arguments = measurements / "qwen3_decode" / "qwen3_decode_args.json"
        add_flags = self.arguments.with_name("add_flags.py")
        subprocess.run([sys.executable, add_flags, capture / "ptoas", self.kernels], check=True)

    def run(self, options: Sequence[str]) -> tuple[list[Point], Point]:
        """Each kernel's mean time on a core, and the layer's time."""
        words = ["--measured", self.records, "--kernels", self.kernels, "--args", self.arguments]
        report = ptolab("replay", self.records, *words, "--no-check", *options)
        kernels = [Point(row["name"], row["measured_us"], row["time_us"]) for row in report["kernels"]]
        return kernels, Point("layer", report["measured"]["time_us"], report["time_us"])
