"""The rules of conversions, quantising ops and products, each beside its legal twin."""

import numpy as np
import pytest
from op_kernel import Kernel, breaches

F16, F32 = np.float16, np.float32
LAYOUTS = {
    "left": ", slayout=row_major",
    "right": ", slayout=col_major",
    "acc": ", blayout=col_major, slayout=row_major, fractal=1024",
}
COLUMN = ", blayout=col_major"
SYM = "{quant_type = #pto<quant_type INT8_SYM>}"


def one_op(ptolab, arch, op, ins, outs, attributes="", addresses=()):
    """The breaches of an op on tiles such as `left 16x16xf16, compact=1`. A bare shape is in vec."""
    lines, lists = [], []
    for tiles in (ins, outs):
        names, types = [], []
        for tile in tiles:
            space, rest = tile.split(" ", 1) if tile[0].isalpha() else ("vec", tile)
            names.append(f"%t{len(lines)}")
            types.append(
                f"!pto.tile_buf<{space}, {rest}{'' if 'layout' in rest else LAYOUTS.get(space, '')}>"
            )
            place, line = len(lines), f"{names[-1]} = pto.alloc_tile"
            if addresses:
                line = f"%c{place} = arith.constant {addresses[place]} : i64\n{line} addr = %c{place}"
            lines.append(f"{line} : {types[-1]}")
        lists.append(f"{', '.join(names)} : {', '.join(types)}")
    lines.append(f"pto.{op} ins({lists[0]}) outs({lists[1]}) {attributes}")
    text = f'module attributes {{pto.target_arch = "{arch}"}} {{ func.func @k() {{\n' + "\n".join(lines)
    return " ".join(breaches(ptolab, ptolab.write("k.pto", text + "\nreturn } }")))


def product(a, b="", k=64, bias=()):
    return [f"left 16x{k}x{a}", f"right {k}x16x{b or a}", *bias], ["acc 16x16xf32"]


def mx_product(element="f8E5M2", k=64, groups=2, scale="!pto.f8E8M0", order="col_major"):
    (a, b), d = product(element, k=k)
    left = f"scaling 16x{groups}x{scale}, blayout=row_major, slayout=row_major, fractal=32"
    return [a, left, b, f"scaling {groups}x16x{scale}, blayout={order}, slayout={order}, fractal=32"], d


def mx_quantising(d="8x256xi8", scaling="1x128xf32, valid=1x64"):
    return ["8x256xf32"], [d, "1x64xui8", "1x64xf32", scaling], "{quant_type = #pto<quant_type MXFP8>}"


