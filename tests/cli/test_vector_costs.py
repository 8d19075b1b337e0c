"""The vector pipe's cycles, against sums worked out from the PTO library's code and from A5's ports."""

import re

import pytest
from conftest import ROOT

# Round numbers, so that no fit moves these tests.
COMMON = ["clock_mhz=1000", "effects.scalar_issue=false"]
OPS = ["add", "mul", "max", "div", "exp", "sqrt", "copy", "reduce", "block_reduce"]
A2 = [*COMMON, "effects.bank_conflicts=false", "vector.min_cycles=4"]
A2 += [f"vector.{op}.latency=20" for op in OPS]
A5 = [*COMMON, *(f"vector.{op}.latency=30" for op in OPS)]


def tile(rows, cols, element="f32", valid=None, dynamic=False, column=False):
    """A tile's type, and the operands that its allocation needs."""
    valid_rows, valid_cols = valid or (rows, cols)
    shape = "?x?" if dynamic else f"{valid_rows}x{valid_cols}"
    layout = ", blayout=col_major" if column else ""
    sizes = f"valid_row = %c{valid_rows} valid_col = %c{valid_cols}" if dynamic else ""
    return f"!pto.tile_buf<vec, {rows}x{cols}x{element}, valid={shape}{layout}>", sizes


def kernel(arch, tiles, *ops):
    """Each op is "NAME SOURCE... DESTINATION", then + if it is fused. `s` is a scalar, and `c0` an index."""
    types = {"s": "f32", "c0": "index", **{name: each[0] for name, each in tiles.items()}}
    lines = [
        f"%{name} = pto.alloc_tile addr = %at{i} {sizes} : {type_}"
        for i, (name, (type_, sizes)) in enumerate(tiles.items())
    ]
    for op in ops:
        if op.startswith("pto."):
            lines.append(op)
            continue
        name, *sources, result = op.rstrip("+ ").split()
        ins = f"{', '.join('%' + each for each in sources)} : {', '.join(types[each] for each in sources)}"
        mark = "{ptolab.fused}" if op.endswith("+") else ""
        lines.append(f"pto.{name} ins({ins}) outs(%{result} : {types[result]}) {mark}")
    body = "\n".join(lines)
    numbers = [f"%c{n} = arith.constant {n} : index" for n in {"0", "1", *re.findall(r"%c(\d+)", body)}]
    places = [f"%at{i} = arith.constant {i * 32768} : i64" for i in range(len(tiles))]
    constants = "\n".join([*numbers, *places, "%s = arith.constant 2.0 : f32"])
    return f"""module attributes {{pto.target_arch = "{arch}"}} {{
      func.func @k(%out: !pto.ptr<f32>) attributes {{pto.entry}} {{
        {constants}
        {body}
        pto.store_scalar %s, %out[%c0] : !pto.ptr<f32>, f32
        return
      }}
    }}"""


def vector_pipe(ptolab, text, settings):
    words = [f"--chip-set={setting}" for setting in settings]
    report = ptolab.json("run", ptolab.write("k.pto", text), "--sync=keep", "--no-check", *words)
    return report["cores"]["vector"]["pipes"]["V"]


def cycles(ptolab, text, settings):
    return pytest.approx(1000 * vector_pipe(ptolab, text, settings)["busy_us"])


def reduced(rows, cols, **form):
    return dict(a=tile(rows, cols, **form), t=tile(rows, cols), d=tile(rows, 1, column=True))


def same(names, *shape, **form):
    return {name: tile(*shape, **form) for name in names}


@pytest.mark.parametrize(
    ("tiles", "op", "expected"),
    [
        # Three adds and a reduction, each with its barrier.
        (reduced(16, 256), "trowsum a t d", 3 * (16 + 20) + 7 * 16 + 20),
        # A copy of the whole strip, and a maximum with the ragged one.
        (reduced(16, 96), "trowmax a t d", 2 * (16 + 20) + 7 * 16 + 20),
        # By blocks, but only if the type has the shape.
        (reduced(32, 256), "trowmax a t d", 128 + 8 + 4 + 4 + 4 * 20),
        (reduced(32, 256, dynamic=True), "trowmax a t d", 3 * (32 + 20) + 7 * 32 + 20),
        # An instruction for each row: its two repeats take the least time, which overlaps the last latency.
        (dict(a=tile(16, 128), d=tile(16, 128, "f16")), "tcvt a d", 16 * 4 + 18),
        (same("d", 16, 128), "texpands s d", 32 + 20),
        (same("d", 16, 128, dynamic=True), "texpands s d", 16 * 4 + 18),
        (dict(a=tile(16, 256, valid=(16, 128)), d=tile(16, 128)), "tmov a d", 16 * 4 + 18),
        (dict(a=tile(16, 256), d=tile(16, 128)), "textract a c0 c0 d", 32 + 20),
        (dict(a=tile(16, 128), v=tile(1, 128), d=tile(16, 128)), "tcolexpandmul a v d", 32 + 20),
        (dict(v=tile(1, 128), **same("ad", 16, 128, dynamic=True)), "tcolexpandmul a v d", 16 * 4 + 18),
        # A repeat for each row of a narrow tile, where one source would take four in all.
        (same("abd", 32, 8), "tadd a b d", 32 + 20),
        (same("ad", 32, 8), "tabs a d", 4 + 20),
        # A fill, a barrier and a division: once, or for each of four strips.
        (same("ad", 16, 256), "trecip a d", 64 + 20 + 2 * 64 + 20),
        (same("ad", 16, 256, dynamic=True), "trecip a d", 4 * (16 + 20 + 2 * 16) + 20),
        (same("a", 16, 256), "tdivs a s a", 64 + 20),
    ],
)
def test_a2_issues_what_the_library_does(ptolab, tiles, op, expected):
    assert cycles(ptolab, kernel("a2a3", tiles, op), A2) == expected


