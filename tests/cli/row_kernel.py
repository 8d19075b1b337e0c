"""A shorthand for kernels that move rows of 64 floats between x, w, y and z, each of n elements."""

import re

TEMPLATE = """!tile = !pto.tile_buf<vec, 1x64xf32>
!view = !pto.tensor_view<?xf32>
!part = !pto.partition_tensor_view<64xf32>
func.func @rows(%x: !pto.ptr<f32>, %w: !pto.ptr<f32>, %y: !pto.ptr<f32>, %z: !pto.ptr<f32>,
                %ids: !pto.ptr<i32>, %n: index, %m: index, %scale: f32) {{
{constants}
%block_i64 = pto.get_block_idx
%block = arith.index_cast %block_i64 : i64 to index
%a = pto.alloc_tile : !tile
%b = pto.alloc_tile : !tile
{views}
{body}
return
}}
"""


def expand(number, line):
    """`load a x at`, `store a y at`, `at = muli block 64`, `ok = sgt n 5`, `at = ids i`,
    `for i 0 n 64 {`, `if ok {`."""
    words = [f"%c{word}" if word.isdigit() else f"%{word}" for word in line.split()]
    match line.split():
        case ["load" | "store" as op, _, vector, _]:
            part = f"%p{number} = pto.partition_view %{vector}s, offsets = [{words[3]}], sizes = [%c64]"
            window, tile = f"%p{number} : !part", f"{words[1]} : !tile"
            source, target = (window, tile) if op == "load" else (tile, window)
            return f"{part} : !view -> !part\npto.t{op} ins({source}) outs({target})"
        case [_, "=", "ids", _]:
            loaded = f"%id{number} = pto.load_scalar %ids[{words[3]}] : !pto.ptr<i32> -> i32"
            return f"{loaded}\n{words[0]} = arith.index_cast %id{number} : i32 to index"
        case [_, "=", "sgt" | "slt" | "eq" as predicate, _, _]:
            return f"{words[0]} = arith.cmpi {predicate}, {words[3]}, {words[4]} : index"
        case [_, "=", op, _, _] if line[0] != "%":
            return f"{words[0]} = arith.{op} {words[3]}, {words[4]} : index"
        case ["for", _, _, _, _, "{"]:
            return f"scf.for {words[1]} = {words[2]} to {words[3]} step {words[4]} {{"
        case ["if", _, "{"]:
            return f"scf.if {words[1]} {{"
    return line


def row_kernel(ptolab, body, length="n", name="rows.pto"):
    """Statements stand on lines of their own, or between semicolons."""
    lines = [expand(number, line.strip()) for number, line in enumerate(re.split("[;\n]", body))]
    size = f"%c{length}" if str(length).isdigit() else f"%{length}"
    views = [f"%{v}s = pto.make_tensor_view %{v}, shape = [{size}], strides = [%c1] : !view" for v in "xwyz"]
    numbers = sorted(set(re.findall(r"%c(\d+)", " ".join(lines + views))))
    constants = [f"%c{number} = arith.constant {number} : index" for number in numbers]
    text = TEMPLATE.format(constants="\n".join(constants), views="\n".join(views), body="\n".join(lines))
    return ptolab.write(name, text)
