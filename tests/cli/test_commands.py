"""The command line's contract: keys, exit statuses, messages and files."""

import csv
import io
import json
import re
import resource
import signal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph

COPY = """!t = !pto.tile_buf<vec, 4x16x{type}>
!w = !pto.partition_tensor_view<4x16x{type}>
!v = !pto.tensor_view<?x?x{type}>
func.func @copy(%x: !pto.ptr<{type}>, %y: !pto.ptr<{type}>, %unused: i8) {{
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %4 = arith.constant 4 : index
  %16 = arith.constant 16 : index
  %xs = pto.make_tensor_view %x, shape = [%4, %16], strides = [%16, %1] : !v
  %ys = pto.make_tensor_view %y, shape = [%4, %16], strides = [%16, %1] : !v
  %from = pto.partition_view %xs, offsets = [%0, %0], sizes = [%4, %16] : !v -> !w
  %to = pto.partition_view %ys, offsets = [%0, %0], sizes = [%4, %16] : !v -> !w
  %t = pto.alloc_tile : !t
  pto.tload ins(%from : !w) outs(%t : !t)
  {between}
  pto.tstore ins(%t : !t) outs(%to : !w)
  return
}}
"""
STUCK = "pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]"


def copy(ptolab, type="f32", between="", name="copy.pto"):
    return ptolab.write(name, COPY.format(type=type, between=between))


def test_run_reports_the_keys_of_the_contract(ptolab):
    report = ptolab.json("run", copy(ptolab), "--blocks", 1)
    assert (report["source"], report["checked"], report["instructions"]) == ("simulated", True, 2)
    assert report["cycles"] == pytest.approx(report["time_us"] * 1800, abs=1)
    assert report["choices"] == {"sync": "minimal", "memory": "spread", "buffers": 1}
    assert "unused = 0" in report["assumed"]
    assert ptolab.json("run", "copy.pto", "--no-check")["time_us"] == report["time_us"]


def test_a_race_exits_1_and_saves_nothing(ptolab):
    done = ptolab("run", copy(ptolab), "--sync", "keep", "--seed", 1, "--save", "y=y.npy", status=1)
    assert re.match(r"copy\.pto:16:3: error: race: .*\n  pto.tstore", done.stderr)
    assert [path.name for path in ptolab.folder.iterdir()] == ["copy.pto"]
    [finding] = ptolab.json("check", "copy.pto", "--sync", "keep", status=1)["findings"]
    assert (finding["kind"], finding["line"]) == ("race", 16)
    assert ptolab.json("run", "copy.pto", "--sync", "keep", "--no-check")["checked"] is False


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--no-check", "--model", "analytic"]])
def test_a_deadlock_never_gets_a_time(ptolab, options):
    report = ptolab.json("run", copy(ptolab, between=STUCK), *options, status=1)
    assert "time_us" not in report
    assert (report["findings"][0]["kind"], report["findings"][0]["line"]) == ("deadlock", 15)


def test_compile_writes_what_run_would_time(ptolab):
    softmax, arguments = ptolab.example("softmax"), ["--arg", "rows=64"]
    ptolab("compile", softmax, "--auto", "-o", "out.pto")
    again = ptolab.json("run", "out.pto", *arguments)
    assert again["choices"] == {"sync": "keep", "memory": "keep", "buffers": 1}
    assert again["time_us"] == ptolab.json("run", softmax, "--auto", *arguments)["time_us"]


def test_tune_ranks_and_rejects(ptolab):
    stuck = copy(ptolab, between=STUCK, name='=odd,"name".pto')
    report = ptolab.json("tune", copy(ptolab), stuck, "-o", "results.csv")
    times = [candidate["time_us"] for candidate in report["candidates"]]
    assert times == sorted(times) and len(times) == 6
    assert [(row["file"], row["reason"][:8]) for row in report["rejected"]] == [(stuck, "deadlock")]
    rows = list(csv.DictReader(io.StringIO((ptolab.folder / "results.csv").read_text())))
    assert [float(row["time_us"]) for row in rows[:-1]] == times
    assert (rows[-1]["file"], rows[-1]["time_us"]) == ("'" + stuck, "")
    ptolab("tune", stuck, "--sync", "keep", status=1)


