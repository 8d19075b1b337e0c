"""The rules on signatures, tile types and handles, each with its legal twin."""

import pytest
from op_kernel import breaches


def tile(text):
    return f"!pto.tile_buf<{text}>"


T = tile("vec, 16x16xf32")
NZ = tile("mat, 32x32xf16, blayout=col_major, slayout=row_major")
MULTI = "!pto.multi_tile_buf<vec, 16x16xf32, count=@>"
TWO = MULTI.replace("@", "2")
ALLOC = f"%t = pto.alloc_tile : {T} "
ZERO = "%c0 = arith.constant 0 : index "
AT = "%at = arith.constant @ : i64 "
N = "%n = arith.constant @ : index "
OPEN = tile("vec, 16x16xf32, valid=@")

# The body, what @ is in the legal and in the illegal one, and a part of the message.
RULES = [
    (f"{AT}%t = pto.alloc_tile addr = %at : {T}", 64, 48, "its address is 48"),
    (f"{AT}%t = pto.alloc_multi_tile addr = %at : {TWO}", 64, 4, "its address is 4"),
    (f"{AT}%t = pto.declare_tile -> {T} %u = pto.tassign %t, %at : {T} -> {T}", 32, 33, "its address is 33"),
    (f"%t = pto.alloc_tile : {tile('bias, 1x@xf32')}", 64, 65536, "of the bias table, but it takes 262144"),
    (f"%t = pto.alloc_tile : {tile('vec, 8x@xf32')}", 8, 4, "32 bytes, but that of %t has 16"),
    (f"%t = pto.alloc_multi_tile : {MULTI}", 2, 1, "a count from 2 to 16"),
    (
        f"{N}%m = pto.alloc_multi_tile : {TWO} %t = pto.multi_tile_get %m[%n] : {TWO} -> {T}",
        1,
        2,
        "a slot from 0 to 1, but has 2",
    ),
    (f"{ALLOC}%u = pto.treshape %t : {T} -> {tile('vec, @x32xf32')}", 8, 4, "1024 bytes like its source"),
    (
        f"{ALLOC}%u = pto.treshape %t : {T} -> {tile('vec, 16x16xf32, slayout=@')}",
        "none_box",
        "row_major",
        "without boxes",
    ),
    (f"{ALLOC}%u = pto.bitcast %t : {T} -> {tile('vec, @xi32')}", "16x16", "8x32", "only the element type"),
    (
        f"{ZERO}{ALLOC}%u = pto.subview %t[%c0, %c0] sizes [8, 16] : {T}"
        f" -> {tile('vec, 8x16xf32, valid=@x16')}",
        5,
        "?",
        "a value for each ?",
    ),
    (
        f"{ZERO}{N}%t = pto.alloc_tile : {NZ} %u = pto.subview %t[%c0, %n] sizes [32, 16] : {NZ}",
        16,
        8,
        "multiples of a box of 16 x 16",
    ),
    (
        f"{ZERO}%t = pto.alloc_tile : {OPEN} pto.set_validshape %t, %c0, %c0 : {OPEN}",
        "?x?",
        "8x16",
        "that of %t is fixed",
    ),
]


def verdicts(ptolab, text, legal, illegal, *options):
    paths = [
        ptolab.write(f"k{i}.pto", text.replace("@k", "\0").replace("@", str(value)).replace("\0", "@k"))
        for i, value in enumerate((legal, illegal))
    ]
    assert breaches(ptolab, paths[0], *options) == []
    return paths[1], breaches(ptolab, paths[1], *options)


@pytest.mark.parametrize(("body", "legal", "illegal", "message"), RULES)
def test_handles(ptolab, body, legal, illegal, message):
    path, found = verdicts(ptolab, f"func.func @k() {{ {body} return }}", legal, illegal)
    assert len(found) == 1 and message in found[0]
    assert message in ptolab("compile", path, "--emit", "cpp", status=2).stderr
    ptolab("compile", path)


def test_an_address_that_is_disregarded_breaks_no_rule(ptolab):
    text = f"func.func @k() {{ {AT.replace('@', '4')}%t = pto.alloc_tile addr = %at : {T} return }}"
    assert breaches(ptolab, ptolab.write("k.pto", text), "--auto") == []


def test_one_end_of_a_fifo_compiles_but_cannot_run(ptolab):
    text = f"""func.func @k(%slots: memref<256xf32, #pto.address_space<gm>>, %ring: i32)
      attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
      %pipe = pto.initialize_l2g2l_pipe {{dir_mask = 1, slot_size = 1024, slot_num = 8}}
        (%slots : memref<256xf32, #pto.address_space<gm>>, %ring : i32) -> !pto.pipe
      %t = pto.declare_tile -> {T} pto.tpop(%t, %pipe : {T}, !pto.pipe) {{split = 0}} return }}"""
    path = ptolab.write("k.pto", text)
    assert "%slots: !pto.ptr<f32>" in ptolab("compile", path).stdout
    assert "needs another end of FIFO 0" in breaches(ptolab, path)[0]


def test_an_entry_returns_nothing(ptolab):
    text = "func.func @k(%n: i32) -> i32 attributes {@} { return %n : i32 }"
    assert "must return nothing" in verdicts(ptolab, text, "", "pto.entry")[1][0]


def test_a_tile_argument_has_whole_blocks(ptolab):
    column = tile("vec, 8x@xf32")
    text = f"func.func @k(%t: {column}) {{ pto.tprint ins(%t : {column}) return }}"
    assert "but that of %t has 4" in verdicts(ptolab, text, 8, 1)[1][0]


def test_a_subview_is_judged_by_the_offset_that_it_runs_with(ptolab):
    row, part = tile("vec, 1x64xf16"), tile("vec, 1x32xf16")
    text = f"""func.func @k(%t: {row}, %d: {part}, %at: index) {{ {ZERO}
      %some = pto.subview %t[%c0, %at] sizes [1, 32] : {row} -> {part}
      pto.tabs ins(%some : {part}) outs(%d : {part}) return }}"""
    path = ptolab.write("k.pto", text)
    assert breaches(ptolab, path) == breaches(ptolab, path, "--arg", "at=16") == []
    assert "to start at a multiple of 32 bytes" in breaches(ptolab, path, "--arg", "at=8")[0]
