"""Products of int8, skinny products, and f32 graphs under --dtype."""

import json
import subprocess

import graphs
import numpy as np
import pytest
from conftest import PROGRAM, ROOT
from graphs import BF16, Graph
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(3)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def command(*words):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True)


def report(path, *options):
    done = command("run", path, "--json", "--no-check", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("rows", "is_constant", "kernels"), [(2048, False, 2), (256, True, 1), (256, False, 1)]
)
def test_an_int8_matrix_is_transposed_where_that_pays(tmp_path, rows, is_constant, kernels):
    a, b = RANDOM.integers(-128, 128, (rows, 520), np.int8), RANDOM.integers(-128, 128, (520, 530), np.int8)
    scale = noise(530)
    g = Graph()
    y = g.Mul(g.Cast(g.MatMulInteger(g.input(a), b if is_constant else g.input(b)), to=1), scale)
    (got,) = graphs.results(tmp_path, g.save(tmp_path, y), g.arrays, [y])
    graphs.assert_close(got, np.float32(a.astype(float) @ b) * scale, 0, 0)
    assert len(report(tmp_path / "graph.onnx")["nodes"]) == kernels


def test_a_skinny_product_in_a_stream(tmp_path):
    x, w = np.float16(noise(3, 4096)), np.float16(noise(4096, 4096))
    g = Graph()
    y = g.MatMul(g.input(x), g.input(w))
    path = g.save(tmp_path, y)
    (got,) = graphs.results(tmp_path, path, g.arrays, [y], "--launch", "stream")
    graphs.assert_close(got, np.float16(np.float32(x) @ np.float32(w)), 2e-3, 1e-3)
    chosen = report(path, "--launch", "stream")
    assert chosen["choices"]["k0.l2_bypass"] == "b"
    assert chosen["time_us"] < 1.35 * chosen["bound_us"]
    assert report(path)["choices"]["k0.l2_bypass"] == "off"
    assert report(path, "--launch", "stream", "--chip", "950pr")["choices"]["k0.l2_bypass"] == "off"


def small_model():
    """An embedding, a norm whose squares f16 cannot hold, a cache, masked attention and a convolution."""
    g = Graph()
    x = g.Gather(noise(50, 32) * 1000, g.input(RANDOM.integers(0, 50, (1, 9))))
    x = g.Div(x, g.Sqrt(g.ReduceMean(g.Mul(x, x), np.int64([-1]))))
    keys = g.Concat(g.input(noise(1, 7, 32)), g.MatMul(x, noise(32, 32) / 6), axis=1)
    mask = g.Mul(g.Sub(np.float32(1), g.input(np.float32(np.arange(16) % 3 > 0))), np.finfo(np.float32).min)
    scores = g.Add(g.Mul(g.MatMul(x, g.Transpose(keys, perm=[0, 2, 1])), np.float32(0.1)), mask)
    mixed = g.Add(x, g.MatMul(g.Softmax(scores), keys))
    return g, [g.Relu(g.Conv(mixed, noise(5, 9, 3) / 5, noise(5), pads=[1, 1])), keys]


@pytest.mark.parametrize(("name", "dtype", "error"), [("f16", np.float16, 5e-3), ("bf16", BF16, 4e-2)])
def test_dtype_keeps_the_values(tmp_path, name, dtype, error):
    g, outputs = small_model()
    got = graphs.results(tmp_path, g.save(tmp_path, *outputs), g.arrays, outputs, "--dtype", name)
    for array, wanted in zip(got, ReferenceEvaluator(g.model(*outputs)).run(None, g.arrays), strict=True):
        graphs.assert_close(array, wanted.astype(dtype), error, error)


def test_dtype_takes_the_time_of_a_graph_in_that_type(tmp_path):
    times = []
    for dtype, options in ((np.float32, ["--dtype", "f16"]), (np.float16, [])):
        g = Graph()
        y = g.MatMul(g.input(np.zeros((512, 1024), dtype)), noise(1024, 768).astype(dtype))
        times.append(report(g.save(tmp_path, y), *options)["time_us"])
    assert times[0] == times[1]


def test_a_record_keeps_the_dtype(tmp_path):
    g, outputs = small_model()
    first = command("compile", g.save(tmp_path, *outputs), "--dtype", "bf16", "--record", tmp_path / "r.json")
    assert "bf16" in first.stdout
    assert command("compile", "--from-record", tmp_path / "r.json").stdout == first.stdout


@pytest.mark.parametrize(
    ("path", "dtype", "reason"),
    [
        (graphs.example("add"), "f8", "--dtype must be f16 or bf16"),
        (ROOT / "experiments/kernels/add_manual.pto", "f16", "--dtype is for ONNX graphs"),
    ],
)
def test_dtype_is_refused(path, dtype, reason):
    done = command("compile", path, "--dtype", dtype)
    assert done.returncode == 2
    assert reason in done.stderr


@pytest.mark.parametrize(
    "options", [[], ["--set", "panel_k=512", "--set", "tile_m=64", "--set", "tile_n=64"]]
)
def test_staggered_tiles_sum_all_of_a_ragged_depth(tmp_path, options):
    a, b = np.float16(RANDOM.integers(-2, 3, (520, 2100))), np.float16(RANDOM.integers(-2, 3, (2100, 600)))
    g = Graph()
    y = g.MatMul(g.input(a), g.input(b))
    path = g.save(tmp_path, y)
    (got,) = graphs.results(
        tmp_path, path, g.arrays, [y], "--launch", "stream", "--set", "split_k=1", *options
    )
    graphs.assert_close(got, np.float16(np.float32(a) @ np.float32(b)), 0, 0)
    assert report(path, "--launch", "stream")["choices"]["k0.swizzle"] == "8"


def test_a_factor_that_is_also_a_residual_is_computed_once(tmp_path):
    g = Graph()
    x = g.input(noise(16, 64))
    for _ in range(3):
        x = g.Sub(x, g.ReduceMean(x, np.int64([-1])))
        x = g.Div(x, g.Sqrt(g.ReduceMean(g.Mul(x, x), np.int64([-1]))))
        x = g.Add(x, g.MatMul(x, noise(64, 64)))
    assert len(report(g.save(tmp_path, x), "--launch", "stream")["nodes"]) == 6