def test_tune_leaves_fixed_choices_alone_and_finds_double_buffering(ptolab):
    report = ptolab.json(
        "tune", ptolab.example("softmax"), "--arg", "rows=256", "--memory", "compact", "--topn", 4
    )
    assert len(report["candidates"]) == 4
    assert {candidate["choices"]["memory"] for candidate in report["candidates"]} == {"compact"}
    assert report["candidates"][0]["choices"]["sync"] == "minimal"
    assert report["candidates"][0]["choices"]["buffers"] != 1


def test_the_trace_has_a_slice_for_each_op(ptolab):
    ptolab("run", copy(ptolab), "--trace", "trace.json")
    events = json.loads((ptolab.folder / "trace.json").read_text())["traceEvents"]
    load, store = (
        next(e for e in events if e["ph"] == "X" and op in e["name"]) for op in ("tload", "tstore")
    )
    assert 0 < load["dur"] <= store["ts"] - load["ts"]


def test_a_seed_makes_a_kernel_work(ptolab):
    seeded = ptolab.json("run", ptolab.example("softmax"), "--seed", 1, "--save", "y=y.npy")
    assert seeded["tile_ops_executed"] == seeded["tile_ops"]
    np.testing.assert_allclose(np.load(ptolab.folder / "y.npy").sum(axis=1), 1, rtol=1e-5)


def test_a_seed_gives_the_same_arguments_whatever_the_choices(ptolab):
    def outcome(*options):
        report = ptolab.json("run", ptolab.example("rmsnorm"), "--seed", 5, "--save", "y=y.npy", *options)
        return report["assumed"], (ptolab.folder / "y.npy").read_bytes()

    assert outcome() == outcome("--auto") == outcome("--buffers", 3, "--sync", "pairwise")


def test_survey_sums_up_a_folder(ptolab):
    copy(ptolab)
    ptolab.write("bad.pto", "func.func @f() { pto.comm.twait() }")
    summary = ptolab.json("survey", ".", "--mutate")["summary"]
    assert (summary["refused"], summary["working_with_same_values"], summary["set_flag_sites"]) == (1, 1, 1)
    assert (summary["mutants"], summary["mutants_survived"]) == (1, 0)
    copy(ptolab, between=STUCK, name="stuck.pto")
    assert "deadlock" in ptolab("survey", ".", status=1).stdout


@pytest.mark.parametrize(
    "save", [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: np.asfortranarray(x.reshape(2, 4, 8))]
)
def test_npy_in_any_order(ptolab, rng, save):
    x = rng.normal(size=(4, 16)).astype(np.float32)
    np.testing.assert_array_equal(ptolab.values(copy(ptolab), "y", x=save(x)), x)


def test_bf16_is_stored_as_bit_patterns(ptolab, rng):
    x = rng.normal(size=(4, 16)).astype(np.float32)
    rounded = x.astype(ml_dtypes.bfloat16)
    for given in (x, rounded, rounded.view(np.uint16)):
        np.testing.assert_array_equal(
            ptolab.values(copy(ptolab, "bf16"), "y", x=given), rounded.view(np.uint16)
        )


@pytest.mark.parametrize(
    ("element", "dtype", "last", "cause"),
    [
        ("i16", np.uint16, 32768, "element 63 of the uint16 array is 32768"),
        ("ui32", np.int32, -1, "is -1"),
        ("i32", ">u4", 2**31, "is 2147483648"),
        ("ui16", np.int16, -300, "is -300"),
        ("bf16", np.int16, 3, "holds int16"),
        ("bf16", np.float32, 3.4e38, "too large for bf16"),
    ],
)
def test_npy_values_that_would_change_are_refused(ptolab, element, dtype, last, cause):
    x = np.arange(64).astype(dtype)
    if element != "bf16":
        np.testing.assert_array_equal(ptolab.values(copy(ptolab, element), "y", x=x).ravel(), x)
    x[-1] = last
    np.save(ptolab.folder / "x.npy", x)
    assert cause in ptolab("run", copy(ptolab, element), "--arg", "x=x.npy", status=2).stderr


