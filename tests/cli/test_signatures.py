"""What functions take, and how modules are built."""

import numpy as np
import pytest
from declared import errors_in_kernels

T = "!pto.tile_buf<vec, 8x16xf32>"
W = "!pto.partition_tensor_view<8x16xf32>"
BODIES = {
    "views": f"""func.func @k(%x: {W}, %y: {W}) {{
      %t = pto.alloc_tile : {T}
      pto.tload ins(%x : {W}) outs(%t : {T})
      pto.tmul ins(%t, %t : {T}, {T}) outs(%t : {T})
      pto.tstore ins(%t : {T}) outs(%y : {W})
      return }}""",
    "tiles": f"""func.func @k(%x: {T}, %y: {T}) {{
      %t = pto.alloc_tile : {T}
      pto.tabs ins(%x : {T}) outs(%t : {T})
      pto.tmul ins(%t, %t : {T}, {T}) outs(%y : {T})
      return }}""",
}
BODIES["memrefs"] = (
    BODIES["views"]
    .replace(W, "memref<2x4x16xf32, #pto.address_space<gm>>")
    .replace("pto.alloc_tile", "memref.alloc()")
    .replace("return", f"memref.dealloc %t : {T} return")
    .replace(T, "memref<2x4x16xf32, #pto.address_space<vec>>")
)


def floats(rng, *shape):
    return rng.uniform(-2, 2, shape).astype(np.float32)


def refusal(ptolab, text, command="compile", *options):
    return ptolab(command, ptolab.write("k.pto", text), *options, status=2).stderr


def compiled(ptolab, path, *options):
    """Also holds that it reads back as it is."""
    text = ptolab("compile", path, *options).stdout
    again = ptolab("compile", ptolab.write("compiled.pto", text)).stdout
    assert again.partition("\n")[2] == text.partition("\n")[2]
    return text


def assert_emits(ptolab, path):
    assert errors_in_kernels(ptolab("compile", path, "--emit", "cpp").stdout) == ""


@pytest.mark.parametrize("kind", BODIES)
def test_arguments_are_bound_like_tensors(ptolab, rng, kind):
    path, x = ptolab.write("k.pto", BODIES[kind]), floats(rng, 8, 16)
    signature = next(line for line in compiled(ptolab, path).splitlines() if "func.func" in line)
    assert signature.count("tile_buf" if kind == "tiles" else "partition_tensor_view") == 2
    for kernel in (path, "compiled.pto"):
        ptolab("check", kernel)
        got = ptolab.values(kernel, "y", x=x, y=np.zeros_like(x))
        np.testing.assert_array_equal(got, x * x)
    assert "depend on 'x'" in ptolab("run", path, "--save", "y=y.npy", status=2).stderr
    ptolab("run", path, "--seed", 1, "--save", "y=y.npy")
    if kind == "tiles":
        assert "cannot pass the tile %x" in ptolab("compile", path, "--emit", "cpp", status=2).stderr
    else:
        assert_emits(ptolab, path)


def test_a_view_argument_is_emitted_if_the_body_starts_with_its_sizes(ptolab):
    text = f"""func.func @k(%x: {W}) {{
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %t = pto.alloc_tile : !pto.tile_buf<vec, 8x16xf32>
      pto.tload ins(%x : {W}) outs(%t : !pto.tile_buf<vec, 8x16xf32>)
      return }}"""
    assert_emits(ptolab, ptolab.write("k.pto", text))


def test_an_array_gives_the_open_sizes_of_a_view(ptolab, rng):
    view = "!pto.tensor_view<?x?xf32>"
    text = f"""func.func @k(%x: {view}, %y: {T}) {{
      %c0 = arith.constant 0 : index %c8 = arith.constant 8 : index %c16 = arith.constant 16 : index
      %rows = pto.get_tensor_view_dim %x, %c0 : {view} -> index
      %last = arith.subi %rows, %c8 : index
      %w = pto.partition_view %x, offsets = [%last, %c8], sizes = [%c8, %c16] : {view} -> {W}
      pto.tload ins(%w : {W}) outs(%y : {T})
      return }}"""
    path, x = ptolab.write("k.pto", text), floats(rng, 11, 40)
    np.testing.assert_array_equal(ptolab.values(path, "y", x=x), x[-8:, 8:24])
    assert "x_size" not in compiled(ptolab, path)
    assert "x_size0" in ptolab("run", path, status=2).stderr
    wrong = ptolab("run", path, "--arg", "x=x.npy", "--arg", "x_size1=32", status=2)
    assert "dimension 1 of %x is 32, but that of its array is 40" in wrong.stderr