@pytest.mark.parametrize(
    ("op", "legal", "illegal", "message"),
    [
        (
            "tcvt",
            ("a2a3", ["8x32xi8"], ["8x32xf16"]),
            ("a2a3", ["8x32xi8"], ["8x32xf32"]),
            "i8 to f32, only to f16",
        ),
        ("tcvt", ("a2a3", ["8x32xi32"], ["8x32xf16"]), ("a5", ["8x32xi32"], ["8x32xf16"]), "from i32 to f16"),
        (
            "tcvt",
            ("a5", ["8x32xbf16"], ["8x32xf16"]),
            ("a2a3", ["8x32xbf16"], ["8x32xf16"]),
            "from bf16 to f16",
        ),
        (
            "tcvt",
            ("a5", ["8x32xf32"], ["8x32xf8E5M2"]),
            ("a5", ["8x32xf16"], ["8x32xf8E5M2"]),
            "from f16 to f8E5M2",
        ),
        (
            "tmov",
            ("a5", ["8x32xf8E4M3"], ["8x32xf8E4M3"]),
            ("a2a3", ["8x32xf8E4M3"], ["8x32xf8E4M3"]),
            "f8E4M3FN",
        ),
        (
            "tcvt",
            ("a5", ["8x64xbf16"], ["8x32x!pto.f4E1M2x2"]),
            ("a5", ["8x32xbf16"], ["8x32x!pto.f4E1M2x2"]),
            "64 valid number",
        ),
        (
            "tcvt",
            ("a5", [f"16x1xf32{COLUMN}"], [f"16x1xf16{COLUMN}"]),
            ("a2a3", [f"16x1xf32{COLUMN}"], [f"16x1xf16{COLUMN}"]),
            "blayout=row_major",
        ),
        (
            "tquant",
            ("a2a3", ["8x32xf32", f"8x1xf32{COLUMN}"], ["8x32xi8"], SYM),
            ("a2a3", ["8x32xf32", "8x8xf32"], ["8x32xi8"], SYM),
            "col_major",
        ),
        (
            "tquant",
            ("a5", ["8x32xf32", "1x8xf32"], ["8x32xi8"], SYM),
            ("a5", ["8x32xf32", "1x8xf32"], ["8x32xui8"], SYM),
            "of i8, but it is of ui8",
        ),
        (
            "tdequant",
            ("a2a3", ["8x32xi16", "8x8xf32", "8x8xf32"], ["8x32xf32"]),
            ("a2a3", ["8x32xi32", "8x8xf32", "8x8xf32"], ["8x32xf32"]),
            "i8 or i16",
        ),
        ("tquant.mx", ("a5", *mx_quantising()), ("a2a3", *mx_quantising()), "does not exist"),
        (
            "tquant.mx",
            ("a5", *mx_quantising()),
            ("a5", *mx_quantising(scaling="1x64xf32")),
            "overwrites 512 bytes",
        ),
        (
            "tquant.mx",
            ("a5", *mx_quantising()),
            ("a5", *mx_quantising(d="8x288xi8, valid=8x256")),
            "room for 256 columns",
        ),
        (
            "tmatmul",
            ("a5", *product("!pto.hif8")),
            ("a5", *product("!pto.hif8", "f8E5M2")),
            "of !pto.hif8 like",
        ),
        ("tmatmul", ("a5", *product("f8E5M2")), ("a5", *product("!pto.f4E2M1x2")), ".mx form"),
        (
            "tmatmul",
            ("a5", *product("f8E5M2", k=4064)),
            ("a5", *product("f8E5M2", k=4096)),
            "k of at most 4095, but it is 4096",
        ),
        (
            "tmatmul.bias",
            ("a2a3", *product("f16", bias=["bias 1x16xf32"])),
            ("a2a3", *product("f16", bias=["bias 2x16xf32"])),
            "1 row, but it has 2",
        ),
        ("tmatmul.mx", ("a5", *mx_product()), ("a5", *mx_product("f16")), "but it is of f16"),
        ("tmatmul.mx", ("a5", *mx_product()), ("a5", *mx_product(k=32)), "multiple of 64"),
        ("tmatmul.mx", ("a5", *mx_product(k=128, groups=4)), ("a5", *mx_product(k=128)), "4 valid scale(s)"),
        ("tmatmul.mx", ("a5", *mx_product()), ("a5", *mx_product(scale="f16")), "of !pto.f8E8M0"),
        (
            "tmatmul.mx",
            ("a5", *mx_product(), "", [1024, 64, 0, 0, 0]),
            ("a5", *mx_product(), "", [1024, 0, 0, 0, 0]),
            "which is 64, but %t1 is at 0",
        ),
    ],
)
def test_a_rule_tells_an_op_from_its_legal_twin(ptolab, op, legal, illegal, message):
    assert one_op(ptolab, legal[0], op, *legal[1:]) == ""
    assert message in one_op(ptolab, illegal[0], op, *illegal[1:])


def test_a5_too_accumulates_only_in_place(ptolab):
    ins, outs = product("f16")
    assert one_op(ptolab, "a5", "tmatmul.acc", outs + ins, outs, "", [0, 0, 0, 0]) == ""
    assert "adds to what %t3 holds" in one_op(
        ptolab, "a5", "tmatmul.acc", outs + ins, outs, "", [1024, 0, 0, 0]
    )


def multiplying(ptolab, arch, sizes, left=None, right=None, packed=""):
    """A kernel with the tiles `a` and `b`, of the given capacities. `packed` names those with compact=1."""
    m, depth, n = sizes
    k = Kernel(ptolab, arch)
    for name, space, valid, room in [("a", "left", (m, depth), left), ("b", "right", (depth, n), right)]:
        extra = f", valid={valid[0]}x{valid[1]}" + ", compact=1" * (name in packed)
        k.op("tmov", k.tile(name, room or valid, F16, space, extra), k.load(np.ones(valid, F16), "mat", room))
    return k


