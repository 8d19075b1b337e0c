"""`bound_us`: closed forms on a chip of round numbers, and that no simulated time is below it."""

import numpy as np
import pytest
from graphs import HEADER, example

# 1000 bytes from HBM take a nanosecond, and so does a cycle. L2 holds 1 MB and is all but free.
ROUND = [
    f"--chip-set={setting}"
    for setting in (
        "clock_mhz=1000 cube_cores=10 vector_cores=20 memory.hbm_gb_s=1000 memory.l2_bytes=1000000 "
        "memory.l2_bytes_per_cycle_per_core=100000 memory.l2_write_bytes_per_cycle_per_core=0 "
        "memory.write_back_cost=1 memory.dirty_share=0.5"
    ).split()
]


def run(ptolab, *words):
    report = ptolab.json("run", *words, "--no-check")
    assert report["bound_us"] <= report["time_us"]
    assert all(row["bound_us"] <= row["time_us"] for row in report.get("nodes", []))
    return report


def run_graph(ptolab, text, *words):
    return run(ptolab, ptolab.write("g.onnxtxt", HEADER + text), *words)


def bytes_of(report):
    return report["bound"]["bytes_read"], report["bound"]["bytes_written"]


@pytest.mark.parametrize("source", ["graph", "kernel"])
@pytest.mark.parametrize(
    "n, words, megabytes",
    [
        (200_000, ["--l2=cold"], 0.8),
        (200_000, ["--l2=dirty"], 0.8 + 0.5 * 0.4),
        (200_000, ["--launch=stream"], 0.8 + 0.5 * 0.4),
        (2_000_000, ["--l2=cold"], 8 + 3),
        (2_000_000, ["--l2=warm"], 7 + 3),
        (2_000_000, ["--chip-set=effects.write_back=false"], 8),
        (200_000, ["--l2=warm", "--chip-set=effects.l2=false"], 1.2),
    ],
)
def test_an_add_needs_the_bytes_that_l2_cannot_spare_it(ptolab, source, n, words, megabytes):
    kernel = [example("add"), f"--dim=n={n}"]
    if source == "kernel":
        kernel = [ptolab.example("add"), f"--arg=n={n}", "--blocks=20", "--auto"]
    report = run(ptolab, *kernel, *ROUND, *words)
    assert bytes_of(report) == (4 * n, 2 * n)
    assert report["bound_us"] == pytest.approx(megabytes)


def test_warm_data_still_comes_through_l2(ptolab):
    slow = "--chip-set=memory.l2_bytes_per_cycle_per_core=10"
    report = run(ptolab, example("add"), "--dim=n=100000", *ROUND, slow, "--l2=warm")
    assert report["bound_us"] == pytest.approx(600_000 / 100 / 1000)


@pytest.mark.parametrize(
    "type, wide, in_a_cycle", [("float16", 1, 4096), ("float", 1, 1024), ("int8", 6, 8192)]
)
def test_a_product_needs_its_multiply_adds_without_padding(ptolab, type, wide, in_a_cycle):
    text = f"""g ({type}[3, 250, 300] a, {type}[300, 130] b) => (y) {{
      p = Cast<to = {wide}>(a)  q = Cast<to = {wide}>(b)  y = MatMul(p, q) }}"""
    report = run_graph(ptolab, text, *ROUND)
    assert report["bound"]["cube_us"] == pytest.approx(3 * 250 * 300 * 130 / in_a_cycle / 10 / 1000)


def test_no_schedule_changes_it(ptolab):
    gemm = [example("gemm"), "--dim=m=500", "--dim=n=600", "--dim=k=2000"]
    choices = [[], ["--blocks=1"], ["--set=tile_m=32"], ["--set=split_k=4"], ["--greedy", "--sync=barrier"]]
    reports = [run(ptolab, *gemm, *choice) for choice in choices]
    assert len({report["bound_us"] for report in reports}) == 1
    assert len({report["memory"]["bytes_read"] for report in reports}) > 2
    assert reports[3]["workspace_bytes"] == 4 * 500 * 600 * 4 and len(reports[3]["nodes"]) == 1


