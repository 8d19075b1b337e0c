"""The rules on vector arithmetic, comparisons and reductions, each with a legal twin."""

import re

import numpy as np
import pytest
from graphs import Graph, results
from op_kernel import breaches

PRECISE = "{precisionType = #pto<precision high_precision>}"


def kernel(ptolab, arch, line):
    """`line` is like "tadd 8x8xf32; 1:f32 -> 8x8xf32 {...}". The result `=N` is operand N itself."""
    op, ins, outs, attributes = re.fullmatch(r"(\S+) (.*) -> ([^{]*)(.*)", line).groups()
    body, values = [], []
    for text in [*ins.split(";"), *outs.split(";")]:
        text, name = text.strip().replace(" col", ", blayout=col_major"), f"%x{len(values)}"
        if text.startswith("="):
            values.append(values[int(text[1:])])
        elif ":" in text:
            body.append(f"{name} = arith.constant {text}")
            values.append((name, text.split(":")[1]))
        else:
            # `?RxC` is a valid shape that the type leaves open.
            text, _, sides = text.partition(" ?")
            kind = f"!pto.tile_buf<vec, {text.replace(' valid', ', valid')}{', valid=?x?' if sides else ''}>"
            given = ""
            for side, size in zip(("row", "col"), sides.split("x"), strict=True) if sides else ():
                body.append(f"{name}_{side} = arith.constant {size} : index")
                given += f" valid_{side} = {name}_{side}"
            body.append(f"{name} = pto.alloc_tile{given} : {kind}")
            values.append((name, kind))
    count = ins.count(";") + 1
    groups = [
        " : ".join(map(", ".join, zip(*group, strict=True))) for group in (values[:count], values[count:])
    ]
    body.append(f"pto.{op} ins({groups[0]}) outs({groups[1]}) {attributes}")
    head = f'module attributes {{pto.target_arch = "{arch}"}} {{ func.func @k() {{'
    return ptolab.write("k.pto", "\n".join([head, *body, "return } }"]))


