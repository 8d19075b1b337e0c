"""Reading graphs, what the stages make of them, knobs, records and the cache."""

import json
import shutil
import subprocess

import graphs
import numpy as np
import onnx
import pytest
from conftest import PROGRAM, THREE_KERNELS
from graphs import BF16, HEADER, Graph, assert_close, example, results

F32 = np.float32
STAGES = ["semantic", "contract", "tensor", "dispatch", "memory", "kernel", "target"]


def operators(ptolab, path, *options):
    return [kernel["operators"] for kernel in ptolab.json("knobs", path, *options)["kernels"]]


def test_chains_and_epilogues_fuse(ptolab):
    assert operators(ptolab, example("swiglu")) == ["Sigmoid+Mul"]
    assert operators(ptolab, example("gemm_gelu")) == ["MatMul+Add+Gelu"]
    assert operators(ptolab, THREE_KERNELS) == ["MatMul", "Mul+LogSoftmax", "MatMul"]
    assert operators(ptolab, example("attention")) == ["Attention"]
    run = ["run", example("gemm_gelu"), "--seed=1"]
    assert ptolab.json(*run, "--set=epilogue=fused", "--set=split_k=1")["tasks"] == 1
    assert ptolab.json(*run, "--set=epilogue=separate")["tasks"] == 2


def test_a_long_chain_needs_two_workspaces(ptolab, rng):
    graph, value = Graph(), rng.normal(size=(9, 9)).astype(F32)
    name, weight = graph.input(value), graph.input(np.eye(9, dtype=F32)[::-1].copy())
    for _ in range(8):
        name = graph.MatMul(name, weight)
    path = graph.save(ptolab.folder, name)
    assert ptolab("compile", path, "--dump=dispatch").stdout.count("\nworkspace ") == 7
    assert ptolab("compile", path, "--dump=memory").stdout.count("\nworkspace ") == 2
    assert_close(results(ptolab.folder, path, graph.arrays, [name])[0], value, 0, 0)


def test_what_kernels_share_is_computed_once(ptolab):
    graph = Graph()
    shared = graph.Erf(graph.input(np.zeros((9, 9), F32)))
    path = graph.save(
        ptolab.folder, graph.ReduceSum(shared, np.array([0])), graph.ReduceSum(shared, np.array([1]))
    )
    assert operators(ptolab, path) == ["Erf+ReduceSum", "ReduceSum"]


def test_thousands_of_nodes(ptolab):
    graph = Graph()
    name = graph.input(np.arange(5, dtype=F32))
    for _ in range(3000):
        name = graph.Add(name, np.array(1, F32))
    (got,) = results(ptolab.folder, graph.save(ptolab.folder, name), graph.arrays, [name])
    assert got.tolist() == [3000, 3001, 3002, 3003, 3004]