def test_rounding_to_bf16_is_told(ptolab):
    x = np.array([*range(62), np.inf, np.nan], np.float32)
    for changed, warning in ((0, ""), (2, "2 float32 value(s) of x.npy were rounded")):
        x[:changed] = 0.1
        np.save(ptolab.folder / "x.npy", x)
        told = ptolab("run", copy(ptolab, "bf16"), "--arg", "x=x.npy").stderr
        assert warning in told and bool(told) == bool(warning)


def test_booleans_are_zeros_and_ones(ptolab):
    graph = Graph()
    file = graph.save(ptolab.folder, graph.Cast(graph.input(np.ones(3, bool)), to=1))
    for given in (np.uint8([1, 0, 1]), np.uint8([2, 0, 255]).view(bool)):
        assert ptolab.values(file, "v0", in0=given).tolist() == [1, 0, 1]
    np.save(ptolab.folder / "x.npy", np.uint8([1, 0, 2]))
    assert "element 2" in ptolab("run", file, "--arg", "in0=x.npy", status=2).stderr


@pytest.mark.parametrize(
    ("dtype", "fitting", "refused"),
    [
        (np.float16, ["65504", "-inf", "0.1"], ["70000", "1e-9"]),
        (np.float32, ["-2.5"], ["1e39", "two"]),
        (np.int32, ["-2147483648", "+7"], ["2147483648", "1.5"]),
        (np.uint8, ["255"], ["-1", "256"]),
    ],
)
def test_an_input_of_rank_0_takes_a_scalar_that_fits(ptolab, dtype, fitting, refused):
    graph = Graph()
    file = graph.save(ptolab.folder, graph.Cast(graph.input(dtype(0)), to=1))
    for text in fitting:
        assert ptolab.values(file, "v0", in0=text) == np.float32(dtype(float(text)))
    for text in refused:
        assert f"'{text}' is no such value" in ptolab("run", file, "--arg", f"in0={text}", status=2).stderr


@pytest.mark.parametrize("text", [str(2**63), str(2**64 - 1), hex(2**64 - 1)])
def test_an_index_does_not_wrap_around(ptolab, text):
    assert "out of range" in ptolab("run", ptolab.example("add"), "--arg", f"n={text}", status=2).stderr


def test_names_may_hold_an_equals_sign(ptolab):
    ptolab.write(
        "g.onnxtxt",
        '<ir_version: 10, opset_import: ["" : 21]>\n'
        'g (float[2] "a", float[2] "a=b") => (float[2] "=c") { "=c" = Sub("a", "a=b") }',
    )
    np.save(ptolab.folder / "x.npy", np.float32([5, 7]))
    np.save(ptolab.folder / "y=1.npy", np.float32([1, 2]))
    ptolab("run", "g.onnxtxt", "--arg", "a=x.npy", "--arg", "a=b=y=1.npy", "--save", "=c=z.npy")
    assert np.load(ptolab.folder / "z.npy").tolist() == [4, 5]


def test_a_quoted_symbol_is_printed_back_and_emitted_as_a_name(ptolab):
    mixed = (Path(__file__).parent / "kernels/mixed.pto").read_text()
    ptolab.write("k.pto", re.sub(r"@(\w+)", r'@"2-\1 *>"', mixed))
    name = ptolab.json("compile", "k.pto", "-o", "out.pto")["kernel"]
    assert name.startswith("2-") and ptolab.json("compile", "out.pto", "--entry", name)["kernel"] == name
    entries = re.findall(r"__global__.* void (.*)\(", ptolab("compile", "out.pto", "--emit", "cpp").stdout)
    assert entries and all(entry.isidentifier() for entry in entries)


def test_a_chip_version_in_quotes_is_told_to_lose_them(ptolab):
    ptolab.write("c.toml", 'version = "1"\nextends = "910b1"')
    assert "without quotes" in ptolab("chips", "--chip", "c.toml", status=2).stderr


def test_arguments_from_a_file_are_relative_to_it(ptolab):
    (ptolab.folder / "data").mkdir()
    np.save(ptolab.folder / "data" / "x.npy", np.ones((4, 16), np.float32))
    ptolab.write("data/args.json", '\ufeff{"x": "x.npy", "unused": 3.0}')
    assert ptolab.values(copy(ptolab), "y", "--args", "data/args.json").sum() == 64


