"""What `compile` writes runs as its source does: with its weights, blocks and chip."""

import ctypes
import re

import numpy as np
import pytest
from conftest import THREE_KERNELS
from graphs import Graph, arguments, example
from packed_call import call, tensor


@pytest.fixture
def layers(ptolab, rng):
    """Two layers with weights and a symbolic batch, as graph.onnx; its input, and NumPy's result."""
    x, first, second = (rng.normal(size=shape).astype(np.float32) for shape in ((5, 32), (32, 48), (48, 16)))
    graph = Graph()
    hidden = graph.Relu(graph.MatMul(graph.input(x, ["batch", 32]), first))
    graph.save(ptolab.folder, graph.MatMul(hidden, second))
    return x, np.maximum(x @ first, 0) @ second


def outcome(ptolab, file, output, *options):
    report = ptolab.json("run", file, "--save", f"{output}=out.npy", *options)
    saved = np.load(ptolab.folder / "out.npy")
    return saved.tobytes(), saved.shape, *(report[key] for key in ("time_us", "chip", "blocks", "tasks"))


@pytest.mark.parametrize(
    ("name", "output", "dimensions"),
    [
        ("swiglu", "y", "rows=70 cols=500"),
        ("gemm_gelu", "y", "m=100 n=96 k=64"),
        ("attention", "y", "heads=2 tokens=48"),
        ("cross_entropy", "loss", "tokens=9 words=300"),
    ],
)
@pytest.mark.parametrize("chip", ["910b4", "950pr"])
def test_the_examples_keep_their_values_and_time(ptolab, name, output, dimensions, chip):
    sizes = [f"--dim={each}" for each in dimensions.split()]
    ptolab("compile", example(name), *sizes, "--chip", chip, "-o", "once.pto")
    ptolab("compile", "once.pto", "-o", "twice.pto")
    wanted = outcome(ptolab, example(name), output, "--seed", 3, *sizes, "--chip", chip)
    assert outcome(ptolab, "once.pto", output, "--seed", 3) == wanted
    assert outcome(ptolab, "twice.pto", output, "--seed", 3, *sizes) == wanted
    assert ptolab.json("check", "once.pto")["findings"] == []


def test_symbols_follow_from_the_tensors_and_the_schedule_stays(ptolab, layers):
    x, y = layers
    choices = ptolab.json("compile", "graph.onnx", "-o", "k.pto")["choices"]
    np.testing.assert_allclose(ptolab.values("k.pto", "v2", in0=x), y, rtol=1e-4, atol=1e-4)
    schedule = [f"--set={knob}={value}" for knob, value in choices.items() if "." in knob]
    given = ("v2", "--arg", "in0=in0.npy")
    assert outcome(ptolab, "k.pto", *given) == outcome(ptolab, "graph.onnx", *given, *schedule)
    assert outcome(ptolab, "k.pto", "v2", "--dim", "batch=3", "--seed", 1)[1] == (3, 16)


def test_options_win_and_a_search_keeps_the_graph(ptolab, layers):
    x, y = layers
    ptolab("compile", "graph.onnx", "--dim", "batch=5", "--chip", "910b4", "-o", "k.pto")
    for options in (["--blocks", 3], ["--sync", "barrier"], ["--auto"], ["--chip", "910b1"]):
        np.testing.assert_allclose(ptolab.values("k.pto", "v2", *options, in0=x), y, rtol=1e-4, atol=1e-4)
    report = ptolab.json("run", "k.pto", "--seed", 1, "--chip", "910b1", "--sync", "barrier")
    assert (report["chip"], report["choices"]["sync"]) == ("910b1", "barrier")
    times = [each["time_us"] for each in ptolab.json("tune", "k.pto", "--seed", 1)["candidates"]]
    assert ptolab.json("run", "k.pto", "--seed", 1)["time_us"] in times
    assert "compiled with batch = 5" in ptolab("run", "k.pto", "--dim", "batch=6", status=2).stderr
    assert "tiled already" in ptolab("run", "k.pto", "--seed", 1, "--set", "cores=1", status=2).stderr


def test_a_compiled_graph_is_emitted_as_the_graph_is(ptolab, layers):
    x, y = layers
    ptolab("compile", "graph.onnx", "-o", "k.pto")
    launchers = (
        ptolab("compile", file, "--emit", "cpp").stdout.split("#if !defined(__CPU_SIM)")[-1]
        for file in ("graph.onnx", "k.pto")
    )
    assert next(launchers) == next(launchers)
    ptolab("compile", "k.pto", "--emit", "lib", "-o", "k.so")
    out = np.zeros_like(y)
    call(ctypes.CDLL(ptolab.folder / "k.so"), "test", tensor(x), tensor(out))
    np.testing.assert_allclose(out, y, rtol=1e-4, atol=1e-4)


