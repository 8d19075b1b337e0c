"""The composite, partial and index-giving ops of vector arithmetic against NumPy."""

import numpy as np
import pytest
from op_kernel import NAMES, Kernel, apply, check, data

F16, F32, I16, I32, U8, U32 = np.float16, np.float32, np.int16, np.int32, np.uint8, np.uint32


def scalar(value, dtype):
    return (value, NAMES[np.dtype(dtype).name])


def with_two_results(k, op, results, operands):
    ins, outs = (
        f"{', '.join(f'%{name}' for name in names)} : {', '.join(k.types[name] for name in names)}"
        for names in (operands, results)
    )
    k.lines.append(f"pto.{op} ins({ins}) outs({outs})")


@pytest.mark.parametrize(("dtype", "arch"), [(I16, "a2a3"), (I32, "a5")])
def test_bitwise_ops_and_shifts(ptolab, rng, dtype, arch):
    a, b = data(rng, dtype), data(rng, dtype)
    counts = rng.integers(0, 15, a.shape).astype(dtype)
    for op, want, second in [
        ("txor", a ^ b, b),
        ("txors", a ^ -77, scalar(-77, dtype)),
        ("tands", a & 0x5A5, scalar(0x5A5, dtype)),
        ("tors", a | 0x5A5, scalar(0x5A5, dtype)),
        ("tshl", a << counts, counts),
        ("tshr", a >> counts, counts),
        ("tshls", a << 9, scalar(9, dtype)),
    ]:
        check(ptolab, op, want, a, second, arch=arch)


@pytest.mark.parametrize(("dtype", "arch"), [(F32, "a2a3"), (I32, "a5")])
def test_trem_has_the_divisors_sign_and_tfmod_the_dividends(ptolab, rng, dtype, arch):
    a = data(rng, dtype)
    b = (data(rng, dtype, positive=True) * rng.choice([-1, 1], a.shape)).astype(dtype)
    divisor = dtype(-0.75 if dtype is F32 else -7)
    for op, reference in {"trem": np.remainder, "tfmod": np.fmod}.items():
        check(ptolab, op, reference(a, b), a, b, arch=arch)
        check(ptolab, f"{op}s", reference(a, divisor), a, scalar(divisor, dtype), arch=arch)


def test_remainders_of_i64_are_cut_off_and_never_trap(ptolab):
    a, b = np.array([[[-(2**63), -7, 7, 5]], [[-1, 3, -3, 0]]], np.int64)
    check(ptolab, "trem", np.array([[0, -1, 1, 0]], np.int64), a, b, arch="a5")


def test_powers(ptolab, rng):
    base, exponent = data(rng, F32, positive=True), data(rng, F32)
    check(ptolab, "tpow", base**exponent, base, exponent, scratch=base)
    precise = "{precisionType = #pto<pow_precision high_precision>}"
    check(ptolab, "tpows", exponent**3, exponent, (3.0, "f32"), arch="a5", outer=precise)
    base, exponent = rng.integers(-9, 9, (4, 8)).astype(I32), rng.integers(0, 15, (4, 8)).astype(I32)
    base[0, :3] = -1, 0, 1
    check(ptolab, "tpow", base**exponent, base, exponent)
    check(ptolab, "tpows", np.where(abs(base) == 1, base, 0), base, (-3, "i32"))


def test_rectifiers(ptolab, rng):
    a, b = data(rng, F16), data(rng, F16)
    check(ptolab, "tprelu", np.where(a > 0, a, a * b), a, b)
    check(ptolab, "taddrelu", np.maximum(a + b, 0), a, b)
    a, b = data(rng, I16), data(rng, I16)
    check(ptolab, "taddrelu", np.maximum(a + b, 0), a, b)


@pytest.mark.parametrize(("op", "first"), [("tadd", np.add), ("tsub", np.subtract)])
def test_ops_of_three_run_without_the_checker(ptolab, rng, op, first):
    a, b, c = (data(rng, F16) for _ in range(3))
    for suffix, second in {"c": b, "sc": F16(0.5)}.items():
        k = Kernel(ptolab)
        operands = k.load(a), k.load(b) if suffix == "c" else k.constant(0.5, "f16"), k.load(c)
        path = k.write(k.op(op + suffix, k.tile("d", a.shape, F16), *operands), a.shape, F16)
        got = ptolab.values(path, "out_gm", "--no-check", out_gm=np.zeros_like(a), **k.arrays)
        np.testing.assert_array_equal(got, first(a, second) + c)
        k.log_ops("executed.txt")


