"""Each tile op against NumPy."""

import numpy as np
import pytest
from op_kernel import BF16, NAMES, Kernel, apply, check, data

BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
BROADCAST = BINARY | {"div": np.divide, "expdif": lambda a, b: np.exp(a - b)}
UNARY = {"tabs": np.abs, "tneg": np.negative, "trelu": lambda x: np.maximum(x, 0), "texp": np.exp}
POSITIVE = {"tlog": np.log, "tsqrt": np.sqrt, "trsqrt": lambda x: 1 / np.sqrt(x), "trecip": np.reciprocal}
REDUCE = {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int16, BF16])
@pytest.mark.parametrize("name", BINARY)
def test_binary_and_with_scalar(ptolab, rng, name, dtype):
    a, b = data(rng, dtype), data(rng, dtype)
    arch = "a5" if dtype is BF16 else "a2a3"
    np.testing.assert_array_equal(apply(ptolab, f"t{name}", a, a, b, arch=arch), BINARY[name](a, b))
    scalar = (3, NAMES[a.dtype.name])
    np.testing.assert_array_equal(
        apply(ptolab, f"t{name}s", a, a, scalar, arch=arch), BINARY[name](a, dtype(3))
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("op", UNARY | POSITIVE)
def test_unary(ptolab, rng, op, dtype):
    a = data(rng, dtype, positive=op in POSITIVE)
    check(ptolab, op, (UNARY | POSITIVE)[op](a.astype(float)).astype(dtype), a)


def test_division(ptolab, rng):
    a, b = data(rng, np.float32), data(rng, np.float32)
    check(ptolab, "tdiv", a / b, a, b)
    check(ptolab, "tdivs", a / np.float32(3), a, (3.0, "f32"))
    check(ptolab, "tdivs", np.float32(3) / a, (3.0, "f32"), a)
    whole = data(rng, np.int32)
    check(ptolab, "tdivs", np.trunc(whole / 7).astype(np.int32), whole, (7, "i32"))


def test_bitwise_and_leaky_relu(ptolab, rng):
    a, b, x = data(rng, np.int16), data(rng, np.int16), data(rng, np.float32)
    check(ptolab, "tand", a & b, a, b)
    check(ptolab, "tor", a | b, a, b)
    check(ptolab, "tnot", ~a, a)
    check(ptolab, "tlrelu", np.where(x > 0, x, x / 4), x, (0.25, "f32"))


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint32])
@pytest.mark.parametrize("bits", [0, 7, 15, 100])
def test_shift_right(ptolab, rng, dtype, bits):
    a = data(rng, dtype)
    check(ptolab, "tshrs", a >> dtype(bits), a, (bits, "i32"))


