"""The ops that gather, scatter, sort and generate within UB, against NumPy."""

import re

import numpy as np
import pytest
from arranging import by_pattern, merge, pairs, table, with_two_results
from op_kernel import Kernel, check, data

PATTERNS = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}


def assert_same_bits(got, want):
    np.testing.assert_array_equal(got.view(np.uint8), want.view(np.uint8))


def assert_reads_back(ptolab):
    printed = ptolab("compile", "k.pto").stdout
    again = ptolab("compile", ptolab.write("printed.pto", printed)).stdout
    assert [line for line in again.splitlines() if " ins(" in line] == [
        line for line in printed.splitlines() if " ins(" in line
    ]
    return printed


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_gathers_every_second_or_fourth_element(ptolab, rng, pattern):
    a = data(rng, np.float32, (4, 64))
    phase, period = PATTERNS[pattern]
    want = a[:, phase::period]
    k = Kernel(ptolab)
    by_pattern(k, "tgather", k.tile("d", want.shape, a.dtype), k.load(a), pattern)
    np.testing.assert_array_equal(k.result("d", want.shape, a.dtype), want)


@pytest.mark.parametrize(("pattern", "axis"), [("P1010", "row"), ("P0010", "col"), ("P1111", "row")])
def test_a_pattern_scatters_between_zeros(ptolab, rng, pattern, axis):
    a = data(rng, np.float16, (4, 16))
    phase, period = PATTERNS[pattern]
    want = np.zeros((4, 16 * period) if axis == "row" else (4 * period, 16), a.dtype)
    (want.T if axis == "row" else want)[phase::period] = a.T if axis == "row" else a
    k = Kernel(ptolab)
    by_pattern(k, "tscatter", k.tile("d", want.shape, a.dtype), k.load(a), pattern, axis)
    np.testing.assert_array_equal(k.result("d", want.shape, a.dtype), want)
    assert f'>, "{axis}") outs(' in assert_reads_back(ptolab)


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_indices_scatter_into_a_cleared_tile(ptolab, rng, arch):
    a = data(rng, np.float32, (4, 8))
    indices = rng.permutation(128)[:32].astype(np.int32).reshape(a.shape)
    want = np.zeros((8, 16), a.dtype)
    want.flat[indices] = a
    check(ptolab, "tscatter", want, a, indices, arch=arch)


def test_offsets_gather_blocks_of_32_bytes(ptolab, rng):
    a = data(rng, np.float32, (8, 32))
    blocks = rng.integers(0, 32, (2, 16))
    check(ptolab, "tgatherb", a.reshape(-1, 8)[blocks].reshape(2, 128), a, (32 * blocks).astype(np.uint32))


@pytest.mark.parametrize(
    ("op", "index"), [("tscatter", 64), ("tscatter", -1), ("tgatherb", 256), ("tgatherb", 4)]
)
def test_an_index_outside_its_tile_is_a_finding(ptolab, op, index):
    k = Kernel(ptolab)
    a = k.load(np.ones((1, 8 if op == "tscatter" else 64), np.float32))
    k.op("texpands", k.tile("i", (1, 8), np.int32), k.constant(index, "i32"))
    k.op(op, k.tile("d", (1, 64), np.float32), a, "i")
    path = k.write("d", (1, 64), np.float32)
    found = ptolab.json("run", path, "--seed", 1, "--save", "out_gm=out.npy", status=1)["findings"]
    assert [finding["kind"] for finding in found] == ["bounds"]


@pytest.mark.parametrize("mode", ["eq", "gt"])
def test_a_comparison_gathers_the_places_that_match(ptolab, rng, mode):
    a = rng.integers(0, 4, (2, 32)).astype(np.float32)
    matches = [7 + 32 * i + np.flatnonzero(row == 2 if mode == "eq" else row > 2) for i, row in enumerate(a)]
    got = {}
    for name, shape in {"d": (2, 32), "counts": (1, 8)}.items():
        k = Kernel(ptolab)
        results = [k.tile("d", (2, 32), np.int32), k.tile("counts", (1, 8), np.int32)]
        operands = [k.load(a), k.constant(2.0, "f32"), k.tile("tmp", (2, 32), np.uint8)]
        outer = f"{{cmpMode = #pto<cmp {mode}>, offset = 7 : i32}}"
        with_two_results(k, "tgather", results, *operands, outer=outer)
        got[name] = k.result(name, shape, np.int32)
    for i, want in enumerate(matches):
        np.testing.assert_array_equal(got["d"][i, : got["counts"][0, i]], want)


