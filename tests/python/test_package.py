"""The Python package, against NumPy and against the command line."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import typing
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import ptolab
from ptolab import _call, _core, options

ADD = ptolab.example("add.pto")
SOFTMAX = ptolab.example("softmax.pto")
PACKAGES = {**os.environ, "PYTHONPATH": str(Path(ptolab.__file__).parents[1])}
rng = np.random.default_rng(1)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path))


def add_text(element):
    return ADD.read_text().replace("f16", element).replace("16384", "4096")


def test_arrays_go_in_and_out():
    x = rng.normal(size=(21, 1024)).astype(np.float32)
    before = x.copy()
    y = ptolab.run(SOFTMAX, {"x": x, "rows": np.int64(21)}, outputs="y", blocks=2, auto=True).outputs["y"]
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
    np.testing.assert_array_equal(x, before)
    assert y.flags.writeable and y.flags.aligned


@pytest.mark.parametrize(
    "arrange", [np.asfortranarray, lambda a: a[::-1, ::2], lambda a: a.astype(">f4"), lambda a: a.T]
)
def test_any_layout_is_read_in_c_order(arrange):
    x = arrange(rng.normal(size=(6, 10)).astype(np.float32))
    x.flags.writeable = False
    z = ptolab.run(add_text("f32"), {"x": x, "y": x, "n": x.size}, outputs=["z"]).outputs["z"]
    np.testing.assert_array_equal(z, (x + x).ravel())


def test_bfloat16_keeps_its_type():
    x, y = rng.normal(size=(2, 100)).astype(ml_dtypes.bfloat16)
    z = ptolab.run(add_text("bf16").replace("a2a3", "a5"), {"x": x, "y": y, "n": 100}, outputs="z").outputs[
        "z"
    ]
    assert z.dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(z, x + y)


def outcome_of(element, x):
    """The bits that the kernel sees, or its refusal; and any warnings. Both without the array's name."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            kernel = add_text(element).replace("a2a3", "a5")
            seen = ptolab.run(kernel, {"x": x, "n": 0}, outputs="x").outputs["x"]
            result = seen.dtype, seen.shape, seen.tobytes()
        except ptolab.InputError as error:
            result = str(error).replace("<x>.npy", "x.npy")
    return result, [str(each.message).replace("<x>.npy", "x.npy") for each in warned]


@pytest.mark.parametrize("element", ["f32", "bf16", "i16"])
def test_an_array_is_taken_or_refused_as_its_file_is(element, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    types = [*"? i1 i2 >i2 u2 i8 f2 f4 >f4 f8 c8 S2 M8[s]".split(), ml_dtypes.bfloat16, [("a", "i2")]]
    arrays = [np.int16([[1, 0, 3]]).astype(dtype) for dtype in types]
    arrays += [np.uint16([40000]), np.float32([0.1]), np.float32([3.4e38]), np.float32([])]
    refused = []
    for array in arrays:
        np.save("x.npy", array)
        outcome = outcome_of(element, array)
        assert outcome == outcome_of(element, "x.npy"), array.dtype
        refused.append(isinstance(outcome[0], str))
    assert any(refused) and not all(refused)


def test_outputs_come_back_beside_saved_ones(tmp_path):
    x, y = np.float16([1, 2]), np.float16([4, 8])
    run = ptolab.run(ADD, {"x": x, "y": y, "n": 2}, outputs=["%z", "x"], save={"y": tmp_path / "y.npy"})
    assert {name: array.tolist() for name, array in run.outputs.items()} == {"%z": [5, 10], "x": [1, 2]}
    assert np.load(tmp_path / "y.npy").tolist() == [4, 8]


def test_a_run_equals_the_command_lines():
    words = [
        "run",
        SOFTMAX,
        "--arg",
        "rows=100",
        "--chip-set",
        "memory.hbm_gb_s=900",
        "--l2",
        "warm",
        "--json",
    ]
    printed = subprocess.run(
        [sys.executable, "-m", "ptolab", *words], env=PACKAGES, capture_output=True
    ).stdout
    run = ptolab.run(SOFTMAX, {"rows": 100}, chip_set={"memory.hbm_gb_s": 900}, l2="warm")
    assert run.report == json.loads(printed)
    assert run.source == "simulated"


def test_a_trace_has_every_instruction_and_its_bytes():
    run = ptolab.run(ADD, {"n": 3 * 16384}, trace=True)
    work = run.trace[run.trace["category"] == "work"]
    counts = work["name"].value_counts()
    assert (counts["pto.tload"], counts["pto.tadd"], counts["pto.tstore"]) == (6, 3, 3)
    loaded = {tile for tiles in work[work["name"] == "pto.tload"]["writes"] for tile in tiles}
    assert {tile for tiles in work[work["name"] == "pto.tadd"]["reads"] for tile in tiles} == loaded
    assert [(memory, end - begin) for memory, begin, end in loaded] == [("UB", 2 * 16384)] * 2


def test_compiled_text_runs_as_written():
    compiled = ptolab.compile(ADD, buffers=2)
    assert "pto.set_flag" in compiled.text and compiled.choices["buffers"] == 2
    assert ptolab.run(compiled, {"n": 99999}).time_us == ptolab.run(ADD, {"n": 99999}, buffers=2).time_us


def test_a_compiled_graph_runs_as_the_graph():
    graph = """<ir_version: 10, opset_import: ["" : 21]>
    g (float[n, 3] x) => (float[n, 3] y) <float[3] b = {7, 8, 9}> { y = Sub(x, b) }"""
    x, built = rng.normal(size=(900, 3)).astype(np.float32), {"dim": {"n": 900}, "chip": "910b4", "blocks": 6}
    run = ptolab.run(ptolab.compile(graph, **built), {"x": x}, outputs="y")
    np.testing.assert_array_equal(run.outputs["y"], x - np.float32([7, 8, 9]), strict=True)
    assert run.time_us == ptolab.run(graph, {"x": x}, **built).time_us


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, ">i4", np.int64])
def test_an_array_of_rank_0_is_a_scalar(dtype):
    assert ptolab.run(ADD, {"n": np.array(77, dtype)}, seed=1, outputs="z").outputs["z"].size == 77


