"""`profile --simulate`: against `run` on graphs written out in full, and against bytes counted by formula."""

import csv
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT
from graphs import HEADER

COLUMNS = ["OP Type", "Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"]
SIZES = {"FLOAT": 4, "FLOAT16": 2, "DT_BF16": 2, "INT8": 1, "INT32": 4, "INT64": 8, "BOOL": 1}


def row(text, us=50.0, **more):
    """`text` has the five COLUMNS between bars. H, B, F, I, L, C and Z stand for types."""
    names = dict(H="FLOAT16", B="DT_BF16", F="FLOAT", I="INT32", L="INT64", C="INT8", Z="BOOL")
    cells = dict(zip(COLUMNS, text.split("|"), strict=True))
    for key in COLUMNS[2::2]:
        cells[key] = ";".join(names.get(each, each) for each in cells[key].split(";"))
    for key in COLUMNS[1::2]:
        cells[key] = cells[key] if cells[key] == "N/A" else f'"{cells[key]}"'
    return {"Op Name": f"op_{cells['OP Type']}", "Task Duration(us)": us, **cells, **more}


def write(ptolab, rows, name="op_summary.csv"):
    with open(ptolab.folder / name, "w", newline="") as file:
        writer = csv.DictWriter(file, list({key: 0 for each in rows for key in each}), restval="N/A")
        writer.writeheader()
        writer.writerows(rows)
    return name


def simulate(ptolab, rows, *words):
    return ptolab.json("profile", write(ptolab, rows), "--simulate", *words)


def run(ptolab, text, *words):
    return ptolab.json("run", ptolab.write("g.onnxtxt", HEADER + text), "--no-check", *words)


ADD = row("Add|512,1024;1024|H;H|512,1024|H")
ADD_GRAPH = "g (float16[512, 1024] a, float16[1024] b) => (y) { y = Add(a, b) }"
NZ = {"Input Formats": "ND;FRACTAL_NZ"}
EQUALS = [
    (ADD, ADD_GRAPH),
    (
        row("MatMulV2|100,512;384,512;384|H;H;H|100,384|H"),
        "g (float16[100, 512] a, float16[384, 512] b, float16[384] c) => (y) "
        "{ y = Gemm<transB = 1>(a, b, c) }",
    ),
    (
        row("MatMulV3|512,100;512,384|B;B|100,384|B"),
        "g (bfloat16[512, 100] a, bfloat16[512, 384] b) => (y) { y = Gemm<transA = 1>(a, b) }",
    ),
    (
        row("MatMul|100,500;24,32,16,16|H;H|100,380|H", **NZ),
        "g (float16[100, 500] a, float16[500, 380] b) => (y) { y = MatMul(a, b) }",
    ),
    (
        row("RmsNorm|64,4,256;4,256|B;B|64,4,256;64,1,1|B;F"),
        "g (bfloat16[64, 4, 256] x, bfloat16[4, 256] w) => (y) { y = RMSNormalization<axis = 1>(x, w) }",
    ),
    (
        row("ReduceMax|32,200,64;1|F;L|32,64|F"),
        "g (float[32, 200, 64] x) => (y) <int64[1] axes = {1}> { y = ReduceMax<keepdims = 0>(x, axes) }",
    ),
    (
        row("Transpose|8,96,160;3|H;I|160,8,96|H"),
        "g (float16[8, 96, 160] x) => (y) { y = Transpose<perm = [2, 0, 1]>(x) }",
    ),
    (row("Transpose|256,256;2|H;I|256,256|H"), "g (float16[256, 256] x) => (y) { y = Transpose(x) }"),
    (
        row("ConcatD|64,128;64,32|F;F|64,160|F"),
        "g (float[64, 128] a, float[64, 32] b) => (y) { y = Concat<axis = 1>(a, b) }",
    ),
]


