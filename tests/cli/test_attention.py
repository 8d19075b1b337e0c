"""Attention as one kernel: the forms that exporters write, against NumPy."""

import os
import random

import graphs
import numpy as np
import pytest
from attention_reference import attend, onnx_attention
from graphs import BF16, Graph

F16, F32 = np.dtype(np.float16), np.dtype(np.float32)
TOLERANCE = {F32: 2e-5, F16: 6e-3, BF16: 3e-2}


def ints(*values):
    return np.array(values, np.int64)


def normal(rng, dtype, *shape):
    return rng.normal(size=shape).astype(dtype)


def wide(x):
    return x.astype(np.float64)


def kernels_of(ptolab, path, *options):
    """The lines of the dispatch stage that compute an attention."""
    dump = ptolab("compile", path, "--dump=dispatch", *options).stdout
    return [line for line in dump.splitlines() if "= attention of" in line], dump.count("\nkernel k")


def assert_computes(ptolab, graph, y, wanted, *options):
    path = graph.save(ptolab.folder, y)
    (got,) = graphs.results(ptolab.folder, path, graph.arrays, [y], *options)
    dtype = graph.arrays["in0"].dtype
    graphs.assert_close(got, wanted.astype(dtype), TOLERANCE[dtype], TOLERANCE[dtype])
    return kernels_of(ptolab, path)


