"""What ONNX's node tests leave open: accuracy, ties, long and symbolic axes, folding, and bad nodes."""

import os
import re
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM
from graphs import Graph, assert_close, results, run
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

F32 = np.float32
CHIPS = ["910b2", "950pr"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=F32)


def computed(folder, graph, *outputs, chip="910b2"):
    return results(folder, graph.save(folder, *outputs), graph.arrays, outputs, "--chip", chip)


def with_outputs(graph, count):
    """Gives the last node that many outputs."""
    node = graph.nodes[-1]
    node.output.extend(f"{node.output[0]}_{i}" for i in range(1, count))
    return list(node.output)


def hold_to_reference(folder, graph, *outputs, chip="910b2", rtol=1e-5, atol=1e-5):
    wanted = ReferenceEvaluator(graph.model(*outputs)).run(None, graph.arrays)
    for got, expected in zip(computed(folder, graph, *outputs, chip=chip), wanted, strict=True):
        assert_close(got, expected, rtol, atol)


def dump(folder, graph, stage, *outputs):
    command = [PROGRAM, "compile", graph.save(folder, *outputs), "--dump", stage]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_sines_keep_their_accuracy_at_large_angles(tmp_path):
    angles = np.concatenate(
        [noise(2000) * 4, np.geomspace(1e-20, 1e7, 4000), -np.geomspace(1, 1e7, 4000)]
    ).astype(F32)
    graph = Graph()
    x = graph.input(angles)
    sine, cosine = computed(tmp_path, graph, graph.Sin(x), graph.Cos(x))
    assert np.abs(sine - np.sin(angles.astype(float))).max() < 3e-7
    assert np.abs(cosine - np.cos(angles.astype(float))).max() < 3e-7


def test_activations_are_accurate_in_their_tails(tmp_path):
    x = np.concatenate([sign * np.geomspace(1e-12, 80, 500) for sign in (1, -1)]).astype(F32).astype(float)
    softplus = np.logaddexp(0, x)
    graph = Graph(24)
    given = graph.input(x.astype(F32))
    wanted = {
        graph.Softplus(given): softplus,
        graph.Mish(given): x * np.tanh(softplus),
        graph.Elu(given, alpha=0.5): np.where(x > 0, x, 0.5 * np.expm1(x)),
        graph.Celu(given, alpha=2.0): np.where(x > 0, x, 2 * np.expm1(x / 2)),
        graph.Swish(given, alpha=0.5): x / (1 + np.exp(-0.5 * x)),
        graph.LpNormalization(given, p=1): x / np.abs(x).sum(),
        graph.LpNormalization(given): x / np.linalg.norm(x),
    }
    for got, expected in zip(computed(tmp_path, graph, *wanted), wanted.values(), strict=True):
        assert_close(got, expected.astype(F32), 2e-6, 0)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("shape", "axis", "k", "dtype"),
    [
        ((3, 500), 1, 5, F32),
        ((70, 9), 0, 40, np.float16),
        ((5, 8), 1, 2, np.int64),
        ((3, 90), 1, 4, np.int32),
        ((1009, 64), 1, 8, F32),
        ((2, 9001), 1, 700, F32),
        ((2, 200, 3), 1, 3, np.int8),
    ],
)
def test_searches_break_ties_by_place(tmp_path, chip, shape, axis, k, dtype):
    x = np.random.default_rng(1).integers(-20, 20, shape).astype(dtype)
    graph = Graph()
    given = graph.input(x)
    last = shape[axis] - 1 - np.flip(x, axis).argmin(axis)
    wanted = {
        graph.ArgMax(given, axis=axis, keepdims=0): x.argmax(axis),
        graph.ArgMin(given, axis=axis, keepdims=0, select_last_index=1): last,
    }
    for largest in (0, 1):
        graph.TopK(given, [k], axis=axis, largest=largest)
        order = np.argsort(-x if largest else x, axis, kind="stable").take(range(k), axis)
        wanted |= zip(with_outputs(graph, 2), [np.take_along_axis(x, order, axis), order], strict=True)
    for got, expected in zip(computed(tmp_path, graph, *wanted, chip=chip), wanted.values(), strict=True):
        assert_close(got, expected, 0, 0)


