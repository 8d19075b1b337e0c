"""What compiled graphs compute, against NumPy, where ONNX's node tests and the random graphs do not reach."""

import itertools
import math

import graphs
import numpy as np
import pytest
from graphs import BF16, Graph, assert_close, example, results, softmax

F16, F32 = np.float16, np.float32
erf = np.vectorize(math.erf)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def cross_entropy(scores, labels):
    return -np.log(softmax(scores, 1)[np.arange(len(scores)), labels.astype(int)]).mean()


# The inputs' shapes and types, the output's name and type, and the reference.
EXAMPLES = {
    "add": ({"x": ([70001], F16), "y": ([70001], F16)}, "z", F16, np.add),
    "softmax": ({"x": ([3, 60001], F32)}, "y", F32, lambda x: softmax(x, 1)),
    "rmsnorm": (
        {"x": ([67, 1031], BF16), "weight": ([1031], BF16)},
        "y",
        BF16,
        lambda x, w: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * w,
    ),
    "swiglu": (
        {"gate": ([33, 257], F16), "up": ([33, 257], F16)},
        "y",
        F16,
        lambda g, u: g * u / (1 + np.exp(-g)),
    ),
    "gemm": ({"a": ([257, 513], F16), "b": ([129, 513], F16)}, "c", F32, lambda a, b: a @ b.T),
    "gemm_gelu": (
        {"x": ([257, 131], F16), "weight": ([131, 513], F16), "bias": ([513], F16)},
        "y",
        F16,
        lambda x, w, b: gelu(x @ w + b),
    ),
    "attention": (
        dict.fromkeys("qkv", ([3, 131, 128], F16)),
        "y",
        F16,
        lambda q, k, v: softmax(q @ k.swapaxes(1, 2) / 128**0.5, 2) @ v,
    ),
    "cross_entropy": ({"scores": ([11, 50257], F32), "labels": ([11], np.int64)}, "loss", F32, cross_entropy),
}


@pytest.mark.parametrize("options", [[], ["--greedy"], ["--chip", "950pr"]])
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(tmp_path, rng, name, options):
    inputs, output, dtype, reference = EXAMPLES[name]
    arrays = {
        key: (rng.integers(0, 50257, shape) if kind == np.int64 else rng.normal(size=shape)).astype(kind)
        for key, (shape, kind) in inputs.items()
    }
    wanted = np.asarray(reference(*(array.astype(float) for array in arrays.values())))
    tolerance = {F32: 1e-5, F16: 2e-3, BF16: 8e-3}[dtype]
    (got,) = results(tmp_path, example(name), arrays, [output], *options)
    assert_close(got, wanted.astype(dtype), tolerance, tolerance * np.abs(wanted).max())


def computed(folder, graph, *outputs, options=()):
    return results(folder, graph.save(folder, *outputs), graph.arrays, outputs, *options)