@pytest.mark.parametrize("half", [0.5, np.float16(0.5), ml_dtypes.bfloat16(0.5), np.array(0.5, np.float32)])
def test_a_scalar_is_an_input_of_rank_0(half):
    graph = """<ir_version: 10, opset_import: ["" : 21]>
    g (float[2] x, float a, bool on) => (float[2] y) { sum = Add(x, a)  y = Where(on, sum, x) }"""
    given = {"x": np.float32([1, 2]), "a": half, "on": np.True_}
    assert ptolab.run(graph, given, outputs="y").outputs["y"].tolist() == [1.5, 2.5]


def test_an_output_does_not_replace_an_input(tmp_path):
    kernel = tmp_path / "k.pto"
    kernel.write_text(ADD.read_text())
    np.save(x := tmp_path / "x.npy", np.float16([1]))
    for call in (
        lambda: ptolab.run(ADD.read_text(), {"x": x, "n": 1}, trace=x),
        lambda: ptolab.check(kernel, junit=kernel),
        lambda: ptolab.tune(ADD.read_text(), {"n": 1}, rivals=[kernel], output=kernel),
        lambda: ptolab.compile(kernel, output=kernel),
        lambda: ptolab.run(kernel, {"n": 1}, trace=kernel),
    ):
        with pytest.raises(ptolab.InputError, match="would replace the input"):
            call()
    assert kernel.read_text() == ADD.read_text()
    # Each call stands alone.
    ptolab.compile(ADD, output=kernel)
    assert ptolab.run(kernel, {"n": 1}).report["choices"]["sync"] == "keep"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_waits_for_the_call_of_another_thread():
    inside, forking = threading.Event(), threading.Event()
    os.register_at_fork(before=forking.set)

    def add(width):
        inside.set()
        forking.wait()
        return ADD.read_text()

    child = multiprocessing.get_context("fork").Process(target=ptolab.run, args=(ADD, {"n": 8}), daemon=True)
    with ThreadPoolExecutor(1) as pool:
        tuning = pool.submit(ptolab.tune, add, {"n": 8}, parameters={"width": [1]})
        inside.wait()
        child.start()
    child.join(60)
    assert child.exitcode == 0 and len(tuning.result().candidates) > 0