def test_the_top_bit_of_ui64_is_no_sign(ptolab, rng):
    a, b = rng.integers(1, 2**64, (2, 4, 64), np.uint64)
    for op, want in {"tmax": np.maximum(a, b), "tmin": np.minimum(a, b), "tdiv": a // b}.items():
        check(ptolab, op, want, a, b, arch="a5")
    check(ptolab, "tshrs", a >> np.uint64(3), a, (3, "i32"), arch="a5")
    check(ptolab, "tshrs", a * np.uint64(0), a, (64, "i32"), arch="a5")
    check(ptolab, "tcolmax", a.max(axis=0, keepdims=True), a, arch="a5")
    mask = np.pad(np.packbits(a < b, axis=1, bitorder="little"), [(0, 0), (0, 24)])
    check(ptolab, "tcmp", mask, a, b, inner="{cmpMode = #pto<cmp lt>}", arch="a5")
    # No chip has these for ui64.
    for op, want, operands in [
        ("tabs", a, [a]),
        ("tcvt", a.astype(np.float32), [a]),
        ("tcolexpandmin", np.minimum(a, b[:1]), [a, b[:1]]),
    ]:
        k = Kernel(ptolab, "a5")
        path = k.write(
            k.op(op, k.tile("d", a.shape, want.dtype), *map(k.load, operands)), a.shape, want.dtype
        )
        got = ptolab.values(path, "out_gm", "--no-check", out_gm=np.zeros_like(want), **k.arrays)
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", BROADCAST)
def test_broadcast(ptolab, rng, name):
    a, column, row = (data(rng, np.float32, shape) for shape in [(16, 32), (16, 1), (1, 32)])
    check(ptolab, f"trowexpand{name}", BROADCAST[name](a, column), a, column)
    check(ptolab, f"tcolexpand{name}", BROADCAST[name](a, row), a, row)


def test_a_row_operand_of_one_block_repeats_along_the_row(ptolab, rng):
    a, blocks = data(rng, np.float32), data(rng, np.float32, (16, 8))
    check(ptolab, "trowexpandmul", a * np.tile(blocks, 4), a, blocks)


@pytest.mark.parametrize("name", REDUCE)
def test_reduce(ptolab, rng, name):
    a = data(rng, np.float32)
    for op, axis, scratch in [("trow", 1, a), ("tcol", 0, None)]:
        want = REDUCE[name](a.astype(float), axis=axis, keepdims=True).astype(np.float32)
        check(ptolab, op + name, want, a, scratch=scratch)


def test_rearranging(ptolab, rng):
    a, b = data(rng, np.float32), data(rng, np.float32, (16, 8))
    indices = rng.integers(0, a.size, (8, 16)).astype(np.int32)
    check(ptolab, "tmov", a, a)
    check(ptolab, "ttrans", a.T, a, scratch=a)
    check(ptolab, "tconcat", np.hstack([a, b]), a, b)
    check(ptolab, "tgather", a.ravel()[indices], a, indices, scratch=indices)
    check(ptolab, "textract", a[3:7, 8:24], a, (3,), (8,))
    check(ptolab, "trowexpand", np.repeat(a[:, :1], 32, axis=1), a[:, :1].copy())
    check(ptolab, "tcolexpand", np.repeat(a[:1], 16, axis=0), a[:1].copy())
    check(ptolab, "texpands", np.full((4, 16), 1.5, np.float16), (1.5, "f16"))
    check(ptolab, "tci", np.arange(5, 37, dtype=np.int32)[None], (5, "i32"))
    check(ptolab, "tci", np.arange(5, -27, -1, dtype=np.int32)[None], (5, "i32"), outer="{descending = true}")


def test_ops_that_update_their_destination(ptolab, rng):
    a, b, patch = data(rng, np.float32), data(rng, np.float32), data(rng, np.float32, (4, 8))
    k = Kernel(ptolab)
    d, source = k.load(a), k.load(b)
    k.op("taxpy", d, source, k.constant(0.5, "f32"))
    k.op("tinsert", d, k.load(patch), k.constant(2), k.constant(8))
    k.lines.append(
        f"%e = pto.tgetval ins(%{source}, %{k.constant(37)} : {k.types[source]}, index) outs : f32"
    )
    k.types["e"] = "f32"
    k.op("tsetval", d, k.constant(511), "e")
    want = a + b / 2
    want[2:6, 8:16], want[15, 31] = patch, b[1, 5]
    np.testing.assert_array_equal(k.result(d, a.shape, a.dtype), want)


@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
@pytest.mark.parametrize("op", ["tfillpad", "tfillpad_expand", "tfillpad_inplace"])
def test_padding_beyond_the_valid_region(ptolab, rng, op, pad, value):
    a = data(rng, np.float32, (5, 11))
    k = Kernel(ptolab)
    source = k.load(a, capacity=(8, 16))
    if op == "tfillpad_inplace":
        k.alias("d", source, f"!pto.tile_buf<vec, 8x16xf32, pad={pad}>")
    else:
        k.tile("d", (8, 16), np.float32, extra=f", pad={pad}")
    k.op(op, "d", source)
    np.testing.assert_array_equal(
        k.result("d", (8, 16), np.float32), np.pad(a, [(0, 3), (0, 5)], constant_values=value)
    )


@pytest.mark.parametrize("mode", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_compare_and_select(ptolab, rng, mode):
    a, b = rng.integers(0, 3, (2, 4, 256)).astype(np.float32)
    holds = getattr(a, f"__{mode}__")
    mask = np.packbits(holds(b), axis=1, bitorder="little")
    inner = f"{{cmpMode = #pto<cmp {mode}>}}"
    check(ptolab, "tcmp", mask, a, b, inner=inner)
    check(ptolab, "tcmps", np.packbits(holds(1), axis=1, bitorder="little"), a, (1.0, "f32"), inner=inner)
    check(ptolab, "tsel", np.where(holds(b), a, b), mask, a, b, scratch=mask)


ROUNDINGS = {
    "RINT": np.rint,
    "ROUND": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "CAST_CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": lambda x: np.where((x == np.floor(x)) | (np.floor(x) % 2 == 1), np.floor(x), np.ceil(x)),
}


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_rounding_modes(ptolab, mode):
    inner = f"{{rmode = #pto<round_mode {mode}>}}"
    quarters = (np.arange(-64, 64) / 4).reshape(4, 32)
    whole = ROUNDINGS[mode](quarters)
    # The chips round to odd only on the way to f16; any other use is illegal.
    for dtype in () if mode == "ODD" else (np.int32, np.float32):
        got = apply(ptolab, "tcvt", whole.astype(dtype), quarters.astype(np.float32), inner=inner)
        np.testing.assert_array_equal(got, whole)
    if mode == "ODD":
        k = Kernel(ptolab)
        k.op("tcvt", k.tile("d", whole.shape, np.int32), k.load(quarters.astype(np.float32)), inner=inner)
        assert "ignores the rmode ODD" in k.breaches("d", whole.shape, np.int32)[0]
    # From 2^10 in f16, and from 2^7 in bf16, neighbours lie 1 apart, so narrowing rounds to whole numbers.
    for dtype, base in [(np.float16, 1500), (BF16, 200)][: 1 if mode == "ODD" else 2]:
        x = np.copysign(base, quarters) + quarters
        got = apply(ptolab, "tcvt", x.astype(dtype), x.astype(np.float32), inner=inner)
        np.testing.assert_array_equal(got.astype(float), ROUNDINGS[mode](x))


def test_narrowing_at_the_edges_of_the_range(ptolab, rng):
    x = (rng.normal(size=(16, 32)) * 10.0 ** rng.integers(-9, 7, (16, 32))).astype(np.float32)
    x[0, :4] = np.nan, np.inf, -0.0, 65520
    with np.errstate(over="ignore"):
        nearest = x.astype(np.float16)
    np.testing.assert_array_equal(apply(ptolab, "tcvt", nearest, x), nearest)
    down = np.where(nearest > x, np.nextafter(nearest, np.float16(-np.inf)), nearest)
    np.testing.assert_array_equal(
        apply(ptolab, "tcvt", down, x, inner="{rmode = #pto<round_mode FLOOR>}"), down
    )


def test_conversions_between_integers_and_floats(ptolab, rng):
    small = rng.integers(-128, 128, (4, 32)).astype(np.int8)
    large = rng.integers(-(2**31), 2**31, (4, 32)).astype(np.int32)
    halves = rng.integers(-300, 300, (4, 32)).astype(np.float16)
    check(ptolab, "tcvt", small.astype(np.float16), small)
    check(ptolab, "tcvt", large.astype(np.int64), large)
    np.testing.assert_array_equal(
        apply(ptolab, "tcvt", large.astype(np.float32), large), large.astype(np.float32)
    )
    check(ptolab, "tcvt", halves.astype(np.int32).astype(np.int8), halves)
    check(
        ptolab,
        "tcvt",
        halves.clip(-128, 127).astype(np.int8),
        halves,
        inner="{satmode = #pto<saturation_mode ON>}",
    )


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.int8])
def test_matmul_with_valid_regions_and_accumulation(ptolab, rng, dtype, arch):
    a, b = rng.integers(-9, 9, (21, 64)).astype(dtype), rng.integers(-9, 9, (64, 32)).astype(dtype)
    wide = np.int32 if dtype is np.int8 else np.float32
    bias = rng.integers(-9, 9, (1, 32)).astype(wide)
    k = Kernel(ptolab, arch)
    k.op("tmov", k.tile("l", (32, 64), dtype, "left", ", valid=21x64"), k.load(a, "mat", (32, 64)))
    k.op("tmov", k.tile("r", (64, 32), dtype, "right"), k.load(b, "mat"))
    k.op("tmov", k.tile("z", (1, 32), wide, "bias"), k.load(bias, "mat"))
    k.op("tmatmul.bias", k.tile("d", (32, 32), wide, "acc", ", valid=21x32"), "l", "r", "z")
    k.op("tmatmul.acc", "d", "d", "l", "r")
    np.testing.assert_array_equal(k.result("d", (21, 32), wide), 2 * a.astype(float) @ b.astype(float) + bias)


