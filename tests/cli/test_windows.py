"""Convolutions, pools, Pad and Resize, against NumPy and ONNX's reference evaluator."""

import itertools
import json

import graphs
import numpy as np
import pytest
from graphs import Graph
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(18)


def noise(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def taps_of(x, kernel, fill, strides=None, dilations=None, pads=None):
    """For each tap of the window, its place and what it sees of x."""
    count = len(kernel)
    strides, dilations, pads = strides or [1] * count, dilations or [1] * count, pads or [0] * 2 * count
    widths = [(0, 0), (0, 0), *zip(pads[:count], pads[count:], strict=True)]
    x = np.pad(x.astype(float), widths, constant_values=fill)
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, kernel, dilations, strides, x.shape[2:], strict=True)
        yield tap, x[(..., *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, d, s, n in axes))]


def convolved(x, w, group=1, **window):
    y = 0
    for tap, seen in taps_of(x, w.shape[2:], 0, **window):
        weights = w[(..., *tap)].astype(float).reshape(group, -1, w.shape[1])
        part = np.einsum("ngc...,gmc->ngm...", seen.reshape(len(x), group, -1, *seen.shape[2:]), weights)
        y = y + part.reshape(len(x), len(w), *seen.shape[2:])
    return y


def result(folder, graph, output, *options):
    return graphs.results(folder, graph.save(folder, output), graph.arrays, [output], *options)[0]