def test_a_kernel_counts_each_byte_once_on_any_number_of_blocks(ptolab):
    m, n, k = 512, 768, 1024
    for blocks in 1, 3, 8:
        sizes = [f"--arg=m={m}", f"--arg=n={n}", f"--arg=k={k}", f"--blocks={blocks}"]
        report = run(ptolab, ptolab.example("gemm"), *sizes, "--auto", *ROUND)
        assert bytes_of(report) == (2 * (m + n) * k, 4 * m * n)
        assert report["memory"]["bytes_read"] > 2 * bytes_of(report)[0]
        assert report["bound"]["cube_us"] == pytest.approx(m * n * k / 4096 / 10 / 1000)
        assert "nodes" not in report and "workspace_bytes" not in report


def moves(steps):
    """A kernel of loads and stores, each of a window on its one buffer."""
    lines = []
    for i, (loads, offset, rows, cols, pitch) in enumerate(steps):
        tile = f"!pto.tile_buf<vec, 16x64xf32, valid={rows}x{cols}>"
        view, part = "!pto.tensor_view<?x?xf32>", f"!pto.partition_tensor_view<{rows}x{cols}xf32>"
        numbers = dict(o=offset, r=rows, c=cols, p=pitch)
        lines += [f"%{name}{i} = arith.constant {value} : index" for name, value in numbers.items()]
        lines += [
            f"%at{i} = pto.addptr %x, %o{i} : !pto.ptr<f32> -> !pto.ptr<f32>",
            f"%v{i} = pto.make_tensor_view %at{i}, shape = [%r{i}, %c{i}], strides = [%p{i}, %one] : {view}",
            f"%w{i} = pto.partition_view %v{i}, offsets = [%zero, %zero], sizes = [%r{i}, %c{i}]"
            f" : {view} -> {part}",
            f"%t{i} = pto.alloc_tile : {tile}",
            f"pto.tload ins(%w{i} : {part}) outs(%t{i} : {tile})"
            if loads
            else f"pto.tstore ins(%t{i} : {tile}) outs(%w{i} : {part})",
        ]
    body = "\n".join(["%zero = arith.constant 0 : index", "%one = arith.constant 1 : index", *lines])
    return f"module {{ func.func @moves(%x: !pto.ptr<f32>) attributes {{pto.entry}} {{\n{body}\nreturn }} }}"


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_windows_of_any_pitch_against_a_set(ptolab, seed):
    rng = np.random.default_rng(seed)
    steps, touched, read, written = [], set(), set(), set()
    for i in range(60):
        loads = seed % 4 != 0 if i == 0 else rng.random() < 0.7
        offset, rows, cols = int(rng.integers(6000)), int(rng.integers(1, 17)), int(rng.integers(1, 65))
        pitch = int(rng.choice([cols, 100, 100, 100, 71]))
        steps.append((loads, offset, rows, cols, pitch))
        window = {offset + row * pitch + col for row in range(rows) for col in range(cols)}
        (read if loads else written).update(window - touched if loads else window)
        touched |= window
    report = run(ptolab, ptolab.write("k.pto", moves(steps)), "--sync=barrier", "--memory=compact")
    # What is stored to first and loaded from later is workspace.
    assert bytes_of(report) == (4 * len(read), 4 * len(written) if steps[0][0] else 0)


@pytest.mark.parametrize(
    "first, second, columns",
    [
        ("0, 32, 1", "32, 64, 1", 64),
        ("0, 64, 2", "1, 64, 2", 64),
        ("0, 16, 1", "48, 64, 1", 32),
        ("8, 24, 1", "8, 24, 1", 16),
        ("31, 15, -1", "16, 32, 1", 16),
    ],
)
def test_only_the_slices_of_an_input_count(ptolab, first, second, columns):
    names = ["a", "b", "c", "d", "e", "f"]
    values = f"{first}, {second}".split(", ")
    constants = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in zip(names, values, strict=True))
    text = f"""g (float[100, 64] x) => (y) <{constants}, int64[1] axis = {{1}}> {{
      p = Slice(x, a, b, axis, c)  q = Slice(x, d, e, axis, f)  y = Add(p, q) }}"""
    assert bytes_of(run_graph(ptolab, text))[0] == 100 * columns * 4


@pytest.mark.parametrize("choices", [1, 40, 100_000])
def test_a_gather_needs_its_distinct_rows(ptolab, rng, choices):
    indices = rng.integers(choices, size=300)
    np.save(ptolab.folder / "i.npy", indices)
    text = "g (float16[100000, 512] table, int64[300] i) => (y) { y = Gather(table, i) }"
    report = run_graph(ptolab, text, "--arg=i=i.npy")
    assert bytes_of(report) == (len(set(indices)) * 1024 + 300 * 8, 300 * 1024)