def test_a_tile_argument_keeps_what_is_not_written(ptolab, rng):
    part = "!pto.tile_buf<vec, 8x16xf32, valid=?x16>"
    text = f"""func.func @k(%t: {part}) {{
      pto.tabs ins(%t : {part}) outs(%t : {part}) return }}"""
    t = floats(rng, 8, 16)
    got = ptolab.values(ptolab.write("k.pto", text), "t", t=t, t_valid_rows=3)
    np.testing.assert_array_equal(got, np.vstack([abs(t[:3]), t[3:]]))


@pytest.mark.parametrize("options", [["--memory", "compact"], ["--buffers", "2"], ["--sync", "barrier"]])
def test_no_other_tile_takes_an_arguments_room(ptolab, rng, options):
    text = f"""func.func @k(%x: {W}, %y: {W}, %kept: {T}, %t: {T}) {{
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c4 = arith.constant 4 : index
      scf.for %i = %c0 to %c4 step %c1 {{
        pto.tload ins(%x : {W}) outs(%t : {T})
        pto.tadd ins(%t, %kept : {T}, {T}) outs(%t : {T})
      }}
      %own = pto.alloc_tile : {T}
      pto.tload ins(%x : {W}) outs(%own : {T})
      pto.tstore ins(%own : {T}) outs(%y : {W})
      return }}"""
    path, x, kept = ptolab.write("k.pto", text), floats(rng, 8, 16), floats(rng, 8, 16)
    np.testing.assert_array_equal(ptolab.values(path, "t", *options, x=x, kept=kept), x + kept)
    assert "ptolab.tile_addresses = [" in compiled(ptolab, path, *options)


def test_handing_over_a_tile_takes_no_time(ptolab):
    own = BODIES["tiles"].replace(
        f"(%x: {T}, %y: {T}) {{", f"() {{ %x = pto.alloc_tile : {T} %y = pto.alloc_tile : {T}"
    )
    # Its flags are code like any other.
    options = ["--no-check", "--chip-set=effects.instruction_cache=false"]
    times = [ptolab.json("run", ptolab.write("k.pto", text), *options) for text in (BODIES["tiles"], own)]
    assert times[0]["cycles"] == times[1]["cycles"]
    assert "one core" in refusal(ptolab, BODIES["tiles"], "run", "--blocks", 2)


def test_compile_takes_every_kernel_of_a_file(ptolab):
    text = "\n".join(body.replace("@k", f"@{name}") for name, body in BODIES.items())
    path = ptolab.write("k.pto", text)
    assert compiled(ptolab, path).count("func.func") == 3
    assert ptolab.json("compile", path)["kernels"] == list(BODIES)
    assert compiled(ptolab, path, "--entry", "tiles").count("func.func") == 1


def test_check_takes_every_kernel_of_a_file(ptolab):
    unloaded = BODIES["views"].replace(f"pto.tload ins(%x : {W}) outs(%t : {T})", "").replace("@k", "@bad")
    path = ptolab.write("k.pto", BODIES["views"] + unloaded)
    report = ptolab.json("check", path, status=1)
    assert [each["kernel"] for each in report["kernels"]] == ["k", "bad"]
    assert {finding["kind"] for finding in report["findings"]} == {"uninitialised"}
    ptolab("check", path, "--entry", "k")


def test_a_call_of_a_declared_function_is_fenced(ptolab):
    call = f"%s = func.call @elsewhere(%y) : ({W}) -> f32 return"
    text = f"func.func private @elsewhere({W}) -> f32\n" + BODIES["views"].replace("return", call)
    lines = [line.strip() for line in compiled(ptolab, ptolab.write("k.pto", text)).splitlines()]
    at = next(i for i, line in enumerate(lines) if "func.call" in line)
    assert lines[at - 1] == lines[at + 1] == "pto.barrier <PIPE_ALL>"
    for command in (["check"], ["run"], ["compile", "--emit", "cpp"]):
        assert "@elsewhere is declared without a body" in refusal(ptolab, text, *command)