# [wrong|right] marks where the twins differ. The first word is the architecture.
ON_TYPES = [
    ("[a2a3|a5] tadd 8x32xi8; 8x32xi8 -> 8x32xi8", "of i16, i32, f16 or f32, but it is of i8", "TAdd.hpp:62"),
    ("[a2a3|a5] tmuls 8x32xbf16; 2.0:bf16 -> 8x32xbf16", "it is of bf16", "TMulS.hpp:52"),
    ("[a2a3|a5] tdiv 8x8xi32; 8x8xi32 -> 8x8xi32", "it is of i32", "TDiv.hpp:58"),
    ("[a2a3|a5] tabs 8x8xi32 -> 8x8xi32", "it is of i32", "TUnaryOp.hpp:265"),
    ("a5 [tmul|tadd] 8x32xi8; 8x32xi8 -> 8x32xi8", "it is of i8", "a5/TMul.hpp:59"),
    ("a5 [texp|tneg] 8x32xbf16 -> 8x32xbf16", "it is of bf16", "a5/TUnaryOp.hpp:149"),
    (
        "a2a3 [tsub 8x1xf32 col; 8x1xf32 col|tsubs 8x1xf32 col; 1.0:f32] -> 8x1xf32 col",
        "row_major",
        "TSub.hpp:66",
    ),
    ("[a5|a2a3] taddrelu 8x8xf32; 8x8xf32 -> 8x8xf32", "only A2/A3", "TAddReluOp"),
    ("a5 [taddc 8x8xf32;|tadd] 8x8xf32; 8x8xf32 -> 8x8xf32", "only in its CPU mode", "README.md:40"),
    ("a5 tadds 8x8xf32 valid=[4|8]x8; 1.0:f32 -> 8x8xf32", "8 valid row(s)", "PTO.cpp:5631"),
    (f"a5 trsqrt 8x8xf32[|; 1x8xf32] -> 8x8xf32 {PRECISE}", "needs a scratch tile", "TRsqrtOp"),
    (f"[a2a3|a5] tpow 8x8xf32; 8x8xf32 -> 8x8xf32 {PRECISE}", "high_precision", "TPowOp"),
    ("a2a3 tpow 8x8xi32; 8x8xi32[; 8x8xi32|] -> 8x8xi32", "no scratch tile for integers", "TPowOp"),
    ("a2a3 txor 8x16xi16; 8x16xi16; 8x16x[i32|i16] -> 8x16xi16", "of i16 like", "TXor.hpp"),
    ("a2a3 tprelu 8x8xf32; 8x8xf32; 9x32x[i8|ui8] -> 8x8xf32", "of ui8", "TPrelu.hpp:28"),
    ("a2a3 trowexpandmul 8x64xf32; [8x8xf32|8x1xf32 col]; 8x8xf32 -> 8x64xf32", "col_major", "BinOp.hpp:228"),
    ("[a2a3|a5] tcolexpanddiv 8x8xi32; 1x8xi32 -> 8x8xi32", "it is of i32", "TColExpandDiv.hpp:52"),
    ("a2a3 tcmp 8x8xi32; 8x8xi32 -> 8x32xui8 {cmpMode = #pto<cmp [ge|ne]>}", "cmpMode is ge", "TCmp.hpp:27"),
    ("[a2a3|a5] tcmps 8x16xi16; 1:i16 -> 8x32xui8", "it is of i16", "TCmps.hpp:61"),
    ("a2a3 tcmps 8x8xf32; 1.0:f32 -> 8x32x[ui32|ui8]", "it is of ui32", "TCmps.hpp"),
    ("[a2a3|a5] tsel 8x32xui8; 8x32xi8; 8x32xi8 -> 8x32xi8", "it is of i8", "TSel.hpp:67"),
    ("a5 tsel 8x32xui8; [16|8]x8xf32; 8x8xf32 -> 8x8xf32", "of the type of", "pto_instr.hpp:1714"),
    ("a5 trowsum 8x8xf32 -> 8x[8|1]xf32 col", "of one column", "TRowReduce.hpp:188"),
    ("a5 [trowsum|trowmax] 32x32xi8 -> 32x1xi8 col", "it is of i8", "TRowReduce.hpp:393"),
    ("a2a3 tcolmax 8x8xf32[ col|] -> 1x8xf32", "blayout=row_major", "TColReduceOps.hpp:81"),
    ("a2a3 trowargmax 16x16xf16 -> 16x1x[i16|i32] col", "of i32 or ui32", "TRowReduceIdxOps.hpp:36"),
    (
        "a5 tcolargmin 8x16xf16; 8x16xf16 -> 1x16xf16; 1x16x[i32|i16]",
        "of i16 or ui16",
        "TColReduceIdx.hpp:106",
    ),
    ("a2a3 tcolargmax 8x8xf32 -> [8|1]x8xi32", "1 valid row", "PTO.cpp:2814"),
]
SCRATCH = [
    ("a2a3 txor 8x16xi16; 8x16xi16; [7|8]x16xi16 -> 8x16xi16", "8 row(s) of 32 bytes", "TXor.hpp:54"),
    ("a2a3 tprelu 8x8xf32; 8x8xf32; [8|9]x32xui8 -> 8x8xf32", "9 row(s) of 32 bytes", "TPrelu.hpp:60"),
    ("a2a3 trem 8x64xf32; 8x64xf32; [1|2]x64xf32 -> 8x64xf32", "264 bytes", "TRem.hpp:196"),
    ("a2a3 trems 8x64xf32; 2.0:f32; 1x[56|64]xf32 -> 8x64xf32", "256 bytes", "TRemS.hpp:170"),
    ("a2a3 trowargmin 8x128xf32; 8x[8|16]xf32 -> 8x1xi32 col", "8 row(s) of 64 bytes", "IdxOps.hpp:147"),
    ("a2a3 tcolargmax 8x256xf16; 1x[368|384]xf16 -> 1x256xi32", "768 bytes", "TColReduceIdx.hpp:129"),
    ("[a2a3|a5] trowmax 8x256xf32; 8x8xf32 -> 8x1xf32 col", "8 row(s) of 256 bytes", "TRowReduceOps.hpp:162"),
    ("a5 tcolsum 8x8xf32; [3|4]x8xf32 -> 1x8xf32 {isBinary = true}", "4 row(s)", "a5/TColSum.hpp:143"),
]
ON_VALUES = [
    ("a2a3 [tadds|tmuls] 8x8xf32 ?8x8; 1.0:f32 -> 8x8xf32 ?4x8", "does nothing unless", "TAddS.hpp:69"),
    ("a2a3 tmuls 8x1xf32 col[ ?8x1|]; 2.0:f32 -> 8x1xf32 col", "row-major tiles", "TBinSOp.hpp:188"),
    ("a2a3 tabs 2x16448xf32 valid=2x[16384|16320] -> =0", "has 256", "TUnaryOp.hpp:63"),
    ("a5 tshls 8x8xi32; [-1|1]:i32 -> 8x8xi32", "but has -1", "TShlSOp"),
    ("[a2a3|a5] tands 8x16xi16; 1:i16 -> =0", "apart from", "TBitwiseSOp.hpp:102"),
    ("a2a3 tors 8x16xi16 ?8x9; 1:i16 -> 8x16xi16 [valid=|?]8x9", "it states 9", "TExpandS.hpp:61"),
    ("[a2a3|a5] texpands 1.0:f32 -> 8x16xf32 valid=8x8", "all 16 columns", "TExpandS.hpp:61"),
    ("[a2a3|a5] tfmod 8x8xf32; 8x8xf32 -> =1", "apart from", "TFmod.hpp:32"),
    ("a2a3 tprelu 8x8xf32; 8x8xf32 -> =[0|1]", "apart from", "TPrelu.hpp:54"),
    ("a2a3 txor 8x16xi16; 8x16xi16; 8x16xi16 ?[4|8]x16 -> 8x16xi16", "it is over 4 x 16", "TXor.hpp:54"),
    ("a5 trowexpandadd 8x64xf32 ?8x[64|40]; 8x1xf32 col -> 8x64xf32 ?8x40", "wrong operand", "Add.hpp:70"),
    ("a2a3 trowexpandadd 8x64xf32; 8x8xf32 valid=8x[1|8] -> 8x64xf32", "8 valid columns", "BinOp.hpp:25"),
    ("a2a3 trowexpandadd 8x64xf32; 8x[16|8]xf32 valid=8x8 -> 8x64xf32", "32 bytes apart", "BinOp.hpp:25"),
    (
        "[a5|a2a3] trowexpandadd 8x32xf32 valid=8x16; 8x1xf32 col -> 8x16xf32",
        "64 bytes apart",
        "BinOp.hpp:50",
    ),
    ("a2a3 tcolexpandmul 256x8xf32; 1x8xf32 -> 256x8xf32[| ?256x8]", "at most 255 rows", "BinOp.hpp:43"),
    ("[a2a3|a5] tcolexpandmul 2x2048xf32; 1x2048xf32 -> 2x2048xf32", "are 8192 apart", "BinOp.hpp:39"),
    ("a2a3 tcmps 2x512xf32; 1.0:f32 -> 2x[32|64]xui8", "needs 64 bytes in each row", "TCmps.hpp:88"),
    (
        "a5 tsel 2x[32|64]xui8; 2x512xf32; 2x512xf32 -> 2x512xf32",
        "needs 64 bytes in each row",
        "TSel.hpp:108",
    ),
    ("[a5|a2a3] tcmp 2x64xf32; 2x128xf32 valid=2x64 -> 2x32xui8", "256 bytes apart", "TCmp.hpp:120"),
    ("a2a3 tpartadd 8x8xf32 ?4x8; 8x8xf32 ?8x[4|8] -> 8x8xf32", "over 4 x 8 and 8 x 4", "TPartAdd.hpp:44"),
    (
        "a2a3 tpartargmax 2x128xf16; 2x128xf16; 2x128xi[32|16]; 2x128xi[32|16] -> 2x128xf16; 2x128xi[32|16]",
        "at most 64 columns",
        "TPartArgOp.hpp:58",
    ),
    ("[a2a3|a5] tcolargmax 2064x16xf16 -> 1x16xi32", "at most 2049 rows", "TColReduceIdx.hpp:181"),
]