def test_entry_takes_one_kernel_with_its_blocks(ptolab):
    text = ptolab(
        "compile", THREE_KERNELS, "--dim", "heads=4", "--dim", "tokens=256", "-o", "/dev/stdout"
    ).stdout
    launches = re.findall(r"// @(\w+)\(.*\) on (\d+) block", text)
    assert len(launches) > 1
    for name, blocks in launches:
        report = ptolab.json("run", ptolab.write("k.pto", text), "--entry", name, "--seed", 1)
        assert (report["kernel"], report["blocks"], report["tasks"]) == (name, int(blocks), 1)


@pytest.mark.parametrize("chip", ["extends", "whole"])
def test_a_kernel_keeps_its_blocks_and_a_chip_file_that_is_gone(ptolab, chip):
    text = 'version = 1\nextends = "910b3"\nname = "mine \\"1\\""\nclock_mhz = 1234\n[plugin]\nknob = 0.1\n'
    ptolab.write("c.toml", text)
    if chip == "whole":
        ptolab.write("c.toml", ptolab("chips", "--chip", "c.toml").stdout)
    built = ("--chip", "c.toml", "--chip-set", "memory.hbm_gb_s=333.3", "--blocks", 5)
    given = ("z", "--arg", "n=200000", "--seed", 1)
    wanted = outcome(ptolab, ptolab.example("add"), *given, *built)
    other = outcome(
        ptolab, ptolab.example("add"), *given, *built[:4], "--blocks", 2, "--chip-set", "clock_mhz=900"
    )
    ptolab("compile", ptolab.example("add"), *built, "-o", "k.pto")
    (ptolab.folder / "c.toml").unlink()
    assert outcome(ptolab, "k.pto", *given) == wanted
    assert outcome(ptolab, "k.pto", *given, "--blocks", 2, "--chip-set", "clock_mhz=900") == other != wanted
    assert ptolab.json("tune", "k.pto", *given[1:], "--topn", 1)["blocks"] == 5


def test_indices_are_checked_and_names_stay_text(ptolab):
    table, name = np.arange(24, dtype=np.float32).reshape(6, 4), 'a="b\\\n// é'
    graph = Graph()
    graph.Gather(table, graph.input(np.array([5, 0, -2])))
    graph.nodes[0].output[0] = name
    ptolab("compile", graph.save(ptolab.folder, name), "-o", "k.pto")
    ptolab("run", "k.pto", *arguments(ptolab.folder, graph.arrays), "--save", f"{name}=y.npy")
    np.testing.assert_array_equal(np.load(ptolab.folder / "y.npy"), table[[5, 0, -2]])
    assert outcome(ptolab, "k.pto", name, "--seed", 2) == outcome(ptolab, "graph.onnx", name, "--seed", 2)


def test_weights_that_do_not_fit_are_missed_by_name(ptolab):
    graph = Graph()
    weights = np.ones(1 << 16, np.float32).cumsum()
    graph.save(ptolab.folder, graph.Mul(graph.input(weights), weights))
    limit = ("--max-text-bytes", 1 << 18)
    assert "left out" in ptolab("compile", "graph.onnx", *limit, "-o", "k.pto").stderr
    refusal = ptolab("run", "k.pto", "--seed", 1, status=2).stderr
    assert "1 constant(s), from 'constant" in refusal and "--max-text-bytes" in refusal


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":3', "version 3"),
        ('"after":[0]', '"after":[7]', "task 7"),
        ('"parameters":[0,', '"parameters":[99,', "parameter 99"),
        ('"role":"input"', '"role":"guest"', "guest"),
        ('"tasks":[', '"tasks":', "damaged"),
        ('"bytes":', '"bytes":1', "bytes"),
    ],
)
def test_an_edited_graph_is_refused_with_the_cause(ptolab, layers, old, new, cause):
    text = ptolab("compile", "graph.onnx").stdout
    old, new = (each.replace('"', '\\"') for each in (old, new))
    assert old in text
    assert (
        cause in ptolab("run", ptolab.write("k.pto", text.replace(old, new, 1)), "--seed", 1, status=2).stderr
    )


def test_a_fault_in_an_edited_kernel_shows_its_line(ptolab, layers):
    lines = ptolab("compile", "graph.onnx").stdout.splitlines()
    last = max(at for at, line in enumerate(lines) if "pto.set_flag" in line)
    ptolab.write("k.pto", "\n".join(lines[:last] + lines[last + 1 :]))
    assert re.search(
        r"error: deadlock.*\n +pto\.wait_flag",
        ptolab("run", "k.pto", "--dim", "batch=5", "--seed", 1, status=1).stderr,
    )