def test_each_time_is_that_of_the_graph_in_a_stream(ptolab):
    records = simulate(ptolab, [each for each, _ in EQUALS], "--chip=910b3")["records"]
    for record, (_, graph) in zip(records, EQUALS, strict=True):
        alone = run(ptolab, graph, "--chip=910b3", "--launch=stream")
        assert record["simulated_us"] == pytest.approx(alone["time_us"], rel=0.01), record
        assert record["bound_us"] == pytest.approx(alone["bound_us"]), record


@pytest.mark.parametrize(
    "name, words, conditions",
    [
        ("OpBasicInfo.csv", [], ["--launch=single", "--l2=cold"]),
        ("OpBasicInfo.csv", ["--launch=stream"], ["--launch=stream", "--l2=dirty"]),
        ("kernel_details.csv", ["--launch=single"], ["--launch=single", "--l2=cold"]),
        ("kernel_details.csv", ["--l2=warm"], ["--launch=stream", "--l2=warm"]),
    ],
)
def test_the_conditions_follow_the_file_and_the_options(ptolab, name, words, conditions):
    wanted = run(ptolab, ADD_GRAPH, *conditions)["time_us"]
    for path in write(ptolab, [ADD], name), ".":
        assert ptolab.json("profile", path, "--simulate", *words)["records"][0]["simulated_us"] == wanted


UNARY = (
    "Abs Neg Exp Log Sqrt Rsqrt Reciprocal Square Floor Ceil Round Rint Sign Relu LeakyRelu Sigmoid Tanh "
    "Erf Gelu GeluV2 FastGelu Swish Silu Softplus Mish Adds Muls TensorMove SoftmaxV2 LogSoftmaxV2 "
    "Relu6 Elu HardSigmoid HardSwish Cumsum"
)
BINARY = (
    "Add Sub Mul RealDiv Pow Maximum Minimum Axpy ReluGrad SigmoidGrad TanhGrad SoftmaxGrad LogSoftmaxGrad"
)
# Each reads all of its inputs and writes all of its outputs, but for those in brackets.
WHOLE = [
    *(f"{name}|48,128|B|48,128|B" for name in UNARY.split()),
    *(f"{name}|48,128;48,128|H;H|48,128|H" for name in BINARY.split()),
    *(
        f"{name}|48,128;|F;F|48,128|Z"
        for name in "Equal NotEqual Less LessEqual Greater GreaterEqual".split()
    ),
    *(f"{name}|48,128;48,128;48,128|F;F;F|48,128|F" for name in "AddN Lerp AxpyV2 ClipByValueV2".split()),
    *(f"{name}|48,128;48,128;48,128;|F;F;F;F|48,128|F" for name in "Addcmul Addcdiv".split()),
    *(f"{name}|(48,128)|F|48,128|F" for name in "ZerosLike OnesLike Fills".split()),
    *(f"Reduce{name}|6,48,128;(2)|F;L|1,48,1|F" for name in "Sum Mean Max Min".split()),
    *(f"{name}|48,128;128|F;F|48,128|F" for name in "SiluGrad SquaredDifference FloorDiv".split()),
    *(f"{name}|480;480|I;I|480|I" for name in "FloorMod FloorDiv".split()),
    "AscendQuantV2|48,128;128;128|H;H;H|48,128|C",
    "Add|48,128;48,128|F;B|48,128|F",
    "Add|48;48|L;L|48|L",
    "Cast|48,128|F|48,128|B",
    "LogicalNot|480|Z|480|Z",
    "LogicalOr|480;480|Z;Z|480|Z",
    "SelectV2|48,128;48,128;|Z;H;H|48,128|H",
    "MaskedFill|48,128;128;|H;Z;H|48,128|H",
    "Fill|(2);|L;F|48,128|F",
    "BroadcastTo|1,128;(2)|F;L|48,128|F",
    "Tile|4,128;(2)|F;L|48,256|F",
    "Pack|48,128;48,128|F;F|48,2,128|F",
    "SplitVD|48,128|H|48,96;48,32|H;H",
    "Split|();48,128|I;H|24,128;24,128|H;H",
    "ConcatV2|48,128;16,128;()|H;H;I|64,128|H",
    "SwiGlu|48,256|B|48,128|B",
    "RotaryMul|48,4,128;48,1,128;48,1,128|B;B;B|48,4,128|B",
    "ScaledMaskedSoftmax|2,3,48,128;1,1,48,128|H;Z|2,3,48,128|H",
    "LayerNormV3|48,128;128;128|B;B;B|48,128;(48,1);(48,1)|B;B;B",
    "LayerNormV4|48,128;(1);128;128|H;I;F;F|48,128;(48,1);(48,1)|H;F;F",
    "AddRmsNorm|48,128;48,128;128|B;B;B|48,128;(48,1);48,128|B;F;B",
    "AddLayerNorm|48,128;48,128;128;128|H;H;H;H|48,128;(48,1);(48,1);48,128|H;F;F;H",
    "DynamicQuant|48,128|B|48,128;48|C;F",
    "AddRmsNormDynamicQuant|48,128;48,128;128|H;H;H|48,128;(48,128);48,128;48;(48)|C;C;H;F;F",
    "BatchMatMulV2|3,16,64;3,48,64|H;H|3,16,48|H",
    "QuantBatchMatmulV3|16,64;64,96;96;96|C;C;F;I|16,96|B",
    "QuantBatchMatmulV3|16,64;64,96;96;();();16|C;C;B;F;I;F|16,96|B",
]


