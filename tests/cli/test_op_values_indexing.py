"""Gathers from GM and scatters to it: their values, faults and times."""

import re

import numpy as np
import pytest
from arranging import modes, table
from op_kernel import Kernel, data

BOTH = pytest.mark.parametrize("arch", ["a2a3", "a5"])
INSIDE = np.int32([[3, 0, 15, 7, 8, 9, 3, 1]])
OUTSIDE = np.int32([[3, 16, 15, -1, 8, 41, 3, 1]])
FIRST_CORE = """%core = pto.get_subblock_idx %none = arith.constant 0 : i64
%first = arith.cmpi eq, %core, %none : i64 scf.if %first {"""


def resolved(indices, count, mode):
    unsigned = indices.view(np.uint32).astype(np.int64)
    return {"clamp": np.minimum(unsigned, count - 1), "wrap": unsigned % count}.get(mode, unsigned)


def gathered(items, indices, mode):
    padded = np.concatenate([items, np.zeros_like(items[:1])])
    return padded[np.minimum(resolved(indices, len(items), mode), len(items))]


def gather_rows(ptolab, source, indices, mode="undefined", arch="a2a3"):
    k = Kernel(ptolab, arch)
    d = k.tile("d", (indices.size, source.shape[1]), source.dtype)
    k.op("mgather", d, table(k, source), k.load(indices), outer=modes("row", gatherOob=mode))
    return k


def scatter(ptolab, old, update, indices, outer, arch="a2a3"):
    k = Kernel(ptolab, arch)
    tile = k.load(update)
    k.op("mscatter", table(k, old), tile, k.load(indices), outer=outer)
    return k, tile


def options(k):
    for name, array in k.arrays.items():
        np.save(k.ptolab.folder / f"{name}.npy", array)
    return [word for name in k.arrays for word in ("--arg", f"{name}={name}.npy")]


def findings(k, path, *more):
    return k.ptolab.json("check", path, *options(k), *more, status=(0, 1))["findings"]


@BOTH
@pytest.mark.parametrize("mode", ["undefined", "clamp", "wrap", "zero"])
def test_rows_are_gathered(ptolab, rng, arch, mode):
    source, indices = data(rng, np.float16), INSIDE if mode == "undefined" else OUTSIDE
    got = gather_rows(ptolab, source, indices, mode, arch).result("d", (8, 32), source.dtype)
    np.testing.assert_array_equal(got, gathered(source, indices[0], mode))


@BOTH
@pytest.mark.parametrize("shape", [(4, 8), (1, 1)])
def test_elements_are_gathered(ptolab, rng, arch, shape):
    source = data(rng, np.float32)
    indices = rng.integers(0, 600, shape).astype(np.int32)
    indices[-1] = np.arange(29, 29 + shape[1])
    k = Kernel(ptolab, arch)
    d = k.tile("d", (4, 8), source.dtype, extra=f", valid={shape[0]}x{shape[1]}")
    k.op(
        "mgather",
        d,
        table(k, source),
        k.load(indices, capacity=(4, 8)),
        outer=modes("elem", gatherOob="zero"),
    )
    np.testing.assert_array_equal(k.result(d, shape, source.dtype), gathered(source.ravel(), indices, "zero"))


@BOTH
@pytest.mark.parametrize(("coalesce", "mode"), [("row", "wrap"), ("row", "zero"), ("elem", "zero")])
def test_a_gather_into_l1_feeds_a_product(ptolab, rng, arch, coalesce, mode):
    source = data(rng, np.float16, (24, 32))
    items = source if coalesce == "row" else source.ravel()
    indices = rng.integers(0, len(items) * 5 // 4, (1, 16) if coalesce == "row" else (16, 32)).astype(
        np.int32
    )
    k = Kernel(ptolab, arch)
    windows = [table(k, source), table(k, indices, "indices")]
    if coalesce == "elem":
        windows.append(table(k, np.ones((16, 32), source.dtype), "staging"))
    k.op(
        "mgather", k.tile("m", (16, 32), source.dtype, "mat"), *windows, outer=modes(coalesce, gatherOob=mode)
    )
    k.op("tmov", k.tile("l", (16, 32), source.dtype, "left"), "m")
    if arch == "a5":
        k.types["l"] = k.types["l"].replace("slayout", "blayout=col_major, slayout")
        k.lines[-2:] = [
            line.replace("16x32xf16, slayout", "16x32xf16, blayout=col_major, slayout")
            for line in k.lines[-2:]
        ]
    k.op("tmov", k.tile("r", (32, 32), source.dtype, "right"), k.load(np.eye(32, dtype=source.dtype), "mat"))
    k.op("tmatmul", k.tile("d", (16, 32), np.float32, "acc"), "l", "r")
    want = gathered(items, indices, mode).reshape(16, 32)
    np.testing.assert_array_equal(k.result("d", (16, 32), np.float32), want)


