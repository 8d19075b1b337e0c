"""Slots that a scalar picks: our flags must overlap as much as ideal ones, which see the real bytes."""

import numpy as np
import pytest

WIDTH = 8192
BYTES = 4 * WIDTH

HEAD = f"""
!t = !pto.tile_buf<vec, 1x{WIDTH}xf32>
!part = !pto.partition_tensor_view<{WIDTH}xf32>
module attributes {{pto.target_arch = "a2a3" MODE}} {{
func.func @k(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: i32, %m: i32) attributes {{pto.entry}} {{
%one = arith.constant 1 : index %width = arith.constant {WIDTH} : index %zero = arith.constant 0 : index
%c0 = arith.constant 0 : i32 %c1 = arith.constant 1 : i32 %c2 = arith.constant 2 : i32
%c3 = arith.constant 3 : i32 %c13 = arith.constant 13 : i32 %b0 = arith.constant 0 : i8
%true = arith.constant true %two = arith.constant 2.0 : f32
%first = arith.constant BASE : i64 %bytes = arith.constant {BYTES} : i64
%second = arith.addi %first, %bytes : i64 %far = arith.constant {3 * BYTES} : i64
"""


def scale(row, address="%at"):
    """y[row] = 2 x[row], in the form that C++ has once it is read."""
    return f"""
    %offset32 = arith.shli {row}, %c13 : i32
    %offset = arith.index_castui %offset32 : i32 to index
    %xp = pto.addptr %x, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
    %yp = pto.addptr %y, %offset : !pto.ptr<f32> -> !pto.ptr<f32>
    %xv = pto.make_tensor_view %xp, shape = [%width], strides = [%one] : !pto.tensor_view<?xf32>
    %yv = pto.make_tensor_view %yp, shape = [%width], strides = [%one] : !pto.tensor_view<?xf32>
    %xw = pto.partition_view %xv, offsets = [%zero], sizes = [%width] : !pto.tensor_view<?xf32> -> !part
    %yw = pto.partition_view %yv, offsets = [%zero], sizes = [%width] : !pto.tensor_view<?xf32> -> !part
    %out_at = arith.addi {address}, %far : i64
    %a = pto.alloc_tile addr = {address} : !t
    pto.tload ins(%xw : !part) outs(%a : !t)
    %same = pto.alloc_tile addr = {address} : !t
    %b = pto.alloc_tile addr = %out_at : !t
    pto.tmuls ins(%same, %two : !t, f32) outs(%b : !t)
    pto.tstore ins(%b : !t) outs(%yw : !part)
    """


def slot(number):
    return f"""%wide = arith.extui {number} : i32 to i64 %skip = arith.muli %wide, %bytes : i64
    %at = arith.addi %first, %skip : i64"""


def carrying(change, start="%c0", row="%i", bound="%n"):
    return f"""%last = scf.for %i = %c0 to {bound} step %c1 iter_args(%f = {start}) -> (i32) : i32 {{
    {row if row != "%i" else ""} {slot("%f")} {scale("%i" if row == "%i" else "%row")} {change}
    scf.yield %g : i32 }}"""


def indexed(choice):
    return f"scf.for %i = %c0 to %n step %c1 : i32 {{ {choice} {scale('%i')} }}"


LOOPS = {
    "one minus": carrying("%g = arith.subi %c1, %f : i32"),
    "xor": carrying("%g = arith.xori %f, %c1 : i32"),
    "select": carrying("%z = arith.cmpi eq, %f, %c0 : i32 %g = arith.select %z, %c1, %c0 : i32"),
    "ring of three": carrying("%h = arith.addi %f, %c1 : i32 %g = arith.remsi %h, %c3 : i32"),
    "bool": f"""%last = scf.for %i = %c0 to %n step %c1 iter_args(%f = %b0) -> (i8) : i32 {{
        %is = arith.trunci %f : i8 to i1 %at = arith.select %is, %second, %first : i64 {scale("%i")}
        %not = arith.xori %is, %true : i1 %g = arith.extui %not : i1 to i8 scf.yield %g : i8 }}""",
    "counter": f"""%last = scf.for %i = %c0 to %n step %c1 iter_args(%count = %c1) -> (i32) : i32 {{
        %f = arith.remsi %count, %c2 : i32 {slot("%f")} {scale("%i")}
        %g = arith.addi %count, %c1 : i32 scf.yield %g : i32 }}""",
    "swapped": f"""%p, %q = scf.for %i = %c0 to %n step %c1 iter_args(%at = %first, %other = %second)
        -> (i64, i64) : i32 {{ {scale("%i")} scf.yield %other, %at : i64, i64 }}""",
    "index": indexed("""%odd = arith.andi %i, %c1 : i32 %is = arith.cmpi ne, %odd, %c0 : i32
        %at = arith.select %is, %second, %first : i64"""),
    "through an outer loop": f"""%rows = arith.divsi %n, %m : i32
        %end = scf.for %o = %c0 to %rows step %c1 iter_args(%e = %c0) -> (i32) : i32 {{
        %done = arith.muli %o, %m : i32
        {carrying("%g = arith.xori %f, %c1 : i32", "%e", "%row = arith.addi %done, %i : i32", "%m")}
        scf.yield %last : i32 }}""",
    "while": f"""%r, %s = scf.while (%i = %c0, %f = %c0) : (i32, i32) -> (i32, i32) {{
        %more = arith.cmpi slt, %i, %n : i32 scf.condition(%more) %i, %f : i32, i32
        }} do {{ ^bb0(%j: i32, %h: i32): {slot("%h")} {scale("%j")}
        %k = arith.addi %j, %c1 : i32 %g = arith.xori %h, %c1 : i32 scf.yield %k, %g : i32, i32 }}""",
}


