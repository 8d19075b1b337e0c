"""Prints, saved tiles, inner values, references and the origin of NaNs, against NumPy."""

import numpy as np
import pytest
from conftest import ROOT
from op_kernel import Kernel

SOFTMAX = (ROOT / "experiments/kernels/softmax.pto").read_text()
SWIGLU = (ROOT / "experiments/cpp/swiglu.cc").read_text()
LOAD = "pto.tload ins(%xp : !part) outs(%in : !tile)"
PRINTING = SOFTMAX.replace(LOAD, LOAD + "\n      pto.tprint ins(%in : !tile)")
HEADER = '<ir_version: 10, opset_import: ["" : 23]>\n'


def line_of(text, words):
    return next(number for number, line in enumerate(text.splitlines(), 1) if words in line)


def given(ptolab, option="--arg", **arrays):
    words = []
    for name, value in arrays.items():
        if isinstance(value, np.ndarray):
            np.save(ptolab.folder / f"{name}{option}.npy", value)
            value = f"{name}{option}.npy"
        words += [option, f"{name}={value}"]
    return words


def expect(ptolab, **arrays):
    return given(ptolab, "--expect", **arrays)


def softmax(x):
    exps = np.exp(x.astype(float) - x.max(axis=1, keepdims=True))
    return exps / exps.sum(axis=1, keepdims=True)


def place(about):
    return about["line"], about["block"], about["iteration"]


@pytest.fixture
def x(rng):
    return rng.normal(size=(44, 1024)).astype(np.float32)


def test_a_print_has_its_tile_and_place_and_is_bounded(ptolab, x):
    words = ["run", ptolab.write("k.pto", PRINTING), *given(ptolab, x=x, rows=44), "--blocks", 2]
    report = ptolab.json(*words, "--max-prints", 5)
    line = line_of(PRINTING, "tprint")
    assert [place(each) for each in report["prints"]] == [(line, *divmod(i, 3)) for i in range(5)]
    assert report["prints_omitted"] == 1
    np.testing.assert_array_equal(report["prints"][4]["values"], x[24:32, :16])
    text = ptolab(*words).stdout
    assert "in iteration 2 on vector core 0 of block 1: 4 x 1024 f32\n" in text
    assert "".join(f" {value:8.4f}" for value in x[43, :16]) + " ...\n" in text
    quiet = ptolab.json(*words, "--max-prints", 0)
    assert "prints" not in quiet and quiet["time_us"] == report["time_us"]


def test_a_print_tells_made_up_missing_and_unwritten_data(ptolab):
    words = ["run", ptolab.write("k.pto", PRINTING), "--arg", "rows=8"]
    [missing] = ptolab.json(*words)["prints"]
    assert missing["values"] is None and missing["missing"] == ["x"] and "not given: x" in missing["text"]
    [seeded] = ptolab.json(*words, "--seed", 1)["prints"]
    assert "made-up x" in seeded["text"] and np.ptp(seeded["values"]) > 0
    ptolab.write("k.pto", PRINTING.replace("tprint ins(%in", "tprint ins(%out"))
    assert "prints" not in ptolab.json(*words, status=1)
    assert ptolab.json(*words, "--no-check")["prints"][0]["values"] == [[None] * 16] * 8


def test_a_window_is_printed_in_the_format_that_it_asks_for(ptolab):
    text = PRINTING.replace(
        "ins(%in : !tile)\n", "ins(%xp : !part) {printFormat = #pto<print_format width8_precision2>}\n"
    )
    x = np.arange(2048, dtype=np.float32).reshape(2, -1)
    printed = ptolab("run", ptolab.write("k.pto", text), *given(ptolab, x=x, rows=2)).stdout
    assert "\n  1024.00  1025.00" in printed


@pytest.mark.parametrize("options", [[], ["--buffers", 2], ["--auto"], ["--reorder"]])
def test_a_tile_is_saved_at_a_line_and_iteration(ptolab, x, options):
    name = f"line:{line_of(SOFTMAX, 'trowexpandsub')},iteration:2,block:1"
    column = f"line:{line_of(SOFTMAX, 'trowmax')},iteration:1"
    saves = ["--save", f"{name}=t.npy", "--save", f"{column}=c.npy"]
    ptolab("run", ptolab.example("softmax"), *given(ptolab, x=x, rows=44), "--blocks", 2, *saves, *options)
    largest = x.max(axis=1, keepdims=True)
    np.testing.assert_array_equal(np.load(ptolab.folder / "t.npy"), (x - largest)[40:])
    np.testing.assert_array_equal(np.load(ptolab.folder / "c.npy"), largest[16:24])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("line:2", "block 0 runs no tile op on line 2"),
        ("line:36,iteration:3", "iterations 0 to 1, so there is no iteration 3"),
        ("line:36,core:cube", "core cube of block 0 runs no tile op"),
        ("line:36,turn:1", "but 'line:36,turn:1' has 'turn:1'"),
        ("line:x", "must be a whole number"),
        ("line:36", "depend on what was not given: x"),
    ],
)
def test_a_tile_that_is_not_there_is_refused(ptolab, name, message):
    done = ptolab("run", ptolab.example("softmax"), "--arg", "rows=16", "--save", f"{name}=t.npy", status=2)
    assert message in done.stderr and not (ptolab.folder / "t.npy").exists()