def test_bad_input_says_where():
    lines = ADD.read_text().splitlines()
    line = next(at for at, text in enumerate(lines, 1) if "pto.tadd" in text)
    with pytest.raises(ptolab.InputError, match="pto.tadz") as raised:
        ptolab.compile(ADD.read_text().replace("pto.tadd", "pto.tadz"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.file, error.line) == ("<kernel>.pto", line)
    assert str(error).startswith(f"<kernel>.pto:{line}:{error.column}: error: {error.message}")


def test_a_fault_is_returned_by_check_and_raised_by_run():
    checked = ptolab.check(ADD, {"n": 100}, sync="keep")
    assert not checked and "race" in {finding.kind for finding in checked.findings}
    with pytest.raises(ptolab.FaultError, match="error: race") as raised:
        ptolab.run(ADD, {"n": 100}, sync="keep", seed=1, outputs="z")
    assert pickle.loads(pickle.dumps(raised.value)).findings[0].kind == "race"
    assert ptolab.check(ADD).ok


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ptolab.run(ADD, {"x": np.zeros(4)}), ptolab.InputError, "float64"),
        (lambda: ptolab.run(ADD, {"x": np.array([None])}), ptolab.InputError, "objects"),
        (lambda: ptolab.run(ADD, {"x": np.ones(99, "f2")}, max_tensor_bytes=99), ptolab.InputError, "larger"),
        (lambda: ptolab.run(ADD.read_text(), max_text_bytes=99), ptolab.InputError, "max-text-bytes"),
        (lambda: ptolab.run(ADD, {"n": 1}, outputs="n"), ptolab.InputError, "is a scalar"),
        (lambda: ptolab.run(ADD, {"w": 1}), ptolab.InputError, "x, y, z, n"),
        (lambda: ptolab.run(ADD, {"n": 1.5}), ptolab.InputError, "1.5"),
        (lambda: ptolab.run(ADD, {"n": np.array(1.5)}), ptolab.InputError, "1.5"),
        (lambda: ptolab.run(ADD, {"n": np.array(2**63, np.uint64)}), ptolab.InputError, "out of range"),
        (lambda: ptolab.run(add_text("i16"), {"x": np.uint16([40000])}), ptolab.InputError, "40000"),
        (lambda: ptolab.run(ADD, blocks=-1), ptolab.InputError, "whole number"),
        (lambda: ptolab.run(ADD, blocks=[1, 2]), TypeError, "one value"),
        (lambda: ptolab.run(ADD, blokcs=1), TypeError, "blocks"),
        (lambda: ptolab.run(ADD, auto="no"), ptolab.InputError, "switch"),
        (lambda: ptolab.run("absent.pto"), ptolab.InputError, "cannot read absent.pto"),
        (lambda: ptolab.run(f"{ADD}\0x"), ptolab.InputError, "null"),
        (lambda: ptolab.run(3), TypeError, "int"),
        (lambda: ptolab.example("absent"), ptolab.InputError, "softmax.pto"),
        (lambda: ptolab.command("absent"), ptolab.InputError, "compile"),
        (lambda: ptolab.command("tune"), TypeError, "FILE"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_what_the_command_line_warns_of_is_a_warning(capfd):
    with pytest.warns(ptolab.PtolabWarning, match="were rounded") as warned:
        ptolab.run(add_text("bf16").replace("a2a3", "a5"), {"x": np.float32([0.1]), "n": 1})
    assert warned[0].filename == __file__
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("command", [ptolab.run, ptolab.tune])
@pytest.mark.parametrize("no_check", [False, True])
def test_ctrl_c_stops_a_long_run_and_leaves_the_library_usable(command, no_check):
    before = ptolab.run(ADD, {"n": 100}).time_us
    # A process that a script started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        command(ADD, {"n": 10**14}, no_check=no_check, max_steps=10**15, max_tensor_bytes=10**18)
    signal.signal(signal.SIGINT, handler)
    assert ptolab.run(ADD, {"n": 100}).time_us == before


def test_threads_do_not_disturb_each_other():
    def total(n):
        ones = np.ones(n, np.float16)
        return ptolab.run(ADD, {"x": ones, "y": ones, "n": n}, outputs="z").outputs["z"].sum(dtype=int)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(1000, 1016))) == list(range(2000, 2032, 2))


def test_tune_ranks_what_run_gives():
    tuning = ptolab.tune(SOFTMAX, {"rows": 64})
    assert tuning.candidates["time_us"].is_monotonic_increasing
    assert ptolab.run(SOFTMAX, {"rows": 64}, **tuning.best).time_us == tuning.candidates["time_us"][0]


@pytest.mark.parametrize(
    "command", "advise compile check run tune compare validate replay sweep knobs".split()
)
def test_every_typed_keyword_is_an_option(command):
    known = {_call.keyword_of(name) for name, _ in _core.options_of(command)}
    assert set(typing.get_type_hints(getattr(options, command.title()))) <= known | {"defaults"}