CONVOLUTIONS = {
    "same": ((2, 24, 13, 11), (40, 24, 3, 3), {"pads": [1, 1, 1, 1]}),
    "stem": ((1, 3, 33, 30), (16, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    "dilated": ((1, 5, 12, 17), (7, 5, 2, 3), {"dilations": [3, 2], "strides": [1, 3], "pads": [0, 2, 1, 0]}),
    "grouped": ((2, 12, 9, 9), (9, 4, 3, 3), {"group": 3, "pads": [1, 0, 1, 0]}),
    "multiplier": ((1, 4, 8, 8), (8, 1, 3, 3), {"group": 4, "dilations": [2, 2]}),
    "depthwise": ((2, 20, 9, 10), (20, 1, 5, 5), {"group": 20, "strides": [2, 2], "pads": [2, 2, 2, 2]}),
    "depthwise_wide": ((1, 3, 6, 40), (3, 1, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}),
    "depthwise_long": ((1, 6, 90), (6, 1, 70), {"group": 6}),
    "pointwise": ((2, 18, 5, 7), (12, 6, 1, 1), {"group": 3}),
    "shortcut": ((2, 18, 9, 9), (20, 18, 1, 1), {"strides": [2, 2]}),
    "patches": ((2, 3, 29, 42), (20, 3, 14, 14), {"strides": [14, 14]}),
    "one_column": ((3, 4, 9, 3), (5, 4, 3, 3), {}),
    "one_pixel": ((1, 4, 3, 3), (5, 4, 3, 3), {}),
    "speech": ((1, 10, 301), (24, 10, 3), {"strides": [2], "pads": [1, 1]}),
    "waveform": ((2, 1, 400), (8, 1, 10), {"strides": [5]}),
    "volume": ((1, 4, 5, 6, 7), (6, 4, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_convolution(tmp_path, name, dtype):
    """The filters are constants in f32, and an input in f16."""
    image, filters, attributes = CONVOLUTIONS[name]
    x, w, bias = noise(*image, dtype=dtype), noise(*filters, dtype=dtype), noise(filters[0], dtype=dtype)
    g = Graph()
    y = g.Relu(g.Conv(g.input(x), w if dtype == np.float32 else g.input(w), bias, **attributes))
    wanted = np.maximum(convolved(x, w, **attributes) + bias.reshape(-1, *[1] * (x.ndim - 2)), 0)
    graphs.assert_close(
        result(tmp_path, g, y), wanted.astype(dtype), 2e-3 if dtype == np.float16 else 1e-5, 1e-4
    )


@pytest.mark.parametrize(
    "options",
    [
        "--set tile_m=16 --set panel_k=32 --set tile_k=16",
        "--set tile_m=48 --set panel_k=48 --set tile_k=32 --set split_k=4",
        "--set split_k=7 --set panel_k=128",
        "--chip 950pr",
        "--greedy",
    ],
)
def test_any_schedule_convolves_a_symbolic_batch(tmp_path, options):
    x, w = noise(3, 24, 7, 10), noise(20, 24, 3, 3)
    g = Graph()
    y = g.Conv(g.input(x, ["batch", 24, "height", "width"]), w, pads=[1, 1, 1, 1])
    wanted = convolved(x, w, pads=[1, 1, 1, 1]).astype(np.float32)
    graphs.assert_close(result(tmp_path, g, y, *options.split()), wanted, 1e-5, 1e-4)


def test_no_unfolded_matrix_lies_in_memory(tmp_path):
    x = noise(1, 32, 40, 40)
    g = Graph()
    y = g.Conv(g.input(x), noise(32, 32, 5, 5), pads=[2, 2, 2, 2])
    done, _ = graphs.run(tmp_path, g.save(tmp_path, y), {}, [], "--json", "--set", "split_k=1")
    assert json.loads(done.stdout)["workspace_bytes"] < 3 * x.nbytes


@pytest.mark.parametrize(
    ("shape", "kernel", "window"),
    [
        ((2, 20, 15, 14), [3, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((1, 2, 9, 50), [5, 5], {"dilations": [1, 2], "pads": [2, 0, 1, 3]}),
        ((1, 9, 20, 20), [9, 9], {"strides": [4, 4], "pads": [1, 1, 0, 0]}),
    ],
)
def test_pools(tmp_path, shape, kernel, window):
    x = noise(*shape) - 3
    g = Graph()
    outputs = [pool(g.input(x), kernel_shape=kernel, **window) for pool in (g.MaxPool, g.AveragePool)]
    got = graphs.results(tmp_path, g.save(tmp_path, *outputs), g.arrays, outputs)
    seen = [part for _, part in taps_of(x, kernel, np.nan, **window)]
    graphs.assert_close(got[0], np.nanmax(seen, 0).astype(np.float32), 0, 0)
    graphs.assert_close(got[1], np.nanmean(seen, 0).astype(np.float32), 1e-5, 0)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_beyond_the_length_and_crop(tmp_path, mode):
    x = noise(4, 3, 5)
    g = Graph()
    y = g.Pad(g.input(x), np.int64([-1, 7, 2, 0, 1, 11]), mode=mode)
    graphs.assert_close(result(tmp_path, g, y), np.pad(x[1:], [(0, 0), (7, 1), (2, 11)], mode), 0, 0)


def test_a_large_pad_fills_its_borders(tmp_path):
    x = RANDOM.integers(-99, 99, (62, 63, 1024), np.int8)
    g = Graph()
    y = g.Pad(g.input(x), np.int64([1, 2, 0, 3, 0, 0]), np.int8(7))
    graphs.assert_close(result(tmp_path, g, y), np.pad(x, [(1, 3), (2, 0), (0, 0)], constant_values=7), 0, 0)


@pytest.mark.parametrize(
    ("sizes", "attributes"),
    [
        (
            [14, 18],
            {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        ),
        ([10, 4], {"mode": "linear", "coordinate_transformation_mode": "align_corners"}),
        ([4, 4], {"mode": "cubic"}),
        ([2, 3], {"mode": "cubic", "antialias": 1}),
    ],
)
def test_resize(tmp_path, sizes, attributes):
    g = Graph()
    y = g.Resize(g.input(noise(2, 3, 7, 9)), "", "", np.int64([2, 3, *sizes]), **attributes)
    (wanted,) = ReferenceEvaluator(g.model(y)).run(None, g.arrays)
    graphs.assert_close(result(tmp_path, g, y), wanted, 1e-5, 1e-5)


def test_nearest_keeps_an_infinity_to_itself(tmp_path):
    x = noise(1, 2, 3, 4)
    x[0, 1, 1, 2] = np.inf
    g = Graph(opset=10)
    y = g.Resize(g.input(x), np.float32([1, 1, 2, 3]))
    graphs.assert_close(result(tmp_path, g, y), x.repeat(2, 2).repeat(3, 3), 0, 0)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g, x: g.Conv(x, noise(4, 3, 3, 3)), "its image has 4 channels"),
        (lambda g, x: g.Conv(x, noise(3, 2, 3, 3), group=2), "do not divide into 2 groups"),
        (lambda g, x: g.Conv(x, noise(4, 4, 9, 3)), "its window spans 9 places"),
        (lambda g, x: g.Conv(x, noise(4, 4, 3, 3), strides=[0, 1]), "its strides must be from 1"),
        (lambda g, x: g.Conv(x, noise(4, 4, 3, 3), noise(5)), "its bias must be [4]"),
        (lambda g, x: g.MaxPool(x, kernel_shape=[2]), "must hold 2 numbers"),
        (lambda g, x: g.Pad(x, np.int64([0, 0, -5, 0, 0, 0, -5, 0])), "take more from axis 2"),
        (lambda g, x: g.Resize(x, "", np.float32([1, 1, 1e30, 1])), "it would give axis 2 the length"),
        (lambda g, x: g.Resize(x, "", g.input(np.float32([1, 1, 2, 2]))), "known at compile time"),
    ],
)
def test_refusals(tmp_path, build, reason):
    g = Graph()
    y = build(g, g.input(noise(1, 4, 8, 8)))
    done, _ = graphs.run(tmp_path, g.save(tmp_path, y), g.arrays, [y])
    assert done.returncode == 2
    assert reason in done.stderr


@pytest.mark.parametrize("name", ["same", "stem", "grouped", "depthwise", "pointwise", "patches"])
@pytest.mark.parametrize("weights", [np.int8, np.uint8])
def test_integer_convolution(tmp_path, name, weights):
    image, filters, attributes = CONVOLUTIONS[name]
    x, w = RANDOM.integers(0, 256, image, np.uint8), RANDOM.integers(0, 256, filters).astype(weights)
    zeros = RANDOM.integers(0, 256 if weights == np.uint8 else 1, filters[0]).astype(weights)
    g = Graph()
    y = g.ConvInteger(g.input(x), w, g.input(np.uint8(77)), zeros, **attributes)
    wanted = convolved(x - 77.0, w - zeros.reshape(-1, 1, 1, 1).astype(float), **attributes)
    graphs.assert_close(result(tmp_path, g, y), wanted.astype(np.int32), 0, 0)


def test_a_resized_constant_needs_no_kernel(tmp_path):
    g = Graph()
    table = g.Resize(noise(1, 6, 9, 9), "", "", np.int64([1, 6, 8, 8]), mode="cubic")
    y = g.Add(g.input(noise(1, 6, 8, 8)), table)
    (wanted,) = ReferenceEvaluator(g.model(y)).run(None, g.arrays)
    graphs.assert_close(result(tmp_path, g, y), wanted, 1e-5, 1e-5)
    done, _ = graphs.run(tmp_path, g.save(tmp_path, y), {}, [], "--json")
    assert len(json.loads(done.stdout)["nodes"]) == 1