def test_a_declaration_finds_its_body_in_another_module(ptolab, rng):
    text = f"""module {{
      module attributes {{pto.backend = "emitc"}} {{
        func.func private @k({W}, {W})
        func.func @main(%a: {W}, %b: {W}) attributes {{pto.entry}} {{
          func.call @k(%a, %b) : ({W}, {W}) -> () return }} }}
      module attributes {{pto.backend = "vpto", pto.kernel_kind = #pto.kernel_kind<vector>}} {{
        {BODIES["views"]} }} }}"""
    a = floats(rng, 8, 16)
    np.testing.assert_array_equal(ptolab.values(ptolab.write("k.pto", text), "b", a=a), a * a)
    assert "must stand in one of them" in refusal(ptolab, text[:-1] + "func.func @stray() { return } }")
    assert "private to another module" in refusal(
        ptolab, text.replace("func.func @k", "func.func private @k")
    )
    twins = "".join(
        f'func.func @{name}() attributes {{pto.ptodsl.logical_name = "f"}} {{ return }}' for name in "ab"
    )
    assert "the logical name 'f'" in refusal(ptolab, text.replace("func.func @k", twins + "func.func @k"))
    assert "emitc or vpto" in refusal(ptolab, text.replace("vpto", "llvm"))


def test_the_generic_form_means_the_same(ptolab):
    generic = BODIES["tiles"].replace(
        f"pto.tabs ins(%x : {T}) outs(%t : {T})", f'"pto.tabs"(%x, %t) : ({T}, {T}) -> ()'
    )
    texts = [compiled(ptolab, ptolab.write("k.pto", text)) for text in (generic, BODIES["tiles"])]
    assert texts[0] == texts[1]


def scalar_kernel(ptolab, body, results, kind, arguments=""):
    stores = "".join(
        f"%at{i} = arith.constant {i} : index\n"
        f"pto.store_scalar %{name}, %out[%at{i}] : !pto.ptr<{kind}>, {kind}\n"
        for i, name in enumerate(results)
    )
    text = f"func.func @k(%out: !pto.ptr<{kind}>{arguments}) {{ {body}\n{stores} return }}"
    path = ptolab.write("k.pto", text)
    compiled(ptolab, path)
    assert_emits(ptolab, path)
    return path


def test_structs_and_arrays_of_two_dimensions(ptolab):
    s, a = "!pto.struct<i32, !pto.struct<f16, i32>>", "!pto.local_array<2x3xi32>"
    body = f"""%seven = arith.constant 7 : i32 %nine = arith.constant 9 : i32
      %s = pto.declare_struct -> {s} %a = pto.declare_local_array -> {a}
      pto.struct_set %s[0], %seven : {s}, i32
      pto.struct_set %s[1, 1], %nine : {s}, i32
      %first = pto.struct_get %s[0] : {s} -> i32
      %last = pto.struct_get %s[1, 1] : {s} -> i32
      pto.local_array_set %a[%i, %j], %first : {a}, i32
      pto.local_array_set %a[%j, %i], %last : {a}, i32
      %one = pto.local_array_get %a[%i, %j] : {a} -> i32
      %other = pto.local_array_get %a[%j, %i] : {a} -> i32"""
    path = scalar_kernel(ptolab, body, ["one", "other"], "i32", ", %i: index, %j: index")
    assert ptolab.values(path, "out", i=0, j=1).tolist() == [7, 9]
    outside = ptolab("check", path, "--arg", "i=0", "--arg", "j=2", status=1)
    assert "index 2 is outside an array of 2" in outside.stdout + outside.stderr


@pytest.mark.parametrize(("a", "b"), [(1, 2), (2, 2), (3, -2), ("0x7fc00000", 1)])
def test_float_predicates(ptolab, a, b):
    x, y = np.nan if isinstance(a, str) else a, b
    ordered = {"eq": x == y, "gt": x > y, "ge": x >= y, "lt": x < y, "le": x <= y, "ne": x < y or x > y}
    want = {f"o{name}": holds for name, holds in ordered.items()}
    want |= {f"u{name}": holds or np.isnan(x) for name, holds in ordered.items()}
    want |= {"ord": not np.isnan(x), "uno": np.isnan(x)}
    body = "".join(
        f"%is_{p} = arith.cmpf {p}, %a, %b : f32 %{p} = arith.uitofp %is_{p} : i1 to f32\n" for p in want
    )
    body += "%low = arith.minnumf %a, %b : f32 %high = arith.maxnumf %a, %b : f32"
    path = scalar_kernel(ptolab, body, [*want, "low", "high"], "f32", ", %a: f32, %b: f32")
    assert ptolab.values(path, "out", a=a, b=b).tolist() == [*want.values(), np.fmin(x, y), np.fmax(x, y)]