REGISTERS = 128
TILES = same("xytu", 32, 256)
CHAIN = ["tmul x x t", "tmuls t s t +", "tadd t x t +", "tadds t s y +"]
NO_BANKS = [*A5, "effects.bank_conflicts=false"]


@pytest.mark.parametrize(
    ("ops", "settings", "per_register", "ends"),
    [
        (["tadd x y t"], [], 1, 30),
        (["tadd x y t"], ["vector.load_ports=1"], 2, 30),
        (["texp x t"], [], 2, 30),
        # A square root and a division share the slow units.
        (["trsqrt x t"], [], 4, 30 + 14),
        # Four instructions on two ports, and 30 cycles under way among 14 places.
        (CHAIN, ["vector.in_flight_per_port=100"], 2, 30 + 4 + 3 + 3),
        (CHAIN, [], 30 / 14, 30 + 4 + 3 + 3),
        (CHAIN, ["vector.compute_ports=1", "vector.in_flight_per_port=100"], 4, 30 + 4 + 3 + 3),
        # Independent ops do not wait for each other, and both results are stored.
        (["tadds x s t", "tadds x s u +"], [], 2, 30),
        # A result that only the function reads is not stored, but one that it carries to its next run is.
        (["tadds x s t", "tadds t s u +"], [], 1, 30 + 3),
        (["tadds t s t", "tadds t s u +"], [], 2, 30 + 3),
        (["tadds x s t", "tadds t s u +", "tabs t y"], [], 2 + 1, 30 + 3 + 30),
        # A barrier ends a function.
        (["tadds x s t", "pto.barrier <PIPE_V>", "tadds t s u +"], [], 2, 2 * 30),
    ],
)
def test_a5_takes_as_long_as_its_busiest_part(ptolab, ops, settings, per_register, ends):
    assert cycles(ptolab, kernel("a5", TILES, *ops), NO_BANKS + settings) == REGISTERS * per_register + ends


def test_another_shape_starts_another_function(ptolab):
    text = kernel("a5", dict(x=tile(32, 256), y=tile(16, 256)), "tabs x x", "tabs y y +")
    assert cycles(ptolab, text, NO_BANKS) == 128 + 64 + 2 * 30


def test_a_column_s_running_result_stalls_the_unit(ptolab):
    text = kernel("a5", dict(a=tile(128, 64), d=tile(1, 64)), "tcolsum a d")
    pipe = vector_pipe(ptolab, text, NO_BANKS)
    # 64 dependent adds of 3 cycles, where the loads need 64 cycles.
    assert 1000 * pipe["busy_us"] == pytest.approx(64 * 3 + 30)
    (stalled,) = (time for cause, time in pipe["stalled_us"].items() if "depend" in cause)
    assert 1000 * stalled == pytest.approx(64 * 3 - 64)


def test_the_mark_changes_nothing_without_ports(ptolab):
    plain = [op.rstrip("+") for op in CHAIN]
    for arch, settings in (("a2a3", A2), ("a5", [*A5, "effects.vector_ports=false"])):
        marked = vector_pipe(ptolab, kernel(arch, TILES, *CHAIN), settings)
        assert marked == vector_pipe(ptolab, kernel(arch, TILES, *plain), settings)


def test_a_chip_file_without_ports_is_timed_as_with_the_switch_off(ptolab):
    shipped = (ROOT / "chips" / "950pr.toml").read_text()
    older = re.sub(r"(?m)^(\w+_ports?|waiting_instructions|(result|dependent)_cycles) = .*\n", "", shipped)
    name = ptolab.write("k.pto", kernel("a5", TILES, *CHAIN))

    def time(*words):
        return ptolab.json("run", name, "--sync=keep", "--no-check", *words)["time_us"]

    off = time("--chip-set=effects.vector_ports=false")
    assert time("--chip", ptolab.write("older.toml", older)) == off != time()


def test_the_mark_is_kept_in_tile_ir_and_refused_elsewhere(ptolab):
    name = ptolab.write("k.pto", kernel("a5", TILES, *CHAIN))
    assert ptolab("compile", name).stdout.count("ptolab.fused") == 3
    assert "cannot keep tiles in registers" in ptolab("compile", name, "--emit=cpp", status=2).stderr
    ptolab.write(name, kernel("a5", reduced(16, 256), "trowsum a t d +"))
    assert "pto.trowsum has no attribute 'ptolab.fused'" in ptolab("compile", name, status=2).stderr


def test_the_published_gelu_is_one_function_on_a5_alone(ptolab):
    assert "ptolab.fused" in ptolab("validate", "--emit", "--only", "gelu/a5/fused_via_gm").stdout
    assert "ptolab.fused" not in ptolab("validate", "--emit", "--only", "gelu/a2/fused_via_gm").stdout