@pytest.mark.parametrize(("dtype", "cols", "index_rows"), [(np.float32, 64, 2), (np.float16, 48, 1)])
def test_runs_of_32_are_sorted_with_their_indices(ptolab, rng, dtype, cols, index_rows):
    a = rng.integers(-9, 9, (2, cols)).astype(dtype)
    indices = np.arange(index_rows * cols, dtype=np.uint32).reshape(index_rows, cols)
    order = np.concatenate([j + np.argsort(-a[:, j : j + 32], kind="stable") for j in range(0, cols, 32)], 1)
    want = pairs(*(np.take_along_axis(np.broadcast_to(x, a.shape), order, 1) for x in (a, indices)))
    k = Kernel(ptolab)
    d = k.tile("d", (2, 512 // a.itemsize), dtype, extra=f", valid=2x{want.shape[1]}")
    k.op("tsort32", d, k.load(a), k.load(indices))
    assert_same_bits(k.result(d, want.shape, dtype), want)


def sorted_list(values, indices):
    order = np.argsort(-values, kind="stable")
    return pairs(values[None, order], indices[None, order])


def test_a_sort_and_two_merges_order_a_whole_row(ptolab, rng):
    a = rng.integers(-99, 99, 512).astype(np.float32)
    k = Kernel(ptolab)
    tiles = [k.tile(name, (1, 1024), a.dtype) for name in "xyz"]
    k.op("tsort32", "x", k.load(a[None]), k.load(np.arange(512, dtype=np.uint32)[None]))
    for source, result, length in zip(tiles, tiles[1:], (64, 256), strict=False):
        k.op("tmrgsort", result, source, k.constant(length, "i32"))
    assert_same_bits(k.result("z", (1, 1024), a.dtype), sorted_list(a, np.arange(512)))


@pytest.mark.parametrize(
    ("count", "scratch", "exhausted"), [(2, False, False), (3, True, True), (4, True, False)]
)
def test_lists_are_merged(ptolab, rng, count, scratch, exhausted):
    a = rng.permutation(32 * count).astype(np.float32).reshape(count, 32)
    indices = np.arange(a.size).reshape(a.shape)
    want = sorted_list(a.ravel(), indices.ravel())
    k = Kernel(ptolab)
    lists = [k.load(sorted_list(*each)) for each in zip(a, indices, strict=True)]
    tmp = k.tile("tmp", want.shape, a.dtype) if scratch else None
    got = k.result(merge(k, k.tile("d", want.shape, a.dtype), lists, tmp, exhausted), want.shape, a.dtype)
    merged = 2 * np.count_nonzero(a >= a.min(1).max()) if exhausted else want.size
    assert_same_bits(got[:, :merged], want[:, :merged])
    assert not got[:, merged:].any()
    printed = assert_reads_back(ptolab)
    assert "dense<[1, -1, 0, -3]> : vector<4xi16>" in printed
    assert (" no_tmp {exhausted" in printed) != scratch


@pytest.mark.parametrize(("dtype", "byte"), [(np.uint16, 1), (np.uint16, 0), (np.uint32, 3), (np.uint32, 1)])
def test_a_histogram_accumulates_one_byte_where_the_higher_ones_match(ptolab, rng, dtype, byte):
    size = np.dtype(dtype).itemsize
    parts = rng.integers(0, 3, (32, 64, size)).astype(np.uint8)
    parts[..., byte] = rng.integers(0, 256, (32, 64))
    if size == 2:
        wanted = rng.integers(0, 3, (32, 1)).astype(np.uint8)
        passes = parts[..., 1] == wanted if byte == 0 else np.ones((32, 64), bool)
    else:
        wanted = np.repeat(np.uint8([[2], [1]]), 64, 1)
        passes = (parts[..., 3] == 2) & (parts[..., 2] == 1) | (byte == 3)
    want = [
        np.bincount(row[kept], minlength=256).cumsum()
        for row, kept in zip(parts[..., byte], passes, strict=True)
    ]
    a = parts.view(dtype)[..., 0]
    check(ptolab, "thistogram", np.uint32(want), a, wanted, outer=f"{{byte = {byte} : i32}}", arch="a5")


@pytest.mark.parametrize(("upper", "diagonal"), [(0, 0), (0, -3), (1, 2)])
def test_triangles(ptolab, upper, diagonal):
    want = (np.triu if upper else np.tril)(np.ones((8, 16), np.float16), diagonal)
    check(ptolab, "ttri", want, (diagonal, "i32"), inner=f"{{upperOrLower = {upper} : i32}}")


def philox(counter, key, rounds):
    c = [counter >> 32 * i & 0xFFFFFFFF for i in range(4)]
    for n in range(rounds):
        k = [(key[0] + n * 0x9E3779B9) % 2**32, (key[1] + n * 0xBB67AE85) % 2**32]
        (high0, low0), (high1, low1) = divmod(c[0] * 0xD2511F53, 2**32), divmod(c[2] * 0xCD9E8D57, 2**32)
        c = [high1 ^ c[1] ^ k[0], low1, high0 ^ c[3] ^ k[1], low0]
    return c


@pytest.mark.parametrize("rounds", [7, 10])
def test_random_bits_are_philox(ptolab, rounds):
    # The generator's published answer for a counter and a key of zeros.
    assert philox(0, (0, 0), 10) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    want = np.uint32([philox(2**64 - 2 + i, (5, 6), rounds) for i in range(128)]).reshape(2, 256)
    words = [(word, "i32") for word in (5, 6, -2, -1, 0, 0)]
    check(ptolab, "trandom", want, *words, inner=f"{{rounds = {rounds} : i32}}", arch="a5")


def test_counts_say_how_much_of_each_row_is_joined(ptolab, rng):
    a, b = data(rng, np.float32, (2, 16)), data(rng, np.float32, (2, 16))
    counts = [np.repeat(np.int32(rows)[:, None] * 4, 8, 1) for rows in ([3, 8], [13, 16])]
    want = np.stack([np.r_[a[0, :3], b[0, :13]], np.r_[a[1, :8], b[1, :8]]])
    check(ptolab, "tconcatidx", want, a, b, *counts)


def test_prints_of_windows_and_through_them_change_nothing(ptolab, rng):
    a = data(rng, np.float32)
    k = Kernel(ptolab)
    tile, staging = k.load(a), table(k, a)
    k.lines += [
        f"pto.tprint ins(%{staging} : {k.types[staging]})",
        f"pto.tprint ins(%{tile}, %{staging} : {k.types[tile]}, {k.types[staging]})",
        "{printFormat = #pto<print_format width10_precision6>}",
    ]
    np.testing.assert_array_equal(k.result(tile, a.shape, a.dtype), a)
    assert "TPRINT<PrintFormat::Width10_Precision6>(" in ptolab("compile", "k.pto", "--emit", "cpp").stdout


@pytest.mark.parametrize(
    ("chip", "element", "rows", "cols"), [("910b2", "float", 100, 333), ("950pr", "int8", 288, 288)]
)
def test_our_own_transposes_are_legal_vector_code(ptolab, chip, element, rows, cols):
    signature = f"({element}[{rows},{cols}] x) => ({element}[{cols},{rows}] y)"
    text = f'<ir_version: 8, opset_import: ["" : 17]> g {signature} {{ y = Transpose(x) }}'
    options = [ptolab.write("g.onnxtxt", text), "--chip", chip, "--set", "k0.cores=1"]
    ptolab("check", *options)
    widths = re.findall(r"pto\.ttrans .* outs\(.* cols=(\d+)", ptolab("compile", *options).stdout)
    assert widths and all(int(width) % 16 == 0 for width in widths)


def transpose_time(ptolab, width):
    k = Kernel(ptolab)
    d = k.tile("d", (64, width), np.float32, extra=", valid=64x40")
    k.op("ttrans", d, k.load(np.ones((40, 64), np.float32)), k.tile("tmp", (64, 48), np.float32))
    return ptolab.json("run", k.write(d, (64, 40), np.float32))["cycles"]


def test_a_transpose_into_rows_that_are_no_multiple_of_16_goes_element_by_element(ptolab):
    assert transpose_time(ptolab, 40) - transpose_time(ptolab, 48) > 64 * 40
