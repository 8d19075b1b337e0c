"""scf.while, jumps, regions, tiles that are passed on, and bodies that mix cube and vector ops."""

import re
import time

import numpy as np
import pytest
from control_kernel import BANDS, PAIR, PART, TILE, ControlKernel
from declared import errors_in_kernels
from test_emit import needs_headers

LOAD = f"pto.tload ins(%x0 : {PART}) outs({{}} : {TILE})"
STORE = f"pto.tstore ins({{}} : {TILE}) outs(%y0 : {PART})"
ZERO_TEST = "%zero = arith.cmpi eq, %n, %c0 : index"


def kernel(ptolab, body, arch="a2a3"):
    """With the arguments, constants and windows of a ControlKernel."""
    frame = ControlKernel(0)
    frame.lines = [body]
    return ptolab.write("k.pto", frame.text(arch))


def line_of(ptolab, text):
    lines = (ptolab.folder / "k.pto").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def findings(ptolab, *arguments):
    return ptolab.json("check", *arguments, status=(0, 1))["findings"]


def counting_loop(test, step="%c1", body=""):
    return f"""%end = scf.while (%i = %c0) : (index) -> index {{
      %go = arith.cmpi {test} : index
      scf.condition(%go) %i : index
    }} do {{
    ^bb0(%j: index):
      {body}
      %next = arith.addi %j, {step} : index
      scf.yield %next : index
    }}"""


COLLATZ = """func.func @k(%io: !pto.ptr<i32>, %start: i32) {
  %at = arith.constant 0 : index
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %steps = scf.while (%value = %start, %count = %c0) : (i32, i32) -> (i32) {
    %go = arith.cmpi sgt, %value, %c1 : i32
    pto.store_scalar %value, %io[%at] : !pto.ptr<i32>, i32
    scf.condition(%go) %count : i32
  } do {
  ^bb0(%done: i32):
    %old = pto.load_scalar %io[%at] : !pto.ptr<i32> -> i32
    %bit = arith.andi %old, %c1 : i32
    %odd = arith.cmpi eq, %bit, %c1 : i32
    %half = arith.shrsi %old, %c1 : i32
    cf.cond_br %odd, ^up, ^on(%half : i32)
  ^up:
    %thrice = arith.muli %old, %c3 : i32
    %raised = arith.addi %thrice, %c1 : i32
    cf.br ^on(%raised : i32)
  ^on(%new: i32):
    %more = arith.addi %done, %c1 : i32
    scf.yield %new, %more : i32, i32
  }
  %none = arith.cmpi eq, %steps, %c0 : i32
  cf.cond_br %none, ^early, ^tail
^early:
  return
^tail:
  pto.store_scalar %steps, %io[%at] : !pto.ptr<i32>, i32
  return
}"""


@pytest.mark.parametrize("device", ["sim", pytest.param("cpu", marks=needs_headers)])
def test_a_loop_that_tests_in_its_middle_and_an_early_return(ptolab, device):
    path = ptolab.write("k.pto", COLLATZ)
    for start, want in ((27, 111), (6, 8), (-5, -5)):
        assert (
            ptolab.values(path, "io", "--device", device, io=np.zeros(16, np.int32), start=start)[0] == want
        )


def test_printing_a_while_loop_again_changes_nothing(ptolab):
    once = ptolab("compile", ptolab.write("k.pto", COLLATZ)).stdout
    twice = ptolab("compile", ptolab.write("once.pto", once)).stdout
    assert once.splitlines()[1:] == twice.splitlines()[1:]


@pytest.mark.parametrize(
    ("test", "step"),
    [("eq, %c0, %c0", "%c1"), ("slt, %i, %c4", "%c0"), ("sge, %i, %c0", "%c1"), ("ne, %i, %c3", "%c2")],
)
def test_an_endless_loop_meets_the_limit_without_spending_it(ptolab, test, step):
    path = kernel(ptolab, f"%a = pto.alloc_tile : {TILE}\n" + counting_loop(test, step, LOAD.format("%a")))
    start = time.monotonic()
    message = ptolab("check", path, "--max-steps", 10**12, status=2).stderr
    assert f":{line_of(ptolab, 'scf.while')}:" in message
    assert "--max-steps" in message
    assert time.monotonic() - start < 60


@pytest.mark.parametrize("test", ["slt, %i, %n", "ne, %i, %n", "ult, %i, %n"])
def test_a_loop_that_ends_just_in_time_is_run(ptolab, test):
    ptolab("run", kernel(ptolab, counting_loop(test)), "--arg=n=1000", "--max-steps=12000")


