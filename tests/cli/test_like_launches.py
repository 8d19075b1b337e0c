"""compare, validate and calibrate take a launch as `run` made it."""

import csv
import json

import numpy as np
import pytest
from conftest import ROOT

SOFTMAX = ROOT / "experiments" / "graphs" / "softmax.onnxtxt"
TWO_KERNELS = """<ir_version: 10, opset_import: ["" : 23]>
chain (float16[M, 64] a, float16[64, 64] b, float16[64, 64] c) => (float16[M, 64] y) {
  t = MatMul(a, b)
  y = MatMul(t, c)
}
"""


def saved_run(ptolab, name, *arguments):
    return ptolab.write(name, json.dumps(ptolab.json("run", *arguments)))


def write_table(ptolab, name, /, **cells):
    with open(ptolab.folder / name, "w", newline="") as file:
        csv.writer(file).writerows([cells.keys(), cells.values()])
    return name


def joins(ptolab, run, name, shapes, types, formats=""):
    row = {"Op Name": name, "Task Duration(us)": 5, "Input Shapes": f'"{shapes}"', "Input Data Types": types}
    table = write_table(ptolab, "op_summary.csv", **row, **{"Input Formats": formats})
    done = ptolab("compare", run, table, status=[0, 2])
    assert done.returncode == 0 or "no launch in common" in done.stderr
    return done.returncode == 0


def test_a_run_states_its_launch(ptolab):
    np.save(ptolab.folder / "x.npy", np.ones((3, 100), np.float16))
    run = ptolab.json("run", ptolab.example("add"), "--arg", "n=300", "--arg", "x=x.npy", "--l2", "warm")
    assert (run["arguments"], run["l2"]) == ("n=300", "warm")
    assert [(each["dtype"], each.get("shape")) for each in run["inputs"]] == [
        ("f16", [3, 100]),
        ("f16", None),
        ("f16", None),
    ]
    run = ptolab.json("run", SOFTMAX, "--dim", "cols=128", "--arg", "rows=8")
    assert (run["arguments"], run["l2"]) == ("cols=128 rows=8", "cold")
    assert run["inputs"] == [{"name": "x", "role": "input", "dtype": "f32", "shape": [8, 128]}]


def test_runs_join_only_like_runs_and_tables(ptolab):
    add = [ptolab.example("add"), "--arg"]
    first = saved_run(ptolab, "first.json", *add, "n=300")
    assert ptolab.json("compare", first, saved_run(ptolab, "same.json", *add, "n=300"))["count"] == 1
    for options, cause in [(["n=301"], "argument n 301"), (["n=300", "--l2", "warm"], "l2 warm")]:
        other = saved_run(ptolab, "other.json", *add, *options)
        assert cause in ptolab("compare", first, other, status=2).stderr
    for n, status in [(300, 0), (400, 2)]:
        table = write_table(ptolab, "table.csv", name="add", time_us=3, arguments=f"n={n}")
        ptolab("compare", first, table, status=status)


def test_the_top_of_a_tunings_json_states_the_launch_of_all_its_rows(ptolab):
    tuning = ptolab.json("tune", ptolab.example("add"), "--arg", "n=300", "--workers", 1, "-o", "tune.csv")
    for launch, status in [(("n=300", "cold"), 0), (("n=400", "cold"), 2), (("n=300", "warm"), 2)]:
        tuning["arguments"], tuning["l2"] = launch
        ptolab("compare", ptolab.write("tune.json", json.dumps(tuning)), "tune.csv", status=status)


@pytest.mark.parametrize("changed", ["float16[8, 128]", "float[8, 256]"])
def test_a_graph_that_was_edited_is_another_launch(ptolab, changed):
    for name, tensor in [("before.json", "float[8, 128]"), ("after.json", changed)]:
        text = SOFTMAX.read_text().replace("float[rows, cols]", tensor)
        saved_run(ptolab, name, ptolab.write("graph.onnxtxt", text), "--set", "cores=1")
    assert "inputs f32[8,128]" in ptolab("compare", "before.json", "after.json", status=2).stderr