@pytest.mark.parametrize("length", [300, "length"])
def test_top_k_of_masked_scores_takes_each_place_once(tmp_path, length):
    x = np.full((2, 300), -np.inf, F32)
    x[0, 7], x[0, 200] = 1, np.nan
    graph = Graph()
    graph.TopK(graph.input(x, ["rows", length]), [4])
    (places,) = computed(tmp_path, graph, with_outputs(graph, 2)[1])
    assert places.tolist() == [[200, 7, 0, 1], [0, 1, 2, 3]]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.uint32])
def test_wide_integers_are_reduced_exactly(tmp_path, dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(2).integers(limits.min, limits.max, (4, 37), dtype)
    x[1] = x[1, 0] + np.arange(37, dtype=dtype) % 5
    x[2, :2] = limits.min, limits.max
    graph = Graph()
    given = graph.input(x)
    wanted = {
        graph.ReduceSum(given, [1], keepdims=0): x.sum(1, dtype),
        graph.ReduceMax(given, [1], keepdims=0): x.max(1),
        graph.ReduceMin(given, [1], keepdims=0): x.min(1),
        graph.ReduceProd(given, [0], keepdims=0): x.prod(0, dtype),
        graph.CumSum(given, 1): x.cumsum(1, dtype),
    }
    for got, expected in zip(computed(tmp_path, graph, *wanted), wanted.values(), strict=True):
        assert_close(got, expected, 0, 0)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 70_001), 1), ((40, 700), 1), ((5000, 33), 0), ((9000, 3), 1)]
)
def test_long_products_and_searches(tmp_path, chip, shape, axis):
    graph = Graph()
    x = graph.input(1 + noise(*shape) / 1000)
    outputs = graph.ReduceProd(x, [axis]), graph.ArgMax(x, axis=axis), graph.ReduceLogSumExp(x, [axis])
    hold_to_reference(tmp_path, graph, *outputs, chip=chip, rtol=1e-3)


@pytest.mark.parametrize("shape", [(2, 12, 70, 131), (13, 4, 130, 131), (300, 8, 5, 7), (1, 4, 400, 400)])
def test_normalisations_of_images(tmp_path, shape):
    x, scale, bias = noise(*shape) + 3, noise(shape[1], seed=1), noise(shape[1], seed=2)
    graph = Graph()
    given = graph.input(x)
    outputs = (
        graph.GroupNormalization(given, scale, bias, num_groups=2),
        graph.InstanceNormalization(given, scale, bias),
    )
    for got, groups in zip(computed(tmp_path, graph, *outputs), (2, shape[1]), strict=True):
        rows = x.reshape(shape[0] * groups, -1).astype(float)
        plain = ((rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)).reshape(
            shape
        )
        assert_close(got, F32(plain * scale[:, None, None] + bias[:, None, None]), 1e-5, 1e-5)


def test_positions_along_symbolic_axes(tmp_path):
    graph = Graph()
    x = graph.input(noise(37, 150), ["rows", "cols"])
    rows, cols = (graph.Gather(graph.Shape(x), axis) for axis in (0, 1))
    later = graph.Less(
        graph.Unsqueeze(graph.Range(cols, graph.Add(cols, rows), 1), [1]),
        graph.Range(0, graph.Mul(cols, 2), 2),
    )
    flat = graph.Reshape(x, graph.ReduceProd(graph.Shape(x)))
    outputs = (
        graph.Where(later, x, F32(0)),
        graph.Trilu(x, -3, upper=0),
        graph.ArgMin(x, axis=1),
        graph.Neg(flat),
    )
    assert "dimension cols" in dump(tmp_path, graph, "contract", *outputs)
    hold_to_reference(tmp_path, graph, *outputs)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("left", "right"), [(np.uint8, np.int8), (np.int8, np.uint8), (np.uint8, np.uint8)])