def test_a_wrong_element_is_named_with_its_store(ptolab, x):
    words = ["run", ptolab.example("softmax"), *given(ptolab, x=x, rows=44), "--blocks", 2]
    want = softmax(x)
    assert "agrees" in ptolab(*words, *expect(ptolab, y=want)).stdout
    right = want[27, 5]
    want[27, 5] *= 1.5
    want[43, 1000] = np.nan
    report = ptolab.json(*words, *expect(ptolab, y=want), "--save", "y=y.npy", status=1)
    [verdict] = report["expected"]
    assert (verdict["wrong"], verdict["index"]) == (2, [27, 5])
    assert [verdict["got"], verdict["wanted"]] == pytest.approx([right, 1.5 * right], rel=1e-5)
    assert place(verdict["stored_by"]) == (line_of(SOFTMAX, "tstore"), 1, 1)
    assert "time_us" in report and (ptolab.folder / "y.npy").exists()
    assert (
        ptolab.json(*words, *expect(ptolab, y=want), "--tolerance", 0.5, status=1)["expected"][0]["wrong"]
        == 1
    )


def test_an_element_that_nothing_stored(ptolab, x):
    done = ptolab(
        "run",
        ptolab.example("softmax"),
        *given(ptolab, x=x, rows=40),
        *expect(ptolab, y=softmax(x)),
        status=1,
    )
    assert "in 4096 of 45056 elements" in done.stderr and "[40, 0]" in done.stderr
    assert "Nothing stored it" in done.stderr


def test_a_reference_that_cannot_be_compared_is_refused(ptolab, x):
    words = ["run", ptolab.example("softmax"), *given(ptolab, x=x, y=x, rows=44)]
    assert "[1024, 44]" in ptolab(*words, *expect(ptolab, y=x.T), status=2).stderr
    assert "int32" in ptolab(*words, *expect(ptolab, y=x.astype(np.int32)), status=2).stderr
    assert "scalar" in ptolab(*words, *expect(ptolab, rows=x), status=2).stderr
    assert (
        "not a .npy file" in ptolab(*words, "--expect", "y=" + ptolab.write("a.npy", "text"), status=2).stderr
    )


def test_integers_must_be_equal(ptolab):
    a = np.arange(128, dtype=np.int32).reshape(8, 16) + 10**9
    k = Kernel(ptolab)
    words = ["run", k.write(k.load(a), a.shape, a.dtype), *given(ptolab, **k.arrays)]
    want = a.astype(np.int64)
    want[2, 3] += 1
    [verdict] = ptolab.json(*words, *expect(ptolab, out_gm=want), status=1)["expected"]
    assert (verdict["wrong"], verdict["got"], verdict["wanted"]) == (1, a[2, 3], want[2, 3])
    assert "cannot hold" in ptolab(*words, *expect(ptolab, out_gm=want * 4), status=2).stderr


def non_finite(ptolab, text, name="k.pto", output="y", options=(), **arguments):
    words = [*given(ptolab, **arguments), "--save", f"{output}=saved.npy", *options]
    return ptolab.json("run", ptolab.write(name, text), *words).get("non_finite")


def test_an_overflow_is_followed_to_the_nan_that_it_becomes(ptolab, x):
    text = SOFTMAX.replace("pto.texp ins(%exps", "pto.texp ins(%in")
    x[27, 5] = 100
    [found] = non_finite(ptolab, text, options=["--blocks", 2], x=x, rows=44)
    assert (found["count"], found["index"], found["value"], found["made"]) == (1, [27, 5], "nan", "inf")
    assert place(found["made_by"]) == (line_of(text, "pto.texp"), 1, 1)
    assert found["became_nan_at"]["line"] == line_of(text, "trowexpanddiv")


def test_an_inputs_nan_is_no_news_but_one_from_its_infinity_is(ptolab, x):
    x[1, 1], x[2, :9] = np.nan, -np.inf
    assert non_finite(ptolab, SOFTMAX, x=x, rows=44) is None
    x[30] = -np.inf
    [found] = non_finite(ptolab, SOFTMAX, x=x, rows=44)
    assert (found["cause"], found["index"], found["made_by"]["op"]) == (
        "infinity",
        [30, 0],
        "pto.trowexpandsub",
    )
    assert found["infinity_from"]["op"] == "pto.tload"


