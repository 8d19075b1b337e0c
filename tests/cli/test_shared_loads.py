"""Vector kernels that store several values, gather by given indices, or load past L2."""

import math
import os
import random

import graphs
import numpy as np
import pytest
from graphs import BF16, Graph, assert_close

F32 = np.float32


def computed(ptolab, graph, outputs, *options):
    return graphs.results(ptolab.folder, graph.save(ptolab.folder, *outputs), graph.arrays, outputs, *options)


def kernel_count(ptolab):
    return ptolab("compile", "graph.onnx", "--dump=dispatch").stdout.count("\nkernel k")


@pytest.mark.parametrize("options", [[], ["--set=cols=64", "--set=rows=3"], ["--chip=950pr"]])
def test_a_sum_its_norm_and_their_scales_are_one_kernel(ptolab, rng, options):
    graph, (x, y) = Graph(), rng.normal(size=(2, 37, 300)).astype(F32)
    total = graph.Add(graph.input(x), graph.input(y))
    largest = graph.ReduceMax(graph.Abs(total), [-1])
    scaled = graph.Div(total, largest)
    got = computed(ptolab, graph, [total, scaled, largest], *options)
    top = abs(x + y).max(-1, keepdims=True)
    for array, wanted in zip(got, [x + y, (x + y) / top, top], strict=True):
        assert_close(array, wanted, 1e-6, 0)
    assert kernel_count(ptolab) == 1
    bytes_moved = 4 * (4 * x.size + 37)
    assert ptolab.json("run", "graph.onnx")["bound_us"] <= bytes_moved / 1510e3 * 1.01


def test_a_value_that_is_read_elsewhere_keeps_its_kernel(ptolab, rng):
    graph, x = Graph(), rng.normal(size=(40, 40)).astype(F32)
    first = graph.Exp(graph.input(x))
    second = graph.Add(first, graph.Slice(first, [-1], [-41], [0], [-1]))
    got = computed(ptolab, graph, [first, second])
    assert_close(got[1], np.exp(x) + np.exp(x)[::-1], 1e-6, 0)
    assert kernel_count(ptolab) == 2


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOLAB_GRAPHS", "24"))))
def test_random_graphs_of_many_outputs(ptolab, rng, seed):
    chance, graph = random.Random(seed), Graph()
    shape = [chance.choice([1, 3, 70]), chance.choice([2, 5, 33]), chance.choice([2, 9, 64, 500])]
    values = {graph.input(x): x for x in rng.normal(size=(2, *shape)).astype(F32)}
    for _ in range(8):
        (a, x), (b, y) = (chance.choice(list(values.items())) for _ in range(2))
        axis = chance.choice([2, 2, 1])
        makers = [
            lambda a=a, b=b, x=x, y=y: (graph.Sub(a, b), x - y),
            lambda a=a, b=b, x=x, y=y: (graph.Max(a, graph.Neg(b)), np.maximum(x, -y)),
            lambda a=a, x=x, axis=axis: (graph.ReduceMax(a, [axis]), x.max(axis, keepdims=True)),
            lambda a=a, x=x, axis=axis: (graph.ReduceMin(a, [axis]), x.min(axis, keepdims=True)),
        ]
        name, array = chance.choice(makers)()
        values[name] = array
    outputs = chance.sample(list(values)[2:], 4)
    options = chance.choice([[], ["--set=cols=64"], ["--launch=stream", "--set=rows=2"]])
    for got, name in zip(computed(ptolab, graph, outputs, *options), outputs, strict=True):
        assert_close(got, values[name], 0, 0)


@pytest.mark.parametrize("dtype", [F32, np.float16, BF16, np.int32])
@pytest.mark.parametrize("options", [[], ["--set=cols=64", "--set=rows=4"], ["--chip=950pr"]])
def test_given_indices_pick_columns_in_ub(ptolab, rng, dtype, options):
    graph, x = Graph(), (rng.normal(size=(21, 203)) * 50).astype(dtype)
    each, common = rng.integers(-203, 203, (21, 150)), rng.integers(-203, 203, 90, np.int32)
    data = graph.input(x)
    outputs = [
        graph.GatherElements(data, graph.input(each), axis=1),
        graph.Gather(data, graph.input(common), axis=1),
        graph.Gather(graph.input(x[0]), graph.input(each)),
    ]
    wanted = [np.take_along_axis(x, each, 1), x[:, common], x[0][each]]
    for got, array in zip(computed(ptolab, graph, outputs, *options), wanted, strict=True):
        assert_close(got, array, 0, 0)
    assert "load_scalar" not in ptolab("compile", "graph.onnx", *options).stdout