def test_axpy_adds_halves_to_singles(ptolab, rng):
    a, d = data(rng, F16), data(rng, F32)
    k = Kernel(ptolab)
    tile = k.op("taxpy", k.load(d), k.load(a), k.constant(0.1, "f16"))
    np.testing.assert_array_equal(k.result(tile, d.shape, F32), d + a.astype(F32) * F32(F16(0.1)))


def test_a_choice_between_a_tile_and_a_scalar(ptolab, rng):
    a = data(rng, F32, (4, 256))
    mask = np.packbits(a > 0, axis=1, bitorder="little")
    check(ptolab, "tsels", np.where(a > 0, a, F32(7)), mask, a, (7.0, "f32"))


def test_a_mask_has_a_bit_for_each_column_whatever_its_own_valid_shape(ptolab, rng):
    a, b = data(rng, F32, (4, 64)), data(rng, F32, (4, 64))
    k = Kernel(ptolab)
    x, y, mask = k.load(a), k.load(b), k.tile("mask", (4, 32), U8, extra=", valid=4x2")
    k.op("tcmp", mask, x, y, inner="{cmpMode = #pto<cmp gt>}")
    k.op("tsel", k.tile("d", a.shape, F32), mask, x, y)
    np.testing.assert_array_equal(k.result("d", a.shape, F32), np.maximum(a, b))


@pytest.mark.parametrize("width", [1, 8])
def test_a_rows_value_may_be_the_first_operand(ptolab, rng, width):
    a, values = data(rng, F32), data(rng, F32, (16, width))
    check(ptolab, "trowexpandsub", np.tile(values, 32 // width) - a, values, a)


PARTS = {
    "add": (np.add, (9, 32)),
    "mul": (np.multiply, (16, 11)),
    "max": (np.maximum, (5, 7)),
    "min": (np.minimum, (16, 32)),
}


@pytest.mark.parametrize("name", PARTS)
def test_partial_ops_copy_where_only_one_source_is_valid(ptolab, rng, name):
    combine, (rows, cols) = PARTS[name]
    whole, part = data(rng, F32), data(rng, F32, (rows, cols))
    want = whole.copy()
    want[:rows, :cols] = combine(whole[:rows, :cols], part)
    k = Kernel(ptolab)
    sources = [k.load(whole), k.load(part, capacity=whole.shape)]
    k.op(f"tpart{name}", k.tile("d", whole.shape, F32), *(sources[::-1] if name == "mul" else sources))
    np.testing.assert_array_equal(k.result("d", whole.shape, F32), want)


def test_a_partial_op_with_an_empty_source_is_a_copy(ptolab, rng):
    a = data(rng, F32)
    k = Kernel(ptolab)
    k.op("tpartmul", k.tile("d", a.shape, F32), k.tile("none", a.shape, F32, extra=", valid=0x0"), k.load(a))
    np.testing.assert_array_equal(k.result("d", a.shape, F32), a)


@pytest.mark.parametrize(("name", "beats"), [("max", np.greater), ("min", np.less)])
def test_partial_extremes_keep_their_indices_and_a_tie_keeps_the_first(ptolab, rng, name, beats):
    a, b = rng.integers(0, 3, (2, 8, 16)).astype(F32)
    ai, bi = rng.integers(0, 999, (2, 8, 16)).astype(I32)
    takes_b = beats(b, a) & (np.arange(8) < 5)[:, None]
    for result, want in {"d": np.where(takes_b, b, a), "di": np.where(takes_b, bi, ai)}.items():
        k = Kernel(ptolab)
        operands = [k.load(x, capacity=a.shape) for x in (a, b[:5], ai, bi[:5])]
        with_two_results(
            k, f"tpartarg{name}", [k.tile("d", a.shape, F32), k.tile("di", a.shape, I32)], operands
        )
        np.testing.assert_array_equal(k.result(result, a.shape, want.dtype), want)


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize(("along", "axis"), [("row", 1), ("col", 0)])
def test_reductions_to_the_index_of_the_first_extreme(ptolab, rng, along, axis, name):
    a = rng.integers(-20, 20, (16, 136)).astype(F32)
    places = getattr(np, f"arg{name}")(a, axis=axis, keepdims=True).astype(U32)
    np.testing.assert_array_equal(apply(ptolab, f"t{along}arg{name}", places, a), places)
    for result, want in {"value": getattr(np, name)(a, axis=axis, keepdims=True), "d": places}.items():
        k = Kernel(ptolab, "a5" if name == "min" else "a2a3")
        results = k.tile("value", want.shape, F32), k.tile("d", want.shape, U32)
        with_two_results(k, f"t{along}arg{name}", results, [k.load(a), k.tile("tmp", a.shape, F32)])
        np.testing.assert_array_equal(k.result(result, want.shape, want.dtype), want)