def listed_bytes(shapes, types):
    pairs = zip(shapes.strip('"').split(";"), types.split(";"), strict=True)
    lengths = [(shape.split(",") if shape else [], type) for shape, type in pairs if "(" not in shape]
    return sum(math.prod(map(int, shape)) * SIZES[type] for shape, type in lengths)


def test_every_kind_of_operator_is_built_with_all_its_operands(ptolab):
    # Without L2, the bound is that of all bytes through an HBM that moves one in a nanosecond.
    chip = ["effects.l2=false", "memory.hbm_gb_s=1", "memory.write_back_cost=1"]
    rows = [row(text) for text in WHOLE]
    records = simulate(ptolab, rows, *(f"--chip-set={setting}" for setting in chip))["records"]
    for record, cells in zip(records, rows, strict=True):
        _, *operands = (cells[key] for key in COLUMNS)
        assert "simulated_us" in record, record
        assert 1000 * record["bound_us"] == pytest.approx(
            listed_bytes(*operands[:2]) + listed_bytes(*operands[2:])
        ), record
        assert record["simulated_us"] >= record["bound_us"]


def test_what_a_row_leaves_open_is_named(ptolab):
    cases = {
        "MatMul|64,64;64,64|H;H|64,64|H": "neither operand is transposed",
        "MatMul|32,64;48,64|H;H|32,48|H": None,
        "SoftmaxV2|8,64|F|8,64|F": "it works along the last axis",
        "Transpose|8,6,6;3|F;I|6,6,8|F": "axes of equal length keep their order",
        "Slice|8,64;2;2|F;L;L|8,32|F": "the slice starts at 0 and has no gaps",
        "GatherV2|1000,64;2,8;1|H;L;L|2,8,64|H": "its indices are random",
        "GatherElements|8,64;8,4|F;I|8,4|F": "it works along the last axis; its indices are random",
    }
    records = simulate(ptolab, [row(text) for text in cases])["records"]
    assert [record.get("assumption") for record in records] == list(cases.values())
    assert all("simulated_us" in record for record in records)