def test_harmless_ones_in_the_same_tile_are_not_blamed(ptolab):
    a, b = np.ones((2, 8, 16), np.float32)
    a[0, 0], b[5, 7] = 0, 0
    k = Kernel(ptolab)
    first, second = k.load(a), k.load(b)
    logs, floor, kept, out = (k.tile(name, a.shape, a.dtype) for name in ("logs", "floor", "kept", "result"))
    k.op("tlog", logs, first)
    k.op("texpands", floor, k.constant("0xFF800000", "f32"))
    k.op("tmax", kept, logs, floor)
    k.op("tmax", kept, kept, first)
    k.op("tdiv", out, kept, second)
    text = (ptolab.folder / k.write(out, a.shape, a.dtype)).read_text()
    [found] = non_finite(ptolab, text, output="out_gm", **k.arrays)
    assert (found["count"], found["index"], found["made_by"]["op"]) == (1, [5, 7], "pto.tdiv")


def test_cpp_has_all_of_it_under_its_own_names(ptolab, rng):
    text = SWIGLU.replace("  TMUL(gate, gate, up);", "  TPRINT(up);\n  TMUL(gate, gate, up);")
    gate, up = rng.normal(size=(2, 4000)).astype(np.float32)
    want = gate / (1 + np.exp(-gate)) * up
    gate[3500] = up[3500] = 1e30
    tile = f"line:{line_of(text, 'TNEG')},iteration:1"
    words = [*given(ptolab, gate=gate, up=up, n=4000), *expect(ptolab, out=want), "--save", f"{tile}=t.npy"]
    report = ptolab.json("run", ptolab.write("k.cc", text), *words, "--blocks", 1, "-D", "SLOTS=2", status=1)
    np.testing.assert_array_equal(np.load(ptolab.folder / "t.npy"), [-gate[1024:2048]])
    np.testing.assert_array_equal(report["prints"][2]["values"], [up[2048:2064]])
    stored, made = report["expected"][0]["stored_by"], report["non_finite"][0]["made_by"]
    assert (stored["op"], *place(stored)) == ("TSTORE", line_of(text, "TSTORE"), 0, 3)
    assert (made["op"], *place(made)) == ("TMUL", line_of(text, "TMUL"), 0, 3)
    assert made["calls"][0]["line"] == line_of(text, "activate(out_tile")


def test_a_value_that_fusion_removes_is_saved_and_compared(ptolab, rng):
    x, weight, bias = (rng.normal(size=shape).astype(np.float16) for shape in [(32, 48), (48, 64), 64])
    words = [
        "run",
        ROOT / "experiments/graphs/gemm_gelu.onnxtxt",
        *given(ptolab, x=x, weight=weight, bias=bias),
    ]
    plain = ptolab.json(*words)
    product = x.astype(float) @ weight
    report = ptolab.json(*words, "--save", "product=p.npy", *expect(ptolab, linear=product + bias))
    assert report["tasks"] == 1 and report["time_us"] == plain["time_us"]
    np.testing.assert_allclose(np.load(ptolab.folder / "p.npy"), product, rtol=1e-3, atol=1e-3)
    [verdict] = ptolab.json(*words, *expect(ptolab, linear=product - bias), status=1)["expected"]
    assert verdict["stored_by"] == {"node": "linear", "op": "Add", "line": 6}
    assert "product, linear, y" in ptolab(*words, "--save", "nothing=p.npy", status=2).stderr


def test_an_inner_value_has_the_same_made_up_inputs(ptolab):
    graph = ptolab.write(
        "g.onnxtxt", HEADER + "g (float[n, 64] x) => (float[n, 64] y) { a = Neg(x) y = Abs(a) }"
    )
    ptolab("run", graph, "--seed", 3, "--save", "a=a.npy", "--save", "y=y.npy")
    a, y = (np.load(ptolab.folder / name) for name in ("a.npy", "y.npy"))
    assert (a < 0).any() and np.array_equal(abs(a), y)
    assert "'x'" in ptolab("run", graph, "--dim", "n=4", "--save", "a=a.npy", status=2).stderr


def test_the_node_that_made_a_nan_is_found_in_a_fused_kernel(ptolab, rng):
    text = f"""{HEADER}g (float[32, 64] x, float[32, 64] z, float[64, 16] w) => (float[32, 16] y) {{
      harmless = Log(x)
      positive = Greater(x, z)
      kept = Where(positive, harmless, z)
      root = Sqrt(z)
      sum = Add(kept, root)
      y = MatMul(sum, w)
    }}"""
    x, z = rng.uniform(1, 2, (2, 32, 64)).astype(np.float32)
    x[0, 0], z[9, 3] = -1, -1
    [found] = non_finite(ptolab, text, "g.onnxtxt", x=x, z=z, w=np.ones((64, 16), np.float32))
    assert (found["count"], found["index"]) == (16, [9, 0])
    assert found["made_by"] == {"node": "root", "op": "Sqrt", "line": 6}