def load_left_row(k, a, op):
    """A gemv reads its row as a plain line, and a matmul as the first row of boxes."""
    rows, space = (1, "line") if op.startswith("tgemv") else (16, "mat")
    left = k.tile("l", (rows, a.size), a.dtype, "left", f", valid=1x{a.size}")
    k.op("tmov", left, k.load(a, space, (rows, a.size)))


@pytest.mark.parametrize("op", ["tmatmul", "tgemv.bias"])
def test_a_product_replaces_what_its_destination_held(ptolab, rng, op):
    a, b = rng.integers(-9, 9, (1, 256)).astype(np.float16), rng.integers(-9, 9, (256, 32)).astype(np.float16)
    bias = rng.integers(-9, 9, (1, 32)).astype(np.float32)
    k = Kernel(ptolab)
    load_left_row(k, a, op)
    k.op("tmov", k.tile("r", (256, 32), np.float16, "right"), k.load(b, "mat"))
    k.op("tmov", k.tile("z", (1, 32), np.float32, "bias"), k.load(bias, "line"))
    k.tile("d", (16, 32), np.float32, "acc", ", valid=1x32")
    operands, addend = ("lrz", bias) if op.endswith("bias") else ("lr", 0)
    for _ in range(2):
        k.op(op, "d", *operands)
    np.testing.assert_array_equal(k.result("d", (1, 32), np.float32), a.astype(float) @ b + addend)