def test_a_profilers_row_is_refused_only_if_it_is_certainly_unlike(ptolab):
    graph = saved_run(ptolab, "graph.json", SOFTMAX, "--arg", "rows=8", "--arg", "cols=128")
    for alike, *row in [
        (True, "8,128", "FLOAT"),
        (True, "1024", "DT_FLOAT"),
        (True, "2;1,128,8;", "INT64;FLOAT;UNDEFINED"),
        (True, "-1,128", "SOME_NEW_TYPE"),
        (True, "8,1,16,16", "FLOAT", "FRACTAL_NZ"),
        (False, "8,128", "FLOAT16"),
        (False, "8,128", "INT32"),
        (False, "16,128;2", "FLOAT;INT64", "ND;ND"),
        (False, "16,64", "FLOAT"),
    ]:
        assert joins(ptolab, graph, "softmax", *row) == alike, row

    add = [ptolab.example("add"), "--arg", "n=300"]
    bare = saved_run(ptolab, "bare.json", *add)
    assert joins(ptolab, bare, "add", "300;300;1", "FLOAT16;FLOAT16;INT64")
    assert not joins(ptolab, bare, "add", "300;300", "FLOAT;FLOAT")
    np.save(ptolab.folder / "x.npy", np.ones(512, np.float16))
    given = saved_run(ptolab, "given.json", *add, "--arg", "x=x.npy", "--arg", "y=x.npy")
    assert joins(ptolab, given, "add", "300;300", "FLOAT16;FLOAT16")
    assert not joins(ptolab, given, "add", "9000;9000", "FLOAT16;FLOAT16")


def test_a_run_finds_its_row_among_others_and_goes_on_to_validate(ptolab):
    run = ptolab.json("run", ptolab.example("add"), "--arg", "n=70000", "--blocks", 3)
    ptolab.write("run.json", json.dumps(run))
    ptolab.write("profile.csv", "Op Name,Task Duration(us),Input Data Types\nadd,9,FLOAT\nadd,4,FLOAT16\n")
    result = ptolab.json("compare", "run.json", "profile.csv", "-o", "table.csv")
    assert [row["measured_us"] for row in result["rows"]] == [4] and len(result["unmatched_measured"]) == 1
    assert validated_us(ptolab, "table.csv") == pytest.approx(run["time_us"])


def validated_us(ptolab, table, *options):
    (case,) = ptolab.json("validate", "--measurements", table, "--chip", "910b2", *options)["cases"]
    return case["simulated"]["detailed"]["time_us"]


@pytest.mark.parametrize("blocks", ["", 2])
@pytest.mark.parametrize("kind", ["kernel", "graph", "two kernels"])
def test_a_compiled_file_is_measured_as_it_runs(ptolab, kind, blocks):
    source, settings = {
        "kernel": ([ptolab.example("add"), "--blocks", 6], "n=200000"),
        "graph": ([SOFTMAX, "--dim", "cols=256"], "rows=600"),
        "two kernels": ([ptolab.write("chain.onnxtxt", TWO_KERNELS)], "M=700"),
    }[kind]
    ptolab("compile", *source, "-o", "built.pto")
    run = ptolab.json("run", "built.pto", "--arg", settings, *(["--blocks", blocks] if blocks else []))
    assert run["blocks"] > 1 and run["tasks"] == (2 if kind == "two kernels" else 1)
    row = dict(name="a", kernel="built.pto", settings=settings, blocks=blocks, time_us=9)
    table = write_table(ptolab, "table.csv", **row)
    assert validated_us(ptolab, table) == pytest.approx(run["time_us"])
    fit = ["--measurements", table, "--chip", "910b2", "--fit", "launch.fixed_us", "--iterations", 0]
    assert ptolab.json("calibrate", *fit)["residuals"][0]["simulated_us"] == pytest.approx(run["time_us"])
    if kind == "two kernels":
        write_table(ptolab, table, **row, cube_m_us=1)
        assert "of one launch" in ptolab("calibrate", *fit, status=2).stderr


def test_a_kernel_with_a_race_is_neither_scored_nor_fitted(ptolab):
    lines = ptolab("compile", ptolab.example("add")).stdout.splitlines()
    ptolab.write("racy.pto", "\n".join(line for line in lines if "_flag" not in line))
    table = write_table(ptolab, "table.csv", name="mine", kernel="racy.pto", settings="n=40000", time_us=6)
    common = ["--measurements", table, "--chip", "910b2"]
    for command in (["validate"], ["calibrate", "--fit", "launch.fixed_us", "-o", "fit.toml"]):
        done = ptolab(*command, *common, status=1)
        assert "racy.pto:" in done.stderr and "in the case 'mine'" in done.stderr and " us" not in done.stdout
        findings = ptolab.json(*command, *common, status=1)["findings"]
        assert ("race", "mine") in {(each["kind"], each["case"]) for each in findings}
        assert not (ptolab.folder / "fit.toml").exists()
        ptolab(*command, *common, "--no-check")
    assert (ptolab.folder / "fit.toml").exists()
