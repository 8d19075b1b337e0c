"""Generated kernels and rivals are ranked together only if they compute the same."""

import json

import numpy as np
import pytest
from conftest import ROOT
from small_kernels import COLUMNS, ROWS, column_sums, product

FIXED = ("--sync", "minimal", "--memory", "spread", "--buffers", 1)
GRAPH = '<ir_version: 8, opset_import: ["" : 17]> g (float[300] x) => (float[300] y) {{ {} }}'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOLAB_CACHE_DIR", str(tmp_path / "cache"))


def tune(ptolab, points, *options, status=0):
    """The report, the names of the ranked points, and standard error."""
    for name, text in points.items():
        ptolab.write(f"{name}.pto", text)
    words = ["--param", "point=" + ",".join(points), *options, "--", "cat", "{point}.pto"]
    done = ptolab("tune", "--json", *words, status=status)
    report = json.loads(done.stdout)
    return report, {row["settings"]["point"] for row in report["candidates"]}, done.stderr


RIGHT = {"a": column_sums(16), "b": column_sums(32, stride=7), "c": column_sums(64, stride=11)}


def test_other_orders_of_summing_agree(ptolab, rng):
    x = rng.normal(size=(ROWS, COLUMNS)).astype(np.float32)
    sums = [ptolab.values(ptolab.write("k.pto", text), "y", "--seed", 1, x=x) for text in RIGHT.values()]
    assert all(np.allclose(each, x.sum(0), atol=1e-4) for each in sums) and (sums[0] != sums[1]).any()
    assert tune(ptolab, RIGHT)[1:] == (set(RIGHT), "")
    assert "cannot be told" in tune(ptolab, RIGHT, "--tolerance", 0, status=1)[2]


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (column_sums(64, columns=128), "does not write 64 elements of y"),
        (column_sums(64, rows=ROWS - 1), "values differ"),
        (column_sums(64, op="tmax"), "values differ"),
    ],
    ids=["columns", "rows", "op"],
)
def test_a_majority_rejects_a_wrong_point(ptolab, wrong, reason, first):
    points = {"wrong": wrong, **RIGHT} if first else {**RIGHT, "wrong": wrong}
    report, ranked, errors = tune(ptolab, points, "--workers", 2)
    assert ranked == set(RIGHT) and "point=wrong" in errors
    assert reason in report["rejected"][0]["reason"]
    assert "wrong" in tune(ptolab, points, "--no-check")[1]


def test_written_bytes_count_where_the_values_are_the_same(ptolab):
    np.save(ptolab.folder / "x.npy", np.zeros((ROWS, COLUMNS), np.float32))
    np.save(ptolab.folder / "y.npy", np.zeros(COLUMNS, np.float32))
    points = {**RIGHT, "short": column_sums(64, columns=64)}
    assert tune(ptolab, points, "--arg", "x=x.npy", "--arg", "y=y.npy")[1] == set(RIGHT)
    assert tune(ptolab, points, "--scratch", "y")[1] == set(points)


@pytest.mark.parametrize("tail", [{"columns": 128}, {"rows": ROWS - 1}])
def test_points_that_drop_the_same_tail_are_no_majority(ptolab, tail):
    points = {f"w{width}": column_sums(width, **tail) for width in (16, 32, 64)} | {"whole": column_sums(8)}
    report, ranked, errors = tune(ptolab, points, "--topn-file", "top.bin", status=1)
    assert not ranked and len(report["rejected"]) == 4 and not (ptolab.folder / "top.bin").exists()
    assert "reads or writes less" in errors and "point=whole" in errors


def test_one_kernel_has_one_vote(ptolab):
    wrong = column_sums(64, op="tmax")
    synchronised = ptolab("compile", ptolab.write("k.pto", wrong), "--sync", "barrier").stdout
    points = {
        "one": wrong,
        "two": wrong.replace("@sums", "@other"),
        "three": synchronised,
        "right": RIGHT["a"],
    }
    assert "no majority" in tune(ptolab, points, status=1)[2]


def test_a_launch_size_that_leaves_work_out_is_rejected(ptolab):
    report, _, _ = tune(ptolab, {"a": column_sums(16, share=True)}, "--param", "blocks=2,3,5", *FIXED)
    assert [row["settings"]["blocks"] for row in report["rejected"]] == ["5"]


@pytest.mark.parametrize("options", [[], ["--no-check"]])
def test_a_point_that_does_no_work_is_rejected(ptolab, options):
    empty = "func.func @sums(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>) { return }"
    report, ranked, _ = tune(
        ptolab, {"idle": column_sums(64, columns=0), "empty": empty, "a": RIGHT["a"]}, *options
    )
    assert ranked == {"a"} and ["did any work" in row["reason"] for row in report["rejected"]] == [True] * 2


def test_padding_may_be_stale_but_results_may_not(ptolab):
    padded = {f"k{depth}": product(depth, loaded=8) for depth in (16, 32, 64)}
    assert tune(ptolab, padded)[1:] == (set(padded), "")
    report, ranked, _ = tune(ptolab, {**padded, "half": product(64, loaded=4)})
    assert ranked == set(padded) and "takes from stale memory 64 elements" in report["rejected"][0]["reason"]