def kernel(ptolab, body, mode="", base=0):
    head = HEAD.replace("MODE", mode and f', ptolab.mode = "{mode}"').replace("BASE", str(base))
    return ptolab.write("k.pto", f"{head}{body}\nreturn }} }}\n")


def time_of(ptolab, path, *options):
    return ptolab.json("run", path, *options)["time_us"]


@pytest.mark.parametrize("name", LOOPS)
def test_minimal_flags_overlap_the_slots(ptolab, rng, name):
    path = kernel(ptolab, LOOPS[name])
    sizes = ["--arg=n=45", "--arg=m=15"]
    # Nothing shows that the rows of these two are apart, so their stores keep a barrier.
    slack = 1.1 if name in ("through an outer loop", "while") else 1.02
    limit = slack * time_of(ptolab, path, *sizes, "--sync=ideal")
    assert time_of(ptolab, path, *sizes, "--sync=minimal") < limit
    assert time_of(ptolab, path, *sizes, "--auto") < limit
    x = rng.standard_normal(9 * WIDTH, np.float32)
    np.testing.assert_array_equal(ptolab.values(path, "y", "--auto", x=x, y=0 * x, n=9, m=3), 2 * x)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("add_manual", "--arg=n=1000000"), ("gemm_manual", "--arg=m=256 --arg=n=512 --arg=k=2304")],
)
@pytest.mark.parametrize("option", ["--sync=minimal", "--auto"])
def test_the_examples_are_as_fast_as_by_hand(ptolab, name, sizes, option):
    path = ptolab.example(name)
    assert time_of(ptolab, path, *sizes.split(), option) < 1.02 * time_of(ptolab, path, *sizes.split())


def test_manual_mode_runs_without_flags_as_written(ptolab):
    findings = ptolab.json("check", kernel(ptolab, LOOPS["xor"], "manual"), status=1)["findings"]
    assert {finding["kind"] for finding in findings} == {"race"}
    ptolab("check", "k.pto", "--auto")


@pytest.mark.parametrize("body", [LOOPS["swapped"], indexed("%at = arith.addi %first, %bytes : i64")])
def test_auto_mode_places_tiles_from_beyond_the_memory_and_overlaps_them(ptolab, rng, body):
    path = kernel(ptolab, body, "auto", base=1 << 20)
    sizes = ["--arg=n=45", "--arg=m=1"]
    time = time_of(ptolab, path, *sizes)
    assert time < 0.7 * time_of(ptolab, path, *sizes, "--sync=barrier")
    ptolab("compile", path, "-o", "out.pto")
    assert time_of(ptolab, "out.pto", *sizes) == time
    x = rng.standard_normal(5 * WIDTH, np.float32)
    np.testing.assert_array_equal(ptolab.values("out.pto", "y", x=x, y=0 * x, n=5, m=1), 2 * x)
    assert "TASSIGN" in ptolab("compile", path, "--emit=cpp").stdout
    for option in ["--memory", "--sync"]:
        assert f"for {option} keep to keep" in ptolab("compile", path, option, "keep", status=2).stderr


def test_deep_nests_of_toggles_stay_small(ptolab):
    depth = 14
    body = f"{slot(f'%sum{depth}')} {scale('%c0')}"
    for level in range(depth, 0, -1):
        body = f"""%r{level} = scf.for %i{level} = %c0 to %n step %c1
        iter_args(%f{level} = %c0) -> (i32) : i32 {{
        %sum{level} = arith.xori %f{level}, {f"%sum{level - 1}" if level > 1 else "%c0"} : i32 {body}
        %g{level} = arith.xori %f{level}, %c1 : i32 scf.yield %g{level} : i32 }}"""
    path = kernel(ptolab, body)
    assert ptolab("compile", path, "--sync=minimal").stdout.count("pto.tload") <= 512
    ptolab("run", path, "--sync=minimal", "--arg=n=1", "--arg=m=1")