def test_text_as_onnx_prints_it_and_external_data(ptolab, rng):
    graph = Graph()
    x = rng.normal(size=(3, 300)).astype(np.float16)
    limits = np.array([[np.inf], [1e-40], [-np.inf]], F32)
    name = graph.Cast(graph.Mul(graph.input(x, ["batch size", None]), x[0]), to=1)
    name = graph.Add(graph.Min(name, limits), graph.Constant(value_floats=[1.0] * 299 + [2.5]))
    name = graph.Add(graph.Clip(name, "", np.array(3, F32)), graph.Cast(np.array(0.5, BF16), to=1))
    model = graph.model(name)
    model.graph.node[0].name = "/layer.0/Mul"
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "/layer.0/Mul_output_0"
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model.graph.output[0].type.tensor_type.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * 2)
    model.graph.initializer[-1].CopyFrom(onnx.helper.make_tensor("const3", onnx.TensorProto.FLOAT, [], [0.5]))
    onnx.save(model, ptolab.folder / "plain.onnx")
    ptolab.write(
        "windows.onnxtxt",
        "\ufeff"
        + HEADER
        + "g (float16[2] x) => (float16[2] y) <float16[2] w = {15360, 0.5}>\r\n{ y = Mul(x, w) }",
    )
    onnx.save(
        model, ptolab.folder / "outside.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    wanted = np.minimum(np.minimum((x * x[0]).astype(F32), limits) + F32([1] * 299 + [2.5]), 3) + F32(0.5)
    for file in "plain.onnx", "outside.onnx":
        options = ["--dim=batch size=3", "--dim=in0_1=300"]
        assert_close(
            results(ptolab.folder, ptolab.folder / file, graph.arrays, [name], *options)[0], wanted, 0, 0
        )
    assert ptolab.values("windows.onnxtxt", "y", x=np.float16([3, 3])).tolist() == [3, 1.5]
    (ptolab.folder / "w.bin").write_bytes(b"short")
    assert "w.bin is too short for the initialiser" in ptolab("compile", "outside.onnx", status=2).stderr


def test_newer_text(ptolab):
    text = """"my graph" (float["batch size",3] "x:0") => (float[?,3] y)
    <float[3] "w/1" =  {inf,1e-40,-2}, float top = {2}> {
       [first] t = Min ("x:0", "w/1")
       ["/a/b"] c = Constant <value_floats: floats = [1, 2.5, 3]> ()
       u = Clip (c, "", top)
       y = Add (t, u)
    }"""
    ptolab.write("g.onnxtxt", HEADER + text)
    assert ptolab.values("g.onnxtxt", "y", **{"x:0": np.ones((1, 3), F32)}).tolist() == [[2, 2, 0]]
    assert "[/a/b] c = Constant" in ptolab("compile", "g.onnxtxt", "--dump=semantic").stdout


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[wave] y = Det(x)", "3:1: error: cannot compile node 'wave' (Det): this operator is not supported"),
        ("y = com.example.Relu(x)", "(com.example.Relu): this operator is not supported"),
        ("y = Relu<slope = 1>(x)", "node 'y' (Relu): its attribute 'slope' is not supported"),
        ("y = Reshape(x, i)", "its shape 'i' must be known at compile time"),
        ("y = Add(x, i)", "must have one element type, but are f32[N, 3] and i64[2]"),
        ("t = Transpose(x) y = Add(x, t)", "the shapes [N, 3] and [3, N] do not broadcast"),
        (
            "w = Constant<value = float[2, 1] {1, 2}>() y = MatMul(x, w)",
            "the last axis of [N, 3] must be as long as the last but one of [2, 1]\n",
        ),
        ("y = Softmax<axis = 2>(x)", "it names axis 2 of a tensor that has 2"),
        ("y = Cast<to = 11>(x)", "its result is of type double"),
        ("y = Exp(i)", "its input 'i' must hold floats, but is i64[2]"),
        ('y = Einsum<equation = "abc->a">(x)', "has a term of 3 labels for an input with 2 axes"),
        (
            "k = Constant<value_int = 3>() y = Gather<axis = 1>(x, k)",
            "its index 3 lies outside an axis of length 3",
        ),
        ("y = Less(x, x)", "the output 'y' is declared as f32[N, 3], but the graph gives bool[N, 3]"),
        ("y = Relu(z)", "uses 'z', which nothing defines"),
        ("y = Relu(x) y = Relu(x)", "defines 'y' a second time"),
        ("y = Relu(x", "4:1: error: this is not valid ONNX text: expected ')', but found '}'"),
        ("y Relu(x)", "3:3: error: this is not valid ONNX text"),
        ("y = Softmax<axis = last>(x)", "'last' is no value that an attribute can have"),
        ("y = Softmax<axis = 99999999999999999999>(x)", "out of range"),
        ("y = Relu" + "(" * 300, "expected ')', but found '('"),
        ("y = Relu<t = " + "seq(" * 300, "--max-nesting"),
    ],
)
def test_refusals(ptolab, body, message):
    ptolab.write("g.onnxtxt", f"{HEADER}g (float[N, 3] x, int64[2] i) => (float[N, 3] y) {{\n{body}\n}}")
    assert message in ptolab("compile", "g.onnxtxt", status=2).stderr


@pytest.mark.parametrize("opset", [6, 28])
def test_other_opsets_are_refused(ptolab, opset):
    ptolab.write("g.onnxtxt", example("softmax").read_text().replace(": 23", f": {opset}"))
    assert f"opset {opset}, but only 7 to 27" in ptolab("compile", "g.onnxtxt", status=2).stderr


def test_damaged_models_are_refused_or_read(ptolab, rng):
    graph = Graph()
    name = graph.Reshape(graph.Softmax(graph.input(np.zeros((2, 3), F32)), axis=1), np.array([3, -1]))
    whole = graph.model(name).SerializeToString()
    for place in range(0, len(whole), 2):
        damaged = whole[:place] + (bytes([rng.integers(256)]) + whole[place + 1 :] if place % 8 else b"")
        (ptolab.folder / "g.onnx").write_bytes(damaged)
        done, _ = graphs.run(ptolab.folder, ptolab.folder / "g.onnx", {}, [])
        assert done.returncode == 0 or (done.returncode == 2 and "error: " in done.stderr), done.stderr


