"""What ONNX files hold besides a sorted list of nodes: functions, defaults and external data."""

import json
import os

import numpy as np
import onnx
import pytest
from graphs import HEADER, Graph, assert_close, results, softmax

F32 = np.float32
OF_FUNCTION = '<domain: "my.lib", opset_import: ["" : 23, "my.lib" : 1]>\n'


def both_forms(ptolab, text):
    """The text, and the binary model that ONNX's own parser makes of it."""
    onnx.save(onnx.parser.parse_model(text), ptolab.folder / "g.onnx")
    return ptolab.folder / ptolab.write("g.onnxtxt", text), ptolab.folder / "g.onnx"


def test_nodes_in_any_order(ptolab, rng):
    graph = Graph()
    first = name = graph.input(np.arange(5, dtype=F32))
    for _ in range(1000):
        name = graph.Sub(graph.Add(name, first), np.array(1, F32))
    for nodes in graph.nodes[::-1], [graph.nodes[i] for i in rng.permutation(2000)]:
        graph.nodes = nodes
        (got,) = results(ptolab.folder, graph.save(ptolab.folder, name), graph.arrays, [name])
        assert got.tolist() == [1001 * i - 1000 for i in range(5)]


def test_functions(ptolab, rng):
    text = f"""{HEADER}g (float[2, 3, 4] x)
    => (float[] a, float[] b, float[] c, float[] d, float[] e, float[] f) {{
        top = Constant<value_float = 0.5>()
        a = my.lib.twice<slope = 0.25>(x)
        b = my.lib.twice(x)
        c = my.lib.bounded(x, "", top)
        d, e = my.lib.older(x)
        f = my.lib.leaky:plain(x)
    }}
    {OF_FUNCTION} twice <slope> (x) => (a) {{
        top = my.lib.leaky<slope: float = @slope>(x)
        a = my.lib.leaky<slope: float = @slope>(top)
    }}
    {OF_FUNCTION} leaky <slope: float = 2, unused: ints = [1, 2]> (float[A, B, C] x) => (y) <float[A] t> {{
        y = LeakyRelu<alpha: float = @slope>(x)
    }}
    <domain: "my.lib", overload: "plain", opset_import: ["" : 23]> leaky <slope> (x) => (y) {{
        y = LeakyRelu<alpha: float = @slope>(x)
    }}
    {OF_FUNCTION} bounded (x, low, high, more) => (y) {{ y = Clip(x, low, high, more) }}
    <domain: "my.lib", opset_import: ["" : 11]> older (x) => (y, x, z) {{ y = Softmax(x) z = Det(x) }}
    {OF_FUNCTION} unused (x) => (y) {{ k = Constant<value = double {{1}}>() y = my.lib.unused(k) }}
    """
    x = rng.normal(size=(2, 3, 4)).astype(F32)

    def leaky(slope):
        return np.where(x < 0, x * F32(slope), x)

    wanted = [leaky(1 / 16), leaky(4), x.clip(None, 0.5), softmax(x, (1, 2)), x, leaky(0.01)]
    for path in both_forms(ptolab, text):
        for got, array in zip(results(ptolab.folder, path, {"x": x}, "abcdef"), wanted, strict=True):
            assert_close(got, array, 1e-5, 0)


def chain_of_functions(length, body):
    calls = (f"f{i} (x) => (y) {{ {body.replace('next', f'my.lib.f{i + 1}')} }}" for i in range(length))
    return "".join(OF_FUNCTION + text for text in [*calls, f"f{length} (x) => (y) {{ y = Neg(x) }}"])


@pytest.mark.parametrize(
    ("body", "functions", "message"),
    [
        ("y = Neg(u) u = Add(x, v) v = Neg(u)", "", "the graph has a cycle: node 'v' (Neg) uses 'u'"),
        ("y = Add(x, y)", "", "the graph has a cycle: node 'y' (Add) uses 'y'"),
        ("y = LeakyRelu<alpha: float = @a>(x)", "", "from @a, but is in no function"),
        ("y = my.lib.f0(x, x)", chain_of_functions(0, ""), "has 2 input(s) and 1 output(s), but the"),
        ("y = my.lib.f0(x)", chain_of_functions(0, "") * 2, "there are two functions called my.lib.f0"),
        ("y = my.lib.f0(x)", chain_of_functions(1, "y = Det(x)"), "node 'my.lib.f0#1/y' (Det)"),
        ("t = Neg(x) y = my.lib.f0(x)", chain_of_functions(1, "y = Neg(t)"), "which nothing defines"),
        ("y = my.lib.f0(x)", chain_of_functions(2, "t = next(x) y = my.lib.f0(t)"), "f0 calls itself"),
        ("y = my.lib.f0(x)", chain_of_functions(100, "t = next(x) y = next(t)"), "--max-text-bytes"),
        ("y = my.lib.f0(x)", chain_of_functions(300, "y = next(x)"), "--max-nesting"),
    ],
    ids=range(10),
)
def test_graphs_that_mean_nothing(ptolab, body, functions, message):
    for path in both_forms(ptolab, f"{HEADER}g (float[3] x) => (float[3] y) {{ {body} }}\n{functions}"):
        assert message in ptolab("compile", path, status=2).stderr