def test_a_tensor_that_is_too_small_is_a_bounds_fault(ptolab):
    np.save(ptolab.folder / "x.npy", np.ones(63, np.float32))
    assert (
        "bytes 0 to 255 of %x, which has 252"
        in ptolab("run", copy(ptolab), "--arg", "x=x.npy", status=1).stderr
    )


@pytest.mark.parametrize(
    "encode", [lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.encode("utf-16")]
)
def test_kernels_saved_on_windows(ptolab, encode):
    (ptolab.folder / "windows.pto").write_bytes(encode(COPY.format(type="f32", between="// é")))
    assert ptolab("compile", "windows.pto").stdout == ptolab("compile", copy(ptolab)).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.pto", "cannot read missing.pto"),
        ("compile .", "Is a directory"),
        ("run copy.pto --arg z=1", "no argument 'z'; it has: x, y, unused"),
        ("run copy.pto --arg unused=999", "'999' is no such value"),
        ("run copy.pto --arg unused=128", "out of range"),
        ("run copy.pto --arg unused=doubles.npy", "rank 1"),
        ("run copy.pto --arg unused=1 --arg unused=2", "twice"),
        ("run copy.pto --arg x=3", "needs a .npy file"),
        ("run copy.pto --arg x=doubles.npy", "holds float64, but the kernel needs f32"),
        ("run copy.pto --arg x=cut.npy", "needs 256 bytes of data, but the file has 252"),
        ("run copy.pto --arg x=copy.pto", "not a .npy file"),
        ("run copy.pto --args copy.pto", "not valid JSON"),
        ("run copy.pto --save unused=u.npy", "is a scalar"),
        ("run copy.pto --save y=no/such/folder.npy", "cannot write no/such/folder.npy"),
        ("run copy.pto --sync fast", "keep, barrier, pairwise, minimal, ideal"),
        ("run copy.pto --buffers 0", "auto or from 1 to 8"),
        ("run copy.pto --buffers 2 --memory keep", "cannot go with --memory keep"),
        ("run copy.pto --blocks 0", "--blocks must be from 1"),
        ("run copy.pto --seed -1", "--seed needs a whole number"),
        ("run copy.pto --chip 910x", "910b2"),
        ("run copy.pto --max-text-bytes 100", "--max-text-bytes"),
        ("run copy.pto --max-steps 3", "--max-steps"),
        ("run copy.pto --seed 1 --save y=y.npy --max-tensor-bytes 100", "--max-tensor-bytes"),
        ("compile copy.pto --sync ideal", "only in the simulator"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(ptolab, arguments, cause):
    copy(ptolab)
    np.save(ptolab.folder / "doubles.npy", np.ones(64))
    np.save(ptolab.folder / "cut.npy", np.ones(64, np.float32))
    (ptolab.folder / "cut.npy").write_bytes((ptolab.folder / "cut.npy").read_bytes()[:-4])
    done = ptolab(*arguments.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == ""


def test_a_missing_device_exits_3(ptolab):
    assert "--device ascend" in ptolab("run", copy(ptolab), "--device", "ascend", status=3).stderr


def test_a_failed_write_leaves_the_old_file_whole(ptolab):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    ptolab.write("out.pto", "old")
    assert (
        "cannot write out.pto"
        in ptolab("compile", copy(ptolab), "-o", "out.pto", status=2, preexec_fn=small_disk).stderr
    )
    assert (ptolab.folder / "out.pto").read_text() == "old"
    assert sorted(path.name for path in ptolab.folder.iterdir()) == ["copy.pto", "out.pto"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{pto.entry}", "{pto.entry, ptolab.block = 4}", "the nearest is 'ptolab.blocks'"),
        ('"a2a3"}', '"a2a3", ptolab.chp = "950pr"}', "the nearest is 'ptolab.chip'"),
        ("{pto.entry}", "{pto.entry, ptolab.blocks = 4, ptolab.blocks = 2}", "given twice"),
    ],
)
def test_a_kernel_s_own_attributes_are_never_misread(ptolab, old, new, message):
    path = ptolab.write("k.pto", ptolab.example("add").read_text().replace(old, new))
    assert message in ptolab("run", path, "--arg", "n=64", status=2).stderr