def plain(graph, q, k, v, rank, scale, masks=(), zero_nan=False):
    keys = graph.Transpose(k, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = graph.Mul(graph.MatMul(q, keys), scale)
    for mask in masks:
        scores = graph.Add(scores, mask)
    weights = graph.Softmax(scores, axis=-1)
    if zero_nan:
        weights = graph.Where(graph.IsNaN(weights), np.zeros((), scale.dtype), weights)
    return graph.MatMul(weights, v)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOLAB_ATTENTIONS", "36"))))
def test_random_shapes_masks_and_schedules(ptolab, rng, seed):
    chance, graph = random.Random(seed), Graph()
    dtype = [F16, F32, BF16][seed % 3]
    heads, m, n = (
        chance.choice([1, 2, 3]),
        chance.choice([1, 5, 32, 70, 129, 256]),
        chance.choice([1, 7, 64, 200, 257, 600]),
    )
    d, e = chance.choice([8, 24, 64, 80, 128]), chance.choice([3, 16, 64, 128])
    q, k, v = (
        normal(rng, dtype, heads, m, d),
        normal(rng, dtype, heads, n, d),
        normal(rng, dtype, heads, n, e),
    )
    symbolic = chance.random() < 0.4
    names = [
        graph.input(x, ["h", axis, x.shape[2]] if symbolic else None)
        for x, axis in [(q, "m"), (k, "n"), (v, "n")]
    ]
    scale = np.array(d**-0.5, dtype)
    scores, masks = wide(q) @ wide(k).swapaxes(1, 2) * wide(scale), []
    for _ in range(chance.choice([0, 0, 1, 2])):
        shape = [chance.choice([1, heads]), chance.choice([1, m]), n]
        mask = np.where(rng.random(shape) < 0.3, -np.inf, rng.normal(size=shape)).astype(dtype)
        named = ["h" if shape[0] > 1 else 1, "m" if shape[1] > 1 else 1, "n"]
        masks.append(graph.input(mask, named if symbolic else None))
        scores = scores + wide(mask)
    y = plain(graph, *names, 3, scale, masks, zero_nan=bool(masks))
    knobs = {
        "tile_q": [32, 64],
        "step_keys": [32, 96, 256],
        "split_keys": [1, 2, 5],
        "stage_lead": [0, 1, 3],
        "cores": [1, 3],
    }
    options = [
        f"--set={knob}={chance.choice(values)}" for knob, values in knobs.items() if chance.random() < 0.5
    ]
    options += [f"--chip={chance.choice(['910b2', '950pr'])}"]
    # A softmax over one key is no reduction, and is left to other kernels.
    is_fused = n > 1 or symbolic
    found, count = assert_computes(
        ptolab, graph, y, attend(scores, v, True)[0], *options[0 if is_fused else -1 :]
    )
    assert not is_fused or (len(found), count) == (1, 1)


def causal_masks(graph, m, n, dtype):
    """The ways to write a mask under which query i sees the keys up to i + n - m."""
    zero, lowest = np.zeros((), dtype), np.array(-np.inf if dtype == F32 else -65504, dtype)
    keys = graph.Range(np.int64(0), np.int64(n), np.int64(1))
    queries = graph.Unsqueeze(graph.Range(np.int64(n - m), np.int64(n), np.int64(1)), ints(1))
    yield lambda: graph.Where(graph.LessOrEqual(keys, queries), zero, lowest)
    yield lambda: graph.Where(graph.Greater(keys, queries), lowest, zero)
    yield lambda: graph.Trilu(graph.Expand(lowest, ints(m, n)), np.int64(n - m + 1))
    yield lambda: np.where(np.tri(m, n, n - m, dtype=bool), zero, lowest)


@pytest.mark.parametrize("form", range(4))
@pytest.mark.parametrize(
    ("dtype", "m", "n", "options"),
    [
        (F16, 300, 300, ["--set=step_keys=64"]),
        (F32, 70, 333, ["--set=split_keys=2"]),
        (F32, 141, 205, ["--set=split_keys=3"]),
    ],
)
def test_a_causal_mask_is_known_by_its_formula_or_its_contents(ptolab, rng, form, dtype, m, n, options):
    graph = Graph()
    q, k, v = (normal(rng, dtype, 2, rows, 64) for rows in (m, n, n))
    mask = list(causal_masks(graph, m, n, dtype))[form]()
    y = plain(graph, *map(graph.input, (q, k, v)), 3, np.array(0.125, dtype), [mask])
    scores = np.where(np.tri(m, n, n - m, dtype=bool), wide(q) @ wide(k).swapaxes(1, 2) / 8, -np.inf)
    (kernel,), count = assert_computes(ptolab, graph, y, attend(scores, v)[0], *options)
    assert f"up to the diagonal {n - m}" in kernel
    assert count == 1


@pytest.mark.parametrize("change", ["one more key", "a mild penalty", "a query without keys"])
def test_a_mask_that_is_nearly_causal_is_read_as_it_is(ptolab, rng, change):
    graph = Graph()
    q, k, v = (normal(rng, F32, 40, 16) for _ in range(3))
    mask = np.where(
        np.tri(40, k=-(change == "a query without keys"), dtype=bool),
        0,
        -3 if change == "a mild penalty" else -1e30,
    )
    mask[3, 30] *= change != "one more key"
    y = plain(graph, *map(graph.input, (q, k, v)), 2, np.float32(0.25), [mask.astype(F32)])
    (kernel,), _ = assert_computes(ptolab, graph, y, attend(wide(q) @ wide(k).T / 4 + mask, v)[0])
    assert "diagonal" not in kernel


@pytest.mark.parametrize("tokens", [1, 37])
@pytest.mark.parametrize("dtype", [F32, F16])
def test_torchs_form_reads_repeated_and_interleaved_heads_where_they_lie(ptolab, rng, tokens, dtype):
    graph = Graph()
    q, k, v = (
        normal(rng, dtype, 2, tokens, 6, 32),
        normal(rng, dtype, 2, 2, 90, 32),
        normal(rng, dtype, 2, 2, 90, 32),
    )
    mask, root = normal(rng, dtype, 2, 1, tokens, 90), np.array(32**-0.25, dtype)
    queries = graph.Transpose(graph.input(q), perm=[0, 2, 1, 3])
    keys, values = (
        graph.Reshape(
            graph.Expand(graph.Unsqueeze(graph.input(x), ints(2)), ints(2, 2, 3, 90, 32)), ints(2, 6, 90, 32)
        )
        for x in (k, v)
    )
    keys = graph.Reshape(
        graph.Transpose(graph.Reshape(keys, ints(12, 90, 32)), perm=[0, 2, 1]), ints(2, 6, 32, 90)
    )
    weights = graph.Softmax(
        graph.Add(graph.MatMul(graph.Mul(queries, root), graph.Mul(keys, root)), graph.input(mask)), axis=-1
    )
    mixed = graph.MatMul(graph.Where(graph.IsNaN(weights), np.zeros((), dtype), weights), values)
    y = graph.Reshape(graph.Transpose(mixed, perm=[0, 2, 1, 3]), ints(2, tokens, 192))
    scores = wide(q).swapaxes(1, 2) @ np.repeat(wide(k), 3, 1).swapaxes(2, 3) * wide(root) ** 2 + wide(mask)
    wanted = attend(scores, np.repeat(v, 3, 1))[0].swapaxes(1, 2).reshape(2, tokens, 192)
    (kernel,), count = assert_computes(ptolab, graph, y, wanted)
    assert all(f"in{number}[" in kernel for number in (1, 2, 3))
    # Queries of f16 are scaled first.
    assert count == (2 if dtype == F16 else 1)


def test_scores_that_only_the_early_scale_keeps_within_f16(ptolab):
    graph, root = Graph(), np.float16(0.125)
    x = np.full((16, 64), 40, F16)
    q, k, v = graph.input(x), graph.input(x), graph.input(np.eye(16, dtype=F16))
    y = graph.MatMul(graph.Softmax(graph.MatMul(graph.Mul(q, root), graph.Mul(graph.Transpose(k), root))), v)
    assert assert_computes(ptolab, graph, y, np.full((16, 16), 1 / 16))[0]


@pytest.mark.parametrize("past", [0, 50])
def test_the_operator_with_a_cache_of_any_length(ptolab, rng, past):
    graph = Graph()
    q, k, v = (normal(rng, F32, 1, 45, heads * 16) for heads in (4, 2, 2))
    cache = [normal(rng, F32, 1, 2, past, 16) for _ in range(2)]
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    new = [graph.input(x, [1, "tokens", x.shape[2]]) for x in (q, k, v)]
    y = graph.Attention(*new, "", *(graph.input(x, [1, 2, "past", 16]) for x in cache), **attributes)
    (kernel,), _ = assert_computes(ptolab, graph, y, onnx_attention(q, k, v, None, *cache, **attributes)[0])
    assert "up to the diagonal past" in kernel


@pytest.mark.parametrize("options", [[], ["--set=split_keys=2"]])
def test_no_keys_give_zeros_and_only_masked_ones_no_number(ptolab, rng, options):
    for keys, wanted in [(0, 0), (40, np.nan)]:
        graph = Graph()
        q, k = graph.input(normal(rng, F32, 3, 16)), graph.input(normal(rng, F32, keys, 16), ["n", 16])
        y = plain(graph, q, k, k, 2, np.float32(1), [graph.input(np.full(keys, -np.inf, F32), ["n"])])
        assert assert_computes(ptolab, graph, y, np.full((3, 16), wanted), *options)[0]


def test_weights_that_are_an_output_too_are_computed(ptolab, rng):
    graph = Graph()
    q, k, v = (normal(rng, F32, 20, 16) for _ in range(3))
    weights = graph.Softmax(graph.MatMul(graph.input(q), graph.Transpose(graph.input(k))))
    outputs = [graph.MatMul(weights, graph.input(v)), weights]
    got = graphs.results(ptolab.folder, graph.save(ptolab.folder, *outputs), graph.arrays, outputs)
    for each, wanted in zip(got, attend(wide(q) @ wide(k).T, v), strict=True):
        graphs.assert_close(each, wanted.astype(F32), 1e-4, 1e-5)


def test_it_is_pipelined_and_its_workspace_does_not_grow_with_the_tokens(ptolab):
    short, long = (
        ptolab.json(
            "run",
            graphs.example("attention"),
            "--dim=heads=24",
            f"--dim=tokens={n}",
            "--set=tile_q=128",
            "--set=step_keys=256",
            "--no-check",
        )
        for n in (512, 2048)
    )
    assert short["workspace_bytes"] == long["workspace_bytes"] > 0
    assert [loop["stages"] for loop in long["loops"]] == [2]
    # Two products of 128 deep for each score, at 4096 multiplies a cycle on each core.
    assert long["bound_us"] == pytest.approx(2048**2 * 256 / 4096 / 1800)


def test_a_long_causal_mask_of_counted_positions_is_skipped_and_pipelined(ptolab):
    graph, tokens = Graph(), 2048
    q, k, v = (graph.input(np.zeros((2, tokens, 128), F16)) for _ in range(3))
    ones = graph.Expand(ints(1), ints(tokens))
    positions = graph.CumSum(ones, np.array(0, np.int64))
    visible = graph.LessOrEqual(graph.Unsqueeze(positions, ints(0)), graph.Unsqueeze(positions, ints(1)))
    mask = graph.Where(visible, np.float16(0), np.float16(-65504))
    path = graph.save(ptolab.folder, plain(graph, q, k, v, 3, np.float16(0.125), [mask]))
    (kernel,), count = kernels_of(ptolab, path)
    assert "up to the diagonal" in kernel and count == 1
    assert "not pipelined" not in ptolab("run", path, "--no-check").stdout


def test_splitting_the_keys_of_few_heads_saves_time(ptolab):
    graph = Graph()
    q, k, v = (graph.input(np.zeros((4, n, 128), F16)) for n in (4, 8192, 8192))
    path = graph.save(ptolab.folder, plain(graph, q, k, v, 3, np.float16(0.125)))
    whole, split = (ptolab.json("run", path, "--no-check", f"--set=split_keys={n}") for n in (1, 6))
    assert split["time_us"] < whole["time_us"]


@pytest.mark.parametrize("dtype", [F16, F32])
@pytest.mark.parametrize("masking", ["none", "constant", "by sequence", "causal"])
def test_a_few_queries_of_grouped_heads_share_a_product(ptolab, rng, dtype, masking):
    graph, (batch, queries, keys) = Graph(), (2, 3, 2100)
    q = normal(rng, dtype, batch, queries, 8, 16)
    k, v = normal(rng, dtype, 2, batch, keys, 2, 16)
    operands = [graph.Transpose(graph.input(x), perm=[0, 2, 1, 3]) for x in (q, k, v)]
    mask = None
    if masking == "constant":
        operands.append(mask := np.tri(queries, keys, keys - queries, bool))
    if masking == "by sequence":
        operands.append(graph.input(mask := normal(rng, dtype, batch, 1, 1, keys)))
    is_causal = int(masking == "causal")
    y = graph.Transpose(graph.Attention(*operands, is_causal=is_causal), perm=[0, 2, 1, 3])
    wanted = onnx_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), mask, is_causal=is_causal)[0]
    assert_computes(ptolab, graph, y, wanted.swapaxes(1, 2))
    dump = ptolab("compile", ptolab.folder / "graph.onnx", "--dump=dispatch").stdout
    assert f"(Attention) for $0 < 2, $1 < 2, $2 < {4 * queries}, $3 < 16" in dump


