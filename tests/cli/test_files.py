"""An output never replaces an input or another output."""

import fcntl
import json
import os
import subprocess

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from graphs import Graph, example

RUN = "run k.pto --arg n=40 --seed 1"
TUNE = "tune k.pto --arg n=40 --seed 1 --sync minimal --buffers 1"
TUNE_GRAPH = "tune g.onnxtxt --dim rows=2 --dim cols=64 --seed 1 --budget 1"


@pytest.fixture
def inputs(ptolab):
    folder = ptolab.folder
    (folder / "kernels").mkdir()
    for name in ("k.pto", "kernels/a.pto", "kernels/b.pto"):
        ptolab.write(name, ptolab.example("add").read_text())
    ptolab.write("g.onnxtxt", example("softmax").read_text())
    np.save(folder / "x.npy", np.ones(40, np.float16))
    ptolab.write("args.json", '{"x": "x.npy"}')
    ptolab.write("parent.toml", 'version = 1\nextends = "910b3"')
    ptolab.write("child.toml", 'version = 1\nextends = "parent.toml"')
    ptolab.write("times.csv", "name,time_us\na,1\nb,2\n")
    ptolab.write("summary.csv", "Op Name,Task Duration(us)\nmul,3.5\n")
    ptolab.write("e.toml", 'kernels = "k.pto"\narg.n = [40]')
    ptolab.write("plugin.so", "not loaded")
    ptolab.write("deps.json", '{"tasks": [{"task_id": "0", "kernel_ids": [-1, 0, -1]}], "edges": []}')
    (folder / "soft").symlink_to("k.pto")
    (folder / "dangling").symlink_to("new.npy")
    (folder / "here").symlink_to(".")
    os.link(folder / "k.pto", folder / "hard")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(ptolab, command, *paths):
    before = contents(ptolab.folder)
    done = ptolab(*command.split(), status=2)
    assert "one file" in done.stderr and all(path in done.stderr for path in paths), done.stderr
    assert contents(ptolab.folder) == before


@pytest.mark.parametrize("spelling", ["k.pto", "./k.pto", "kernels/../k.pto", "here/k.pto", "soft", "hard"])
def test_an_input_is_known_by_any_spelling(ptolab, inputs, spelling):
    assert_refused(ptolab, f"compile k.pto -o {spelling}", spelling, "k.pto")
    assert_refused(ptolab, f"compile {spelling} -o k.pto", spelling, "k.pto")


@pytest.mark.parametrize(
    "command",
    [
        "compile k.pto --record k.pto",
        "compile k.pto --chip child.toml -o parent.toml",
        "check k.pto --sarif k.pto",
        "check kernels --junit kernels/b.pto",
        f"{RUN} --trace k.pto",
        f"{RUN} --arg x=x.npy --save z=x.npy",
        f"{RUN} --args args.json --trace args.json",
        f"{RUN} --args args.json --save z=x.npy",
        f"{RUN} --model plugin.so --trace plugin.so",
        f"{TUNE} --model plugin.so -o plugin.so",
        f"{TUNE} --topn-file k.pto",
        f"{TUNE} --arg x=x.npy --journal x.npy",
        "profile summary.csv -o summary.csv",
        "compare times.csv times.csv -o times.csv",
        "calibrate --chip child.toml -o parent.toml",
        "sweep e.toml -o e.toml",
        "sweep e.toml -o k.pto",
        "replay . --task-us 1 --trace deps.json",
        "report k.pto --arg n=40 -o k.pto",
        f"{TUNE_GRAPH} --tuning-table new.csv -o new.csv",
        f"{RUN} --baseline new.json --update-baseline --trace new.json",
    ],
)
def test_no_command_replaces_an_input(ptolab, inputs, command):
    assert_refused(ptolab, command, command.split()[-1].split("=")[-1])


def test_external_data_is_an_input(ptolab):
    graph = Graph()
    model = graph.model(graph.Mul(graph.input(np.ones(512, np.float32)), np.arange(512, dtype=np.float32)))
    onnx.save(model, ptolab.folder / "g.onnx", save_as_external_data=True, location="weights")
    assert_refused(ptolab, "compile g.onnx -o weights", "weights")


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --save z=new.npy --save x=./new.npy",
        f"{RUN} --save z=new.npy --save x=dangling",
        f"{RUN} --save z=new.npy --trace here/new.npy",
        "check k.pto --junit new.npy --sarif new.npy",
        "compile k.pto --record new.npy -o new.npy",
        f"{TUNE} --journal new.npy -o new.npy",
        f"{TUNE} --topn-file new.npy -o new.npy",
    ],
)
def test_two_outputs_are_not_one_file(ptolab, inputs, command):
    assert_refused(ptolab, command, "new.npy")


def test_devices_and_pipes_take_any_number_of_outputs(ptolab, inputs):
    ptolab(*RUN.split(), "--save", "z=/dev/null", "--save", "x=/dev/null", "--trace", "/dev/null")
    both = ptolab("check", "k.pto", "--junit", "/dev/stdout", "--sarif", "/dev/stdout").stdout
    assert "<testsuite" in both and '"runs"' in both


def test_a_named_output_that_is_no_input_is_replaced_through_its_link(ptolab, inputs):
    for _ in range(2):
        ptolab(*RUN.split(), "--arg", "x=x.npy", "--arg", "y=x.npy", "--save", "z=dangling")
        assert (inputs / "dangling").is_symlink() and np.load(inputs / "new.npy").tolist() == [2] * 40


def test_a_damaged_cache_entry_and_an_export_are_renewed(ptolab, inputs):
    words = ("compile", "g.onnxtxt", "--cache", "cache")
    first = ptolab(*words).stdout
    for entry in (inputs / "cache").iterdir():
        entry.write_text("damaged")
    assert ptolab(*words).stdout == first
    assert ptolab.json(*words)["tasks_compiled"] == 0
    for _ in range(2):
        ptolab(*TUNE.split(), "--shortlist", 1, "--export", "search")
    assert_refused(ptolab, "tune search/kernels/key0.pto --arg n=40 --seed 1 -o search/kernels/key0.pto")


def test_a_baseline_keeps_what_users_added_and_another_file_is_left_alone(ptolab, inputs):
    update = (*RUN.split(), "--update-baseline", "--baseline")
    ptolab(*update, "b.json")
    stored = json.loads((inputs / "b.json").read_text())
    stored["owner"] = stored["baselines"][0]["why"] = "mine"
    ptolab.write("b.json", json.dumps(stored))
    ptolab(*update, "b.json")
    assert json.loads((inputs / "b.json").read_text()) == stored
    before = contents(inputs)
    assert "neither a baseline" in ptolab(*update, "args.json", "--save", "z=z.npy", status=2).stderr
    assert contents(inputs) == before


def test_an_update_locks_the_folder_of_the_file_that_a_link_names(ptolab, inputs):
    (inputs / "b.json").symlink_to("kernels/b.json")
    held = os.open(inputs / "kernels", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    words = [PROGRAM, *RUN.split(), "--baseline", "b.json", "--update-baseline"]
    with subprocess.Popen(words, cwd=inputs, stdout=subprocess.DEVNULL) as update:
        with pytest.raises(subprocess.TimeoutExpired):
            try:
                update.wait(1)
            finally:
                os.close(held)
    assert update.returncode == 0 and (inputs / "kernels/b.json").is_file()