@pytest.mark.parametrize(("dtype", "rounding"), [(np.float16, 2**-11), (BF16, 2**-8)])
def test_every_16_bit_gelu_is_close_to_the_nearest(ptolab, dtype, rounding):
    graph, x = Graph(), np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        x = x[np.isfinite(x)]
    (got,) = computed(ptolab, graph, [graph.Gelu(graph.input(x))])
    wanted = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.astype(float)]
    np.testing.assert_allclose(got.view(dtype).astype(float), wanted, rtol=1.25 * rounding, atol=4e-7)


def test_only_an_input_that_is_read_once_passes_l2_by(ptolab):
    def bypasses(build, *options):
        graph = Graph()
        path = graph.save(ptolab.folder, *build(graph, graph.input(np.zeros(1, F32), [2048, 1024])))
        return "ptolab.l2_bypass" in ptolab("compile", path, *options).stdout

    assert bypasses(lambda graph, x: [graph.Exp(x)], "--launch=stream")
    assert not bypasses(lambda graph, x: [graph.Exp(x)])
    assert not bypasses(lambda graph, x: [graph.Exp(x), graph.Transpose(x)], "--launch=stream")
    assert not bypasses(lambda graph, x: [graph.Softmax(x, axis=0)], "--launch=stream")


def test_a_library_loads_past_l2_only_if_it_is_told_to(ptolab):
    graph = Graph()
    path = graph.save(ptolab.folder, graph.Exp(graph.input(np.zeros(1, F32), [2048, 1024])))
    words = ("compile", path, "--launch=stream", "--emit=lib", "-o", "exp.so", "--dump=kernel")
    for options, bypasses in [((), False), (("--set=l2_bypass=on",), True)]:
        ptolab(*words, *options)
        assert ("ptolab.l2_bypass" in (ptolab.folder / "exp.so").read_text()) == bypasses


def test_rows_of_a_tuning_table_that_lost_their_kernel_are_named(ptolab):
    softmax = (graphs.example("softmax"), "--dim=rows=64", "--tuning-table=tuned.csv")
    ptolab("tune", *softmax, "--dim=cols=128", "--budget=4")
    key = (ptolab.folder / "tuned.csv").read_text().splitlines()[1].split(",")[1]
    assert ptolab("run", *softmax, "--dim=cols=128").stderr == ""
    assert ptolab("run", *softmax, "--dim=cols=256", "--launch=stream").stderr == ""
    for command in ("run", "compile", "knobs"):
        warning = ptolab(command, *softmax, "--dim=cols=256").stderr
        assert (
            f"no row for 1 of the 1 kernel(s), and 1 of its rows match none of them: {key[:8]} (Softmax)"
            in warning
        )


@pytest.mark.parametrize("dtype", [F32, np.float16, BF16, np.int32, np.int8])
@pytest.mark.parametrize(("rows", "cols"), [(301, 16), (1000, 64), (37, 496)])
def test_a_choice_among_short_rows_goes_as_one_line(ptolab, rng, dtype, rows, cols):
    graph, (x, y) = Graph(), (rng.normal(size=(2, rows, cols)) * 20).astype(dtype)
    limit, by_row = np.array(3, dtype), x[:, :1].copy()
    data, other = graph.input(x, ["rows", cols]), graph.input(y, ["rows", cols])
    first = graph.Where(graph.Less(data, graph.input(by_row, ["rows", 1])), other, data)
    second = graph.Where(graph.Greater(first, limit), first, limit)
    wanted = np.where(x < by_row, y, x)
    (got,) = computed(ptolab, graph, [second], f"--set=cols={cols}", "--set=rows=12")
    assert_close(got, np.where(wanted > limit, wanted, limit), 0, 0)
    code = ptolab("compile", "graph.onnx", f"--set=cols={cols}", "--set=rows=12").stdout
    choices = [line for line in code.splitlines() if "pto.tsel " in line]
    assert choices and all(str(12 * cols) in line for line in choices)