def test_the_version_is_the_projects():
    assert f'version = "{ptolab.__version__}"' in (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_tune_takes_a_function():
    def add(width):
        return ADD.read_text().replace("16384", str(width)) if width != 512 else None

    n, widths = 1 << 18, [256, 512, 8192, 1 << 20]
    tuning = ptolab.tune(add, {"n": n}, parameters={"width": widths, "blocks": [1, 4]}, auto=True)
    assert set(tuning.candidates["width"]) == {256, 8192}
    assert (tuning.best["width"], tuning.best["blocks"]) == (8192, 4)
    assert tuning.candidates["time_us"][0] == ptolab.run(add(8192), {"n": n}, blocks=4, auto=True).time_us
    assert 1 << 20 in set(tuning.rejected["width"])


def test_an_exception_of_the_function_ends_the_search():
    with pytest.raises(ZeroDivisionError):
        ptolab.tune(lambda width: str(1 / width), parameters={"width": [0]})
    with pytest.raises(TypeError, match="must return"):
        ptolab.tune(lambda width: width, parameters={"width": [1]})


def test_compare_takes_tables_and_results():
    simulated = pd.DataFrame({"name": ["a", "b", "c"], "time_us": [11.0, 10.0, 40.0]})
    comparison = ptolab.compare(simulated, simulated.assign(time_us=[10.0, 12.5, 40.0]))
    assert comparison.rows["error_percent"].tolist() == pytest.approx([10, -20, 0])
    assert comparison.figures["regret_percent"] == pytest.approx(25)
    assert comparison.figures["kendall_tau"] == pytest.approx(1 / 3)

    tuning = ptolab.tune(SOFTMAX, {"rows": 64})
    halved = tuning.candidates[tuning.choice_names].assign(time_us=tuning.candidates["time_us"] / 2)
    assert ptolab.compare(tuning, halved).rows["error_percent"].tolist() == pytest.approx([100] * len(halved))


def test_replay_of_a_chain_takes_at_least_its_tasks(tmp_path):
    tasks = [{"task_id": str(task), "kernel_ids": [-1, 0, -1]} for task in range(3)]
    edges = [{"pred": str(task), "succ": str(task + 1)} for task in range(2)]
    (tmp_path / "deps.json").write_text(json.dumps({"tasks": tasks, "edges": edges}))
    replay = ptolab.replay(tmp_path / "deps.json", task_us=100)
    assert (replay.blocks["end_us"] - replay.blocks["start_us"]).tolist() == pytest.approx([100] * 3)
    assert replay.time_us == pytest.approx(300 + replay.report["scheduling_us"])


@pytest.mark.parametrize("modules", ["onnx, onnx.checker, ptolab._core", "ptolab._core, onnx, onnx.checker"])
def test_it_works_beside_the_onnx_package_in_either_order(modules):
    script = f"""import {modules}, numpy as np, onnx.parser
text = '<ir_version: 8, opset_import: ["" : 17]> twice (float[n] x) => (float[n] y) {{ y = Add(x, x) }}'
model = onnx.parser.parse_model(text)
for graph in (model, text):
    y = ptolab.run(graph, {{"x": np.arange(9, dtype=np.float32)}}, outputs="y").outputs["y"]
    assert y.tolist() == list(range(0, 18, 2))
onnx.checker.check_model(onnx.shape_inference.infer_shapes(model))
"""
    done = subprocess.run([sys.executable, "-c", script], env=PACKAGES, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_graphs_best_schedule_can_be_built_again():
    graph, dim = ptolab.example("softmax.onnxtxt"), {"rows": 64, "cols": 256}
    tuning = ptolab.tune(graph, dim=dim, budget=4)
    assert ptolab.run(graph, dim=dim, **tuning.options).time_us == tuning.candidates["time_us"][0]
    assert set(ptolab.knobs(graph, dim=dim)["name"]) == set(tuning.options["set"])


@pytest.mark.parametrize("comment", ["", " ", " # no func.func here"])
def test_a_graph_on_one_line_is_text(comment):
    graph = '<ir_version: 10, opset_import: ["" : 23]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    x = np.arange(4, dtype=np.float32)
    np.testing.assert_array_equal(ptolab.run(graph + comment, {"x": x}, outputs="y").outputs["y"], -x)


def test_a_record_needs_no_file_and_one_rival_no_list(tmp_path):
    add, record = ptolab.example("add.pto"), tmp_path / "r.json"
    compiled = ptolab.command("compile", add, auto=True, record=record)
    assert ptolab.command("compile", from_record=record)["pto"] == compiled["pto"]
    rival = str(ptolab.example("add_manual.pto"))
    assert (
        ptolab.tune(add, {"n": 65536}, rivals=rival, sync="minimal", memory="compact", buffers=1).rival == 1
    )
