"""What we generate and emit must mean on a card what it means in the simulator."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from cpu_agreement import verdict
from graphs import Graph, results
from numpy.lib.stride_tricks import as_strided
from op_kernel import BF16, Kernel, apply
from test_emit import cpp, edited, needs_headers

KINDS = pytest.mark.parametrize("kind", ["cpp", "cpp-auto"])


def strided_copy(ptolab, shape, strides, tile, valid=""):
    """y = a window on x. Sizes and strides are numbers, or the scalars a and b."""
    rows, cols = int(np.prod(shape[:-1])), shape[-1]
    dense = [1, rows] if "col_major" in tile else [cols, 1]
    layout = "{layout = #pto.layout<dn>}" if "col_major" in tile else ""
    numbers = {0, rows, cols, *shape, *dense, *(stride for stride in strides if isinstance(stride, int))}

    def names(values):
        return ", ".join(f"%{value}" if isinstance(value, str) else f"%c{value}" for value in values)

    def window(name, sizes, steps):
        view = f"!pto.tensor_view<{'?x' * len(sizes)}f32>"
        part = f"!pto.partition_tensor_view<{'x'.join(map(str, sizes))}xf32>"
        return part, (
            f"%{name}v = pto.make_tensor_view %{name}, shape = [{names(sizes)}], strides = [{names(steps)}]"
            f" {layout} : {view} %{name}w = pto.partition_view %{name}v,"
            f" offsets = [{names([0] * len(sizes))}],"
            f" sizes = [{names(sizes)}] : {view} -> {part}"
        )

    (source, first), (target, second) = window("x", shape, strides), window("y", [rows, cols], dense)
    constants = "\n".join(f"%c{number} = arith.constant {number} : index" for number in numbers)
    return ptolab.write(
        "copy.pto",
        f"""!t = !pto.tile_buf<vec, {tile}>
        func.func @copy(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %a: index, %b: index) {{
          {constants} {first} {second}
          %t = pto.alloc_tile {valid} : !t
          pto.tload ins(%xw : {source}) outs(%t : !t)
          pto.tstore ins(%t : !t) outs(%yw : {target})
          return }}""",
    )


def on_narrow_library(ptolab, path, kind):
    """Returns a function that runs the emitted kernel on the middle of an array, and gives y."""
    (ptolab.folder / "pto").mkdir()
    ptolab.write("pto/pto-inst.hpp", (ROOT / "tests/stand_in/narrow_library.hpp").read_text())
    command = ["c++", "-std=c++20", "-D__CPU_SIM", "-I.", "-shared", "-fPIC", "-xc++", "-", "-o", "copy.so"]
    subprocess.run(command, input=cpp(ptolab, path, kind=kind), text=True, cwd=ptolab.folder, check=True)
    kernel = ctypes.CDLL(str(ptolab.folder / "copy.so")).copy_kernel

    def run(x, a, b=0):
        y = np.zeros(128, np.float32)
        kernel(*(ctypes.c_int64(word) for word in (x.ctypes.data, y.ctypes.data, a, b)))
        return y

    return run


MIDDLE = np.arange(4000, dtype=np.float32)[2000:]


@KINDS
@pytest.mark.parametrize("by_column", [False, True])
def test_any_stride_between_lines_is_followed(ptolab, kind, by_column):
    shape, strides, tile = [16, 8], [1, "a"], "16x8xf32, blayout=col_major"
    if not by_column:
        shape, strides, tile = [8, 16], ["a", 1], "8x16xf32"
    run = on_narrow_library(ptolab, strided_copy(ptolab, shape, strides, tile), kind)
    for stride in (100, 16, 15, 0, -1, -100):
        np.testing.assert_array_equal(
            run(MIDDLE, stride), as_strided(MIDDLE, (8, 16), (4 * stride, 4)).ravel()
        )


@KINDS
def test_rows_in_groups_follow_their_strides_and_the_valid_shape(ptolab, kind):
    path = strided_copy(
        ptolab, [2, 4, 16], ["a", 20, 1], "8x16xf32, valid=?x?", "valid_row = %b valid_col = %c16"
    )
    run = on_narrow_library(ptolab, path, kind)
    for stride, rows in [(300, 8), (-300, 8), (300, 4), (300, 6), (-7, 1)]:
        want = as_strided(MIDDLE, (2, 4, 16), (4 * stride, 80, 4)).flatten()
        want[16 * rows :] = 0
        np.testing.assert_array_equal(run(MIDDLE, stride, rows), want)


@KINDS
def test_a_run_time_stride_along_a_line_is_refused_unless_the_line_is_one_element(ptolab, kind):
    path = strided_copy(ptolab, [8, 16], [100, "a"], "8x16xf32")
    assert (
        "but have a, which is known only at run time"
        in ptolab("compile", path, "--emit", kind, status=2).stderr
    )
    run = on_narrow_library(ptolab, strided_copy(ptolab, [8, 1], [100, "a"], "8x8xf32, valid=8x1"), kind)
    np.testing.assert_array_equal(run(MIDDLE, 5)[:8], MIDDLE[:800:100])


def test_a_stride_must_be_1_on_both_sides_of_a_branch(ptolab):
    path = ROOT / "tests/cli/kernels/handles.pto"
    assert "TLOAD" in cpp(ptolab, path)
    other = edited(
        ptolab,
        path,
        "%y, shape = [%c24, %c64], strides = [%c64, %c1]",
        "%y, shape = [%c24, %c64], strides = [%c64, %c3]",
    )
    assert "need a stride of 1" in ptolab("compile", other, "--emit=cpp", status=2).stderr


def widest_load(code):
    """The largest constant stride with which one call moves several lines into L1."""
    types = dict(re.findall(r"using (Window\w*) = .*Shape<1, 1, 1, (.*)>, pto::Layout", code))
    windows = {name: types[kind] for kind, name in re.findall(r"(Window\w*) (\w+)\(", code)}
    mats = re.findall(r"Mat_\w+ (\w+)[(;]", code)
    sides = [
        re.findall(r"-?\d+", windows[name])
        for tile, name in re.findall(r"TLOAD\((\w+), (\w+)\)", code)
        if tile in mats
    ]
    return max(int(side[5 + d]) for side in sides for d in (0, 1) if side[d] != "1")


WIDE = 65536 + 256


@pytest.mark.parametrize(
    ("a", "b", "attributes", "dtype"),
    [
        ((5, WIDE), (WIDE, 3), {}, np.float16),
        ((19, 21), (21, WIDE + 1), {}, np.float16),
        ((2, WIDE), (18, WIDE), {"transB": 1}, np.float32),
        ((24, WIDE), (24, 16), {"transA": 1}, np.float32),
    ],
)
def test_a_product_with_distant_rows_loads_them_one_at_a_time(ptolab, rng, a, b, attributes, dtype):
    x, w = (rng.integers(-1, 2, shape).astype(dtype) for shape in (a, b))
    g = Graph()
    y = g.Gemm(g.input(x), g.input(w), **attributes)
    path = g.save(ptolab.folder, y)
    [got] = results(ptolab.folder, path, g.arrays, [y])
    x, w = x.T if "transA" in attributes else x, w.T if "transB" in attributes else w
    np.testing.assert_array_equal(got, x.astype(np.float32) @ w.astype(np.float32))
    code = cpp(ptolab, path)
    assert widest_load(code) <= 65535
    assert not re.search(r"for \(int64_t (row|column)(_\d+)? =", code), (
        "the emitter had nothing left to split"
    )


def test_a_product_of_symbolic_sizes_branches_on_the_stride(ptolab, rng):
    counts = []
    for n in (65535, 65536):
        x, w = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(4, 32), (32, n)])
        g = Graph()
        y = g.MatMul(g.input(x), g.input(w, [32, "n"]))
        path = g.save(ptolab.folder, y)
        np.testing.assert_array_equal(
            results(ptolab.folder, path, g.arrays, [y])[0], x.astype(np.float32) @ w
        )
        # The same tiles at both sizes, so that only the loads differ.
        report = ptolab.json("run", path, "--arg=in1=in1.npy", "--seed=1", "--set=tile_n=256")
        counts.append(report["instructions"])
    assert counts[1] > 4 * counts[0]


def test_rows_wait_for_no_barrier_and_a5_needs_no_rows(ptolab):
    g = Graph()
    y = g.MatMul(*(g.input(np.zeros(shape, np.float16)) for shape in [(16, 32), (32, WIDE)]))
    path = g.save(ptolab.folder, y)
    loops = re.findall(r"scf\.for %line.*?\n *}\n", ptolab("compile", path).stdout, re.DOTALL)
    assert loops and not any("barrier" in loop for loop in loops)
    assert widest_load(cpp(ptolab, path, "--chip=950pr")) == WIDE


def test_the_library_gemm_is_not_offered_for_distant_rows(ptolab):
    def is_offered(k):
        signature = f"(float16[128, {k}] a, float16[256, {k}] b) => (float16[128, 256] y)"
        text = f'<ir_version: 10, opset_import: ["" : 23]> g {signature} {{ y = Gemm<transB = 1>(a, b) }}'
        return "library" in ptolab("knobs", ptolab.write("g.onnxtxt", text)).stdout

    assert is_offered(65280) and not is_offered(65536)


def wide_gemm(ptolab):
    """gemm.pto with a constant in place of its run-time strides."""
    text = ptolab.example("gemm").read_text()
    text = text.replace("%c0 = ", "%far = arith.constant 70000 : index %c0 = ", 1)
    text, count = re.subn(
        r"strides = \[(%k, %c1|%c1, %k)\]", lambda found: found[0].replace("%k", "%far"), text
    )
    assert count == 2
    return ptolab.write("wide.pto", text)


@KINDS
def test_a_users_loads_into_l1_are_split_where_their_stride_is_too_long(ptolab, kind):
    code = cpp(ptolab, ptolab.example("gemm"), kind=kind)
    assert code.count("k >= 1 && k <= 65535") == code.count("TLOAD") / 2 == 2
    assert "trap();\n" in code, "an accumulator cannot be stored by rows"
    code = cpp(ptolab, wide_gemm(ptolab), kind=kind)
    assert widest_load(code) == 1
    assert "+ row * 70000" in code and "+ column * 70000" in code
    assert widest_load(cpp(ptolab, "wide.pto", "--chip=950pr", kind=kind)) == 70000


def products(ptolab, fills, arch="a2a3", dtype=np.float32):
    """Each of `fills` says whether it transposes, and whether its multiply goes through another handle."""
    k = Kernel(ptolab, arch)
    k.tile("l", (32, 32), dtype, "left", ", valid=32x24, compact=1")
    k.op("tmov", k.tile("r", (32, 16), dtype, "right"), k.load(np.zeros((32, 16), dtype), "mat"))
    k.tile("d", (32, 16), np.float32, "acc")
    for index, (transposes, through_alias) in enumerate(fills):
        panel = k.load(np.zeros((32, 32), dtype), "mat")
        if transposes:
            turned = k.types[panel].replace("=col_major, slayout=row_major", "=row_major, slayout=col_major")
            panel = k.alias(f"turned{index}", panel, turned)
        k.op("tmov", "l", panel)
        k.op("tmatmul", "d", k.alias(f"same{index}", "l", k.types["l"]) if through_alias else "l", "r")
    return k.write("d", (32, 16), np.float32)


def k_alignments(code):
    """The flag of the left operand at each copy and each multiply."""
    flags, seen = {}, []
    for tile, flag, user in re.findall(
        r"(\w+)\.SetKAligned\((\w+)\)|(?:TMOV\(|TMATMUL\(d, )(l\b|same\d)", code
    ):
        if tile:
            flags[tile] = flag == "true"
        else:
            seen.append(flags.get(user, False))
    return seen


@KINDS
def test_the_multiply_is_told_when_its_left_tile_was_transposed(ptolab, kind):
    fills = [(True, False), (False, False), (True, True), (False, True)]
    want = [transposes for transposes, _ in fills for _ in range(2)]
    assert k_alignments(cpp(ptolab, products(ptolab, fills), kind=kind)) == want
    for options in ({"arch": "a5"}, {"dtype": np.float16}):
        assert "SetKAligned" not in cpp(ptolab, products(ptolab, fills, **options), kind=kind)


@KINDS
def test_a_graphs_transposed_f32_operand_is_marked(ptolab, kind):
    g = Graph()
    y = g.Gemm(*(g.input(np.zeros((40, n), np.float32)) for n in (48, 16)), transA=1)
    code = cpp(ptolab, g.save(ptolab.folder, y), kind=kind)
    assert re.search(r"(\w+)\.SetKAligned\(true\);\s+TMATMUL\(\w+, \1,", code)


F16, F32, I16, I32 = np.float16, np.float32, np.int16, np.int32


def one_op(ptolab, op, operands, result, scratch=None, arch="a2a3", inner="", outer=""):
    """Operands, result and scratch are (rows, columns, type)."""
    k = Kernel(ptolab, arch)
    names = [k.load(np.zeros(shape, dtype)) for *shape, dtype in operands]
    if scratch:
        names.append(k.tile("scratch", scratch[:2], scratch[2]))
    k.op(op, k.tile("d", result[:2], result[2]), *names, inner=inner, outer=outer)
    return k.write("d", result[:2], result[2])


@pytest.mark.parametrize(
    ("op", "operands", "result", "enough", "short"),
    [
        ("ttrans", [(16, 24, F32)], (24, 16, F32), (1, 384, F32), (1, 376, F32)),
        ("ttrans", [(32, 32, np.int8)], (32, 32, np.int8), (32, 32, np.int8), (31, 32, np.int8)),
        ("trowmax", [(8, 136, F32)], (8, 1, F32), (8, 64, F32), (16, 56, F32)),
        ("trowsum", [(8, 256, F32)], (8, 1, F32), (8, 128, F32), (8, 120, F32)),
        ("trowsum", [(16, 512, F32)], (16, 1, F32), (1, 1024, F32), (1, 1016, F32)),
        ("tgather", [(4, 32, F16), (4, 32, I32)], (4, 32, F16), (4, 32, I32), (3, 32, I32)),
        ("tcvt", [(4, 32, F32)], (4, 32, I16), (4, 32, I32), (3, 32, I32)),
        ("tcvt", [(4, 64, F16)], (4, 64, np.int8), (1, 64, I32), (1, 56, I32)),
    ],
)
def test_a_scratch_tile_must_hold_what_the_library_writes(ptolab, op, operands, result, enough, short):
    for command in (["check"], ["compile", "--emit=cpp"]):
        ptolab(*command, one_op(ptolab, op, operands, result, enough))
        ptolab(*command, one_op(ptolab, op, operands, result, short, "a5"))
    path = one_op(ptolab, op, operands, result, short)
    [finding] = ptolab.json("check", path, status=1)["findings"]
    assert finding["kind"] == "illegal" and "bytes of scratch" in finding["message"]
    assert finding["message"] in ptolab("compile", path, "--emit=cpp", status=2).stderr


def test_a_transpose_by_single_elements_needs_no_scratch(ptolab):
    ptolab("check", one_op(ptolab, "ttrans", [(8, 64, F32)], (64, 8, F32), (1, 8, F32)))


def scratch_bytes(code, call):
    tiles = {
        name: (rows, cols, bits)
        for rows, cols, bits, name in re.findall(r"Vec_(\d+)x(\d+)_\D+(\d+)\w* (\w+)[(;]", code)
    }
    return int(np.prod([int(side) for side in tiles[re.search(rf"{call}\(\w+, \w+, (\w+)", code)[1]]])) // 8


def test_the_scratch_of_our_own_transposes_holds_whole_boxes(ptolab, rng):
    k = Kernel(ptolab)
    source = k.load(np.zeros((32, 17), F16), capacity=(32, 32))
    k.op("ttrans", k.tile("d", (17, 32), F16), source)
    assert scratch_bytes(cpp(ptolab, k.write("d", (17, 32), F16)), "TTRANS") >= 32 * 32 * 2
    for dtype, cols in [(F16, 17), (F32, 9), (np.int8, 33)]:
        x = rng.integers(-99, 99, (3000, cols)).astype(dtype)
        g = Graph()
        y = g.Transpose(g.input(x))
        path = g.save(ptolab.folder, y)
        np.testing.assert_array_equal(results(ptolab.folder, path, g.arrays, [y])[0], x.T)
        assert "TTRANS" in cpp(ptolab, path)


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
@pytest.mark.parametrize(
    ("source", "result", "mode"),
    [
        (F32, F16, "OFF"),
        (F32, BF16, "OFF"),
        (I32, I16, "OFF"),
        (F32, I32, "ON"),
        (F16, F32, None),
    ],
)
def test_a_conversion_states_what_happens_on_overflow(ptolab, arch, source, result, mode):
    code = cpp(ptolab, one_op(ptolab, "tcvt", [(4, 32, source)], (4, 32, result), arch=arch))
    assert f"RoundMode::CAST_RINT{f', SaturationMode::{mode}' if mode else ''});" in code


def test_no_rounding_mode_cuts_a_float_off_as_the_library_does(ptolab):
    x = np.arange(-16, 16, dtype=F32)[None] / 4
    got = apply(ptolab, "tcvt", x.astype(I32), x, inner="{rmode = #pto<round_mode NONE>}")
    np.testing.assert_array_equal(got, np.trunc(x))
    assert "CAST_TRUNC" in cpp(ptolab, "k.pto")


def test_a_saturating_conversion_between_floats_stays_finite(ptolab):
    x = np.resize(F32([1e6, -1e6, np.inf, 3, 65519]), (1, 16))
    with np.errstate(over="ignore"):
        for mode, want in [("ON", x.clip(-65504, 65504).astype(F16)), ("OFF", x.astype(F16))]:
            got = apply(
                ptolab, "tcvt", want, x, inner=f"{{satmode = #pto<saturation_mode {mode}>}}", arch="a5"
            )
            np.testing.assert_array_equal(got, want)


def test_a_conversion_that_wraps_gets_the_scratch_that_takes_it_through_i32(ptolab, rng):
    assert scratch_bytes(cpp(ptolab, one_op(ptolab, "tcvt", [(4, 64, F16)], (4, 64, np.int8))), "TCVT") >= 256
    x = rng.uniform(-1e5, 1e5, (700, 3001)).astype(F32)
    g = Graph()
    y = g.Cast(g.input(x), to=5)
    path = g.save(ptolab.folder, y)
    np.testing.assert_array_equal(results(ptolab.folder, path, g.arrays, [y])[0], x.astype(I32).astype(I16))
    assert scratch_bytes(cpp(ptolab, path), "TCVT") > 256


@pytest.mark.parametrize(
    ("op", "operands", "result", "attribute", "message"),
    [
        ("tcvt", [(4, 32, np.int8)], (4, 32, F32), "", "no conversion from i8 to f32"),
        ("tcvt", [(4, 32, F32)], (4, 32, I32), "{rmode = #pto<round_mode ODD>}", "ignores the rmode ODD"),
        ("tcmp", [(4, 64, I32)] * 2, (4, 32, np.uint8), "{cmpMode = #pto<cmp lt>}", "its cmpMode is lt"),
    ],
)
def test_what_the_library_would_do_otherwise_is_refused(ptolab, op, operands, result, attribute, message):
    path = one_op(ptolab, op, operands, result, inner=attribute)
    assert message in ptolab("compile", path, "--emit=cpp", status=2).stderr


def test_an_offset_beyond_16_bits_is_refused(ptolab):
    for column, status in [(65504, 0), (65536, 2)]:
        k = Kernel(ptolab)
        source = k.load(np.zeros((1, 70016), F16))
        k.op("textract", k.tile("d", (1, 32), F16), source, k.constant(0), k.constant(column))
        done = ptolab("compile", k.write("d", (1, 32), F16), "--emit=cpp", status=status)
    assert "the column must be from 0 to 65535, but is 65536" in done.stderr


def test_only_a_copy_out_of_an_accumulator_has_a_relu(ptolab):
    relu = "{reluPreMode = #pto<relu_pre_mode normal_relu>}"
    path = one_op(ptolab, "tmov", [(4, 32, F32)], (4, 32, F32), outer=relu)
    assert "in acc, but it is in vec" in ptolab("compile", path, status=2).stderr


@needs_headers
@pytest.mark.parametrize("options", [[], ["--vendor-auto"]])
def test_split_loads_agree_with_the_interpreter_in_the_cpu_mode(ptolab, options):
    sizes = ["--arg=m=128", "--arg=n=256", "--arg=k=256"]
    assert verdict(ptolab.folder / wide_gemm(ptolab), sizes + options)[0] in ("identical", "close")
    g = Graph()
    y = g.MatMul(*(g.input(np.zeros(shape, F16)) for shape in [(3, 21), (21, WIDE)]))
    assert verdict(g.save(ptolab.folder, y), options)[0] in ("identical", "close")