def test_a_row_that_cannot_be_built_says_why_and_stops_no_other(ptolab):
    cases = {
        "Conv2D|1,2;3,4|F;F|1,2|F": "no graph for this type",
        "N/A|N/A|N/A|N/A|N/A": "no operator type",
        "Add|N/A|N/A|N/A|N/A": "no input shapes",
        "Add|4,-1;4|F;F|4,4|F": "no shape of known lengths",
        "Add|4) { y = Exp(a) };4|F;F|4|F": "no shape of known lengths",
        "Add|99999999999999999999;1|F;F|1|F": "no shape of known lengths",
        "Add|4;4;4|F;F|4|F": "3 shape(s) but 2 element type(s)",
        "Add|4|F|4|F": "needs at least 2",
        "Add|4;5|F;F|5|F": "do not broadcast",
        "Add|4;4|F;F|8|F": "but the graph gives f32[4]",
        "Add|4;4|DOUBLE;DOUBLE|4|DOUBLE": "no element type double",
        "Relu|0,8|F|0,8|F": "its output is empty",
        "Relu|4000000000,4000000000,4|F|4000000000,4000000000,4|F": "",
        "Relu|4000000,4000000|F|4000000,4000000|F": "too long to simulate",
        "MatMul|900000,900000;900000,900000|H;H|900000,900000|H": "",
        "MatMul|8,16;32,64|H;H|8,64|H": "no product",
        "ReduceSum|64,64;1|F;L|64|F": "does not say which axes",
        "Transpose|4,4,4;3|F;I|4,4,4|F": "does not say which axes",
        "SwiGlu|;|F;F|4|F": "no axis",
        "SwiGlu|4,127|F|4,63|F": "127 elements along the axis that it halves",
        "Add|4;4;4|F;F;F|4|F": "3 inputs, but takes 2",
    }
    blocked = row("SoftmaxV2|4,4,16,16|H|4,4,16,16|H", **{"Input Formats": "FRACTAL_NZ"})
    report = simulate(ptolab, [*map(row, cases), blocked, ADD])
    for record, reason in zip(report["records"], [*cases.values(), "format fractal_nz"], strict=False):
        assert reason in record["not_simulated"] and record["not_simulated"], record
        assert "simulated_us" not in record
    assert report["records"][-1]["simulated_us"] > 0
    assert sum(group["launches"] for group in report["left_out"]) == len(cases) + 1


def test_a_row_that_ran_on_the_aicpu_is_marked(ptolab):
    rows = [row("Cast|8|I|8|L", **{"Task Type": core}) for core in ("AI_CPU", "AI_VECTOR_CORE")]
    lines = [
        line
        for line in ptolab("profile", write(ptolab, rows), "--simulate").stdout.splitlines()
        if "Cast" in line
    ]
    assert sorted(line.endswith("(ran on the AICPU)") for line in lines) == [False, True]


def test_an_operator_that_takes_too_long_is_left_out(ptolab):
    slow = row("Div|200000000;200000000|L;L|200000000|L")
    first, second = simulate(ptolab, [slow, ADD], "--timeout=1", "--max-steps=1000000000000")["records"]
    assert "--timeout" in first["not_simulated"] and "simulated_us" in second


def test_the_ranking_is_by_launches_times_the_difference(ptolab):
    often, slow, quick = "Relu|4096|F|4096|F", "Exp|4096|F|4096|F", "Abs|4096,4096|F|4096,4096|F"
    rows = [row(slow, 900), row(quick, 1), row("Conv\x1b2D|1|F|1|F", 77)]
    rows += [row(often, 40 + i % 2 * 20) for i in range(20_000)]
    report = simulate(ptolab, rows, "-o", "out.csv")
    ranked = report["operators"]
    assert [(op["type"], op["launches"], op["measured_us"]) for op in ranked] == [
        ("Relu", 20_000, 50),
        ("Exp", 1, 900),
        ("Abs", 1, 1),
    ]
    for op in ranked:
        assert op["saving_us"] == pytest.approx(op["launches"] * (op["measured_us"] - op["simulated_us"]))
    assert {record["source"] for record in report["records"]} == {"measured"}

    with open(ptolab.folder / "out.csv") as file:
        table = list(csv.DictReader(file))
    assert float(table[0]["simulated_us"]) == ranked[1]["simulated_us"]
    assert float(table[0]["bound_us"]) == ranked[1]["bound_us"]
    assert table[2]["simulated_us"] == "" and "no graph" in table[2]["not_simulated"]
    assert ptolab.json("profile", "out.csv", "--simulate")["operators"] == ranked

    text = ptolab("profile", "op_summary.csv", "--simulate").stdout
    assert "compares a simulation with a measurement" in text and "* measured below the bound" in text
    assert text.index("Relu") < text.index("Exp") < text.index("Abs") < text.index("77.0        1  Conv?2D")


