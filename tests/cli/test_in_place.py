"""--in-place: a cache stays where it lies, and gives what a copied one gives."""

import graphs
import numpy as np
import pytest
from attention_reference import attend
from graphs import HEADER, Graph

PAIRS = ("--in-place", "present.*=past.*")
DECODE = """decode (float16[B, 4, 1, 64] q, float16[B, 2, 1, 64] k, float16[B, 2, 1, 64] v,
    float16[B, 2, N, 64] "past.key", float16[B, 2, N, 64] "past.value")
    => (float16[B, 4, 1, 64] y, float16[B, 2, M, 64] "present.key", float16[B, 2, M, 64] "present.value") {
  "present.key" = Concat<axis = 2>("past.key", k)
  "present.value" = Concat<axis = 2>("past.value", v)
  y = Attention(q, "present.key", "present.value")
}"""


@pytest.fixture
def decode(ptolab):
    path = ptolab.folder / "decode.onnxtxt"
    path.write_text(HEADER + DECODE)
    return path


def step_inputs(rng, batch, past):
    shapes = {"q": (4, 1), "k": (2, 1), "v": (2, 1), "past.key": (2, past), "past.value": (2, past)}
    return {name: rng.normal(size=(batch, *shape, 64)).astype(np.float16) for name, shape in shapes.items()}


def assert_decodes(ptolab, path, arrays, *options):
    y, keys, values = graphs.results(
        ptolab.folder, path, arrays, ["y", "present.key", "present.value"], *options
    )
    np.testing.assert_array_equal(keys, np.concatenate([arrays["past.key"], arrays["k"]], 2))
    np.testing.assert_array_equal(values, np.concatenate([arrays["past.value"], arrays["v"]], 2))
    scores = arrays["q"].astype(np.float64) @ keys.repeat(2, 1).swapaxes(2, 3) / 8
    np.testing.assert_allclose(y, attend(scores, values.repeat(2, 1))[0], atol=5e-3)


@pytest.mark.parametrize("past", [0, 1, 300])
@pytest.mark.parametrize("launch", ["single", "stream"])
def test_a_decoding_step(ptolab, decode, rng, past, launch):
    assert_decodes(ptolab, decode, step_inputs(rng, 3, past), *PAIRS, "--launch", launch)


def test_an_empty_cache_of_a_fixed_length(ptolab, decode, rng):
    assert_decodes(ptolab, decode, step_inputs(rng, 2, 0), *PAIRS, "--dim=N=0")


def test_the_cache_is_read_once_and_never_copied(ptolab, decode):
    sizes = ("--dim=B=16", "--dim=N=8191", "--launch=stream")
    copied, kept = ptolab.json("run", decode, *sizes), ptolab.json("run", decode, *sizes, *PAIRS)
    cache_us = 2 * 16 * 2 * 8191 * 64 * 2 / 1510e3
    assert kept["bound_us"] == pytest.approx(cache_us, rel=0.1)
    assert len(kept["kernels"]) == len(copied["kernels"]) - 2
    assert kept["bound_us"] < kept["time_us"] < copied["time_us"] - cache_us / 2


def test_a_compiled_file_and_a_record_keep_the_pairs(ptolab, decode, rng):
    ptolab("compile", decode, *PAIRS, "-o", "step.pto", "--record", "step.json")
    assert_decodes(ptolab, ptolab.folder / "step.pto", step_inputs(rng, 2, 70))
    assert ptolab("compile", "--from-record", "step.json").stdout == (ptolab.folder / "step.pto").read_text()


def test_a_seed_makes_up_the_same_cache(ptolab, decode):
    options = ("--dim=B=2", "--dim=N=33", "--seed=4")
    copied, kept = (
        graphs.results(ptolab.folder, decode, {}, ["present.key"], *options, *pairs)[0]
        for pairs in ((), PAIRS)
    )
    assert copied.any()
    np.testing.assert_array_equal(kept, copied)


@pytest.mark.parametrize("saved", ["y", "present.key"])
def test_values_need_the_cache(ptolab, decode, rng, saved):
    arrays = step_inputs(rng, 1, 5)
    del arrays["past.key"]
    done, _ = graphs.run(ptolab.folder, decode, arrays, [saved], *PAIRS)
    assert done.returncode == 2
    assert "'past.key', which was not given" in done.stderr


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_other_readers_of_the_input_and_several_new_parts(ptolab, rng, axis):
    graph, x = Graph(), rng.normal(size=(5, 7, 40)).astype(np.float32)
    past = graph.input(x)
    grown = graph.Concat(past, graph.Neg(past), graph.ReduceMax(past, [axis]), axis=axis)
    flat = graph.Abs(graph.Reshape(past, [-1]))
    path = graph.save(ptolab.folder, grown, flat)
    got = graphs.results(ptolab.folder, path, graph.arrays, [grown, flat], f"--in-place={grown}={past}")
    np.testing.assert_array_equal(got[0], np.concatenate([x, -x, x.max(axis, keepdims=True)], axis))
    np.testing.assert_array_equal(got[1], abs(x).ravel())


