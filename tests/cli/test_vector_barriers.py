"""Dependent vector ops without a barrier: a finding, unless something else keeps them apart."""

import pytest

TEXT = """
!short = !pto.tile_buf<vec, 8x64xf32>
!long = !pto.tile_buf<vec, 16x64xf32>
!column = !pto.tile_buf<vec, 8x1xf32, blayout=col_major>
!sums = !pto.tile_buf<vec, 16x1xf32, blayout=col_major>
module attributes {pto.target_arch = "a2a3"} { func.func @k() attributes {pto.entry} {
%s = arith.constant 1.0 : f32
%at0 = arith.constant 0 : i64 %at1 = arith.constant 2048 : i64 %at2 = arith.constant 8192 : i64
%at3 = arith.constant 16384 : i64 %at4 = arith.constant 24576 : i64
%whole = pto.alloc_tile addr = %at0 : !long %other = pto.alloc_tile addr = %at2 : !long
%top = pto.alloc_tile addr = %at0 : !short %bottom = pto.alloc_tile addr = %at1 : !short
%spare = pto.alloc_tile addr = %at3 : !short %column = pto.alloc_tile addr = %at4 : !column
%sums = pto.alloc_tile addr = %at4 : !sums
pto.texpands ins(%s : f32) outs(%whole : !long) pto.texpands ins(%s : f32) outs(%other : !long)
pto.barrier <PIPE_V>
BODY
return } }
"""


def exp(tile):
    kind = "long" if tile in ("whole", "other") else "short"
    return f"pto.texp ins(%{tile} : !{kind}) outs(%{tile} : !{kind})\n"


ROW_SUM = "pto.trowsum ins(%top, %spare : !short, !short) outs(%column : !column)\n"
LONG_SUM = "pto.trowsum ins(%whole, %other : !long, !long) outs(%sums : !sums)\n"
SPREAD = "pto.trowexpandsub ins(%bottom, %column : !short, !column) outs(%bottom : !short)\n"


@pytest.mark.parametrize(
    ("body", "safeguard"),
    [
        (exp("top") + exp("top"), None),
        (exp("top") + exp("bottom") + exp("top"), "only timing"),
        (exp("whole") + exp("whole"), "only timing"),
        (exp("whole") + exp("top"), "only timing"),
        (exp("whole") + exp("bottom"), None),
        (exp("bottom") + exp("whole"), "only timing"),
        (exp("top") + exp("whole"), None),
        (exp("whole") + exp("other") + exp("bottom"), "only timing"),
        (ROW_SUM + SPREAD, "within one of the library's calls"),
        (exp("top") + ROW_SUM, None),
        (exp("whole") + LONG_SUM, "only timing"),
    ],
)
def test_a_missing_barrier(ptolab, body, safeguard):
    path = ptolab.write("k.pto", TEXT.replace("BODY", body))
    done = ptolab("check", path, "--sync=keep", status=0 if safeguard else 1)
    assert (safeguard or "add pto.barrier <PIPE_V>") in done.stdout + done.stderr
    if safeguard:
        done = ptolab("run", path, "--sync=keep")
        assert safeguard in done.stdout + done.stderr