@pytest.mark.parametrize(
    ("arch", "coalesce", "combination", "mode"),
    [
        ("a2a3", "row", "none", "skip"),
        ("a2a3", "row", "add", "clamp"),
        ("a2a3", "elem", "none", "wrap"),
        ("a2a3", "elem", "add", "skip"),
        ("a5", "row", "none", "wrap"),
        ("a5", "row", "max", "skip"),
        ("a5", "elem", "min", "clamp"),
        ("a5", "elem", "add", "wrap"),
    ],
)
def test_scatters(ptolab, rng, arch, coalesce, combination, mode):
    old, update = data(rng, np.int32, (16, 8)), data(rng, np.int32, (8, 8))
    indices = OUTSIDE if coalesce == "row" else rng.integers(0, 150, (8, 8)).astype(np.int32)
    outer = modes(coalesce, scatterAtomicOp=combination, scatterOob=mode)
    k, _ = scatter(ptolab, old, update, indices, outer, arch)
    want = old.copy()
    items, updates = (want, update) if coalesce == "row" else (want.reshape(-1), update.ravel())
    combine = {"none": lambda _, new: new, "add": np.add, "max": np.maximum, "min": np.minimum}[combination]
    for place, new in zip(resolved(indices, len(items), mode).ravel(), updates, strict=True):
        if place < len(items):
            items[place] = combine(items[place], new)
    if (arch, coalesce) == ("a2a3", "elem"):
        k.lines += ["pto.cmo.cacheinvalid all #pto.address_space<gm>"]
    k.op("tload", k.tile("d", old.shape, old.dtype), "table_w")
    np.testing.assert_array_equal(k.result("d", old.shape, old.dtype), want)


@BOTH
def test_an_index_outside_the_table_is_a_finding_without_a_mode(ptolab, rng, arch):
    k = gather_rows(ptolab, data(rng, np.float32), OUTSIDE, arch=arch)
    (found,) = findings(k, k.write("d", (8, 32), np.float32))
    assert found["kind"] == "bounds"
    assert "the index 16 of pto.mgather lies outside %table_w, which has 16 rows" in found["message"]


def test_the_scalar_unit_of_a2a3_needs_its_own_flag_for_the_indices(ptolab, rng):
    k = gather_rows(ptolab, data(rng, np.float32), INSIDE)
    compiled = ptolab("compile", k.write("d", (8, 32), np.float32)).stdout
    assert "EVENT_ID0" not in compiled
    assert findings(k, ptolab.write("whole.pto", compiled)) == []
    without = re.sub(r".*_flag\[<PIPE_MTE2>, <PIPE_S>.*\n", "", compiled)
    (found,) = findings(k, ptolab.write("broken.pto", without))
    assert found["kind"] == "race"
    assert "<PIPE_MTE2>, <PIPE_S>" in found["message"]


@pytest.mark.parametrize(
    ("arch", "coalesce", "combination", "races"),
    [
        ("a2a3", "row", "none", True),
        ("a2a3", "row", "add", False),
        ("a2a3", "elem", "add", True),
        ("a5", "elem", "add", False),
    ],
)
def test_two_blocks_may_scatter_to_one_place_only_atomically(ptolab, arch, coalesce, combination, races):
    update = np.ones((8 if coalesce == "row" else 1, 8), np.float32)
    outer = modes(coalesce, scatterAtomicOp=combination)
    k, tile = scatter(ptolab, np.zeros((16, 8), np.float32), update, INSIDE, outer, arch)
    path = k.write(tile, update.shape, np.float32, outer="{atomicType = #pto<atomic_type atomic_add>}")
    assert ("race" in {finding["kind"] for finding in findings(k, path, "--blocks", 2)}) == races


@pytest.mark.parametrize(("arch", "kinds"), [("a2a3", ["illegal"]), ("a5", [])])
def test_the_scalar_unit_scatters_elements_through_its_cache(ptolab, arch, kinds):
    update = np.ones((1, 8), np.float32)
    k, _ = scatter(ptolab, np.zeros((16, 8), np.float32), update, INSIDE, modes("elem"), arch)
    k.op("tload", k.tile("d", (16, 8), np.float32), "table_w")
    assert [finding["kind"] for finding in findings(k, k.write("d", (16, 8), np.float32))] == kinds


