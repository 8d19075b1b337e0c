"""An index outside its axis is a finding, wherever it comes from."""

import numpy as np
import pytest
import tvm_ffi

HEAD = '<ir_version: 10, opset_import: ["" : 23]>\ng '
SHIFTED = """(float[5, 8] x, int32[3] ids) => (float[3, 8] y) <int32 two = {2}> { at = Mul(ids, two)
    y = Gather(x, at) }"""
SCATTER = """(float[5] x, int64[3, 1] ids) => (float[5] y) <int64 two = {2}, float[3] u = {7, 8, 9}> {
    at = Mul(ids, two)  y = ScatterND(x, at, u) }"""
LOSS = """(float[2, 5] x, int64[3] ids) => (float[2] y) <int64[1] from = {1}, int64[1] to = {3}> {
    labels = Slice(ids, from, to)
    y = NegativeLogLikelihoodLoss<reduction = "none", ignore_index = -100>(x, labels) }"""


def faults(ptolab, graph, *options, command="run", **arrays):
    for name, array in arrays.items():
        np.save(ptolab.folder / f"{name}.npy", array)
    given = [f"--arg={name}={name}.npy" for name in arrays]
    report = ptolab.json(command, ptolab.write("g.onnxtxt", HEAD + graph), *given, *options, status=1)
    assert "time_us" not in report and not (ptolab.folder / "y.npy").exists()
    assert {finding["kind"] for finding in report["findings"]} == {"bounds"}
    return report["findings"][0]["message"]


@pytest.mark.parametrize("options", [["--save", "y=y.npy"], [], ["--no-check"], ["--model", "roofline"]])
@pytest.mark.parametrize("index", [3, -3])
def test_a_computed_index_outside_its_axis(ptolab, options, index):
    message = faults(ptolab, SHIFTED, *options, x=np.ones((5, 8), "f"), ids=np.int32([0, index, 1]))
    assert f"index {2 * index} " in message and "length 5" in message


def test_check_sees_it_once_the_indices_are_given(ptolab):
    faults(ptolab, SHIFTED, command="check", ids=np.int32([0, 3, 1]))
    ptolab("check", "g.onnxtxt")


def test_both_ends_of_the_axis_are_inside(ptolab, rng):
    x, ids = rng.normal(size=(5, 8)).astype("f"), np.int32([2, -2, 0])
    np.testing.assert_array_equal(
        ptolab.values(ptolab.write("g.onnxtxt", HEAD + SHIFTED), "y", x=x, ids=ids), x[2 * ids]
    )


def test_a_scatter_outside_its_axis(ptolab):
    assert "index 6 " in faults(
        ptolab, SCATTER, "--save", "y=y.npy", x=np.ones(5, "f"), ids=np.int64([[0], [3], [1]])
    )


def test_a_constant_index_outside_a_symbolic_axis(ptolab):
    graph = "(float[n] x) => (float[2] y) <int64[2] at = {0, 4}> { y = Gather(x, at) }"
    assert "index 4 " in faults(ptolab, graph, "--save", "y=y.npy", x=np.ones(4, "f"))


def test_only_the_ignored_label_may_lie_outside(ptolab, rng):
    x = rng.normal(size=(2, 5)).astype("f")
    assert "index -99 " in faults(ptolab, LOSS, "--save", "y=y.npy", x=x, ids=np.int64([0, 4, -99]))
    got = ptolab.values("g.onnxtxt", "y", x=x, ids=np.int64([77, 4, -100]))
    np.testing.assert_array_equal(got, [-x[0, 4], 0])


@pytest.mark.parametrize("graph", [SHIFTED, SCATTER, LOSS])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_seed_keeps_computed_indices_inside(ptolab, graph, compiled):
    name = ptolab.write("g.onnxtxt", HEAD + graph)
    if compiled:
        ptolab("compile", name, "-o", name := "g.pto")
    for seed in range(3):
        assert ptolab.json("run", name, "--seed", seed)["findings"] == []


def test_a_seed_that_finds_no_indices_names_the_input(ptolab):
    name = ptolab.write("g.onnxtxt", HEAD + SHIFTED.replace("Mul", "Sub").replace("{2}", "{100}"))
    assert "no contents of 'ids'" in ptolab("run", name, "--seed", 1, status=2).stderr
    faults(ptolab, SHIFTED, "--seed", 1, ids=np.int32([0, 3, 1]))


def test_a_library_raises_and_writes_nothing(ptolab):
    ptolab("compile", ptolab.write("g.onnxtxt", HEAD + SHIFTED), "--emit", "lib", "-o", "g.so")
    y = np.full((3, 8), 7, "f")
    with pytest.raises(RuntimeError, match="index 6 "):
        tvm_ffi.load_module(str(ptolab.folder / "g.so")).g(np.ones((5, 8), "f"), np.int32([0, 3, 1]), y)
    assert (y == 7).all()