def test_tensors_are_held_against_the_signature(ptolab):
    def refusal(name, **arrays):
        done, _ = graphs.run(ptolab.folder, example(name), arrays, [])
        assert done.returncode == 2
        return done.stderr

    x = np.zeros((2, 5), F32)
    assert "n is 3 by 'x', but 4 by 'y'" in refusal(
        "add", x=np.zeros(3, np.float16), y=np.zeros(4, np.float16)
    )
    assert "'x' must have the shape [rows, cols], but has [10]" in refusal("softmax", x=x.ravel())
    assert "element 1 of 'labels' is 5, but node 'loss'" in refusal(
        "cross_entropy", scores=x, labels=np.array([0, 5])
    )
    assert (
        "no symbolic dimension 'm'; it has: n" in ptolab("run", example("add"), "--dim=m=1", status=2).stderr
    )
    assert "n = 65536" in ptolab("run", example("add"), "--seed=1").stdout


def test_settings_are_inherited_and_overridden(ptolab):
    def cores(*settings):
        choices = ptolab.json("knobs", THREE_KERNELS, *(f"--set={s}" for s in settings))["choices"]
        return [choices[f"k{kernel}.cores"] for kernel in range(3)]

    assert cores("cores=5", "k1.cores=7", "k2.cores=") == ["5", "7", "5"]
    for setting, message in [
        ("speed=9", "there is no knob 'speed'"),
        ("k1.tile_m=16", "there is no knob 'k1.tile_m'"),
        ("tile_m=17", "tile_m must be a multiple of 16 from 16 to 4064, but is '17'"),
        ("cols=60000", "do not fit"),
    ]:
        assert message in ptolab("compile", THREE_KERNELS, "--set", setting, status=2).stderr


def test_the_greedy_baseline_fills_ub(ptolab):
    """Two slots each of x, y and z: 192 KiB hold 16384 halves apiece."""
    choices = ptolab.json("knobs", example("add"), f"--dim=n={48 * 16384 * 8}", "--greedy")["choices"]
    assert (choices["k0.cols"], choices["k0.buffers"]) == ("16384", "2")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("softmax", "rows=1024 cols=32768"),  # Whole tiles of rows would overflow L2 between sweeps.
        ("cross_entropy", "tokens=512 words=50257"),  # The last item's second sweep overlaps no load.
        ("gemm_gelu", "m=2048 n=4096 k=1024"),  # Tiles of 192 columns straddle requests.
    ],
)
def test_the_default_schedule_keeps_up_with_the_greedy_one(ptolab, name, sizes):
    options = [example(name), "--no-check", "--seed=1", *(f"--dim={size}" for size in sizes.split())]
    default, greedy = (ptolab.json("run", *options, *more)["time_us"] for more in ([], ["--greedy"]))
    assert default <= 1.15 * greedy


@pytest.mark.parametrize("work_factor", [1e-9, 1e-4, 1e-7])
def test_bounds_on_work_are_enforced(ptolab, work_factor):
    source = ptolab.example("gemm") if work_factor == 1e-7 else example("gemm")
    refusal = ptolab("compile", source, "--auto", "--work-factor", work_factor, status=2).stderr
    assert "needs more than its bound" in refusal


def record(ptolab, *arguments):
    ptolab("compile", *arguments, "--record=r.json")
    return json.loads((ptolab.folder / "r.json").read_text())["stages"]


def changed_stages(before, after):
    return [old["stage"] for old, new in zip(before, after, strict=True) if old != new]


