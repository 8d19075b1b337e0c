"""What a model of many like layers costs to compile and run, and how it is reported."""

import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from graphs import Graph, assert_close, results, softmax


def layers(folder, count, width=64, rows=16):
    """The file, its input and output, and NumPy's value of that. Each layer is two kernels."""
    g, rng = Graph(18), np.random.default_rng(1)
    wanted = rng.standard_normal((rows, width), np.float32)
    x = g.input(wanted)
    for layer in range(count):
        weights = rng.standard_normal((width, width), np.float32)
        # Along the rows, two layers would be an attention.
        x = g.Softmax(g.MatMul(x, weights), axis=0)
        g.nodes[-2].name, g.nodes[-1].name = f"/layers.{layer}/MatMul", f"/layers.{layer}/Softmax"
        wanted = softmax(wanted @ weights, 0)
    return g.save(folder, x), g.arrays, x, wanted


@pytest.mark.parametrize("launch", ["single", "stream"])
def test_the_time_leads_and_like_layers_share_a_row(ptolab, launch):
    path, *_ = layers(ptolab.folder, 12)
    report = ptolab.json("run", path, "--launch", launch)
    lines = ptolab("run", path, "--launch", launch).stdout.splitlines()
    assert lines[0].startswith(f"{report['time_us']:.3f} us simulated")
    assert lines[2].startswith(f"bound: {report['bound_us']:.3f} us")
    rows = [line.split() for line in lines if re.search(r"  k\d+: ", line)]
    assert sorted(row[3:] for row in rows) == [
        ["12", "k0:", "/layers.0/MatMul"],
        ["12", "k1:", "/layers.0/Softmax"],
    ]
    sums = [sum(kernel["time_us"] for kernel in report["nodes"][first::2]) for first in (0, 1)]
    assert [float(row[0]) for row in rows] == pytest.approx(sorted(sums, reverse=True), abs=0.006)
    assert not any("sync=" in line or "k3" in line and ".cores" in line for line in lines)
    assert len(report["nodes"]) == 24


def test_the_cheapest_kernels_are_summed_up(ptolab):
    g = Graph(18)
    outputs = [g.Exp(g.input(np.zeros(1000 * size, np.float32))) for size in range(1, 16)]
    text = ptolab("run", g.save(ptolab.folder, *outputs), "--launch", "stream").stdout
    assert len(re.findall(r"  k\d+: ", text)) == 12
    assert re.search(r" 3  the others, which --json lists", text)


def test_equal_kernels_are_compiled_once_and_keep_their_own_tensors(ptolab):
    path, arrays, output, wanted = layers(ptolab.folder, 8)
    code = ptolab("compile", path, "--cache", "cache").stdout
    # The first and the last layer have their arguments in other orders.
    assert len(list((ptolab.folder / "cache").iterdir())) <= 4
    assert len(set(re.findall(r"func\.func @(test_k\d+)\(", code))) == 16
    assert ptolab("compile", path, "--cache", "cache").stdout == code
    assert_close(results(ptolab.folder, path, arrays, [output])[0], wanted, 1e-3, 1e-6)


def test_equal_kernels_are_tuned_as_one(ptolab):
    path, *_ = layers(ptolab.folder, 3)
    for candidate in ptolab.json("tune", path, "--budget", 6, "--launch", "stream")["candidates"]:
        knobs = candidate["settings"]
        for name in (name[3:] for name in knobs if name.startswith("k0.")):
            assert knobs[f"k0.{name}"] == knobs[f"k2.{name}"] == knobs[f"k4.{name}"]


@pytest.mark.parametrize("external", [False, True])
def test_a_timed_run_holds_the_weights_once(tmp_path, external):
    def peak_bytes(width):
        path, *_ = layers(tmp_path, 16, width, 1)
        if external:
            onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{width}.data")
        # A small parent keeps the pages of this process out of the count.
        script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[1:])"
        command = [sys.executable, "-S", "-c", script, PROGRAM, "run", path, "--launch", "stream"]
        last = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
        assert last.startswith("(0, ")
        return 1024 * int(re.search(r"ru_maxrss=(\d+)", last)[1])

    assert peak_bytes(1024) - peak_bytes(64) < 1.4 * 16 * 1024 * 1024 * 4
