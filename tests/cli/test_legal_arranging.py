"""The rules of the ops that rearrange, gather and sort. Each case is a legal call and a breach."""

import re

import numpy as np
import pytest
from arranging import by_pattern, merge, modes
from op_kernel import NAMES, Kernel, breaches

DTYPES = {name: np.dtype(dtype) for dtype, name in NAMES.items()}
COLUMNS = ", blayout=col_major"
ROW, ELEM = modes("row"), modes("elem")


def operand(k, name, text):
    """A tile such as `8x8xf32, valid=4x8`, a window `gm 8x8xf32`, or a constant `64 : i32`."""
    if " : " in text:
        return k.constant(*text.split(" : "))
    space, rows, cols, element, extra = re.fullmatch(r"(?:(\w+) )?(\d+)x(\d+)x(\w+)(.*)", text).groups()
    shape = (int(rows), int(cols))
    if space == "gm":
        return k.window(name, shape, DTYPES[element])
    return k.tile(name, shape, DTYPES[element], space or "vec", extra)


def verdict(ptolab, arch, op, texts, outer):
    k = Kernel(ptolab, arch)
    *sources, result = (operand(k, f"t{i}", text) for i, text in enumerate(texts))
    if op == "merge":
        merge(k, result, sources[:-1], sources[-1])
    elif outer.startswith("P"):
        by_pattern(k, op, result, sources[0], *outer.split())
    else:
        k.op(op, result, *sources, outer=outer)
    last = "acc" if texts[-1].startswith("mat") else "vec"
    return breaches(ptolab, k.write(k.tile("last", (16, 16), np.float32, last), (16, 16), np.float32))


A3, A5 = "a2a3", "a5"
# The architecture, the op, its operands with the result last, its attributes, what changes, and the finding.
CASES = [
    (A3, "texpands", ["1 : i32", "8x8xi32"], "", {0: "1 : i64", 1: "8x8xi64"}, "TExpandS.hpp:144"),
    (A3, "tci", ["0 : i32", "1x8xi32"], "", {1: "2x8xi32"}, "with 1 row, but it has 2"),
    (A3, "tci", ["0 : i32", "1x192xf32", "1x8xi32"], "", {1: "1x192xi32"}, "TCI.hpp:60"),
    (A5, "tci", ["0 : i32", "1x32xi32"], "", {1: "1x32xi8"}, "of 2 to 4 bytes"),
    (A3, "trowexpand", ["8x1xf32", "8x8xf32"], "", {1: "8x8xf32" + COLUMNS}, "TRowExpand.hpp:92"),
    (A3, "trowexpand", ["8x1xf32", "8x8xf32"], "", {0: "8x1xf32, valid=4x1"}, "with 8 valid row(s)"),
    (A5, "trowexpand", ["8x8xf32, valid=8x1", "8x8xf32"], "", {0: "8x8xf32"}, "1 valid column, but it has 8"),
    (A5, "tcolexpand", ["8x8xf32", "8x8xf32"], "", {0: "8x8xf32" + COLUMNS}, "TColExpand.hpp:36"),
    (A3, "ttrans", ["16x16xf32"] * 3, "", {0: "16x16xf32" + COLUMNS}, "TTrans.hpp:1124"),
    (A3, "ttrans", ["16x16xf32"] * 3, "", {1: "1x16xf32"}, "1024 bytes"),
    (A5, "ttrans", ["256x256xi8", "256x256xi8"], "", {0: "288x256xi8", 1: "256x288xi8"}, "65536 elements"),
    (A3, "tconcat", ["8x8xf32", "8x8xf32", "8x16xf32"], "", {1: "8x16xf32"}, "writes 24 columns"),
    (
        A3,
        "tconcatidx",
        ["2x8xf32", "2x8xf32", "2x8xi32", "2x8xi32", "2x8xf32"],
        "",
        {3: "2x16xi16"},
        "hpp:193",
    ),
    (A3, "tfillpad", ["8x8xf32", "8x16xf32, pad=1"], "", {0: "16x8xf32"}, "at least 16 x 8"),
    (
        A3,
        "tfillpad",
        ["mat 16x16xf16, pad=1"] * 2,
        "",
        dict.fromkeys((0, 1), "mat 16x16xf16, pad=2"),
        "only with zeros",
    ),
    (A3, "ttri", ["0 : i32", "8x16xf16"], "", {1: "8x16xbf16"}, "TTri.hpp:93"),
    (A5, "trandom", [*["0 : i32"] * 6, "1x256xi32"], "", {"arch": A3}, "only A5 has it"),
    (A5, "tgather", ["1x32xf32", "1x32xi32", "1x32xf32"], "", {"arch": A3}, "needs a scratch tile"),
    (A5, "tgather", ["1x32xf16", "1x32xi16", "1x32xf16"], "", {"arch": A3}, "TGather.hpp:23"),
    (A5, "tgather", ["1x32xf32", "1x32xi32", "1x32xf32"], "", {1: "1x32xi16"}, "elements of 4 bytes"),
    (A5, "tgather", ["1x64xi8", "1x32xi8"], "P0101 row", {"arch": A3}, "TGather.hpp:144"),
    (A3, "tgather", ["1x32xf32", "1x16xf32"], "P0101 row", {0: "1x64xf32"}, "valid shape of 1 x 32"),
    (
        A3,
        "tgather",
        ["4x8xf32", "4x8xf32"],
        "P1111 col",
        {"outer": "P0101 col", 1: "2x8xf32"},
        "beyond both tiles",
    ),
    (A5, "tgatherb", ["1x64xf32", "1x8xui32", "1x32xf32"], "", {"arch": A3}, "writes 256 bytes of each row"),
    (A5, "tgatherb", ["1x64xf32", "1x8xui32", "1x64xf32"], "", {2: "1x128xf32"}, "with 16 valid column(s)"),
    (A3, "tscatter", ["1x16xf16", "1x16xi16", "1x16xf16"], "", {1: "1x16xi32"}, "TScatter.hpp:73"),
    (A3, "tscatter", ["2x8xf32", "2x16xf32"], "P0101 row", {1: "2x32xf32"}, "valid shape of 2 x 16"),
    (A5, "tscatter", ["2x32xi8", "4x32xi8"], "P0101 col", {"arch": A3}, "TScatter.hpp:133"),
    (A3, "tsort32", ["1x32xf32", "1x32xui32", "1x64xf32"], "", {1: "1x32xi32"}, "of ui32"),
    (A3, "tsort32", ["1x32xf16", "1x32xui32", "1x128xf16"], "", {2: "1x64xf16"}, "writes 128 columns"),
    (A5, "tsort32", ["1x40xf32", "1x40xui32", "1x64xf32", "1x128xf32"], "", {2: "1x40xf32"}, "256 bytes"),
    (A3, "tmrgsort", ["1x512xf32", "64 : i32", "1x512xf32"], "", {1: "32 : i32"}, "multiple of 64"),
    (A5, "tmrgsort", ["1x512xf32", "64 : i32", "1x512xf32"], "", {1: "256 : i32"}, "multiple of 1024"),
    (A3, "merge", ["1x64xf32", "1x64xf32", "1x128xf32", "1x64xf32"], "", {2: "1x64xf32"}, "with 128 columns"),
    (A3, "merge", ["1x64xf32", "1x64xf32", "1x128xf32", "1x64xf32"], "", {0: "2x64xf32"}, "with 1 row"),
    (A5, "thistogram", ["32x32xui16", "32x1xui8", "32x256xui32"], "", {"arch": A3}, "only A5 has it"),
    (
        A5,
        "thistogram",
        ["32x32xui16", "32x1xui8", "32x256xui32"],
        "",
        {2: "32x512xui32"},
        "256 elements apart",
    ),
    (A5, "mgather", ["gm 9x8xf32", "8x1xi32", "8x8xf32"], ROW, {"arch": A3}, "MGather.hpp:422"),
    (A3, "mgather", ["gm 9x16xf32", "1x8xi32", "8x8xf32"], ROW, {"arch": A5}, "MGather.hpp:515"),
    (A3, "mgather", ["gm 9x8xf32", "1x8xi32", "8x8xf32"], ROW, {1: "8x8xi32"}, "valid shape of 1 x 8"),
    (A3, "mgather", ["gm 9x8xf32", "2x16xi32", "2x16xf32"], ELEM, {1: "2x16xi16"}, "of i32 or ui32"),
    (
        A5,
        "mscatter",
        ["8x8xf32", "1x8xi32", "gm 9x8xf32"],
        modes("row", scatterAtomicOp="max"),
        {"arch": A3},
        "only by add",
    ),
    (
        A3,
        "mscatter",
        ["1x16xi16", "1x16xi32", "gm 9x8xi16"],
        modes("elem", scatterAtomicOp="add"),
        {"arch": A5},
        "hpp:431",
    ),
    (
        A5,
        "mscatter",
        ["8x8xf32", "1x8xi32", "gm 9x8xf32"],
        modes("row", scatterConflict="last"),
        {"arch": A3},
        "only A5",
    ),
]