@pytest.mark.parametrize(("dtype", "narrow"), [("f16", F16), ("bf16", BF16)])
def test_half_precision_keeps_the_scores_wide(ptolab, rng, dtype, narrow):
    graph = Graph()
    q, k, v = (normal(rng, narrow, 2, 70, 64).astype(F32) for _ in range(3))
    # Their products are beyond f16 until they are scaled.
    q, k = q * 128, k * 128
    mask = np.where(rng.random((70, 70)) < 0.3, np.finfo(F32).min, 0).astype(F32)
    y = plain(graph, *map(graph.input, (q, k, v)), 3, np.float32(2**-17), [mask])
    path = graph.save(ptolab.folder, y)
    (got,) = graphs.results(ptolab.folder, path, graph.arrays, [y], f"--dtype={dtype}")
    wanted = attend(wide(q) @ wide(k).swapaxes(1, 2) * 2**-17 + mask, v)[0]
    graphs.assert_close(got, wanted.astype(narrow), TOLERANCE[narrow], TOLERANCE[narrow])
    (line,), count = kernels_of(ptolab, path, f"--dtype={dtype}")
    assert (count, line.split()[-1]) == (1, dtype)


def test_scores_that_the_graph_widens_are_not_rounded_to_f16(ptolab, rng):
    graph, (q, k, v) = Graph(), normal(rng, F16, 3, 2, 70, 64)
    q, k = q * F16.type(128), k * F16.type(128)
    queries, keys = (graph.Cast(graph.input(x), to=1) for x in (q, k))
    scores = graph.Mul(graph.MatMul(queries, graph.Transpose(keys, perm=[0, 2, 1])), np.float32(2**-17))
    y = graph.MatMul(graph.Cast(graph.Softmax(scores), to=10), graph.input(v))
    lines, _ = assert_computes(ptolab, graph, y, attend(wide(q) @ wide(k).swapaxes(1, 2) * 2**-17, v)[0])
    assert len(lines) == 1


def test_a_mild_causal_mask_can_be_outweighed(ptolab, rng):
    graph, (q, k, v) = Graph(), normal(rng, F32, 3, 1, 40, 16)
    k[0, -1], mask = 2**14, np.triu(np.full((40, 40), -1e4, F32), 1)
    y = plain(graph, *map(graph.input, (abs(q), k, v)), 3, np.float32(1), [mask])
    assert_computes(ptolab, graph, y, np.broadcast_to(v[:, -1:], v.shape))


@pytest.mark.parametrize(("value", "is_taken"), [(1e5, False), (-1e6, False), (-1e9, True), (-3e38, True)])
def test_only_a_mask_may_lie_beyond_f16(ptolab, value, is_taken):
    graph = Graph()
    y = graph.Exp(graph.input(np.array([0, value], F32)))
    done, saved = graphs.run(ptolab.folder, graph.save(ptolab.folder, y), graph.arrays, [y], "--dtype=f16")
    if is_taken:
        assert saved[0].tolist() == [1, 0]
    else:
        assert f"element 1 of the array is {value:.0f}, which f16 cannot hold" in done.stderr