def test_integer_products_are_exact_and_on_the_cube(tmp_path, chip, left, right):
    rng = np.random.default_rng(3)
    a, p = (rng.integers(0, 256, shape).astype(left) for shape in ((2, 45, 1100), (2, 45, 1)))
    b, q = (rng.integers(0, 256, shape).astype(right) for shape in ((1100, 70), (70,)))
    graph = Graph()
    y = graph.MatMulInteger(graph.input(a), b, graph.input(p), q)
    assert_close(computed(tmp_path, graph, y, chip=chip)[0], (np.int32(a) - p) @ (np.int32(b) - q), 0, 0)
    assert re.search(r"= product of .* : i32", dump(tmp_path, graph, "dispatch", y))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_quantising_rounds_to_even_and_saturates(tmp_path, dtype):
    graph = Graph()
    y = graph.QuantizeLinear(graph.input(F32([1, 3, -1, 1e9, -np.inf, np.nan])), F32(2), dtype(5))
    limits = np.iinfo(dtype)
    assert computed(tmp_path, graph, y)[0].tolist() == [5, 7, 5, limits.max, limits.min, limits.min]


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings_of_many_heads(tmp_path, interleaved):
    x, angles = noise(2, 3, 50, 64), noise(80, 32, seed=1)
    ids = np.random.default_rng(4).integers(0, 80, (2, 50))
    graph = Graph()
    y = graph.RotaryEmbedding(
        graph.input(x), np.cos(angles), np.sin(angles), graph.input(ids), interleaved=interleaved
    )
    real, imaginary = (
        (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :32], np.s_[..., 32:])
    )
    turned = (x[real] + 1j * x[imaginary]) * np.exp(1j * angles[ids])[:, None]
    wanted = np.empty_like(x)
    wanted[real], wanted[imaginary] = turned.real, turned.imag
    assert_close(computed(tmp_path, graph, y)[0], wanted, 1e-5, 1e-5)


CONSTANT_FORMULAS = {
    "maps": lambda g, c: g.Where(g.Less(c, F32(0)), g.Sin(c), g.Sqrt(g.Abs(c))),
    "halves": lambda g, c: g.Neg(g.Cast(g.Exp(g.Cast(c, to=TensorProto.FLOAT16)), to=TensorProto.FLOAT)),
    "integers": lambda g, c: g.Cast(
        g.Mod(g.Div(g.Cast(g.Mul(c, F32(900)), to=TensorProto.INT64), 7), -5), to=1
    ),
    "views": lambda g, c: g.Neg(g.Reshape(g.Transpose(g.Slice(c, [-1], [-99], [1], [-1])), [24, 30])),
    "concat": lambda g, c: g.Concat(g.Slice(c, [5], [30], [1]), g.Expand(F32(2), [24, 5]), axis=1),
    "reductions": lambda g, c: g.Sub(g.Softmax(c, axis=0), g.ReduceMin(c, [1])),
    "scan": lambda g, c: g.Add(g.CumSum(c, 0, reverse=1, exclusive=1), g.CumSum(c, 1)),
    "product": lambda g, c: g.MatMul(g.MatMul(c, g.Transpose(c)), c),
    "gather": lambda g, c: g.Gather(c, np.arange(30) * 7 % 30 - 15, axis=1),
    "scatter": lambda g, c: g.ScatterND(c, [[3], [-1], [3]], noise(3, 30, seed=5), reduction="add"),
    "triangle": lambda g, c: g.Trilu(c, 2),
}


@pytest.mark.parametrize("name", CONSTANT_FORMULAS)
def test_constant_subgraphs_fold_to_what_kernels_compute(tmp_path, name):
    values = []
    for is_constant in (True, False):
        graph = Graph()
        source = noise(24, 30) if is_constant else graph.input(noise(24, 30))
        y = graph.Mul(graph.input(np.ones((24, 30), F32)), CONSTANT_FORMULAS[name](graph, source))
        values += computed(tmp_path, graph, y)
        if is_constant:
            steps = re.findall(r"^%\d+ = (\w+)", dump(tmp_path, graph, "tensor", y), re.M)
            assert [step for step in steps if step != "reindex"] == ["input", "constant", "mul"]
    assert_close(*values, 1e-5, 1e-4 if name == "product" else 2e-6)