def test_check_finds_the_race_of_a_second_trip(ptolab):
    flags = "\n".join(f"pto.{op}_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID0>]" for op in ("set", "wait"))
    body = f"{LOAD.format('%a')}\n{flags}\n{STORE.format('%a')}"
    text = f"%a = pto.alloc_tile : {TILE}\n" + counting_loop("slt, %i, %n", body=body)
    assert {finding["kind"] for finding in findings(ptolab, kernel(ptolab, text))} == {"race"}
    assert findings(ptolab, "k.pto", "--arg=n=1") == []


@pytest.mark.parametrize(
    ("body", "at", "message"),
    [
        ("cf.br ^a\n^a: cf.cond_br %zero, ^a, ^b\n^b:", "^a:", "form a loop; write it with scf.while"),
        ("cf.br ^nowhere\n^a:", "nowhere", "there is no block ^nowhere"),
        ("cf.br ^a\n^a(%v: index):", "cf.br", "must pass 1 value(s), but passes 0"),
        (
            "cf.cond_br %zero, ^a, ^b\n^a: %v = arith.addi %n, %n : index\ncf.br ^b\n"
            "^b: %w = arith.addi %v, %n : index",
            "%w =",
            "%v is not defined on every path",
        ),
        (
            "cf.cond_br %zero, ^a, ^b\n^a: cf.cond_br %zero, ^b, ^c\n"
            f"^b: %t = pto.alloc_tile : {TILE}\ncf.br ^c\n^c:",
            "%t =",
            "several branches jump to this pto.alloc_tile",
        ),
        ("scf.condition(%zero)", "scf.condition", "scf.condition cannot stand here"),
        ("scf.while : () -> () { } do { }", "scf.while", "must end in scf.condition"),
        (
            "%r = scf.while : () -> i1 {\nscf.condition(%zero) %n : index } do { ^bb0(%v: i1): }",
            "scf.condition",
            "needs i1 for %n, but it is index",
        ),
        ("scf.while : () -> () { scf.condition(%n) } do { }", "scf.while", "needs i1 here, but has index"),
        ("%r = pto.fusion_region { } : index", "fusion", "must end in pto.yield"),
        ("%r = pto.fusion_region {\npto.yield() : () -> () } : index", "pto.yield", "must pass 1 value(s)"),
        ("scf.execute_region { ^bb0(%v: index): }", "^bb0", "takes no arguments"),
    ],
)
def test_malformed_control_flow_is_refused_at_its_line(ptolab, body, at, message):
    error = ptolab("compile", kernel(ptolab, f"{ZERO_TEST}\n{body}"), status=2).stderr
    assert message in error
    assert f":{line_of(ptolab, at)}:" in error


@pytest.mark.parametrize("seed", [4, 5])
def test_passed_tiles_become_addresses_in_cpp(ptolab, seed):
    path = ptolab.write("k.pto", ControlKernel(seed).text())
    code = ptolab("compile", path, "--emit=cpp").stdout
    assert re.search(r"TASSIGN\(\w+, \w+_address\w*\)", code)
    assert errors_in_kernels(code) == ""
    assert "auto mode cannot choose" in ptolab("compile", path, "--emit=cpp-auto", status=2).stderr


@needs_headers
@pytest.mark.parametrize("seed", [4, 5, 7])
def test_the_library_computes_the_same_with_passed_tiles(ptolab, rng, seed):
    generated, x = ControlKernel(seed), rng.normal(size=(8 * BANDS, 64)).astype(np.float32)
    got = ptolab.values(ptolab.write("k.pto", generated.text()), "y", "--device=cpu", x=x, y=0 * x, n=3)
    np.testing.assert_array_equal(got, generated.expected(x, 3))


@pytest.mark.parametrize("device", ["sim", pytest.param("cpu", marks=needs_headers)])
def test_a_tile_takes_its_valid_shape_along(ptolab, rng, device):
    tile = "!pto.tile_buf<vec, 8x64xf32, valid=?x?>"
    body = f"""%a = pto.alloc_tile valid_row = %c8 valid_col = %c64 : {tile}
      pto.tload ins(%x0 : {PART}) outs(%a : {tile})
      %b = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> ({tile}) {{
        %rows, %cols = pto.get_validshape %t : {tile}
        %fewer = arith.subi %rows, %c2 : index
        pto.set_validshape %t, %fewer, %cols : {tile}
        scf.yield %t : {tile}
      }}
      pto.tmuls ins(%b, %two : {tile}, f32) outs(%b : {tile})
      pto.tstore ins(%a : {tile}) outs(%y0 : {PART})"""
    path = kernel(ptolab, f"%two = arith.constant 2.0 : f32\n{body}")
    x = rng.normal(size=(8 * BANDS, 64)).astype(np.float32)
    got = ptolab.values(path, "y", "--device", device, x=x, y=0 * x, n=3)
    np.testing.assert_array_equal(got[:8], np.vstack([2 * x[:2], x[2:8]]))