def test_unsigned_casts_and_bits(ptolab):
    body = """%whole = arith.fptoui %a : f32 to i32 %back = arith.uitofp %whole : i32 to f32
      %bits = arith.bitcast %back : f32 to i32 pto.print ins("%d", %bits : i32)"""
    path = scalar_kernel(ptolab, body, ["whole", "bits"], "i32", ", %a: f32")
    got = ptolab.values(path, "out", a=3e9).view(np.uint32)
    assert got.tolist() == [3_000_000_000, np.float32(3e9).view(np.uint32)]


def test_one_valid_side(ptolab):
    tile = "!pto.tile_buf<vec, 8x16xf32, valid=?x9>"
    body = f"""%t = pto.alloc_tile valid_row = %n : {tile}
      %r = pto.tile_valid_rows %t : {tile} -> index %c = pto.tile_valid_cols %t : {tile} -> index
      %rows = arith.index_cast %r : index to i32 %cols = arith.index_cast %c : index to i32"""
    path = scalar_kernel(ptolab, body, ["rows", "cols"], "i32", ", %n: index")
    assert ptolab.values(path, "out", n=5).tolist() == [5, 9]


def test_a_pointer_by_way_of_an_integer(ptolab):
    body = """%c0 = arith.constant 0 : index
      %base = pto.ptrtoint %x : !pto.ptr<i64> -> i64 %address = arith.addi %base, %bytes : i64
      %p = pto.inttoptr %address : i64 -> !pto.ptr<i32> %v = pto.load_scalar %p[%c0] : !pto.ptr<i32> -> i32"""
    path = scalar_kernel(ptolab, body, ["v"], "i32", ", %x: !pto.ptr<i64>, %bytes: i64")
    x = np.arange(8, dtype=np.int32).view(np.int64)
    assert ptolab.values(path, "out", x=x, bytes=12) == 3
    ptolab("check", path, "--arg", "x=x.npy", "--arg", "bytes=-4", status=1)
    far = ptolab("run", path, "--arg", f"bytes={1 << 60}", status=2)
    assert "no address that pto.ptrtoint has given" in far.stderr


def test_a_trap_is_a_fault_where_it_is_reached(ptolab):
    path = scalar_kernel(
        ptolab, "%v = arith.constant 1 : i32 scf.if %stop { pto.trap }", "v", "i32", ", %stop: i1"
    )
    ptolab("check", path)
    assert ptolab.json("check", path, "--arg", "stop=1", status=1)["findings"][0]["kind"] == "crashed"


S = "!pto.struct<f32, i8>"


@pytest.mark.parametrize(
    ("arguments", "body", "message"),
    [
        (f"%s: {S}", "", "a struct cannot be passed"),
        ("%c: i1", f"%s = pto.declare_struct -> {S} %r = arith.select %c, %s, %s : {S}", "cannot leave"),
        ("", f"%s = pto.declare_struct -> !pto.struct<{T}>", "fields are scalars and structs"),
        ("", f"%s = pto.declare_struct -> {S} %v = pto.struct_get %s[2] : {S} -> i8", "no scalar field"),
        (
            "",
            f"%s = pto.declare_struct -> {S} %v = pto.struct_get %s[0] : {S} -> i8",
            "this field of %s is f32",
        ),
        ("%a: i32", "%p = pto.inttoptr %a : i32 -> !pto.ptr<f32>", "an address is an i64"),
        (
            "%a: i64",
            "%p = pto.inttoptr %a : i64 -> !pto.ptr<f32> "
            "%q = pto.addptr %p, %a : !pto.ptr<f32> -> !pto.ptr<f32>",
            "may only be loaded or stored through",
        ),
        (
            "%p: !pto.ptr<f32, ub>, %i: index",
            "%v = pto.load_scalar %p[%i] : !pto.ptr<f32, ub> -> f32",
            "needs a pointer to gm",
        ),
        ("%m: memref<8x8xf32, strided<[?, 1]>, #pto.address_space<gm>>", "", "a memref with strides"),
        (f"%t: {T}, %a: i64", f"%u = pto.tassign %t, %a : {T} -> {T}", "the caller's tile"),
        (f"%t: {T}, %w: {W}", f"ptolab.take_tile ins(%w : {W}) outs(%t : {T})", "unsupported op"),
    ],
)
def test_refusals(ptolab, arguments, body, message):
    assert message in refusal(ptolab, f"func.func @k({arguments}) {{ {body} return }}")