def test_a_transposed_weight_is_not_copied_and_a_widened_one_needs_no_kernel(tmp_path):
    graph = Graph()
    widened = graph.Cast(noise(40, 50).astype(np.float16), to=TensorProto.FLOAT)
    y = graph.MatMul(graph.MatMul(graph.input(noise(8, 30)), graph.Transpose(noise(40, 30))), widened)
    text = dump(tmp_path, graph, "dispatch", y)
    assert re.findall(r"constant constant\d+: (.*)", text) == ["f32[40, 30]", "f32[40, 50]"]
    assert text.count("kernel k") == 2
    hold_to_reference(tmp_path, graph, y, atol=1e-4)


def test_a_shape_that_goes_through_floats_is_known(tmp_path):
    graph = Graph()
    x = graph.input(noise(1600, 2), ["n", 2])
    side = graph.Cast(
        graph.Sqrt(graph.Cast(graph.Shape(x, end=1), to=TensorProto.FLOAT)), to=TensorProto.INT64
    )
    hold_to_reference(tmp_path, graph, graph.Neg(graph.Reshape(x, graph.Concat(side, side, [2], axis=0))))


def refusal(folder, graph, output):
    done, _ = run(folder, graph.save(folder, output), graph.arrays, [output])
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_one_error_lists_every_unsupported_operator(tmp_path):
    graph = Graph()
    y = graph.NonZero(graph.Unique(graph.Relu(graph.Unique(graph.Det(graph.input(noise(4, 4)))))))
    assert (
        "node 'v0' (Det): this operator is not supported, and neither are: NonZero (node 'v4'), "
        "Unique (node 'v1' and 1 more);" in refusal(tmp_path, graph, y)
    )


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda g, x: g.Range(0, 5, 0), "delta must not be 0"),
        (lambda g, x: g.Range(0, 2**62, 1), "at most 268435456"),
        (lambda g, x: g.Range(F32(0), g.ReduceMax(x), F32(1)), "must be known at compile time"),
        (lambda g, x: g.TopK(x, [9]), "cannot take 9 of an axis of length 8"),
        (lambda g, x: g.GroupNormalization(x, noise(6), noise(6), num_groups=4), "6 channels do not make 4"),
        (lambda g, x: g.InstanceNormalization(x, noise(5), noise(6)), "must have the shape [6]"),
        (lambda g, x: g.QuantizeLinear(x, noise(5)), "one element or the shape [6]"),
        (lambda g, x: g.MatMulInteger(x, x), "integers of at most 8 bits"),
        (lambda g, x: g.RotaryEmbedding(x, x, x, num_heads=3), "no multiple of 3 heads"),
        (lambda g, x: g.Dropout(x, F32(0.5), True), "export for inference"),
    ],
)
def test_bad_nodes_are_refused_with_the_reason(tmp_path, node, message):
    graph = Graph()
    assert message in refusal(tmp_path, graph, node(graph, graph.input(noise(2, 6, 8))))


@pytest.mark.parametrize("rows", [0, 1, 77])
def test_sorting_serves_any_number_of_rows(tmp_path, rows):
    x = noise(rows, 3, 100)
    graph = Graph()
    graph.TopK(graph.input(x, ["rows", 3, 100]), [5])
    outputs = with_outputs(graph, 2)
    assert "= sort" in dump(tmp_path, graph, "dispatch", *outputs)
    values, places = computed(tmp_path, graph, *outputs)
    assert_close(places, np.argsort(-x)[..., :5], 0, 0)
    assert_close(values, -np.sort(-x)[..., :5], 0, 0)


@pytest.mark.skipif("PTO_LIB_PATH" not in os.environ, reason="needs the PTO library")
def test_the_library_sorts_padded_rows_and_a_short_last_tile(tmp_path):
    x = -np.abs(noise(7, 64))
    graph = Graph()
    graph.TopK(graph.input(x), [5])
    output = with_outputs(graph, 2)[1]
    options = "--device", "cpu", "--set", "rows=3"
    (places,) = results(tmp_path, graph.save(tmp_path, output), graph.arrays, [output], *options)
    assert_close(places, np.argsort(-x)[:, :5], 0, 0)