def test_a_journal_keeps_the_verdicts_apart(ptolab):
    points = {**RIGHT, "d": column_sums(64, op="tmax")}
    fresh, again = (tune(ptolab, points, "--journal", "kept")[0] for _ in range(2))
    assert again["runs"] == 0 and (again["candidates"], again["rejected"]) == (
        fresh["candidates"],
        fresh["rejected"],
    )
    others = {**points, "b": column_sums(32, op="tmax"), "c": column_sums(8, op="tmax")}
    assert tune(ptolab, others, "--journal", "kept")[1] == {"b", "c", "d"}


def test_outputs_beyond_the_limit_are_not_taken_on_trust(ptolab):
    words = ["tune", "--arg", "n=1000000", "--max-tensor-bytes", 100000, "--param", "w=4096,8192", *FIXED]
    command = ["--", "sed", "s/16384/{w}/", ptolab.example("add")]
    assert "--max-tensor-bytes" in ptolab(*words, *command, status=2).stderr
    ptolab(*words, "--no-check", *command)


def test_rivals_are_held_to_the_first_file(ptolab):
    files = {"first": RIGHT["a"], "same": RIGHT["c"]}
    files |= {f"max{width}": column_sums(width, op="tmax") for width in (16, 32, 64)}
    report = ptolab.json("tune", *(ptolab.write(f"{name}.pto", text) for name, text in files.items()))
    assert {row["file"] for row in report["candidates"]} == {"first.pto", "same.pto"}
    assert [row["reason"][:5] for row in report["rejected"]] == ["wrong"] * 3


def test_a_first_file_that_writes_less_than_a_rival_does_not_win(ptolab):
    files = ptolab.write("short.pto", column_sums(64, columns=128)), ptolab.write("whole.pto", RIGHT["a"])
    done = ptolab("tune", *files, "--json", status=1)
    assert json.loads(done.stdout)["candidates"] == [] and "whole.pto: it writes 64 elements" in done.stderr
    assert {row["file"] for row in ptolab.json("tune", *files, "--scratch", "y")["candidates"]} == set(files)
    assert {row["file"] for row in ptolab.json("tune", *reversed(files))["candidates"]} == {"whole.pto"}


@pytest.mark.parametrize(
    ("kind", "large"),
    [
        ("float", np.where(np.tri(32, 128), 0, -1e9)),
        ("float16", np.where(np.arange(4096).reshape(32, 128) == 9, 60000, 0)),
        ("float", np.arange(1, 4097).reshape(32, 128) * 1e6 * (np.arange(32)[:, None] % 4 > 0)),
    ],
    ids=["mask", "outlier", "rows"],
)
def test_large_values_do_not_hide_a_wrong_rival(ptolab, kind, large):
    np.save(ptolab.folder / "m.npy", large.astype({"float": np.float32}.get(kind, kind)))
    tensor = f"{kind}[32, 128]"
    head = f'<ir_version: 8, opset_import: ["" : 17]> g ({tensor} x, {tensor} w, {tensor} m) => ({tensor} y)'
    bodies = {
        "first": "t = Add(x, w) y = Add(t, m)",
        "same": "t = Add(x, m) y = Add(t, w)",
        "less": "y = Add(x, m)",
    }
    files = [ptolab.write(f"{name}.onnxtxt", f"{head} {{ {body} }}") for name, body in bodies.items()]
    report = ptolab.json("tune", *files, "--arg", "m=m.npy", "--budget", 1)
    assert {row["file"] for row in report["candidates"]} == {"first.onnxtxt", "same.onnxtxt"}


def test_graphs_and_kernels_are_rivals_alike(ptolab):
    bodies = {
        "first": "t = Add(x, x) y = Add(t, x)",
        "same": "t = Add(x, x) y = Add(x, t)",
        "less": "y = Add(x, x)",
    }
    files = [ptolab.write(f"{name}.onnxtxt", GRAPH.format(body)) for name, body in bodies.items()]
    for name in ("same", "less"):
        ptolab("compile", f"{name}.onnxtxt", "--set", "cores=1", "-o", f"{name}.pto")
    for first, *rivals in ([*files, "same.pto", "less.pto"], ["same.pto", *files, "less.pto"]):
        report = ptolab.json("tune", first, *rivals, "--budget", 2)
        wrong = {row["file"] for row in report["rejected"] if row["reason"].startswith("wrong")}
        assert wrong == {"less.onnxtxt", "less.pto"}


@pytest.mark.parametrize("subject", ["kernel", "graph", "graphs", "generator"])
def test_an_error_of_the_first_run_ends_the_search_before_any_file(ptolab, subject):
    add, graphs = ptolab.example("add"), ROOT / "experiments" / "graphs"
    words = {
        "kernel": ["--arg", "n=99999", add],
        "graph": ["--dim", "n=99999", "--tuning-table", "t.csv", graphs / "add.onnxtxt"],
        "graphs": ["--dim", "heads=2", "--dim", "tokens=128", graphs / "attention.onnxtxt"],
        "generator": ["--arg", "n=99999", "--param", "w=64,128", "--", "sed", "s/16384/{w}/", add],
    }[subject]
    files = ["-o", "all.csv", "--journal", "kept", "--export", "search", "--topn-file", "top.bin"]
    done = ptolab("tune", *files, "--max-steps", 1, *words, status=2)
    assert "--max-steps" in done.stderr and "rejected" not in done.stderr + done.stdout
    assert list(ptolab.folder.iterdir()) == []