def test_cpp_refuses_a_choice_between_different_strides(ptolab):
    wide = "!pto.tile_buf<vec, 8x128xf32>"
    body = f"""{ZERO_TEST}
      %a = pto.alloc_tile : {PAIR}
      %b = pto.alloc_tile : {wide}
      %u = pto.subview %a[%c0, %c0] sizes [8, 64] : {PAIR} -> {TILE}
      %v = pto.subview %b[%c0, %c0] sizes [8, 64] : {wide} -> {TILE}
      %t = arith.select %zero, %u, %v : {TILE}
      {LOAD.format("%t")}
      {STORE.format("%t")}"""
    assert findings(ptolab, kernel(ptolab, body)) == []
    assert "those of %v differ" in ptolab("compile", "k.pto", "--emit=cpp", status=2).stderr


@pytest.mark.parametrize(("trips", "status"), [(1, 0), (2, 2)])
def test_the_sides_of_a_branch_that_runs_once_share_bytes_under_written_flags(ptolab, trips, status):
    big = "!pto.tile_buf<vec, 128x256xf32>"
    side = f"%a = pto.alloc_tile : {big}\npto.texpands ins(%two : f32) outs(%a : {big})"
    body = f"""%two = arith.constant 2.0 : f32
      scf.for %i = %c0 to %c{trips} step %c1 {{
        %first = arith.cmpi eq, %i, %n : index
        scf.if %first {{ {side} }} else {{ {side} }}
      }}"""
    done = ptolab("check", kernel(ptolab, body), "--sync=keep", status=status)
    assert ("do not fit in UB" in done.stderr) == (status == 2)


MAT = "!pto.tile_buf<mat, 16x64xf32, valid=8x64, blayout=col_major, slayout=row_major>"
CUBE_LOAD = f"%m = pto.alloc_tile : {MAT}\npto.tload ins(%{{}}0 : {PART}) outs(%m : {MAT})"


def test_a_body_without_sections_gives_each_op_to_its_core(ptolab):
    flags = "\n".join(f"pto.{op}_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]" for op in ("set", "wait"))
    vector = f"%a = pto.alloc_tile : {TILE}\n{LOAD.format('%a')}\n{flags}"
    path = kernel(ptolab, f"{CUBE_LOAD.format('x')}\n{vector}")
    cube, vector = ptolab("compile", path).stdout.split("func.func private")[1:]
    assert ("loc=mat" in cube, "loc=vec" in cube, "set_flag" in cube) == (True, False, False)
    assert ("loc=mat" in vector, "loc=vec" in vector, "set_flag" in vector) == (False, True, True)
    assert findings(ptolab, path) == []


def test_program_order_does_not_order_the_two_cores(ptolab):
    vector = f"%a = pto.alloc_tile : {TILE}\n{LOAD.format('%a')}\n{STORE.format('%a')}"
    found = findings(ptolab, kernel(ptolab, f"{vector}\n{CUBE_LOAD.format('y')}"))
    lines = {line_of(ptolab, "outs(%m"), line_of(ptolab, "pto.tstore")}
    assert any(f["kind"] == "race" and {f["line"], f["other_line"]} == lines for f in found)


def test_a_value_of_one_core_cannot_steer_both(ptolab):
    value = f"%v = pto.tgetval ins(%a, %c0 : {TILE}, index) outs : f32\n%w = arith.addf %v, %v : f32"
    path = kernel(ptolab, f"{CUBE_LOAD.format('x')}\n%a = pto.alloc_tile : {TILE}\n{value}")
    assert "%v exists only on the vector core" in ptolab("compile", path, status=2).stderr


def test_two_tiles_that_a_loop_swaps_overlap_its_loads_and_stores(ptolab):
    def time_with(yielded):
        body = f"""%a = pto.alloc_tile : {TILE}
          %b = pto.alloc_tile : {TILE}
          %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%u = %a, %v = %b) -> ({TILE}, {TILE}) {{
            {LOAD.format("%u")}
            {STORE.format("%u")}
            scf.yield {yielded} : {TILE}, {TILE}
          }}"""
        return ptolab.json("run", kernel(ptolab, body), "--arg=n=201")["time_us"]

    assert time_with("%v, %u") < 0.8 * time_with("%u, %v")