@pytest.mark.parametrize(("arch", "op", "texts", "outer", "changes", "message"), CASES)
def test_a_rule_and_its_legal_twin(ptolab, arch, op, texts, outer, changes, message):
    assert verdict(ptolab, arch, op, texts, outer) == []
    changed = [changes.get(i, text) for i, text in enumerate(texts)]
    (found,) = verdict(ptolab, changes.get("arch", arch), op, changed, changes.get("outer", outer))
    assert message in found


def test_elements_are_indexed_only_in_a_dense_window(ptolab):
    k = Kernel(ptolab)
    source = k.window("table", (9, 8), np.float32)
    k.op("mgather", k.tile("d", (1, 8), np.float32), source, k.load(np.zeros((1, 8), np.int32)), outer=ELEM)
    text = (ptolab.folder / k.write("d", (1, 8), np.float32)).read_text()
    (found,) = breaches(
        ptolab, ptolab.write("gaps.pto", text.replace("strides = [%k1,", "strides = [%k0,", 1))
    )
    assert "to be 8 elements apart, but they are not; the first are 9 apart" in found


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%w = arith.addi %v, %v : vector<4xi16>", "which only pto.tmrgsort takes"),
        ("%w = arith.constant dense<[1, 2]> : vector<4xi16>", "one or four 16-bit numbers"),
        ("%w = arith.constant dense<0> : vector<8xi16>", "unsupported type 'vector'"),
    ],
)
def test_the_counts_of_a_merge_serve_nothing_else(ptolab, line, message):
    path = ptolab.write("k.pto", f"func.func @k(%v: vector<4xi16>) {{\n{line}\nreturn }}")
    assert message in ptolab("compile", path, status=2).stderr
