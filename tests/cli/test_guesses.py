"""No value and no time rests on an argument that was neither given nor seeded."""

import numpy as np
import pytest
from graphs import example
from row_kernel import row_kernel

HEAD = '<ir_version: 10, opset_import: ["" : 23]>\ng '


def refused(ptolab, *words):
    """The names that the error asks for."""
    message = ptolab(*words, status=2).stderr
    assert "--seed" in message
    return {word.split("=")[0] for word in message.split("; add ")[1].split(", or")[0].split() if "=" in word}


@pytest.fixture
def x(ptolab, rng):
    values = rng.normal(size=64).astype(np.float32)
    np.save(ptolab.folder / "x.npy", values)
    return values


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--model", "roofline"], ["--threads", 2]])
def test_a_time_needs_every_size(ptolab, options):
    assert refused(ptolab, "run", ptolab.example("gemm"), "--arg", "m=256", *options) >= {"n"}
    assert refused(ptolab, "run", example("softmax"), "--dim", "rows=8", *options) == {"cols"}
    assert ptolab.json("run", ptolab.example("gemm"), "--seed", 1, *options)["tile_ops_executed"] > 0


def test_a_time_needs_the_indices_that_decide_what_is_reused(ptolab):
    kernel = row_kernel(ptolab, "for i 0 2 1 {; at = ids i; load a x at; }", length=256)
    assert refused(ptolab, "run", kernel) == {"ids"}
    np.save(ptolab.folder / "ids.npy", np.int32([64, 128]))
    assert ptolab.json("run", kernel, "--arg", "ids=ids.npy")["time_us"] > 0


def test_labels_that_pick_within_their_own_rows_are_needed_only_for_values(ptolab):
    words = ("run", example("cross_entropy"), "--dim", "tokens=256", "--dim", "words=8000")
    assert ptolab.json(*words)["time_us"] == pytest.approx(
        ptolab.json(*words, "--seed", 1)["time_us"], rel=0.01
    )
    np.save(ptolab.folder / "x.npy", np.ones((256, 8000), np.float32))
    assert refused(ptolab, *words, "--arg", "scores=x.npy", "--save", "loss=y.npy") == {"labels"}


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--model", "analytic"]])
def test_a_computed_index_is_traced_to_its_input(ptolab, options):
    graph = "(float[99, 8] x, int32[4] i, int32[4] j) => (float[4, 8] y) { k = Add(i, j)\n y = Gather(x, k) }"
    np.save(ptolab.folder / "i.npy", np.int32([1, 1, 3, 4]))
    words = ("run", ptolab.write("g.onnxtxt", HEAD + graph), "--arg", "i=i.npy", *options)
    assert refused(ptolab, *words) == {"j"}
    ptolab(*words, "--arg", "j=i.npy")


def test_a_run_without_work_has_no_time_and_no_baseline(ptolab):
    words = ("run", ptolab.example("add"), "--arg", "n=0")
    assert "n = 0" in ptolab(*words, "--baseline", "b.json", "--update-baseline", status=2).stderr
    assert not (ptolab.folder / "b.json").exists()
    assert "time_us" not in ptolab.json(*words, "--save", "z=z.npy")
    assert np.load(ptolab.folder / "z.npy").size == 0


@pytest.mark.parametrize("command", ["run", "tune", "check"])
def test_a_graph_of_empty_tensors_has_no_time_and_no_verdict(ptolab, command):
    assert "no tile op" in ptolab(command, example("add"), "--dim", "n=0", status=2).stderr


def test_the_size_of_an_unused_input_is_not_needed(ptolab, x):
    name = ptolab.write("g.onnxtxt", HEAD + "(float[n] x, float[m] unused) => (float[n] y) { y = Neg(x) }")
    np.testing.assert_array_equal(ptolab.values(name, "y", x=x), -x)


def test_each_output_needs_just_what_it_is_computed_from(ptolab, x):
    # Both pass through the same tile.
    scaled = "pto.tmuls ins(%a, %scale : !tile, f32) outs(%a : !tile)"
    kernel = row_kernel(ptolab, f"load a w 0; {scaled}; store a z 0; load a x 0; store a y 0", length=64)
    np.testing.assert_array_equal(ptolab.values(kernel, "y", x=x), x)
    assert refused(ptolab, "run", kernel, "--arg", "x=x.npy", "--save", "z=z.npy") == {"w", "scale"}
    assert refused(ptolab, "run", kernel, "--arg", "x=x.npy", "--save", "w=z.npy") == {"w"}
    assert not (ptolab.folder / "z.npy").exists()


def test_scratch_memory_may_be_left_out_but_not_read_before_it_is_written(ptolab, x):
    kernel = row_kernel(ptolab, "load a x 0; store a z 0; load b z m; store b y 0", length=128)
    np.testing.assert_array_equal(ptolab.values(kernel, "y", x=x, m=0)[:64], x)
    assert refused(ptolab, "run", kernel, "--arg", "x=x.npy", "--arg", "m=1", "--save", "y=y.npy") == {"z"}


def test_a_sum_into_an_output_needs_that_output(ptolab, x):
    kernel = row_kernel(ptolab, "load a x 0; store a y 0", length=64)
    text = (ptolab.folder / kernel).read_text()
    ptolab.write(
        kernel,
        text.replace("outs(%p1 : !part)", "outs(%p1 : !part) {atomicType = #pto<atomic_type atomic_add>}"),
    )
    assert refused(ptolab, "run", kernel, "--arg", "x=x.npy", "--save", "y=sum.npy") == {"y"}
    np.testing.assert_array_equal(ptolab.values(kernel, "y", x=x, y=x), 2 * x)


def test_a_branch_on_computed_data_needs_only_that_data(ptolab, x):
    first = "%f = pto.tgetval ins(%a, %c0 : !tile, index) outs : f32\n%i = arith.fptosi %f : f32 to i32"
    body = f"load a x 0; {first}; %k = arith.index_cast %i : i32 to index; "
    body += "ok = slt k 100; if ok {; store a y 0; }"
    kernel = row_kernel(ptolab, body, length=64)
    assert refused(ptolab, "run", kernel) == {"x"}
    np.testing.assert_array_equal(ptolab.values(kernel, "y", x=x), x)


def test_a_missing_input_is_followed_through_the_tasks_of_a_graph(ptolab, x):
    graph = """(float[64] x, float[16, 16] w) => (float[64] y, float[16, 16] z) {
        s = Softmax(w)  p = MatMul(s, s)  z = Softmax(p)  y = Exp(x) }"""
    name = ptolab.write("g.onnxtxt", HEAD + graph)
    np.testing.assert_allclose(ptolab.values(name, "y", x=x), np.exp(x), rtol=1e-6)
    assert refused(ptolab, "run", name, "--arg", "x=x.npy", "--save", "z=z.npy") == {"w"}
    np.testing.assert_allclose(ptolab.values(name, "z", "--seed", 1).sum(axis=1), 1, rtol=1e-5)
