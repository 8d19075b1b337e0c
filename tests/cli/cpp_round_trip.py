"""Emits C++ for kernels, reads it back, and compares its values and its time with those of the kernel itself.

python tests/cli/cpp_round_trip.py FILE_OR_FOLDER... [-- OPTIONS OF ptolab compile, AND --arg=NAME=NUMBER]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from cpu_agreement import PROGRAM, tally

TIME_TOLERANCE = 0.01
FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


class Refused(Exception):
    pass


def ptolab(*words: object) -> Any:
    done = subprocess.run([PROGRAM, *map(str, words), "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(next((line for line in done.stderr.splitlines() if "error" in line), done.stderr))
    return json.loads(done.stdout)


def made_up_arguments(
    kernel: Path, parameters: list[Any], given: list[str], folder: Path
) -> tuple[dict[int, str], int]:
    """By the parameters' places, values with which the kernel does work; and its launch size."""
    tensors = {i: folder / f"input{i}.npy" for i, p in enumerate(parameters) if p["role"] != "scalar"}
    saves = [f"--save={parameters[i]['name']}={path}" for i, path in tensors.items()]
    report = ptolab("run", kernel, "--seed=1", "--no-check", *given, *saves)
    scalars = dict(word.split("=") for word in report["arguments"].split())
    values = {i: scalars[p["name"]] for i, p in enumerate(parameters) if p["name"] in scalars}
    for i, path in tensors.items():
        array = np.load(path, mmap_mode="r+")
        # An output must not start as the right answer.
        if parameters[i]["written"] and array.size:
            number = FLOATS.get(parameters[i]["element"])
            array[...] = np.full(1, 0.5, number).view(array.dtype) if number else np.zeros(1, array.dtype)
        if array.size:
            values[i] = str(path)
    return values, report["blocks"]


def compare(path: Path, options: Sequence[str] = ()) -> tuple[bool, float]:
    """Whether every output has the same bytes, and the C++'s time as a share of the kernel's."""
    given = [word for word in options if word.startswith("--arg=")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernel, emitted = folder / "kernel.pto", folder / "emitted.cpp"
        compiled = ptolab("compile", path, "-o", kernel, *[word for word in options if word not in given])
        ptolab("compile", kernel, "--emit=cpp", "-o", emitted)
        chip = f"--chip={compiled['chip']}"
        # The C++ gets PyPTO's block indices from the launch, and may lead with parameters of the launcher's.
        ours = [p for p in compiled["parameters"] if not p["name"].startswith("__pypto_spmd_")]
        theirs = ptolab("compile", emitted, chip)["parameters"][-len(ours) :]
        values, blocks = made_up_arguments(kernel, ours, given, folder)
        outputs = [i for i, p in enumerate(ours) if p["written"] and i in values]

        def run(file: Path, parameters: list[Any]) -> tuple[float, list[bytes]]:
            words = [f"--arg={parameters[i]['name']}={value}" for i, value in values.items()]
            words += [f"--save={parameters[i]['name']}={folder}/output{i}.npy" for i in outputs]
            report = ptolab("run", file, chip, f"--blocks={blocks}", "--seed=1", "--no-check", *words)
            return report["time_us"], [np.load(folder / f"output{i}.npy").tobytes() for i in outputs]

        (time, saved), (time_back, saved_back) = run(kernel, ours), run(emitted, theirs)
    return saved == saved_back, time_back / time


def verdict(path: Path, options: Sequence[str]) -> tuple[str, str]:
    try:
        same, ratio = compare(path, options)
    except Refused as error:
        return "failed", str(error)
    on_time = abs(ratio - 1) <= TIME_TOLERANCE
    return "differs" if not same else "same" if on_time else "mistimed", f"{ratio:.4f}"


def main(words: list[str]) -> int:
    return 0 if set(tally(words, verdict)) == {"same"} else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