def whole_range(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_compare_exactly(tmp_path, rng, dtype):
    x, y = whole_range(rng, dtype, (5, 19)), whole_range(rng, dtype, 19) // 3 | 1
    x[0] = y + (np.arange(19) % 3).astype(dtype) - 1
    graph = Graph()
    a, b = graph.input(x), graph.input(y)
    wanted = {
        graph.Add(a, b): x + y,
        graph.Sub(b, a): y - x,
        graph.Mul(a, b): x * y,
        graph.Div(a, b): (x - np.fmod(x, y)) // y,
        graph.Mod(a, b): x % y,
        graph.Abs(a): np.abs(x),
        graph.Less(a, b): x < y,
        graph.GreaterOrEqual(b, a): y >= x,
        graph.Where(graph.Equal(a, b), a, np.ones(1, dtype)): np.where(x == y, x, 1),
        graph.Transpose(a): x.T,
    }
    for got, array in zip(computed(tmp_path, graph, *wanted), wanted.values(), strict=True):
        assert_close(got, array, 0, 0)


@pytest.mark.parametrize("source", [*INTEGERS, bool, F32, F16, BF16])
def test_casts(tmp_path, rng, source):
    floats = [F32, F16, BF16]
    x = whole_range(rng, source, 37) if source in INTEGERS else rng.uniform(0, 120, 37).astype(source)
    x[:2] = 0, 1 if source not in floats else 2.9996
    graph = Graph()
    name = graph.input(x)
    targets = [
        to
        for to in [*INTEGERS, bool, *floats]
        if np.uint64 not in (source, to) or not (to in floats or source in floats)
    ]
    outputs = [graph.Cast(name, to=graphs.type_of(to)) for to in targets]
    for got, to in zip(computed(tmp_path, graph, *outputs), targets, strict=True):
        with np.errstate(over="ignore"):
            assert_close(got, (x.astype(F32) if BF16 in (source, to) else x).astype(to), 0, 0)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_integer_products_and_sums(tmp_path, rng, dtype):
    x, y = whole_range(rng, dtype, (2, 5, 35)), whole_range(rng, dtype, (35, 3))
    graph = Graph()
    a, b = graph.input(x), graph.input(y)
    wanted = {
        graph.MatMul(a, b): x @ y,
        graph.MatMul(graph.Cast(a, to=6), graph.Cast(b, to=6)): x.astype(np.int32) @ y,
        graph.ReduceSum(a, np.array([0, 2]), keepdims=0): x.sum((0, 2), dtype),
        graph.ReduceMin(a, np.array([1])): x.min(1, keepdims=True),
        graph.CumSum(a, np.array(2)): x.cumsum(2, dtype),
    }
    for got, array in zip(computed(tmp_path, graph, *wanted), wanted.values(), strict=True):
        assert_close(got, array, 0, 0)


def test_activations_are_accurate_from_tiny_to_infinite(tmp_path):
    sizes = np.append(np.geomspace(1e-30, 1e30, 601), [*np.linspace(0, 6, 601), np.inf])
    x = np.append(sizes, -sizes).astype(F32)
    graph, wide = Graph(), x.astype(float)
    name = graph.input(x)
    outputs = graph.Tanh(name), graph.Erf(name), graph.Sigmoid(name), graph.Gelu(name)
    tanh, error, sigmoid, smooth = computed(tmp_path, graph, *outputs)
    np.testing.assert_allclose(tanh, np.tanh(wide), rtol=2e-6)
    np.testing.assert_allclose(error, erf(wide), rtol=2e-6)
    np.testing.assert_allclose(sigmoid, np.exp(-np.logaddexp(0, -wide)), rtol=2e-6, atol=1e-37)
    np.testing.assert_allclose(smooth[:-1], gelu(wide[:-1]), rtol=1e-6, atol=4e-7)


@pytest.mark.parametrize("dtype", [F32, F16])
def test_powers_have_the_special_values_of_c(tmp_path, dtype):
    sizes = [0, 0.25, 0.5, 1, 1.5, 2, 3, 65, 66, np.inf]
    numbers = np.array([*sizes, *(-np.array(sizes)), np.nan], dtype)
    graph = Graph()
    base = graph.input(numbers)
    outputs = [graph.Pow(base, exponent) for exponent in [graph.input(numbers[:, None]), *numbers]]
    of_input, *of_constants = computed(tmp_path, graph, *outputs)
    # Whole arrays, since NumPy takes a square root for a lone exponent of 0.5.
    with np.errstate(all="ignore"):
        wanted = np.power(*np.meshgrid(numbers.astype(float), numbers.astype(float))).astype(dtype)
    for got in of_input, np.stack(of_constants):
        assert_close(got, wanted, 2e-5 if dtype == F32 else 1e-3, 1e-38)
        assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@pytest.mark.parametrize(
    "equation",
    [
        "ab,bc,cd->ad",
        "bhqd,bhkd->bhqk",
        "aab,cb->ca",
        "...ab,...cb",
        "abc,cba->",
        "ab,c->cab",
        "abc,dbc,de->ea",
    ]
    + [",".join(a + b for a, b in itertools.pairwise("abcdefghijkl")) + "->la"],
)
def test_einsum(tmp_path, rng, equation):
    lengths = dict(zip("abcdefghijklq.", itertools.cycle([3, 17, 5, 2])))
    terms = equation.split("->")[0].replace("...", ".").split(",")
    arrays = [rng.normal(size=[lengths[label] for label in term]).astype(F32) for term in terms]
    graph = Graph()
    (got,) = computed(tmp_path, graph, graph.Einsum(*map(graph.input, arrays), equation=equation))
    wanted = np.einsum(equation, *(array.astype(float) for array in arrays), optimize=True)
    assert_close(got, wanted.astype(F32), 1e-4, 1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize(("shape", "axes"), [((300_000,), (0,)), ((400, 401), (0, 1)), ((6000, 33), (0,))])
def test_a_long_reduction_uses_many_cores(ptolab, rng, shape, axes):
    x = rng.uniform(size=shape).astype(F32)
    graph = Graph()
    (got,) = computed(ptolab.folder, graph, graph.ReduceSum(graph.input(x), np.array(axes), keepdims=0))
    assert_close(got, x.astype(float).sum(axes).astype(F32), 1e-5, 0)
    assert int(ptolab.json("knobs", "graph.onnx")["choices"]["k0.cores"]) > 1


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_a_long_scan_is_cut_into_pieces(ptolab, rng, exclusive, reverse):
    x = rng.integers(-99, 99, (2, 9000), np.int32)
    graph, way = Graph(), -1 if reverse else 1
    name = graph.CumSum(graph.input(x), np.array(-1), exclusive=exclusive, reverse=reverse)
    wanted = x[:, ::way].cumsum(1, np.int32)[:, ::way] - exclusive * x
    assert_close(computed(ptolab.folder, graph, name)[0], wanted, 0, 0)
    assert len(ptolab.json("knobs", "graph.onnx")["kernels"]) == 3


@pytest.mark.parametrize("method", ["owner", "atomic"])
def test_scatter_add_counts_every_duplicate(tmp_path, rng, method):
    data, updates = rng.integers(9, size=(7, 300)).astype(F32), rng.integers(9, size=(90, 300)).astype(F32)
    rows, places = rng.integers(-7, 7, (90, 1)), rng.integers(7, size=(90, 3))
    graph = Graph()
    by_rows = graph.ScatterND(graph.input(data), graph.input(rows), graph.input(updates), reduction="add")
    by_elements = graph.ScatterElements(by_rows, graph.input(places), updates[:, :3], reduction="add")
    wanted = data.copy()
    np.add.at(wanted, rows[:, 0], updates)
    np.add.at(wanted, (places, np.arange(3)), updates[:, :3])
    options = [f"--set=scatter={method}", "--set=cores=5", "--set=cols=128"]
    assert_close(computed(tmp_path, graph, by_elements, options=options)[0], wanted, 0, 0)


def test_shapes_are_computed_from_symbols(tmp_path, rng):
    """The way in which exporters split heads."""
    x = rng.normal(size=(3, 5, 8)).astype(F32)
    graph = Graph()
    name = graph.input(x, ["batch", "tokens", 8])
    shape = graph.Shape(name)
    tokens = graph.Unsqueeze(graph.Gather(shape, np.array(1)), np.array([0]))
    split = graph.Concat(graph.Slice(shape, np.array([0]), np.array([1])), tokens, np.array([2, -1]), axis=0)
    heads = graph.Transpose(graph.Reshape(name, split), perm=[0, 2, 1, 3])
    scaled = graph.Div(heads, graph.Sqrt(graph.Cast(tokens, to=1)))
    got, lengths = computed(tmp_path, graph, scaled, shape)
    assert_close(got, x.reshape(3, 5, 2, 4).transpose(0, 2, 1, 3) / F32(5**0.5), 1e-6, 0)
    assert lengths.tolist() == [3, 5, 8]


@pytest.mark.parametrize(
    "schedule", [[], ["--set=tile_m=32", "--set=tile_n=48", "--set=panel_k=64", "--set=tile_k=32"]]
)
def test_one_compiled_product_serves_every_size(ptolab, rng, schedule):
    ptolab("compile", example("gemm"), "-o", "gemm.pto", *schedule)
    for m, n, k in [(1, 1, 1), (17, 300, 65), (130, 7, 513), (5, 3, 0)]:
        a, b = rng.normal(size=(m, k)).astype(F16), rng.normal(size=(n, k)).astype(F16)
        c = np.full((m, n), np.nan, F32)
        got = ptolab.values("gemm.pto", "c", "--blocks", 5, a=a, b=b, c=c, m=m, n=n, k=k)
        np.testing.assert_allclose(got, a.astype(float) @ b.T.astype(float), atol=1e-4)


def test_one_compiled_softmax_serves_every_size(ptolab, rng):
    ptolab("compile", example("softmax"), "-o", "softmax.pto")
    assert ptolab.json("check", "softmax.pto", "--blocks", 3)["findings"] == []
    for rows, cols in [(1, 1), (67, 13), (2, 70_001)]:
        x = rng.normal(size=(rows, cols)).astype(F32)
        got = ptolab.values("softmax.pto", "y", "--blocks", 3, x=x, rows=rows, cols=cols)
        np.testing.assert_allclose(got.reshape(x.shape), softmax(x.astype(float), 1), rtol=1e-5)


def test_a_symbolic_row_that_fits_is_loaded_once(ptolab, rng):
    x = rng.normal(size=(96, 4096)).astype(F32)
    np.save(ptolab.folder / "x.npy", x)
    report = ptolab.json("run", example("softmax"), "--arg=x=x.npy")
    assert report["memory"]["bytes_read"] == x.nbytes


@pytest.mark.parametrize("fixed", [[], ["--dim=m=256", "--dim=n=512", "--dim=k=512"]])
def test_the_library_knob(ptolab, rng, fixed):
    x, y = rng.normal(size=(2, 256, 512)).astype(F16)
    y = np.concatenate([y, x])
    if fixed:
        (got,) = results(ptolab.folder, example("gemm"), {"a": x, "b": y}, ["c"], *fixed, "--set=library=on")
        assert_close(got, (x.astype(float) @ y.T.astype(float)).astype(F32), 1e-5, 1e-3)
        return
    assert "no knob 'library'" in ptolab("compile", example("gemm"), "--set=library=on", status=2).stderr
    arrays = {"x": x.ravel()[:-3], "y": x.ravel()[3:]}
    (got,) = results(ptolab.folder, example("add"), arrays, ["z"], "--set=library=on")
    assert_close(got, arrays["x"] + arrays["y"], 0, 0)
    by_hand = ptolab.json("run", ptolab.example("add_manual"), "--arg=n=1000000", "--blocks=4")
    by_knob = ptolab.json("run", example("add"), "--dim=n=1000000", "--blocks=4", "--set=library=on")
    assert by_knob["instructions"] == by_hand["instructions"]
    assert by_knob["time_us"] == pytest.approx(by_hand["time_us"], rel=0.01)