def twins(case):
    return [re.sub(r"\[([^|\]]*)\|([^\]]*)\]", side, case).split(" ", 1) for side in (r"\1", r"\2")]


def first_words(case):
    return case[:40] if "->" in case else ""


@pytest.mark.parametrize(("case", "text", "source"), ON_TYPES + SCRATCH + ON_VALUES, ids=first_words)
def test_a_rule_refuses_a_call_and_takes_its_twin(ptolab, case, text, source):
    wrong, right = twins(case)
    messages = breaches(ptolab, kernel(ptolab, *wrong))
    assert any(text in message and source in message for message in messages), messages
    assert breaches(ptolab, kernel(ptolab, *right)) == []


@pytest.mark.parametrize("case", [case for case, _, _ in ON_TYPES[::4] + SCRATCH[::3]], ids=first_words)
def test_the_emitter_agrees_with_the_checker(ptolab, case):
    wrong, right = twins(case)
    path = kernel(ptolab, *wrong)
    ptolab("compile", path)
    assert breaches(ptolab, path)[0] in ptolab("compile", path, "--emit=cpp", status=2).stderr
    ptolab("compile", kernel(ptolab, *right), "--emit=cpp")


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("tadd 8x8xf32; 8x8xf32 -> 8x8xf32 valid=4x8", "a debug build stops there"),
        ("trowsum 8x8xf32 valid=4x8 -> 8x1xf32 col", "a debug build stops there"),
        ("trem 8x8xi32; 8x8xi32 -> 8x8xi32", "converted to f32"),
        ("tnot 8x8xi32 -> 8x8xi32", "refused by ptoas"),
    ],
)
def test_what_the_library_computes_rightly_is_only_a_warning(ptolab, line, text):
    report = ptolab.json("check", kernel(ptolab, "a2a3", line), status=(0, 1))
    assert not any(finding["kind"] == "illegal" for finding in report["findings"])
    assert any(text in warning["message"] for warning in report["warnings"])


