"""Quantisation on the way out of an accumulator, copies between cores, and FIFOs, against NumPy."""

import numpy as np
import pytest
from declared import errors_in_kernels
from mixed_kernel import Core, Mixed, factors
from op_kernel import BF16, NAMES

RELU = "{reluPreMode = #pto<relu_pre_mode normal_relu>}"
NZ = "blayout=col_major, slayout=row_major"


def words(scale, offset=0, signed=True, shift=1):
    bits = np.asarray(scale, np.float32).view(np.uint32).astype(np.int64)
    return (bits | (shift - 1) << 32 | (np.asarray(offset) & 0x1FF) << 37 | signed << 46).astype(np.uint64)


def quantised(sums, dtype, scale, offset=0):
    scale = (np.asarray(scale, np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32)
    scaled = sums.astype(np.float32) * scale
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return (np.rint(scaled).clip(-256, 255) + offset).clip(limits.min, limits.max).astype(dtype)
    return (scaled.clip(-65504, 65504) if dtype == np.float16 else scaled).astype(dtype)


def outcome(ptolab, path, arrays, shape, dtype):
    """What `out` holds. The printed kernel gives the same, and the C++ compiles."""
    arrays = arrays | {"out_gm": np.zeros(shape, dtype)}
    printed = ptolab.write("printed.pto", ptolab("compile", path).stdout)
    got, again = (
        ptolab.values(file, "out_gm", "--blocks", 1, **arrays).view(dtype) for file in (path, printed)
    )
    np.testing.assert_array_equal(got, again)
    assert errors_in_kernels(ptolab("compile", path, "--emit", "cpp").stdout) == ""
    return got


def in_memory_order(k, tile, size, boxed):
    """The tile's elements as they lie, in rows of one block."""
    k.alias("blocks", tile, f"!pto.tile_buf<vec, {size}{f', {NZ}' if boxed else ''}>")
    return k.op("tmov", k.typed("rows", f"vec, {size}"), "blocks")


def stored(k, tile, shape, dtype, *operands, op="tstore", outer=""):
    k.op(op, k.window("out", shape, dtype), tile, *operands, outer=outer)
    text = f'module attributes {{pto.target_arch = "{k.arch}"}} {{ func.func @k({", ".join(k.pointers)}) {{\n'
    path = k.ptolab.write("k.pto", text + "\n".join(k.lines) + "\nreturn } }")
    return outcome(k.ptolab, path, k.arrays, shape, dtype)


@pytest.mark.parametrize(
    ("arch", "source", "result", "scale", "offset"),
    [
        ("a2a3", np.int8, np.int8, 0.5, -7),
        ("a2a3", np.float16, np.uint8, 1.3, 200),
        ("a2a3", np.int8, np.float16, 300.1, 0),
        ("a5", np.float16, BF16, -0.3, 0),
    ],
)
def test_a_store_quantises_with_a_scalar(ptolab, rng, arch, source, result, scale, offset):
    a, b, sums = factors(rng, source)
    k = Core(ptolab, arch)
    word = k.constant(words(scale, offset, result == np.int8), "i64")
    got = stored(k, k.product(a, b), sums.shape, result, word)
    np.testing.assert_array_equal(got, quantised(sums, result, scale, offset))


def test_a_store_quantises_each_column_and_then_rectifies(ptolab, rng):
    a, b, sums = factors(rng, np.int8)
    scales, offsets = rng.uniform(-1, 1, 32), rng.integers(-20, 20, 32)
    k = Core(ptolab)
    fp = k.parameters(words(scales, offsets))
    got = stored(k, k.product(a, b), sums.shape, np.int8, fp, op="tstore_fp", outer=RELU)
    np.testing.assert_array_equal(got, quantised(sums, np.int8, scales, offsets).clip(0))


@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize("op", ["tmov", "textract", "tinsert"])
def test_a_copy_to_l1_quantises(ptolab, rng, op, per_column):
    a, b, sums = factors(rng, np.int8, 32, 64)
    scales = rng.uniform(-2, 2, 64) if per_column else 0.37
    want = quantised(sums, np.float16, scales)
    k = Core(ptolab)
    acc = k.product(a, b)
    parameter = k.parameters(words(scales)) if per_column else k.constant(words(scales), "i64")
    at = [] if op == "tmov" else [k.constant(16), k.constant(32)]
    if op == "tinsert":
        result = k.load(np.ones((48, 96), np.float16), "mat")
        want = np.pad(want, ((16, 0), (32, 0)), constant_values=1)
    else:
        want = want[16:, 32:] if at else want
        result = k.tile("d", want.shape, np.float16, "mat")
    if per_column:
        k.op("tmov.fp" if op == "tmov" else f"{op}_fp", result, acc, parameter, *at)
    else:
        k.op(op, result, acc, *at, parameter)
    # L1 has no way out of a tile with boxes but a product.
    eye = np.eye(want.shape[1], dtype=np.float16)
    k.op("tmov", k.tile("l", want.shape, np.float16, "left"), result)
    k.op("tmov", k.tile("r", eye.shape, np.float16, "right"), k.load(eye, "mat"))
    k.op("tmatmul", k.tile("copy", want.shape, np.float32, "acc"), "l", "r")
    np.testing.assert_array_equal(stored(k, "copy", want.shape, np.float32), want)


def test_a_copy_to_i16_shifts(ptolab, rng):
    a, b, sums = factors(rng, np.int8)
    k = Core(ptolab)
    word = k.constant(words(0, shift=3), "i64")
    k.op("tmov", k.typed("d", f"mat, 16x32xi16, {NZ}", 8192), k.product(a, b), word)
    k.typed("rows", "mat, 32x16xi16", 8192)
    np.testing.assert_array_equal(stored(k, "rows", (32, 16), np.int16), np.vstack(np.hsplit(sums >> 3, 2)))


def test_the_printer_spells_the_operands_as_ptoas_does(ptolab, rng):
    k = Core(ptolab)
    acc = k.product(*factors(rng, np.int8)[:2])
    fp, word, zero = k.parameters(words(np.ones(32))), k.constant(1, "i64"), k.constant(0)
    for parameter in (word, fp):
        for op in ("tmov", "textract", "tinsert"):
            at = () if op == "tmov" else (zero, zero)
            k.op(op, k.tile(f"{op}{parameter}", (16, 32), np.int8, "mat"), acc, *at, parameter)
    printed = ptolab("compile", k.write(acc, (16, 32), np.int32)).stdout
    for spelling in (
        f">, %{word} : i64)",
        "index, index, i64)",
        f"index pre_quant %{word} : i64)",
        ">, %fp : !",
    ):
        assert spelling in printed
    assert printed.count("index fp %fp : ") == 2


@pytest.mark.parametrize(
    ("op", "mode", "halves"),
    [
        ("tmov", "dual_mode_split_m", lambda x: x),
        ("tmov", "dual_mode_split_n", lambda x: np.vstack(np.hsplit(x, 2))),
        ("textract", "dual_mode_split_m", lambda x: x),
        ("tinsert", "dual_mode_split_m", lambda x: x),
    ],
)
def test_a5_copies_half_of_an_accumulator_to_each_vector_core(ptolab, rng, op, mode, halves):
    a, b, sums = factors(rng, np.float16)
    want = halves(sums)
    shape = (len(want) // 2, want.shape[1])
    k = Mixed(ptolab, "a5")
    for core in (k.cube, k.vector):
        core.typed("part", f"vec, {shape[0]}x{shape[1]}xf32", 4096)
    at = [] if op == "tmov" else [k.cube.constant(0)] * 2
    k.cube.op(op, "part", k.cube.product(a, b), *at, outer=f"{{accToVecMode = #pto.acc_to_vec_mode<{mode}>}}")
    k.cube.lines += [f"pto.set_intra_block <PIPE_FIX>, {signal}" for signal in (0, 16)]
    k.vector.lines.append("pto.wait_intra_block <PIPE_MTE3>, 0")
    k.vector.store("part", shape, np.float32, "half")
    np.testing.assert_array_equal(outcome(ptolab, k.write(), k.cube.arrays, want.shape, np.float32), want)

    k.cube.lines[-2:] = []
    k.vector.lines.remove("pto.wait_intra_block <PIPE_MTE3>, 0")
    assert "race" in ptolab("check", k.write(), "--blocks", 1, status=1).stderr


def test_a5_copies_to_l1_and_places_the_shared_tile_alike(ptolab, rng):
    a, b, sums = factors(rng, np.float16)
    k = Core(ptolab, "a5")
    shared = k.tile("shared", a.shape, np.float16, "mat")
    k.lines.append("pto.section.vector {")
    k.op("tmov", k.typed("boxes", f"vec, 16x32xf16, {NZ}"), k.load(a))
    zero = k.constant(0)
    k.lines += ["%half = pto.get_subblock_idx", "%none = arith.constant 0 : i64"]
    k.lines += ["%is_first = arith.cmpi eq, %half, %none : i64", "scf.if %is_first {"]
    k.op("tinsert", shared, "boxes", zero, zero, outer="{tinsertMode = #pto.tinsert_mode<split2>}")
    k.lines += ["pto.set_intra_block <PIPE_MTE3>, 1", "} }", "pto.section.cube {"]
    k.op("tmov", k.tile("right", b.shape, b.dtype, "right"), k.load(b, "mat"))
    k.lines.append("pto.wait_intra_block <PIPE_MTE1>, 1")
    k.op("tmov", k.tile("left", a.shape, a.dtype, "left"), shared)
    k.op("tmatmul", k.tile("sum", sums.shape, np.float32, "acc"), "left", "right")
    k.store("sum", sums.shape, np.float32)
    text = f'module attributes {{pto.target_arch = "a5"}} {{ func.func @k({", ".join(k.pointers)}) {{\n'
    path = ptolab.write("k.pto", text + "\n".join(k.lines) + "\n} return } }")
    np.testing.assert_array_equal(outcome(ptolab, path, k.arrays, sums.shape, np.float32), sums)
    assert "--memory keep" in ptolab("compile", path, "--memory", "compact", status=2).stderr


@pytest.mark.parametrize(
    ("arch", "source", "quant", "result", "layout"),
    [
        ("a2a3", np.int8, "deqf16_vec", np.float16, "nz2nd"),
        ("a2a3", np.int8, "req8_scalar", np.uint8, "nz2nd"),
        ("a5", np.float16, "qf322b8_pre_scalar", np.int8, "nz2nd"),
        ("a5", np.float16, "f32_bf16", BF16, "nz2nz"),
        ("a5", np.float16, "f32_f16", np.float16, "nz2dn"),
    ],
)
def test_a_push_applies_its_epilogue(ptolab, rng, arch, source, quant, result, layout):
    a, b, sums = factors(rng, source)
    k = Mixed(ptolab, arch)
    epilogue = f"#pto.acc_push_epilogue<layout = {layout}, quant = {quant}, relu = normal_relu>"
    k.fifo(f", nosplit = true, acc_push_epilogue = {epilogue}", ids=(0, 3))
    scale = 1
    if quant.endswith("vec"):
        fp = k.cube.parameters(words(scale := rng.uniform(-2, 2, 32)))
        k.cube.lines.append(f"pto.set_quant_vector(%{fp} : {k.cube.types[fp]}) {{id = 0}}")
    elif quant.endswith("scalar"):
        for scale in (9.0, 0.75):
            k.cube.lines.append(f"pto.set_quant_scalar(%{k.cube.constant(scale, 'f32')} : f32) {{id = 0}}")
    k.push(k.cube, k.cube.product(a, b))
    kind = NAMES[np.dtype(result).name]
    extra = {"nz2nd": "", "nz2dn": ", blayout=col_major", "nz2nz": f", {NZ}"}[layout]
    got = k.pop(k.vector, f"vec, 16x32x{kind}{extra}", "id = 3, split = 0")
    want = np.maximum(quantised(sums, result, scale), result(0))
    if layout != "nz2nd":
        want = (want.T if layout == "nz2dn" else np.vstack(np.hsplit(want, 2))).copy()
        got = in_memory_order(k.vector, got, f"32x16x{kind}", layout == "nz2nz")
    k.vector.store(got, want.shape, result, "half")
    k.vector.lines.append("pto.tfree_from_aic {id = 3, split = 0}")
    want = np.vstack([want] * (2 if arch == "a2a3" else 1))
    np.testing.assert_array_equal(outcome(ptolab, k.write(), k.cube.arrays, want.shape, result), want)


def test_a_pop_takes_the_half_that_it_names(ptolab, rng):
    a, b, sums = factors(rng, np.float16)
    k = Mixed(ptolab, "a2a3")
    k.fifo()
    k.push(k.cube, k.cube.product(a, b), "split = 1")
    k.vector.lines.append(f"%other = arith.subi %{k.vector.constant(1, 'i64')}, %half64 : i64")
    got = k.pop(k.vector, "vec, 8x32xf32", "split = 1", "aiv_subblockid(%other)")
    k.vector.store(got, (8, 32), np.float32, "half")
    got = outcome(ptolab, k.write(), k.cube.arrays, sums.shape, np.float32)
    np.testing.assert_array_equal(got, np.roll(sums, 8, axis=0))


def test_an_odd_split_gives_the_first_core_one_row_more(ptolab, rng):
    a, b, sums = factors(rng, np.float16)
    k = Mixed(ptolab, "a2a3")
    k.fifo()
    k.push(k.cube, k.cube.product(a, b), "split = 3")
    k.vector.lines.append(f"%rows = arith.subi %{k.vector.constant(8)}, %half : index")
    shape = f"(%rows, %{k.vector.constant(32)})"
    k.pop(k.vector, "vec, 8x32xf32, valid=?x?", "split = 3", shape=shape)
    k.vector.store("got", (8, 32), np.float32, "half")
    sums[15] = 0
    np.testing.assert_array_equal(outcome(ptolab, k.write(), k.cube.arrays, sums.shape, np.float32), sums)


def through_views(ptolab, arch, a, b, frees=True):
    """Passes the product three times through two slots, and each vector core adds up its half."""
    k = Mixed(ptolab, arch)
    for core, name, rows in ((k.cube, "aic", 16), (k.vector, "aiv", 8)):
        core.pointers.append("%slots: !pto.ptr<f32>")
        view = f"!pto.tensor_view<{rows}x32xf32>"
        height, width, zero, one, three = (core.constant(x) for x in (rows, 32, 0, 1, 3))
        core.types["part"] = f"!pto.partition_tensor_view<{rows}x32xf32>"
        if core is k.cube:
            core.product(a, b)
        else:
            core.op("texpands", core.tile("total", (8, 32), np.float32), core.constant(0.0, "f32"))
        core.lines += [
            f"%first_slot = pto.make_tensor_view %slots, shape = [%{height}, %{width}],",
            f"strides = [%{width}, %{one}] : {view}",
            f"pto.{name}_initialize_pipe {{dir_mask = 1, slot_size = 2048, slot_num = 2}}",
            f"(gm_slot_tensor = %first_slot : {view})",
            f"scf.for %i = %{zero} to %{three} step %{one} {{",
            f"%slot = pto.{'talloc_to_aiv' if core is k.cube else 'tpop_from_aic'} {{split = 1}} -> {view}",
            f"%part = pto.partition_view %slot, offsets = [%{zero}, %{zero}],",
            f"sizes = [%{height}, %{width}] : {view}",
        ]
        if core is k.cube:
            core.op("tstore", "part", "sum")
            core.lines.append(f"pto.tpush_to_aiv(%slot : {view}) {{split = 1}} }}")
        else:
            core.op("tadd", "total", "total", core.op("tload", core.tile("got", (8, 32), np.float32), "part"))
            core.lines.append(f"pto.tfree_from_aic(%slot : {view}) {{split = 1}} }}" if frees else "}")
    k.vector.store("total", (8, 32), np.float32, "half")
    return k


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_a_fifo_hands_over_slots_of_gm(ptolab, rng, arch):
    a, b, sums = factors(rng, np.float16)
    k = through_views(ptolab, arch, a, b)
    arrays = k.cube.arrays | {"slots": np.zeros(1024, np.float32)}
    np.testing.assert_array_equal(outcome(ptolab, k.write(), arrays, sums.shape, np.float32), 3 * sums)
    # The slots are the kernel's own memory, which two blocks must not share.
    assert "of %slots in GM" in ptolab("check", k.write(), "--blocks", 2, status=1).stderr
    assert "deadlock" in ptolab("check", through_views(ptolab, arch, a, b, False).write(), status=1).stderr


@pytest.mark.parametrize("axis", [0, 1])
def test_a_move_packs_scales_into_boxes(ptolab, rng, axis):
    scales = rng.integers(0, 256, (32, 32)).astype(np.uint8)
    k = Core(ptolab, "a5")
    k.typed("d", "vec, 32x32xui8, slayout=row_major, fractal=32")
    outer = f"{{grpAxis = #pto<mx_group_axis axis{axis}>}}"
    k.op("tmov", "d", k.load(scales), k.tile("tmp", (1, 128), np.uint8), outer=outer)
    rows = in_memory_order(k, "d", "32x32xui8", True)
    want = (scales if axis else scales.T).reshape(2, 16, 16, 2).transpose(0, 2, 1, 3).reshape(32, 32)
    np.testing.assert_array_equal(stored(k, rows, want.shape, np.uint8), want)
