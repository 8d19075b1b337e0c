"""Symbolic dimensions follow from the graph and from the given tensors."""

import json

import graphs
import numpy as np
import pytest
from graphs import HEADER, Graph, assert_close, results, softmax

F32 = np.float32
LISTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {99},
            int64[2] fours = {-1, 4}>"""


def graph_of(ptolab, inputs, body):
    name = ptolab.write("g.onnxtxt", f"{HEADER}g ({inputs}) => (float[] y) {LISTS} {{\n{body}\n}}")
    return ptolab.folder / name


def random(rng, **shapes):
    return {name: rng.normal(size=shape).astype(F32) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        ("y = Slice(x, one, end, one)", lambda x, b: x[:, 1:]),
        ("y = Slice(x, zero, end, zero, two)", lambda x, b: x[::2]),
        ("y = Reshape(x, fours)", lambda x, b: x.reshape(-1, 4)),
        ("y, z = Split<axis = 1, num_outputs = 2>(x)", lambda x, b: x[:, :3]),
        ("y = Add(x, b)", lambda x, b: x + b),
        ("y = Squeeze(b)", lambda x, b: b[0]),
        (
            "s = Shape<start = 1>(x) h = Div(s, two) y = Slice(x, zero, h, one)",
            lambda x, b: x[:, :3],
        ),
        (
            "s = Shape(x) r = Mod(s, two) t = Add(r, two) y = Tile(b, t)",
            lambda x, b: np.tile(b, (2, 2)),
        ),
    ],
)
def test_tensors_give_the_sizes_that_a_graph_needs(ptolab, rng, body, reference):
    path = graph_of(ptolab, "float[n, m] x, float[k, 6] b", body)
    arrays = random(rng, x=(4, 6), b=(1, 6))
    assert_close(results(ptolab.folder, path, arrays, ["y"])[0], reference(**arrays), 0, 0)
    for command in ["compile"], ["run", "--seed=1"], ["check"]:
        assert "fix the size with --dim " in ptolab(*command, path, status=2).stderr


def test_every_command_takes_the_sizes_from_tensors(ptolab, rng):
    path = graph_of(ptolab, "float[n, m] x", "y = Slice(x, one, end, one)")
    given = graphs.arguments(ptolab.folder, random(rng, x=(4, 40)))
    fixed = ptolab.json("run", path, "--dim=n=4", "--dim=m=40")
    for options in given, ["--arg=n=4", "--arg=m=40"]:
        report = ptolab.json("run", path, *options)
        assert (report["time_us"], report["record_hash"]) == (fixed["time_us"], fixed["record_hash"])
    assert ptolab.json("check", path, *given)["findings"] == []
    assert 0 < ptolab.json("tune", path, *given)["candidates"][0]["time_us"] <= fixed["time_us"]
    ptolab.write("args.json", json.dumps({"x": "in0.npy"}))
    assert ptolab.json("knobs", path, "--args=args.json")["choices"] == fixed["choices"]


@pytest.mark.parametrize(
    ("inputs", "body", "signature"),
    [
        ("float[n, k] x, float[6, 2] w", "y = MatMul(x, w)", "x: f32[n, 6]"),
        ("float[n, k] x, float[j, m] w", "y = MatMul(x, w)", "w: f32[k, m]"),
        ("float[n, k] x, float[6, 2] w", 'y = Einsum<equation = "ab,bc">(x, w)', "x: f32[n, 6]"),
        ("float[n, k] x, float[m, 6] w", "y = Concat<axis = 0>(x, w)", "x: f32[n, 6]"),
        ("float[n, k] x, float[6] w", "y = LayerNormalization(x, w)", "x: f32[n, 6]"),
        ("float[n, k] x", "y = Squeeze(x, one)", "x: f32[n, 1]"),
        ("float[n, k] x", "s = Constant<value_ints = [0, 2, 3]>() y = Reshape(x, s)", "x: f32[n, 6]"),
        ("float[n, k] x, float[6, 6] w", "s = Shape(x) t = MatMul(x, w) y = Reshape(t, s)", "y: f32[n, 6]"),
    ],
)
def test_a_symbol_follows_what_the_graph_forces(ptolab, inputs, body, signature):
    path = graph_of(ptolab, inputs, body)
    assert signature in ptolab("compile", path, "--dump=contract").stdout
    first = ptolab("compile", path, "--record=r.json").stdout
    assert ptolab("compile", "--from-record=r.json").stdout == first


def test_tied_symbols_are_held_against_the_tensors(ptolab, rng):
    path = graph_of(ptolab, "float[n, k] x, float[j, 2] w", "y = MatMul(x, w)")
    arrays = random(rng, x=(3, 5), w=(5, 2))
    assert_close(results(ptolab.folder, path, arrays, ["y"])[0], arrays["x"] @ arrays["w"], 1e-5, 1e-6)
    derived = ptolab.json("run", path, "--dim=n=3", "--arg=w=in1.npy")
    assert derived["time_us"] == ptolab.json("run", path, "--dim=n=3", "--arg=k=5")["time_us"]
    assert "k =" not in derived["assumed"]
    done, _ = graphs.run(ptolab.folder, path, random(rng, x=(3, 5), w=(4, 2)), [])
    assert (done.returncode, "the last axis of [3, 5] must be as long" in done.stderr) == (2, True)


def test_hundreds_of_symbols_are_tied(ptolab):
    graph = Graph()
    name = graph.input(np.zeros((2, 2), F32))
    for _ in range(300):
        name = graph.Concat(name, graph.input(np.zeros((1, 2), F32), [1, None]), axis=0)
    dump = ptolab("compile", graph.save(ptolab.folder, name), "--dump=contract").stdout
    assert f"output {name}: f32[302, 2]" in dump
    assert "dimension" not in dump


@pytest.mark.parametrize("word", ["None", "?", "*", "-1", "", -1])
def test_words_for_any_length_name_no_symbol(ptolab, rng, word):
    x = rng.normal(size=(2, 5, 3)).astype(F32)
    graph = Graph()
    name = graph.Softmax(graph.input(x, [word, word, "in0_0"]))
    binary = graph.save(ptolab.folder, name)
    written = word if word in ("*", -1) else f'"{word}"'
    text = graph_of(ptolab, f"float[{written}, {written}, 3] in0", "y = Softmax(in0)")
    for path, output in (binary, name), (text, "y"):
        assert_close(results(ptolab.folder, path, graph.arrays, [output])[0], softmax(x, 2), 1e-5, 0)


def test_lengths_called_none_are_equal_until_tensors_differ(ptolab, rng):
    path = graph_of(ptolab, "float[None, 3] a, float[None, 3] b", "y = Add(a, b)")
    assert "b: f32[a_0, 3]" in ptolab("compile", path, "--dump=contract").stdout
    assert "b: f32[8, 3]" in ptolab("compile", path, "--dump=contract", "--dim=None=8").stdout
    for rows in 4, 1:
        arrays = random(rng, a=(4, 3), b=(rows, 3))
        assert_close(results(ptolab.folder, path, arrays, ["y"])[0], arrays["a"] + arrays["b"], 0, 0)
