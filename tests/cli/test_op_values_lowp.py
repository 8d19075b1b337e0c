"""The small floats, their conversions and products, and the quantising ops, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from op_kernel import BF16, Kernel, apply

E4M3, E5M2, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu
E2M1 = ml_dtypes.float4_e2m1fn
F16, F32, U8 = np.float16, np.float32, np.uint8
CODES = np.arange(256, dtype=U8).reshape(8, 32)


class Retyped(Kernel):
    """NumPy has no hif8 and no pairs, so the kernel is built with ui8 in their place."""

    def __init__(self, ptolab, element):
        super().__init__(ptolab, "a5")
        self.element = element

    def write(self, *arguments):
        path = super().write(*arguments)
        text = (self.ptolab.folder / path).read_text()
        return self.ptolab.write("k.pto", text.replace("ui8", self.element))


def converted(ptolab, element, x, shape, dtype):
    k = Retyped(ptolab, element)
    return k.result(k.op("tcvt", k.tile("d", shape, dtype), k.load(x)), shape, dtype)


def with_outputs(k, op, results, operands, attributes):
    def listed(names):
        return f"{', '.join(f'%{name}' for name in names)} : {', '.join(k.types[name] for name in names)}"

    k.lines.append(f"pto.{op} ins({listed(operands)}) outs({listed(results)}) {attributes}")


def paired(numbers):
    codes = numbers.astype(E2M1).view(U8)
    return codes[:, ::2] | codes[:, 1::2] << 4


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_every_fp8_code_and_every_tie_converts_as_in_ml_dtypes(ptolab, dtype):
    numbers = CODES.view(dtype).astype(F32)
    np.testing.assert_array_equal(apply(ptolab, "tcvt", numbers, CODES.view(dtype), arch="a5"), numbers)
    finite = np.unique(numbers[np.isfinite(numbers)])
    ties = (finite[1:] + finite[:-1]) / 2
    beyond = F32([464, 465, 61439, 61440, 1e9, -1e9, np.inf, np.nan])
    x = np.resize(np.concatenate([beyond, finite, ties, np.nextafter(ties, F32(0))]), (24, 32))
    with np.errstate(over="ignore", invalid="ignore"):
        want = x.astype(dtype)
    np.testing.assert_array_equal(apply(ptolab, "tcvt", want, x, arch="a5").astype(F32), want.astype(F32))


def test_hif8_has_its_tapered_steps_and_rounds_ties_away(ptolab):
    numbers = converted(ptolab, "!pto.hif8", CODES, CODES.shape, F32).ravel()
    steps = {e: 8 if abs(e) < 4 else 4 if abs(e) < 8 else 2 if abs(e) < 16 else 1 for e in range(-22, 16)}
    positive = [2.0**e * (1 + i / n) for e, n in steps.items() for i in range(n)]
    np.testing.assert_array_equal(np.sort(numbers[:128]), [0, *positive[:-1], np.inf])
    np.testing.assert_array_equal(
        numbers[[0x08, 0x10, 0x18, 0x6E, 0x80, 0x88]], [1, 2, 0.5, 2**15, np.nan, -1]
    )
    x = np.resize(F32([1.0625, -1.0625, 1.06, 40959, 40960, -1e-9, np.nan, 2.0**-23]), (1, 32))
    want = [0x09, 0x89, 0x08, 0x6E, 0x6F, 0x00, 0x80, 0x01]
    np.testing.assert_array_equal(converted(ptolab, "!pto.hif8", x, x.shape, U8)[0, :8], want)


def test_a_pair_holds_two_columns(ptolab, rng):
    x = (rng.integers(-32, 32, (4, 64)) / 4).astype(BF16)
    np.testing.assert_array_equal(converted(ptolab, "!pto.f4E2M1x2", x, (4, 32), U8), paired(x))
    assert "float4_e2m1x2_t, 4, 64>" in ptolab("compile", "k.pto", "--emit=cpp").stdout
    halves = np.stack([CODES & 15, CODES >> 4], axis=-1).reshape(8, 64)
    for element, want in [("E2M1", halves.view(E2M1)), ("E1M2", (halves & 7) / np.where(halves & 8, -4, 4))]:
        got = converted(ptolab, f"!pto.f4{element}x2", CODES, (8, 64), BF16)
        np.testing.assert_array_equal(got.astype(F32), want.astype(F32))


def test_an_fp8_tensor_comes_as_its_type_its_bits_or_exact_floats(ptolab):
    x = np.resize(F32([0.5, -448, 1.125, 0]), (1, 32))
    apply(ptolab, "tcvt", x, x.astype(E4M3), arch="a5")
    for given in (x, x.astype(E4M3).view(U8)):
        np.testing.assert_array_equal(ptolab.values("k.pto", "out_gm", in0_gm=given), x)
    for given, message in [(x + F32(0.01), "the nearest f8E4M3FN is 0.5"), (x.astype(E5M2), "holds float8")]:
        np.save(ptolab.folder / "x.npy", given)
        assert message in ptolab("run", "k.pto", "--arg", "in0_gm=x.npy", status=2).stderr


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
@pytest.mark.parametrize(("shifts", "scratch"), [(False, False), (True, False), (False, True), (True, True)])
def test_quantising_scales_each_row_and_saturates(ptolab, rng, arch, shifts, scratch):
    x = rng.uniform(-9, 9, (8, 32)).astype(F32)
    scale, offset = rng.uniform(5, 30, (2, 8, 1)).astype(F32)
    dtype = U8 if shifts else np.int8
    k = Kernel(ptolab, arch)
    operands = [k.load(array) for array in [x, scale, offset][: 2 + shifts]]
    results = [k.tile("d", x.shape, dtype)] + [k.tile("work", x.shape, F32)] * scratch
    with_outputs(k, "tquant", results, operands, f"{{quant_type = #pto<quant_type INT8_{'A' * shifts}SYM>}}")
    want = np.rint(x * scale + offset * shifts).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_array_equal(k.result("d", x.shape, dtype), want)


@pytest.mark.parametrize(("arch", "is_kept"), [("a2a3", False), ("a5", True)])
def test_only_a5_keeps_the_source_of_quantising(ptolab, rng, arch, is_kept):
    x = rng.uniform(1, 9, (8, 32)).astype(F32)
    k = Kernel(ptolab, arch)
    source, scale = k.load(x), k.load(np.full((8, 1), 2, F32))
    k.op(
        "tquant",
        k.tile("d", x.shape, np.int8),
        source,
        scale,
        outer="{quant_type = #pto<quant_type INT8_SYM>}",
    )
    assert np.array_equal(k.result(source, x.shape, F32), x) == is_kept


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_dequantising_shifts_and_then_scales(ptolab, rng, dtype):
    x = rng.integers(-128, 128, (8, 32)).astype(dtype)
    scale, offset = rng.uniform(-2, 2, (2, 8, 1)).astype(F32)
    want = (x.astype(F32) - offset) * scale
    np.testing.assert_array_equal(apply(ptolab, "tdequant", want, x, scale, offset), want)


@pytest.mark.parametrize(
    ("dtype", "kind", "algorithm", "axis"),
    [
        (F32, "MXFP8", "ocp", 1),
        (F32, "MXFP8", "nv", 0),
        (BF16, "MXFP4_E2M1", "ocp", 1),
        (BF16, "MXFP8", "ocp", 0),
    ],
)
def test_mx_quantising_shares_a_power_of_two_among_32_numbers(ptolab, rng, dtype, kind, algorithm, axis):
    x = (rng.normal(size=(64, 64)) * 2.0 ** rng.integers(-9, 9, (64, 1))).astype(dtype)
    groups = x.astype(F32).reshape((64, 2, 32) if axis else (2, 32, 64))
    most = np.abs(groups).max(axis + 1, keepdims=True)
    largest = 448 if kind == "MXFP8" else 6
    power = np.floor(np.log2(most)) - np.floor(np.log2(largest))
    power = np.ceil(np.log2(most / largest)) if algorithm == "nv" else power
    scaled = (groups / 2**power).clip(-largest, largest).reshape(x.shape)
    shape = (1, 128) if axis else (2, 64)
    interleaves = dtype == BF16 and axis == 0
    exponents = (power + 127).astype(U8).reshape(shape)
    wanted = {
        "d": scaled.astype(E4M3) if kind == "MXFP8" else paired(scaled),
        "exp": (exponents.T.reshape(1, 128) if interleaves else exponents).view(E8M0),
        "max": most.astype(dtype).reshape(shape),
        "scaling": (2**-power).astype(dtype).reshape(shape),
    }
    modes = f"quant_type = #pto<quant_type {kind}>, quantScaleAlg = #pto<quant_scale_alg {algorithm}>"
    modes += f", grpAxis = #pto<mx_group_axis axis{axis}>" + ", interleave = true" * interleaves
    for name, want in wanted.items():
        k = Retyped(ptolab, "!pto.f4E2M1x2")
        for tile, array in wanted.items():
            rows, cols = array.shape
            k.tile(
                tile,
                (rows, 256 if (tile, axis) == ("scaling", 1) else cols),
                array.dtype,
                extra=f", valid={rows}x{cols}",
            )
        with_outputs(k, "tquant.mx", list(wanted), [k.load(x)], f"{{{modes}}}")
        np.testing.assert_array_equal(k.result(name, want.shape, want.dtype).view(U8), want.view(U8))


def operand(k, name, array, space):
    return k.op("tmov", k.tile(name, array.shape, array.dtype, space), k.load(array, "mat"))


def scales(k, name, array, order):
    layout = f", blayout={order}, slayout={order}, fractal=32"
    # GM holds scales in the tile's boxes, of 16 lines and 2 groups.
    lines = array if order == "row_major" else array.T
    boxes = lines.reshape(-1, min(len(lines), 16), lines.shape[1] // 2, 2).transpose(0, 2, 1, 3)
    k.arrays[f"{name}_gm"] = boxes.reshape(array.shape)
    for tile, space in [(f"{name}_l1", "mat"), (name, "scaling")]:
        k.types[tile] = f"!pto.tile_buf<{space}, {array.shape[0]}x{array.shape[1]}x!pto.f8E8M0{layout}>"
        k.lines.append(f"%{tile} = pto.alloc_tile : {k.types[tile]}")
    k.op("tload", f"{name}_l1", k.window(name, array.shape, E8M0))
    return k.op("tmov", name, f"{name}_l1")


def test_a_product_takes_two_kinds_of_fp8(ptolab, rng):
    a, b = rng.integers(-8, 8, (32, 64)).astype(E4M3), rng.integers(-4, 4, (64, 32)).astype(E5M2)
    k = Kernel(ptolab, "a5")
    k.op(
        "tmatmul", k.tile("d", (32, 32), F32, "acc"), operand(k, "a", a, "left"), operand(k, "b", b, "right")
    )
    np.testing.assert_array_equal(k.result("d", (32, 32), F32), a.astype(F32) @ b.astype(F32))


@pytest.mark.parametrize(("op", "m"), [("tmatmul.mx", 32), ("tgemv.mx", 1)])
def test_an_mx_product_scales_each_32_numbers_along_k(ptolab, rng, op, m):
    a, b = rng.integers(-8, 8, (m, 512)).astype(E4M3), rng.integers(-4, 4, (512, 32)).astype(E5M2)
    a_scale, b_scale = 2.0 ** rng.integers(-2, 3, (m, 16)), 2.0 ** rng.integers(-2, 3, (16, 32))
    bias = rng.integers(-9, 9, (1, 32)).astype(F32)
    k = Kernel(ptolab, "a5")
    # This tile stays alive, so that the operand and its scales cannot both be at 0.
    other = operand(k, "other", a, "left")
    factors = [
        operand(k, "a", a, "left"),
        scales(k, "sa", a_scale.astype(E8M0), "row_major"),
        operand(k, "b", b, "right"),
        scales(k, "sb", b_scale.astype(E8M0), "col_major"),
    ]
    k.op("tget_scale_addr", "sa", "a")
    k.op(op, k.tile("d", (max(m, 16), 32), F32, "acc", f", valid={m}x32"), *factors)
    k.op(f"{op}.bias", "d", *factors, operand(k, "z", bias, "bias"))
    k.op(f"{op}.acc", "d", "d", *factors)
    k.op(op.replace("mx", "acc"), "d", "d", other, "b")
    a, b = a.astype(F32), b.astype(F32)
    scaled = (a * a_scale.repeat(32, 1)) @ (b * b_scale.repeat(32, 0))
    np.testing.assert_array_equal(k.result("d", (m, 32), F32), 2 * scaled + bias + a @ b)


def test_the_pairs_of_an_mx_product_lie_along_k(ptolab, rng):
    a, b = rng.integers(-4, 5, (2, 32, 128)).astype(F32)
    a_scale, b_scale = 2.0 ** rng.integers(-2, 3, (2, 32, 4))
    k = Retyped(ptolab, "!pto.f4E2M1x2")
    by_columns = "!pto.tile_buf<mat, 64x32xui8, blayout=row_major, slayout=col_major>"
    k.op("tmov", k.tile("b", (64, 32), U8, "right"), k.alias("turned", k.load(paired(b), "mat"), by_columns))
    sa, sb = (
        scales(k, "sa", a_scale.astype(E8M0), "row_major"),
        scales(k, "sb", b_scale.T.astype(E8M0), "col_major"),
    )
    k.op("tmatmul.mx", k.tile("d", (32, 32), F32, "acc"), operand(k, "a", paired(a), "left"), sa, "b", sb)
    want = (a * a_scale.repeat(32, 1)) @ (b * b_scale.repeat(32, 1)).T
    np.testing.assert_array_equal(k.result("d", (32, 32), F32), want)
    assert "float4_e2m1x2_t, 128, 32" in ptolab("compile", "k.pto", "--emit=cpp").stdout


@pytest.mark.parametrize("options", [["--auto", "--buffers", "2"], ["--memory", "compact"]])
def test_scales_follow_their_operands_into_each_slot(ptolab, rng, options):
    a, b = rng.integers(-8, 8, (32, 64)).astype(E4M3), rng.integers(-4, 4, (64, 32)).astype(E4M3)
    a_scale, b_scale = 2.0 ** rng.integers(-2, 3, (32, 2)), 2.0 ** rng.integers(-2, 3, (2, 32))
    k = Kernel(ptolab, "a5")
    k.tile("d", (32, 32), F32, "acc")
    # These scales outlive the iterations, so their operand must keep one place.
    sb = scales(k, "sb", b_scale.astype(E8M0), "col_major")
    k.lines.append(f"scf.for %i = %{k.constant(0)} to %{k.constant(4)} step %{k.constant(1)} {{")
    sa = scales(k, "sa", a_scale.astype(E8M0), "row_major")
    k.op("tmatmul.mx", "d", operand(k, "a", a, "left"), sa, operand(k, "b", b, "right"), sb)
    k.lines.append("}")
    got = ptolab.values(k.write("d", (32, 32), F32), "out_gm", *options, **k.arrays)
    want = (a.astype(F32) * a_scale.repeat(32, 1)) @ (b.astype(F32) * b_scale.repeat(32, 0))
    np.testing.assert_array_equal(got, want)