def test_a5_leaves_alone_the_scratch_that_only_a2_needs(ptolab):
    # The two would not fit in UB together.
    ptolab("compile", kernel(ptolab, "a5", "trowargmax 2x16384xf32; 2x16384xf32 -> 8x1xi32 col valid=2x1"))
    ptolab("compile", kernel(ptolab, "a2a3", "trowmax 2x16384xf32; 2x16384xf32 -> 8x1xf32 col"), status=2)


def test_a_run_with_too_little_scratch_has_no_time_even_unchecked(ptolab):
    wrong, _ = twins(SCRATCH[0][0])
    report = ptolab.json("run", kernel(ptolab, *wrong), "--no-check", status=1)
    assert [finding["kind"] for finding in report["findings"]] == ["illegal"]


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize("shape", [(600, 8), (3, 2048), (20, 37)])
def test_generated_broadcasts_and_choices_keep_the_rules(tmp_path, rng, shape, chip):
    x, turned, row = (
        rng.integers(-9, 9, sides).astype(np.float32) for sides in (shape, shape[::-1], shape[1])
    )
    for make, want in [
        (
            lambda g, a: g.Where(g.Less(a, np.float32(0)), g.Mul(a, g.input(row)), a),
            np.where(x < 0, x * row, x),
        ),
        (
            lambda g, a: g.Where(g.Less(a, np.float32(0)), g.Transpose(g.input(turned)), a),
            np.where(x < 0, turned.T, x),
        ),
        (
            lambda g, a: g.Where(g.Less(a, np.float32(0)), g.CumSum(a, np.array(1)), a),
            np.where(x < 0, x.cumsum(1), x),
        ),
    ]:
        graph = Graph()
        output = make(graph, graph.input(x))
        [got] = results(
            tmp_path, graph.save(tmp_path, output), graph.arrays, [output], "--greedy", "--chip", chip
        )
        np.testing.assert_array_equal(got, want)
