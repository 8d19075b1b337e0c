"""`advise`: each promise is held against `run` on the options, or on a source that the test edits itself."""

import json

import numpy as np
import pytest
from conftest import ROOT

KERNEL = """!tile = !pto.tile_buf<vec, 16x64xf32>
!view = !pto.tensor_view<?x?xf32>
!part = !pto.partition_tensor_view<16x64xf32>
module attributes {pto.target_arch = "a2a3"} {
  func.func @scale(%x: !pto.ptr<f32>, %w: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %pitch = arith.constant 64 : index
    %at_a = arith.constant 0 : i64
    %at_b = arith.constant 65792 : i64
    %at_c = arith.constant 131072 : i64
    %xs = pto.make_tensor_view %x, shape = [%n, %c64], strides = [%pitch, %c1] : !view
    %ws = pto.make_tensor_view %w, shape = [%c16, %c64], strides = [%c64, %c1] : !view
    %ys = pto.make_tensor_view %y, shape = [%n, %c64], strides = [%c64, %c1] : !view
    %a = pto.alloc_tile addr = %at_a : !tile
    %b = pto.alloc_tile addr = %at_b : !tile
    %c = pto.alloc_tile addr = %at_c : !tile
    %wp = pto.partition_view %ws, offsets = [%c0, %c0], sizes = [%c16, %c64] : !view -> !part
    BEFORE
    scf.for %row = %c0 to %n step %c16 {
      %xp = pto.partition_view %xs, offsets = [%row, %c0], sizes = [%c16, %c64] : !view -> !part
      %yp = pto.partition_view %ys, offsets = [%row, %c0], sizes = [%c16, %c64] : !view -> !part
      BODY
    }
    return
  }
}
"""
LOAD_X = "pto.tload ins(%xp : !part) outs(%a : !tile)"
LOAD_W = "pto.tload ins(%wp : !part) outs(%b : !tile)"
MULTIPLY = "pto.tmul ins(%a, %b : !tile, !tile) outs(%c : !tile)"
STORE = "pto.tstore ins(%c : !tile) outs(%yp : !part)"
ALL = "pto.barrier <PIPE_ALL>"
ROWS = "--arg", "n=256"


def flag(source, target):
    return [f"pto.{side}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID1>]" for side in ("set", "wait")]


PLAIN = [LOAD_X, *flag("MTE2", "V"), MULTIPLY, *flag("V", "MTE3"), STORE, ALL]


def kernel(body, before=(LOAD_W,)):
    return KERNEL.replace("BEFORE", "\n".join(before)).replace("BODY", "\n".join(body))


def advise(ptolab, text, *options):
    return ptolab.json("advise", ptolab.write("k.pto", text), *ROWS, *options)


def time_of(ptolab, text):
    return ptolab.json("run", ptolab.write("edited.pto", text), *ROWS)["time_us"]


def of_kind(report, kind, limit=False):
    return [row for row in report["advice"] if row["kind"] == kind and row["upper_limit"] == limit]


def without(text, *lines):
    return "\n".join(line for number, line in enumerate(text.splitlines(), 1) if number not in lines)


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize(
    ("given", "kinds"),
    [
        ("kernels/add.pto --arg n=2000000", "blocks buffers"),
        ("kernels/add.pto --arg n=2000000 --blocks 2 --buffers 1 --sync barrier --l2 warm", "blocks buffers"),
        ("kernels/softmax.pto --seed 2 --launch stream --chip 910b4 --memory compact", ""),
        ("cpp/swiglu.cc --arg n=200000 --blocks 4", "blocks sync banks"),
    ],
)
def test_options_give_exactly_their_time(ptolab, given, kinds):
    name, *options = given.split()
    words = ROOT / "experiments" / name, *options
    report, plain = ptolab.json("advise", *words), ptolab.json("run", *words)
    assert (report["time_us"], report["bound_us"]) == (plain["time_us"], plain["bound_us"])
    times = [row["time_us"] for row in report["advice"]]
    assert times == sorted(times) and all(time < report["time_us"] for time in times)
    assert all(row["line"] > 0 and row["message"] for row in report["advice"])
    promises = [row for row in report["advice"] if row["options"]]
    assert set(kinds.split()) <= {row["kind"] for row in promises}
    for row in promises:
        assert ptolab.json("run", *words, *row["options"])["time_us"] == row["time_us"]
    assert f"{report['combined_us'] / report['bound_us']:.2f} times the bound" in report["limit"]


def test_a_needless_barrier_goes_and_a_needed_one_stays(ptolab):
    text = kernel([LOAD_X, ALL + " // needless", LOAD_W.replace("%wp", "%xp"), *PLAIN[1:]], before=())
    removals = [row for row in of_kind(advise(ptolab, text), "barrier") if "remove" in row["message"]]
    assert [(row["line"], row["options"]) for row in removals] == [(line_of(text, "// needless"), [])]
    assert removals[0]["time_us"] == time_of(ptolab, without(text, removals[0]["line"]))