def test_an_error_in_a_function_has_its_line(ptolab):
    graph = f"{HEADER}g (float[3] x) => (float[3] y) {{ y = my.lib.f(x) }}\n{OF_FUNCTION}"
    for function, place in ("f (x) => (y) {\n y = Det(x) }", "5:2"), ("f (x) (y) { }", "4:7"):
        refusal = ptolab("compile", ptolab.write("g.onnxtxt", graph + function), status=2).stderr
        assert refusal.startswith(f"g.onnxtxt:{place}: error")


WITH_DEFAULTS = f"""{HEADER}g (float[n, 4] x, float[4] w, int64[2] shape, float gain) => (float[] y)
<float[4] w = {{1, 2, 3, 4}}, int64[2] shape = {{-1, 2}}, float gain = {{2}},
 float[4] bias = {{5, 6, 7, 8}}> {{
    scaled = Mul(x, w)
    moved = Add(scaled, bias)
    flat = Reshape(moved, shape)
    y = Mul(flat, gain)
}}"""


@pytest.mark.parametrize(
    "given", [{}, {"w": F32([9, 8, 7, 0])}, {"shape": np.array([4, -1])}, {"gain": np.array(3, F32)}]
)
def test_a_given_tensor_replaces_a_default(ptolab, rng, given):
    arrays = {"x": rng.normal(size=(3, 4)).astype(F32), **given}
    x, w, shape, gain = ({"x": 0, "w": F32([1, 2, 3, 4]), "shape": [-1, 2], "gain": 2} | arrays).values()
    for path in both_forms(ptolab, WITH_DEFAULTS):
        y, held = results(ptolab.folder, path, arrays, ["y", "w"], "--seed=5")
        assert_close(y, (x * w + F32([5, 6, 7, 8])).reshape(shape) * gain, 0, 0)
        assert_close(held, w, 0, 0)


def test_a_default_is_a_constant_of_what_is_emitted(ptolab):
    plain = WITH_DEFAULTS.replace(", float[4] w, int64[2] shape, float gain", "")
    emitted = [
        ptolab.json("compile", ptolab.write("g.onnxtxt", text), "--emit=cpp")
        for text in (WITH_DEFAULTS, plain)
    ]
    assert emitted[0] == emitted[1]


def test_a_replaced_default_is_checked_and_enters_the_hash(ptolab):
    path = ptolab.write("g.onnxtxt", WITH_DEFAULTS)
    ptolab.write("args.json", json.dumps({"w": "w.npy", "n": 2}))
    hashes = set()
    for last in 4, 5:
        np.save(ptolab.folder / "w.npy", F32([0, 0, 0, last]))
        hashes.add(ptolab.json("run", path, "--args=args.json")["record_hash"])
    assert len(hashes) == 2
    np.save(ptolab.folder / "w.npy", F32([1]))
    assert "'w' must be f32[4], but is f32[1]" in ptolab("run", path, "--args=args.json", status=2).stderr
    assert "has no argument 'bias'" in ptolab("run", path, "--arg=bias=w.npy", status=2).stderr


def save_with_data(folder, weights, location="m.data"):
    graph = Graph()
    graph.Mul(graph.input(np.ones(4, F32)), F32(weights))
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    (folder / location).unlink(missing_ok=True)
    onnx.save(
        graph.model("v0"), folder / "m.onnx", save_as_external_data=True, location=location, size_threshold=0
    )


def test_external_data_stays_inside_the_folder(ptolab):
    root = ptolab.folder

    def weights(path):
        return ptolab.values(path, "v0", in0=np.ones(4, F32)).tolist()

    save_with_data(root / "model", [1, 2, 3, 4], "sub/m.data")
    (root / "alias").symlink_to("model")
    (root / "model/sub").rename(root / "model/real")
    (root / "model/sub").symlink_to("real")
    assert weights("model/m.onnx") == weights("alias/m.onnx") == [1, 2, 3, 4]

    (root / "model/real").rename(root / "model2")
    (root / "model/real").symlink_to("../model2")
    assert "must lie in or below the model's folder" in ptolab("compile", "model/m.onnx", status=2).stderr

    save_with_data(root / "blobs", [5, 6, 7, 8])
    (root / "snapshot").mkdir()
    for name, blob in ("m.onnx", "a1"), ("m.data", "b2"):
        (root / "blobs" / name).rename(root / "blobs" / blob)
        (root / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    assert weights("snapshot/m.onnx") == [5, 6, 7, 8]

    (root / "blobs/b2").unlink()
    (root / "blobs/b2").symlink_to("../model2/m.data")
    assert "model2/m.data" in ptolab("compile", "snapshot/m.onnx", status=2).stderr
    (root / "blobs/b2").unlink()
    os.mkfifo(root / "blobs/b2")
    assert "is no regular file" in ptolab("compile", "snapshot/m.onnx", status=2).stderr


def test_external_data_is_part_of_every_key(ptolab):
    ptolab.write("e.toml", 'version = 1\nkernels = ["m.onnx"]\n')
    tables = []
    for last in 4, 5:
        save_with_data(ptolab.folder, [1, 2, 3, last])
        assert ptolab.values("m.onnx", "v0", "--cache=cache", in0=np.ones(4, F32))[3] == last
        ptolab("sweep", "e.toml", "-o", "e.csv")
        assert ptolab.json("run", "m.onnx")["record_hash"] in (ptolab.folder / "e.csv").read_text()
        tables.append((ptolab.folder / "e.csv").read_text())
        if last == 4:
            ptolab("compile", "m.onnx", "--record=r.json")
    assert tables[0] != tables[1]
    assert "not the one that was recorded" in ptolab("compile", "--from-record=r.json", status=2).stderr