def test_a_record_changes_from_the_stage_that_an_option_enters(ptolab):
    path = example("softmax")
    plain = record(ptolab, path)
    assert [stage["stage"] for stage in plain] == STAGES
    assert [stage["parent"] for stage in plain[1:]] == [stage["hash"] for stage in plain[:-1]]
    assert (
        len({ptolab("compile", path, "--dump", stage).stdout for stage in STAGES if stage != "memory"}) == 6
    )
    for options, first in [
        (["--dim=rows=8"], "contract"),
        (["--set=cols=72"], "kernel"),
        (["--chip-set=memory.hbm_gb_s=1400"], "kernel"),
        (["--sync=barrier"], "target"),
    ]:
        assert changed_stages(plain, record(ptolab, path, *options)) == STAGES[STAGES.index(first) :]
    ptolab.write("copy.onnxtxt", "# elsewhere\n" + path.read_text())
    same = [
        "--sync=minimal",
        "--set=rows=",
        "--cache=cache",
        "--work-factor=2",
        "-o",
        "out.pto",
        "--max-steps=9",
    ]
    assert record(ptolab, "copy.onnxtxt", *same) == plain


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (
            THREE_KERNELS,
            ["--dim=heads=2", "--set=k0.split_k=2", "--set=k1.sync=pairwise", "--chip=910b4"],
        ),
        (example("rmsnorm"), ["--greedy", "--emit=cpp", "--chip-set=capacity.ub=131072", "--event-ids=2"]),
        (graphs.ROOT / "experiments/kernels/gemm_manual.pto", ["--auto"]),
    ],
)
def test_a_record_reproduces_its_kernel_after_a_move(ptolab, source, options):
    (ptolab.folder / "old").mkdir()
    shutil.copy(source, ptolab.folder / "old")
    first = ptolab("compile", f"old/{source.name}", *options, "--record=old/r.json").stdout
    (ptolab.folder / "old").rename(ptolab.folder / "new")
    assert ptolab("compile", "--from-record=new/r.json").stdout == first


def test_a_record_names_what_differs(ptolab):
    text = example("softmax").read_text()
    chip = 'version = 1\nname = "mine"\nextends = "910b2"\nclock_mhz = {}\n'
    ptolab.write("chip.toml", chip.format(1000))
    record(ptolab, ptolab.write("g.onnxtxt", text), "--chip=chip.toml")
    recorded = (ptolab.folder / "r.json").read_text()

    def refusal():
        return ptolab("compile", "--from-record=r.json", status=2).stderr

    ptolab.write("chip.toml", chip.format(1100))
    assert "the chip's clock_mhz was '1000' and is '1100'" in refusal()
    ptolab.write("g.onnxtxt", text.replace("Softmax<", "LogSoftmax<"))
    assert "the semantic stage differs: the source is not the one that was recorded" in refusal()
    ptolab.write("r.json", recorded.replace('"minimal"', '"barrier"'))
    assert "the record of the target stage was changed" in refusal()
    ptolab.write("r.json", recorded.replace('"clock_mhz": "1000"', '"clock_mhz": "1100"'))
    assert "the chip's parameters were changed" in refusal()
    ptolab.write("r.json", json.dumps(json.loads(recorded) | {"version": 2}))
    assert "has version 2, but this ptolab reads version 1" in refusal()
    ptolab.write("r.json", recorded[:300])
    assert "the record file is not valid JSON" in refusal()


def test_the_cache_repeats_only_what_changed(ptolab):
    def compiled(*options):
        return ptolab.json("compile", THREE_KERNELS, "--cache=cache", *options)

    first = compiled()
    assert (first["tasks_compiled"], compiled()["tasks_compiled"]) == (3, 0)
    assert compiled()["pto"] == first["pto"]
    assert compiled("--set=k1.cols=72")["tasks_compiled"] == 1
    for entry in (ptolab.folder / "cache").iterdir():
        entry.write_text(entry.read_text().replace("pto.texp ", "pto.tlog "))
    assert compiled() == first | {"tasks_compiled": 1}


def test_a_rebuilt_program_misses_the_old_cache(ptolab):
    def tasks_compiled(program):
        (ptolab.folder / "copy").write_bytes(program)
        (ptolab.folder / "copy").chmod(0o755)
        words = ["./copy", "compile", THREE_KERNELS, "--cache=cache", "--json"]
        return json.loads(subprocess.check_output(words, cwd=ptolab.folder))["tasks_compiled"]

    program, stamp = PROGRAM.read_bytes(), ptolab("--version").stdout.split()[-1].encode()
    assert program.count(stamp) == 1
    rebuilt = program.replace(stamp, b"0" * len(stamp))
    assert [tasks_compiled(each) for each in (program, program, rebuilt, rebuilt)] == [3, 0, 3, 0]


def test_a_cache_is_made_with_its_parents_and_may_be_unwritable(ptolab):
    def compiled(folder):
        return ptolab.json("compile", THREE_KERNELS, "--cache", folder)

    first = compiled("new/deeper/cache")
    assert compiled("new/deeper/cache")["tasks_compiled"] == 0
    assert compiled(ptolab.write("file", "") + "/cache") == first