def on_cores(blocks, mhz, waves=1):
    counters = {"aiv_time(us)": 10.0 * waves, "aiv_total_cycles": 10 * mhz * blocks}
    return {**ADD, "Task Duration(us)": 12 * waves, "Block Dim": blocks, **counters}


@pytest.mark.parametrize(
    "rows, chip, cores, mhz",
    [
        ([on_cores(40, 1650), on_cores(8, 1650)], "910b3", 20, 1650),
        ([on_cores(47, 1850), on_cores(52, 1850, 2), on_cores(52, 1850, 2)], "910b1", 24, 1850),
        ([on_cores(40, 1500), on_cores(8192, 1500, 205)], "910b4", 20, 1500),
        ([on_cores(50, 1800)], "910b2", 25, 1800),
        ([{**ADD, "Block Dim": 40}], "910b3", 20, 1800),
    ],
)
def test_the_chip_comes_from_the_file(ptolab, rows, chip, cores, mhz):
    report = simulate(ptolab, rows)
    taken = report["simulation"]
    assert (taken["chip"], taken["cube_cores"], taken["clock_mhz"]) == (chip, cores, mhz)
    settings = [f"cube_cores={cores}", f"vector_cores={2 * cores}", f"clock_mhz={mhz}"]
    alone = run(
        ptolab, ADD_GRAPH, f"--chip={chip}", "--launch=stream", *(f"--chip-set={s}" for s in settings)
    )
    assert report["records"][0]["simulated_us"] == alone["time_us"] and not report["notes"]


def test_a_named_chip_is_kept_and_what_differs_is_said(ptolab):
    done = ptolab("profile", write(ptolab, [on_cores(40, 1650)]), "--simulate", "--chip=910b2")
    for said in done.stdout, done.stderr:
        assert "20 cube and 40 vector cores, but the simulated 910b2 has 24 and 48" in said
        assert "1650 MHz, but the simulated 910b2 has 1800" in said
    assert "does not show how many cores" in simulate(ptolab, [on_cores(4, 1800)])["notes"][0]
    assert "need --simulate" in ptolab("profile", "op_summary.csv", "--chip=910b2", status=2).stderr
    assert "nonesuch" in ptolab("profile", "op_summary.csv", "--simulate", "--chip=nonesuch", status=2).stderr


def test_the_script_scores_a_published_table(ptolab):
    wanted = run(ptolab, ADD_GRAPH, "--chip=910b1", "--launch=stream")["time_us"]
    ptolab.write(
        "vendor_ops_msopmodeling.csv",
        "chip,op,inputs,input_types,outputs,output_types,median_us,tilesim_us\n"
        f'910B1,Add,"[[512, 1024], [1024]]",FLOAT16 FLOAT16,"[[512, 1024]]",FLOAT16,'
        f"{wanted / 1.25},{wanted / 2.5}\n"
        "910B1,Unknown,[[4]],INT32,[[4]],INT32,1.5,\n",
    )
    script = [
        sys.executable,
        ROOT / "tests" / "bench" / "vendor_figures.py",
        ptolab.folder,
        "--only=msopmodeling",
    ]
    text = subprocess.check_output(script, text=True, env={**os.environ, "PTOLAB": str(PROGRAM)})
    assert "25.0% of   1; tilesim  50.0% of   1" in text and "1 row(s): Unknown" in text


@pytest.mark.skipif("PROFILER_DIR" not in os.environ, reason="PROFILER_DIR names no folder of real profiles")
def test_each_row_of_a_real_profile_has_a_time_or_a_reason(ptolab):
    for path in sorted(Path(os.environ["PROFILER_DIR"]).glob("*.csv")):
        for record in ptolab.json("profile", path, "--simulate")["records"]:
            assert record.get("not_simulated") or record["bound_us"] <= record["simulated_us"], record
