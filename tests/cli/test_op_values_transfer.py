"""Windows in boxes and in several dimensions, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from declared import errors_in_kernels
from op_kernel import data
from window_kernel import DN, NZ, WindowKernel


def in_boxes(matrix, width):
    rows, cols = matrix.shape
    boxes = matrix.reshape(rows // 16, 16, cols // width, width).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(boxes)[None]


def run(k, y, **arrays):
    """What `y` holds afterwards. The kernel must also read back, and give C++."""
    k.ptolab("compile", k.file(), "-o", "compiled.pto")
    values = k.ptolab.values("compiled.pto", "y", y=y, **arrays)
    k.log_ops("executed.txt")
    assert errors_in_kernels(k.ptolab("compile", "k.pto", "--emit", "cpp").stdout) == ""
    k.log_ops("emitted.txt")
    return values.view(y.dtype).reshape(y.shape)


def product(k, a, b, m, depth, n):
    left, right = k.tile("l", (m, depth), "float16", "left"), k.tile("r", (depth, n), "float16", "right")
    k.op("tmov", left, a)
    k.op("tmov", right, b)
    return k.op("tmatmul", k.tile("sum", (m, n), "float32", "acc"), left, right)


def small(rng, shape):
    return rng.integers(-4, 5, shape).astype(np.float16)


@pytest.mark.parametrize("arch, layout", [("a2a3", "nz"), ("a5", None)])
def test_a_product_loads_a_window_of_boxes(ptolab, rng, arch, layout):
    a, b = small(rng, (64, 80)), small(rng, (48, 16))
    k = WindowKernel(ptolab, arch)
    window = k.part(
        k.view("a", a.dtype, (1, 5, 4, 16, 16), layout=layout), (1, 3, 2, 16, 16), (0, 1, 2, 0, 0)
    )
    k.op("tload", k.tile("a1", (32, 48), a.dtype, "mat"), window)
    k.op("tload", k.tile("b1", b.shape, b.dtype, "mat"), k.whole("b", b.dtype, b.shape))
    k.op("tstore", k.whole("y", "float32", (32, 16)), product(k, "a1", "b1", 32, 48, 16))
    got = run(k, np.zeros((32, 16), np.float32), a=in_boxes(a, 16), b=b)
    np.testing.assert_array_equal(got, a[32:, 16:64] @ b)


@pytest.mark.parametrize("dtype, width", [("float16", 16), ("float32", 8), ("float32", 16)])
def test_an_accumulator_is_added_to_boxes(ptolab, rng, dtype, width):
    a, b, old = small(rng, (32, 16)), small(rng, (16, 48)), small(rng, (32, 48)).astype(dtype)
    k = WindowKernel(ptolab)
    for name, array in {"a": a, "b": b}.items():
        k.op(
            "tload",
            k.tile(name + "1", array.shape, array.dtype, "mat"),
            k.whole(name, array.dtype, array.shape),
        )
    window = k.whole("y", dtype, (1, 48 // width, 2, 16, width), layout="nz")
    k.op(
        "tstore",
        window,
        product(k, "a1", "b1", 32, 16, 48),
        outer="{atomicType = #pto<atomic_type atomic_add>}",
    )
    np.testing.assert_array_equal(run(k, in_boxes(old, width), a=a, b=b), in_boxes(old + a @ b, width))


def test_boxes_pass_through_ub_in_several_stacks(ptolab, rng):
    x = data(rng, np.int32, (2, 3, 2, 16, 8))
    k = WindowKernel(ptolab)
    tile = k.buffer("t", "vec", (32, 32), x.dtype, NZ)
    k.op("tload", tile, k.part(k.view("x", x.dtype, x.shape, layout="nz"), (2, 2, 2, 16, 8), (0, 1, 0, 0, 0)))
    k.op("tstore", k.whole("y", x.dtype, (1, 4, 2, 16, 8)), tile)
    np.testing.assert_array_equal(run(k, np.zeros((2, 2, 2, 16, 8), x.dtype), x=x), x[:, 1:])


def test_leading_dimensions_of_a_dn_window_count_as_columns(ptolab, rng):
    x = data(rng, np.float32, (3, 5, 8))
    k = WindowKernel(ptolab)
    tile = k.buffer("t", "vec", (8, 12), x.dtype, DN)
    k.op("tload", tile, k.part(k.view("x", x.dtype, (3, 8, 5), (40, 1, 8), "dn"), (3, 8, 4)))
    k.op("tstore", k.whole("y", x.dtype, (8, 12), (1, 8)), tile)
    np.testing.assert_array_equal(run(k, np.zeros((3, 4, 8), x.dtype), x=x), x[:, :4])


def boxes_then_rows(ptolab, row):
    """Stores the second box of each of two bands, and then loads a row of the same tensor."""
    k = WindowKernel(ptolab)
    k.op("tload", k.buffer("t", "vec", (16, 32), "float16", NZ), k.whole("x", "float16", (1, 2, 1, 16, 16)))
    k.lines.append("pto.barrier <PIPE_ALL>")
    k.op("tstore", k.part(k.view("y", "float16", (1, 2, 2, 16, 16)), (1, 2, 1, 16, 16), (0, 0, 1, 0, 0)), "t")
    k.op(
        "tload", k.tile("u", (1, 16), "float16"), k.part(k.view("y", "float16", (64, 16)), (1, 16), (row, 0))
    )
    return k.file()


def test_races_and_dependences_follow_the_bytes_of_boxes(ptolab):
    ptolab("check", boxes_then_rows(ptolab, 47), "--sync", "keep")
    findings = ptolab.json("check", boxes_then_rows(ptolab, 48), "--sync", "keep", status=1)["findings"]
    assert [finding["kind"] for finding in findings] == ["race"]
    ptolab("check", "k.pto", "--auto")


def test_boxes_outside_their_view_are_out_of_bounds(ptolab):
    k = WindowKernel(ptolab)
    window = k.part(k.view("x", "float16", (1, 2, 2, 16, 16)), (1, 2, 2, 16, 16), (0, 0, 1, 0, 0))
    k.op("tload", k.buffer("t", "vec", (32, 32), "float16", NZ), window)
    assert "only 16 x 32 of that window" in ptolab.json("check", k.file(), status=1)["findings"][0]["message"]


def test_a_partition_is_cut_again_by_its_own_stride(ptolab, rng):
    x = data(rng, np.float32, (20, 40))
    k = WindowKernel(ptolab)
    outer = k.part(k.view("x", x.dtype, x.shape), (12, 30), (3, 5))
    one, size = k.constant(1), k.constant(8)
    k.types["inner"] = "!pto.partition_tensor_view<8x8xf32>"
    k.lines += [
        f"%step = pto.get_tensor_view_stride %{outer}, %{one} : {k.types[outer]} -> index",
        f"%cols = pto.get_tensor_view_dim %{outer}, %{one} : {k.types[outer]} -> index",
        f"%last = arith.subi %cols, %{size} : index",
        f"%inner = pto.partition_view %{outer}, offsets = [%step, %last], sizes = [%{size}, %{size}]",
        f": {k.types[outer]} -> {k.types['inner']}",
    ]
    k.op("tstore", k.whole("y", x.dtype, (8, 8)), k.op("tload", k.tile("t", (8, 8), x.dtype), "inner"))
    np.testing.assert_array_equal(run(k, np.zeros((8, 8), x.dtype), x=x), x[4:12, 27:35])


def test_load_and_store_name_the_scalar_accesses(ptolab):
    k = WindowKernel(ptolab)
    k.pointers = ["%x: !pto.ptr<i32>", "%y: !pto.ptr<i32>"]
    at = k.constant(1)
    k.lines += [
        f"%v = pto.load %x[%{at}] : !pto.ptr<i32> -> i32",
        f"pto.store %v, %y[%{at}] : !pto.ptr<i32>, i32",
    ]
    assert list(run(k, np.zeros(2, np.int32), x=np.int32([5, 7]))) == [0, 7]


def test_a_prefetch_changes_no_value_and_fills_l2(ptolab, rng):
    x = data(rng, np.float32, (64, 64))
    k = WindowKernel(ptolab)
    window = k.whole("x", x.dtype, x.shape)
    k.op("tprefetch", k.tile("spare", (8, 64), x.dtype), window)
    k.op("tstore", k.whole("y", x.dtype, x.shape), k.op("tload", k.tile("t", x.shape, x.dtype), window))
    np.testing.assert_array_equal(run(k, np.zeros_like(x), x=x), x)


@pytest.mark.parametrize("dtype, pad, value", [("float32", 3, -np.inf), ("int16", 2, 32767), ("int8", 1, 0)])
def test_a_load_pads_the_last_block_of_each_row(ptolab, rng, dtype, pad, value):
    x = rng.integers(1, 99, (4, 29)).astype(dtype)
    k = WindowKernel(ptolab)
    k.op("tload", k.tile("t", (4, 32), dtype, extra=f", valid=4x29, pad={pad}"), k.whole("x", dtype, x.shape))
    whole = k.alias("u", "t", k.types["t"].replace(", valid=4x29", ""))
    k.op("tstore", k.whole("y", dtype, (4, 32)), whole)
    want = np.pad(x, ((0, 0), (0, 3)), constant_values=value)
    np.testing.assert_array_equal(run(k, np.ones_like(want), x=x), want)


@pytest.mark.parametrize("rank", [2, 5])
def test_scales_arrive_in_their_boxes(ptolab, rng, rank):
    fp8, e8m0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
    a, b = small(rng, (32, 128)), small(rng, (128, 32))
    a_scales, b_scales = (2.0 ** rng.integers(-2, 3, shape) for shape in [(32, 4), (4, 32)])
    k = WindowKernel(ptolab, "a5")
    arrays = {"a": a.astype(fp8), "b": b.astype(fp8)}
    for name, scales, order, layout in [("a", a_scales, "row", "mx_a_zz"), ("b", b_scales, "col", "mx_b_nn")]:
        shape = arrays[name].shape
        k.op("tload", k.tile(f"{name}1", shape, fp8, "mat"), k.whole(name, fp8, shape))
        side = k.tile(f"{name}0", shape, fp8, "left" if name == "a" else "right")
        k.op("tmov", side, f"{name}1")
        boxes = (scales if name == "a" else scales.T).reshape(1, 2, 16, 2, 2).swapaxes(2, 3)
        arrays[f"{name}s"] = np.ascontiguousarray(boxes).astype(e8m0)
        window = k.whole(f"{name}s", e8m0, *((scales.shape,) if rank == 2 else (boxes.shape, None, layout)))
        boxed = f", blayout={order}_major, slayout={order}_major, fractal=32"
        k.op("tload", k.buffer(f"{name}s1", "mat", scales.shape, e8m0, boxed), window)
        k.op("tmov", k.buffer(f"{name}s0", "scaling", scales.shape, e8m0, boxed), f"{name}s1")
    k.op("tmatmul.mx", k.tile("sum", (32, 32), "float32", "acc"), "a0", "as0", "b0", "bs0")
    k.op("tstore", k.whole("y", "float32", (32, 32)), "sum")
    want = (a * a_scales.repeat(32, 1)) @ (b * b_scales.repeat(32, 0))
    np.testing.assert_array_equal(run(k, np.zeros((32, 32), np.float32), **arrays), want)