def test_a_barrier_that_only_more_trips_need_stays(ptolab):
    text = kernel([ALL + " // last", *PLAIN[:-1]])
    edited = ptolab.write("edited.pto", without(text, line_of(text, "// last")))
    unsafe = ptolab.json("run", edited, "--arg", "n=16")["time_us"]
    ptolab("run", edited, "--arg", "n=32", status=1)
    report = ptolab.json("advise", ptolab.write("k.pto", text), "--arg", "n=16")
    assert unsafe < 0.99 * report["time_us"]
    assert not [row for row in of_kind(report, "barrier") if "remove" in row["message"]]


def test_a_needless_flag_goes(ptolab):
    second = LOAD_W.replace("%wp", "%xp")
    text = kernel([LOAD_X, *flag("MTE2", "S"), second, *PLAIN[1:]], before=())
    (row,) = of_kind(advise(ptolab, text), "flag")
    assert row["line"] == line_of(text, flag("MTE2", "S")[1])
    assert row["time_us"] == time_of(ptolab, without(text, row["line"] - 1, row["line"]))


def test_a_repeated_load_is_hoisted_or_dropped(ptolab):
    hoisted = time_of(ptolab, kernel(PLAIN))
    for before, verb in [((), "move"), ((LOAD_W, ALL), "remove")]:
        (row,) = of_kind(advise(ptolab, kernel([LOAD_W + " // again", *PLAIN], before)), "loads")
        assert row["message"].startswith(verb)
        assert row["time_us"] == (time_of(ptolab, kernel(PLAIN, before)) if before else hoisted)


def test_a_load_of_a_tile_that_was_overwritten_is_only_a_limit(ptolab):
    in_place = [step.replace("%c :", "%b :") for step in PLAIN]
    # With zeros, the values would be the same without the load.
    np.save(ptolab.folder / "zeros.npy", np.zeros((256, 64), np.float32))
    report = advise(ptolab, kernel([LOAD_W, *in_place], before=()), "--arg", "x=zeros.npy")
    assert not of_kind(report, "loads")
    (row,) = of_kind(report, "loads", limit=True)
    assert "upper limit" in row["message"] and not row["options"] and not row["combined"]


@pytest.mark.parametrize(("pitch", "word"), [(67, "misaligned"), (1024, "short rows of 256 bytes")])
def test_rows_cost_what_a_dense_tensor_saves(ptolab, pitch, word):
    dense = kernel(PLAIN)
    text = dense.replace("%pitch = arith.constant 64", f"%pitch = arith.constant {pitch}")
    (row,) = of_kind(advise(ptolab, text), "rows", limit=True)
    assert word in row["message"] and row["line"] == line_of(text, LOAD_X)
    assert row["time_us"] == pytest.approx(time_of(ptolab, dense))
    assert not of_kind(advise(ptolab, dense), "rows", limit=True)


def test_bank_conflicts_are_found_on_their_line(ptolab):
    again = [MULTIPLY, "pto.barrier <PIPE_V>"] * 12
    text = kernel([*PLAIN[:3], *again, *PLAIN[3:]]).replace("65792", "4096").replace("131072", "8192")
    report = advise(ptolab, text)
    rows = [row for row in report["advice"] if row["kind"] == "banks"]
    assert rows and all(text.splitlines()[row["line"] - 1] == MULTIPLY for row in rows)


def test_a_bypass_is_for_tensors_that_are_only_read(ptolab):
    add = ptolab.example("add").read_text()
    options = "--arg", "n=8000000", "--blocks", 48, "--l2", "dirty"
    rows = of_kind(ptolab.json("advise", ptolab.write("k.pto", add), *options), "bypass")
    assert sorted(row["message"].split()[1] for row in rows) == ["x", "y"]
    # An earlier kernel may have written them.
    ptolab("advise", "k.pto", *options, "--apply", "-o", "faster.pto")
    assert "l2_bypass" not in (ptolab.folder / "faster.pto").read_text()
    lines = add.splitlines()
    lines[rows[0]["line"] - 1] += " {ptolab.l2_bypass}"
    assert (
        ptolab.json("run", ptolab.write("e.pto", "\n".join(lines)), *options)["time_us"] == rows[0]["time_us"]
    )


def test_fewer_blocks_that_do_less_are_no_advice(ptolab):
    fixed = ptolab.example("add").read_text().replace("pto.get_block_num", "arith.constant 96 : i64")
    report = ptolab.json("advise", ptolab.write("k.pto", fixed), "--arg", f"n={96 * 16384}", "--blocks", 96)
    assert not of_kind(report, "blocks")