def test_exponentials_count_once_for_each_distinct_element(ptolab):
    text = "g (float[4000, 1] x, float[64] w) => (y) { e = Exp(x)  y = Mul(e, w) }"
    rate = [f"--chip-set=vector.exp.cycles_{bits}bit={cycles}" for bits, cycles in ((32, 2), (16, 4))]
    assert run_graph(ptolab, text, *ROUND, *rate)["bound"]["vector_us"] == pytest.approx(
        4000 / 32 / 20 / 1000
    )


LAYER = """g (float16[4, 256, 64] q, float16[4, 256, 64] k, float16[4, 256, 64] v) => (y)
  <int64[2] flat = {1024, 64}> {
  keys = Transpose<perm = [0, 2, 1]>(k)  scores = MatMul(q, keys)  weights = LogSoftmax(scores)
  heads = MatMul(weights, v)  y = Reshape(heads, flat) }"""


@pytest.mark.parametrize("launch", ["single", "stream"])
def test_a_graph_lists_its_kernels_with_their_nodes(ptolab, launch):
    report = run_graph(ptolab, LAYER, f"--launch={launch}")
    assert [row["nodes"] for row in report["nodes"]] == [["keys", "scores"], ["weights"], ["heads", "y"]]
    assert bytes_of(report) == (3 * 4 * 256 * 64 * 2, 4 * 256 * 64 * 2)
    assert report["workspace_bytes"] == 2 * 4 * 256 * 256 * 2
    total = sum(row["time_us"] for row in report["nodes"])
    assert total == pytest.approx(report["time_us"]) if launch == "stream" else total < report["time_us"]
    text = ptolab("run", "g.onnxtxt", f"--launch={launch}").stdout
    assert f"bound: {report['bound_us']:.3f} us" in text and "k1: weights" in text


def test_a_kernel_that_only_copies_has_its_node(ptolab):
    report = run_graph(ptolab, "g (float[64] x) => (y, z) { y = Exp(x)  z = Identity(x) }")
    assert [sorted(row["nodes"]) for row in report["nodes"]] == [["y", "z"]]
    report = run_graph(ptolab, "g (float[64] x, float[8] w) => (y, z) { y = Exp(x)  z = Identity(w) }")
    assert sorted(row["nodes"] for row in report["nodes"]) == [["y"], ["z"]]


@pytest.mark.parametrize("words", [["--launch=single"], ["--launch=stream"], ["--model=analytic"]])
def test_a_compiled_graph_needs_the_same_bytes(ptolab, words):
    graph = run_graph(ptolab, LAYER)
    ptolab("compile", "g.onnxtxt", "-o", "g.pto")
    compiled = ptolab.json("run", "g.pto", *words)
    assert bytes_of(compiled) == bytes_of(graph) and compiled["workspace_bytes"] == graph["workspace_bytes"]


@pytest.mark.parametrize("chip", ["910b4", "950pr"])
@pytest.mark.parametrize("l2", ["cold", "warm", "dirty"])
def test_no_time_is_below_it_when_little_else_costs_anything(ptolab, chip, l2):
    effects = (
        "launch dma_latency request_limit compute_latency bank_conflicts scalar_issue hbm_pattern".split()
    )
    words = [f"--chip={chip}", f"--l2={l2}", *(f"--chip-set=effects.{name}=false" for name in effects)]
    shares = []
    for name, sizes in [
        ("add", "n=40000000"),
        ("softmax", "rows=2048 cols=2048"),
        ("gemm", "m=1024 n=2048 k=1024"),
    ]:
        report = run(ptolab, example(name), *(f"--dim={size}" for size in sizes.split()), *words)
        shares.append(report["bound_us"] / report["time_us"])
    run(ptolab, ptolab.example("softmax"), "--arg=rows=2048", "--blocks=64", "--auto", "--sync=ideal", *words)
    assert max(shares) > 1 / 3


def test_a_run_on_a_card_has_the_same_bound(ptolab, card):
    words = ["run", ptolab.example("add"), "--arg=n=1000", "--seed=1", "--l2=dirty"]
    assert ptolab.json(*words, "--device=ascend")["bound"] == ptolab.json(*words)["bound"]