@pytest.mark.parametrize(
    ("arch", "sizes", "left", "right", "rows", "packed", "message"),
    [
        ("a2a3", (16, 32, 32), None, None, 64, "", "L0C with a pitch of 64 rows, but pto.tmatmul"),
        ("a5", (16, 32, 32), None, None, 64, "", "L0C with a pitch of 64 rows"),
        ("a2a3", (16, 32, 32), None, None, 64, "d", None),
        ("a2a3", (16, 32, 16), None, None, 64, "", None),
        ("a2a3", (8, 32, 32), (16, 32), None, 16, "", None),
        ("a2a3", (16, 32, 16), None, (32, 64), 16, "", "L0B with a pitch of 16 columns, but pto.tmov"),
        ("a2a3", (16, 32, 16), None, (32, 64), 16, "b", None),
        ("a2a3", (16, 16, 16), None, (16, 64), 16, "", None),
        ("a2a3", (32, 32, 16), (32, 64), (64, 16), 32, "", "L0A with a pitch of 32 columns"),
        ("a2a3", (32, 32, 16), (32, 64), (64, 16), 32, "a", None),
        ("a2a3", (16, 32, 16), (16, 64), (64, 16), 16, "", None),
        ("a5", (32, 32, 16), (32, 64), (64, 16), 32, "", None),
        ("a5", (16, 32, 16), (64, 32), None, 16, "", "L0A with a pitch of 16 rows"),
        ("a5", (16, 32, 16), (64, 32), None, 16, "a", None),
        ("a2a3", (16, 32, 16), (64, 32), None, 16, "", None),
    ],
)
def test_a_reader_must_use_the_pitch_of_the_writer(ptolab, arch, sizes, left, right, rows, packed, message):
    m, _, n = sizes
    k = multiplying(ptolab, arch, sizes, left, right, packed)
    k.op(
        "tmatmul",
        k.tile("d", (rows, n), F32, "acc", f", valid={m}x{n}" + ", compact=1" * ("d" in packed)),
        "a",
        "b",
    )
    found = k.breaches("d", (m, n), F32)
    assert found == [] if message is None else message in found[0]


@pytest.mark.parametrize(("rows", "is_legal"), [(20, True), (16, False)])
def test_a_packed_accumulator_is_read_by_the_valid_rows_that_it_has_then(ptolab, rows, is_legal):
    k = multiplying(ptolab, "a2a3", (32, 32, 32))
    k.types["d"] = f"!pto.tile_buf<acc, 64x32xf32, valid=?x?{LAYOUTS['acc']}, compact=1>"
    full, fewer = k.constant(32), k.constant(rows)
    k.lines.append(f"%d = pto.alloc_tile valid_row = %{full} valid_col = %{full} : {k.types['d']}")
    k.op("tmatmul", "d", "a", "b")
    k.lines.append(f"pto.set_validshape %d, %{fewer}, %{full} : {k.types['d']}")
    assert (k.breaches("d", (rows, 32), F32) == []) == is_legal


@pytest.mark.parametrize(
    ("whole", "at", "n", "is_legal"),
    [((16, 64), (0, 32), 32, True), ((32, 32), (16, 0), 32, False), ((32, 16), (16, 0), 16, True)],
)
def test_a_multiply_fills_only_a_window_of_whole_columns(ptolab, whole, at, n, is_legal):
    k = multiplying(ptolab, "a2a3", (16, 16, n))
    k.tile("d", whole, F32, "acc")
    for name, (row, col) in [("first", (0, 0)), ("second", at)]:
        k.types[name] = f"!pto.tile_buf<acc, 16x{n}xf32{LAYOUTS['acc']}>"
        offsets = f"%{k.constant(row)}, %{k.constant(col)}"
        k.lines.append(
            f"%{name} = pto.subview %d[{offsets}] sizes [16, {n}] : {k.types['d']} -> {k.types[name]}"
        )
        k.op("tmatmul", name, "a", "b")
    assert (k.breaches("d", whole, F32) == []) == is_legal


@pytest.mark.parametrize(("op", "is_legal"), [("tmatmul", True), ("tgemv", False)])
def test_a_gemv_does_not_read_boxes(ptolab, op, is_legal):
    k = multiplying(ptolab, "a2a3", (1, 64, 16), (16, 64))
    k.op(op, k.tile("d", (16, 16), F32, "acc", ", valid=1x16"), "a", "b")
    assert (k.breaches("d", (1, 16), F32) == []) == is_legal


@pytest.mark.parametrize(("shape", "is_legal"), [("4x8", True), ("16x2", False)])
def test_a_reshaped_tile_needs_rows_of_whole_blocks(ptolab, shape, is_legal):
    k = Kernel(ptolab, "a5")
    maxima = k.load(np.ones((1, 32), F32))
    k.alias("by_row", maxima, f"!pto.tile_buf<vec, {shape}xf32>")
    k.op("tabs", "by_row", "by_row")
    assert (k.breaches(maxima, (1, 32), F32) == []) == is_legal
