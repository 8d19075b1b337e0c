"""Runs kernels on the interpreter and in PTO's CPU mode, on seeded inputs, and compares what they write.

python tests/cli/cpu_agreement.py FILE_OR_FOLDER... [-- OPTIONS OF ptolab run]

Of a C++ file, the CPU mode runs the file itself, so this tests the lifter too. Without --entry it takes the
first kernel.
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

PROGRAM = Path(os.environ.get("PTOLAB", Path(__file__).resolve().parents[2] / "build" / "ptolab")).resolve()

SOURCE_OPTIONS = ("--chip=", "--dim=", "--entry=", "-I", "-D")

# One unit in the last place of a 16-bit float, and for f32 what another order of a long sum costs.
TOLERANCES = {"f32": 2.0**-16, "f16": 2.0**-10, "bf16": 2.0**-7}


def as_numbers(path: Path, element: str) -> npt.NDArray[Any]:
    array = np.load(path).ravel()
    if element == "bf16" and array.itemsize == 2:
        array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.asarray(array)


def error_of(ours: npt.NDArray[Any], theirs: npt.NDArray[Any]) -> float:
    """The largest difference, as a share of the value plus the root mean square of the values that differ."""
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not differs.any():
        return 0.0
    a, b = ours[differs].astype(np.float64), theirs[differs].astype(np.float64)
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return float("inf")
    return float(np.max(np.abs(a - b) / np.maximum(np.abs(a) + np.sqrt(np.mean(a * a)), 1e-300)))


def verdict(path: Path, options: Sequence[str] = ()) -> tuple[str, str]:
    """One of identical, close, differs, idle (nothing was written) and failed, and the details.

    C++ that the CPU mode cannot compile is `unbuilt`.
    """
    if path.suffix == ".cpp" and not any(word.startswith("--entry") for word in options):
        options = [*options, "--entry=1"]

    def ptolab(*words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([PROGRAM, words[0], path, "--json", *words[1:]], capture_output=True, text=True)

    compiled = ptolab("compile", *[word for word in options if word.startswith(SOURCE_OPTIONS)])
    if compiled.returncode != 0:
        return "failed", compiled.stderr.splitlines()[0]
    written = [
        p for p in json.loads(compiled.stdout)["parameters"] if p["written"] and p["role"] != "workspace"
    ]
    with tempfile.TemporaryDirectory() as folder:
        for device in ("sim", "cpu"):
            saves = [f"--save={p['name']}={folder}/{device}{i}.npy" for i, p in enumerate(written)]
            own = [word for word in options if device == "cpu" or word != "--vendor-auto"]
            done = ptolab("run", "--device", device, "--seed=1", "--no-check", "--json", *saves, *own)
            if done.returncode != 0:
                return "failed", next(line for line in done.stderr.splitlines() if "error" in line)
        report = json.loads(done.stdout)
        if report.get("built") == "emitted":
            return "unbuilt", report["built_because"]
        if not written or (report["tile_ops"] and not report["tile_ops_executed"]):
            return "idle", ""
        errors = {
            p["name"]: error_of(
                *(as_numbers(Path(folder, f"{d}{i}.npy"), p["element"]) for d in ("sim", "cpu"))
            )
            for i, p in enumerate(written)
        }
    if not any(errors.values()):
        return "identical", ""
    close = all(errors[p["name"]] <= TOLERANCES.get(p["element"], 0) for p in written)
    details = ", ".join(f"{p['name']} ({p['element']}) {errors[p['name']]:.1e}" for p in written)
    return "close" if close else "differs", details


def tally(
    words: list[str], verdict: Callable[[Path, Sequence[str]], tuple[str, str]]
) -> collections.Counter[str]:
    """Prints a verdict for each kernel that a command line names. What follows `--` are its options."""
    split = words.index("--") if "--" in words else len(words)
    counts: collections.Counter[str] = collections.Counter()
    for place in map(Path, words[:split]):
        for path in sorted(place.rglob("*.pto")) if place.is_dir() else [place]:
            kind, details = verdict(path, words[split + 1 :])
            counts[kind] += 1
            print(f"{kind:9} {path} {details}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return counts


def main(words: list[str]) -> int:
    counts = tally(words, verdict)
    return 1 if counts["differs"] or counts["failed"] or counts["unbuilt"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