def test_a_scatter_races_only_on_the_rows_that_it_names(ptolab):
    for first, races in ((0, True), (10, False)):
        k, tile = scatter(
            ptolab,
            np.zeros((16, 8), np.float32),
            np.ones((8, 8), np.float32),
            INSIDE,
            modes("row", scatterAtomicOp="add"),
        )
        row, zero, four, eight = (k.constant(value) for value in (first, 0, 4, 8))
        k.types["part"] = "!pto.partition_tensor_view<4x8xf32>"
        k.lines.append(
            f"%part = pto.partition_view %table_v, offsets = [%{row}, %{zero}], sizes = [%{four}, %{eight}]"
            " : !pto.tensor_view<?x?xf32>"
        )
        k.op("tload", k.tile("seen", (4, 8), np.float32), "part")
        path = k.write(tile, (8, 8), np.float32, outer="{atomicType = #pto<atomic_type atomic_add>}")
        assert bool(findings(k, path, "--blocks", 2)) == races


@BOTH
@pytest.mark.parametrize("strategy", ["--sync=minimal", "--sync=ideal", "--buffers=2", "--memory=compact"])
def test_a_loop_permutes_rows_under_every_strategy(ptolab, rng, arch, strategy):
    source, order = data(rng, np.float32, (32, 16)), rng.permutation(32).astype(np.int32).reshape(4, 8)
    k = Kernel(ptolab, arch)
    windows = [table(k, source), table(k, np.zeros_like(source), "out"), table(k, order, "order")]
    zero, one, four, eight = (k.constant(value) for value in (0, 1, 4, 8))
    k.types["some"] = "!pto.partition_tensor_view<1x8xi32>"
    k.lines += [
        f"scf.for %i = %{zero} to %{four} step %{one} {{",
        f"%some = pto.partition_view %order_v, offsets = [%i, %{zero}], sizes = [%{one}, %{eight}]",
        ": !pto.tensor_view<?x?xi32>",
    ]
    k.op("tload", k.tile("from", (1, 8), np.int32), "some")
    k.op("tadds", k.tile("to", (1, 8), np.int32), "from", k.constant(1, "i32"))
    k.op("mgather", k.tile("rows", (8, 16), np.float32), windows[0], "from", outer=modes("row"))
    k.op("mscatter", windows[1], "rows", "to", outer=modes("row", scatterOob="wrap"))
    body = "\n".join(k.lines)
    text = f'module attributes {{pto.target_arch = "{arch}"}} {{ func.func @k({", ".join(k.pointers)}) {{'
    path = ptolab.write("k.pto", f"{text}\n{body} }} return }} }}")
    np.testing.assert_array_equal(ptolab.values(path, "out_gm", strategy, **k.arrays), np.roll(source, 1, 0))


def test_a_gather_on_a5_waits_for_indices_that_another_core_sends(ptolab, rng):
    source = data(rng, np.float32)
    k = gather_rows(ptolab, source, INSIDE, arch="a5")
    k.lines.insert(-1, "pto.sync.wait <PIPE_V>, 3")
    k.op("tstore", k.window("out", (8, 32), np.float32), "d")
    sender = "pto.section.cube { pto.sync.set <PIPE_FIX>, 3\n pto.sync.set <PIPE_FIX>, 19 }"
    body = "\n".join(k.lines).replace("pto.tstore", f"{FIRST_CORE} pto.tstore") + " }"
    text = f'module attributes {{pto.target_arch = "a5"}} {{ func.func @k({", ".join(k.pointers)}) {{'
    path = ptolab.write("k.pto", f"{text}\n{sender}\npto.section.vector {{ {body} }} return }} }}")
    got = ptolab.values(path, "out_gm", out_gm=np.zeros((8, 32), np.float32), **k.arrays)
    np.testing.assert_array_equal(got, source[INSIDE[0]])


def test_what_guessed_indices_gather_is_not_saved(ptolab, rng):
    k = gather_rows(ptolab, data(rng, np.float32), INSIDE)
    path = k.write("d", (8, 32), np.float32)
    del k.arrays["in1_gm"]
    assert "'in1_gm'" in ptolab("run", path, *options(k), "--save", "out_gm=out.npy", status=2).stderr
    assert findings(k, path) == []


@BOTH
@pytest.mark.parametrize("model", ["detailed", "analytic", "roofline"])
def test_a_gather_takes_the_time_of_the_rows_that_it_moves(ptolab, arch, model):
    def cycles(indices):
        k = gather_rows(ptolab, np.ones((64, 512), np.float32), np.int32([indices]), "zero", arch)
        path = k.write(k.load(INSIDE), INSIDE.shape, np.int32)
        return ptolab.json("run", path, *options(k), "--model", model)["cycles"]

    assert cycles(range(64)) > cycles(range(8))