def test_a_large_launch_is_not_computed_and_says_so(ptolab):
    report = ptolab.json("advise", ptolab.example("add"), "--arg", f"n={1 << 25}", "--blocks", 4)
    assert of_kind(report, "blocks") and "compared on smaller ones" in report["notes"][0]


def test_apply_writes_a_faster_kernel_with_the_same_values(ptolab, rng):
    source, n = ROOT / "experiments" / "cpp" / "swiglu.cc", 500_000
    done = ptolab("advise", source, "--arg", f"n={n}", "--apply", "-o", "out.pto")
    assert "as .pto and not as C++" in done.stdout and "what limits it then" in done.stdout
    report = ptolab.json("advise", source, "--arg", f"n={n}", "--apply", "-o", "out.pto")
    time = ptolab.json("run", "out.pto", "--arg", f"n={n}")["time_us"]
    assert time == report["applied"]["time_us"] == pytest.approx(report["combined_us"], rel=0.01)
    assert time < report["time_us"] / 2
    ptolab("check", "out.pto")
    inputs = {name: rng.standard_normal(n, np.float32) for name in ("gate", "up")}
    before, after = (ptolab.values(file, "out", n=n, **inputs) for file in (source, "out.pto"))
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--apply -o ./k.pto", "would replace the input"),
        ("--apply", "go together"),
        ("-o out.pto", "go together"),
        ("--apply -o out.cpp", "writes .pto"),
        ("--apply -o out.pto --sync ideal", "only in the simulator"),
        ("--device cpu", "needs --device sim"),
        ("--kernels .", "for a captured layer"),
    ],
)
def test_refusals_write_nothing(ptolab, words, message):
    ptolab.write("k.pto", kernel(PLAIN))
    assert message in ptolab("advise", "k.pto", *ROWS, *words.split(), status=2).stderr
    assert {path.name: path.read_text() for path in ptolab.folder.iterdir()} == {"k.pto": kernel(PLAIN)}


def test_a_faulty_kernel_and_a_graph_get_no_advice(ptolab):
    ptolab.write("k.pto", kernel(PLAIN[:-1]))
    report = ptolab.json("advise", "k.pto", *ROWS, "--apply", "-o", "out.pto", status=1)
    assert report["findings"] and "advice" not in report and not (ptolab.folder / "out.pto").exists()
    graph = ROOT / "experiments" / "graphs" / "add.onnxtxt"
    assert "ptolab tune" in ptolab("advise", graph, status=2).stderr


def test_a_layer_is_ranked_by_its_own_time(ptolab):
    """Two kernels of one text run side by side, and only the longer one decides when the layer ends."""
    (ptolab.folder / "kernels").mkdir()
    sizes, tasks = {"long": 4_000_000, "short": 500_000}, []
    for number, (name, n) in enumerate(sizes.items()):
        ptolab.write(f"kernels/{name}.pto", ptolab.example("add").read_text().replace("@add", f"@{name}"))
        views = [
            {"type": tag, "tensor_id": str(3 * number + k + 1), "dtype": "FLOAT16", "shape": [n]}
            for k, tag in enumerate(["INPUT", "INPUT", "OUTPUT_EXISTING"])
        ]
        tasks.append({"task_id": str(number), "kernel_ids": [-1, number, -1], "block_num": 2, "args": views})
    ptolab.write("deps.json", json.dumps({"tasks": tasks, "tensors": [], "edges": []}))
    ptolab.write("name_map.json", json.dumps({"callable_id_to_name": {"0": "long", "1": "short"}}))
    ptolab.write("side.json", json.dumps({"kernels": {name: [n] for name, n in sizes.items()}}))
    layer = "deps.json", "--args", "side.json", "--kernels"

    report = ptolab.json("advise", *layer, "kernels", "--apply", "-o", "better")
    assert report["time_us"] == ptolab.json("replay", *layer, "kernels")["time_us"]
    assert ["long"] in [row["kernels"] for row in report["advice"]]
    assert ["short"] not in [row["kernels"] for row in report["advice"]]
    assert any(row["kernels"] == ["short"] and row["alone_gain_percent"] > 10 for row in report["no_gain"])
    promises = [row for row in report["advice"] if row["options"]]
    assert promises
    for row in promises:
        assert ptolab.json("replay", *layer, "kernels", *row["options"])["time_us"] == row["time_us"]
    applied = ptolab.json("replay", *layer, "better")["time_us"]
    assert applied == report["applied"]["time_us"] < 0.8 * report["time_us"]
    for folder, message in [("kernels/new", "is an input"), ("better", "new or empty")]:
        assert message in ptolab("advise", *layer, "kernels", "--apply", "-o", folder, status=2).stderr