def test_gemv_leaves_through_the_fix_pipe_narrowed_and_rectified(ptolab, rng):
    a, b = rng.integers(-9, 9, (1, 256)).astype(np.float16), rng.integers(-9, 9, (256, 32)).astype(np.float16)
    k = Kernel(ptolab)
    load_left_row(k, a, "tgemv")
    k.op("tmov", k.tile("r", (256, 32), np.float16, "right"), k.load(b, "mat"))
    k.op("tgemv", k.tile("d", (16, 32), np.float32, "acc", ", valid=1x32"), "l", "r")
    k.op("tgemv.acc", "d", "d", "l", "r")
    got = k.result("d", (1, 32), np.float16, outer="{reluPreMode = #pto<relu_pre_mode normal_relu>}")
    np.testing.assert_array_equal(got, np.maximum(2 * a @ b, 0))


def test_a_boxed_tile_has_the_nz_order_in_memory(ptolab, rng):
    a = data(rng, np.float16, (32, 48))
    k = Kernel(ptolab, "a5")
    k.op("tmov", k.tile("nz", a.shape, a.dtype, extra=", blayout=col_major, slayout=row_major"), k.load(a))
    k.types["flat"] = "!pto.tile_buf<vec, 96x16xf16>"
    k.lines.append(f"%flat = pto.treshape %nz : {k.types['nz']} -> {k.types['flat']}")
    # The library would not reshape a boxed tile to a plain one.
    got = ptolab.values(k.write("flat", (96, 16), a.dtype), "out_gm", "--no-check", **k.arrays)
    np.testing.assert_array_equal(got, np.vstack(np.hsplit(a, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_atomic_stores_add_up_over_blocks(ptolab, rng, dtype):
    a, before = rng.integers(-99, 99, (2, 8, 16)).astype(dtype)
    k = Kernel(ptolab)
    got = k.result(
        k.load(a), a.shape, dtype, "{atomicType = #pto<atomic_type atomic_add>}", before, blocks=100
    )
    np.testing.assert_array_equal(got, before + 100 * a)


def test_printing_leaves_the_tile_as_it_was(ptolab, rng):
    a = data(rng, np.float32)
    k = Kernel(ptolab)
    tile = k.load(a)
    k.lines.append(f"pto.tprint ins(%{tile} : {k.types[tile]})")
    np.testing.assert_array_equal(k.result(tile, a.shape, a.dtype), a)