def test_half_precision(ptolab, rng):
    graph, (x, new) = Graph(), rng.normal(size=(2, 3, 9, 16)).astype(np.float32)
    grown = graph.Concat(graph.input(x), graph.Neg(graph.input(new)), axis=1)
    path = graph.save(ptolab.folder, grown)
    (got,) = graphs.results(
        ptolab.folder, path, graph.arrays, [grown], f"--in-place={grown}=in0", "--dtype=f16"
    )
    np.testing.assert_array_equal(got, np.concatenate([x, -new], 1).astype(np.float16))


def test_a_cache_of_a_fixed_size(ptolab, rng):
    graph, x, new = Graph(), rng.normal(size=(50, 64)).astype(np.float32), np.ones((2, 64), np.float32)
    past = graph.input(x)
    updated = graph.ScatterND(past, graph.input(np.array([[7], [31]])), graph.input(new))
    pair = f"--in-place={updated}={past}"
    path = graph.save(ptolab.folder, updated)
    wanted = x.copy()
    wanted[[7, 31]] = 1
    np.testing.assert_array_equal(
        graphs.results(ptolab.folder, path, graph.arrays, [updated], pair)[0], wanted
    )
    assert ptolab("compile", path, pair, "--dump=dispatch").stdout.count("\nkernel k") == 1
    path = graph.save(ptolab.folder, updated, graph.Neg(past))
    assert (
        "a Neg node also reads the elements that are replaced"
        in ptolab("compile", path, pair, status=2).stderr
    )


def test_on_the_stand_in_card(ptolab, decode, rng, card):
    arrays = step_inputs(rng, 1, 20)
    words = [*PAIRS, "--dim=B=1", "--dim=N=20"]
    ptolab("compile", decode, *words, "-o", "tasks.pto")
    card.compute_with(ptolab.folder / "tasks.pto")
    words += graphs.arguments(ptolab.folder, arrays)
    ptolab("run", decode, *words, "--device=ascend", "--save=present.key=keys.npy")
    wanted = np.concatenate([arrays["past.key"], arrays["k"]], 2)
    np.testing.assert_array_equal(np.load(ptolab.folder / "keys.npy"), wanted)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--in-place=y=q"], "cannot keep the output 'y' where 'q' lies: it is neither a Concat"),
        (["--in-place=present.key=k"], "it is neither a Concat that starts with that input"),
        (["--in-place=present.*=past.key"], "must have one * in both names, or in neither"),
        (["--in-place=present.*=old.*"], "pairs 'present.key' with 'old.key', which is no input"),
        (["--in-place=cache=past.key"], "names no output; the graph has: y, present.key, present.value"),
        (["--in-place=present.key"], "--in-place needs NAME=VALUE"),
        ([*PAIRS, "--in-place=present.key=past.key"], "--in-place names 'present.key' twice"),
        ([*PAIRS, "--emit=lib", "-o", "step.so"], "a library cannot keep 'present.key' in place"),
    ],
)
def test_refusals(ptolab, decode, words, message):
    assert message in ptolab("compile", decode, *words, status=2).stderr


@pytest.mark.parametrize(
    ("mode", "starts"), [("linear", [0, 17, 5]), ("circular", [19, 41, 5]), ("linear", None)]
)
@pytest.mark.parametrize("keeps", [False, True])
def test_tensor_scatter(ptolab, rng, mode, starts, keeps):
    graph = Graph(24)
    cache, new = (rng.normal(size=(3, 2, length, 40)).astype(np.float16) for length in (20, 3))
    operands = [graph.input(cache), graph.input(new), *([graph.input(np.array(starts))] if starts else [])]
    updated = graph.TensorScatter(*operands, mode=mode)
    options = [f"--in-place={updated}=in0"] if keeps else []
    (got,) = graphs.results(
        ptolab.folder, graph.save(ptolab.folder, updated), graph.arrays, [updated], *options
    )
    wanted = cache.copy()
    for sequence, start in enumerate(starts or [0] * 3):
        wanted[sequence][:, (start + np.arange(3)) % 20] = new[sequence]
    np.testing.assert_array_equal(got, wanted)
