"""Buffer tokens, arrays of event ids, and the synchronising ops that no core can run."""

import numpy as np
import pytest
from control_kernel import BANDS, PART, TILE
from declared import errors_in_kernels
from test_control_flow import findings, kernel, line_of


def held(kind, token, op):
    return f"pto.get_buf_dyn [{kind}, {token}]\n{op}\npto.rls_buf_dyn [{kind}, {token}]"


def pipeline(slots=2, guard=held):
    """Doubles each band of %x, in slots that one token each guards."""
    many = f"!pto.multi_tile_buf<{TILE}, count=2>"
    windows = "\n".join(
        f"%{name}_band = pto.partition_view %{name}_all, offsets = [%row, %c0], sizes = [%c8, %c64] "
        f": !pto.tensor_view<?x?xf32> -> {PART}"
        for name in "xy"
    )
    return f"""%slots = pto.alloc_multi_tile : {many}
      scf.for %i = %c0 to %c{BANDS} step %c1 {{
        %row = arith.muli %i, %c8 : index
        {windows}
        %slot = arith.remui %i, %c{slots} : index
        %a = pto.multi_tile_get %slots[%slot] : {many} -> {TILE}
        {guard("TLOAD", "%slot", f"pto.tload ins(%x_band : {PART}) outs(%a : {TILE})")}
        {guard("TVEC", "%slot", f"pto.tadd ins(%a, %a : {TILE}, {TILE}) outs(%a : {TILE})")}
        {guard("TSTORE_VEC", "%slot", f"pto.tstore ins(%a : {TILE}) outs(%y_band : {PART})")}
      }}"""


def kinds(ptolab, body, arch="a5"):
    return {finding["kind"] for finding in findings(ptolab, kernel(ptolab, body, arch))}


def test_tokens_order_the_pipes_and_read_back(ptolab, rng):
    printed = ptolab("compile", kernel(ptolab, pipeline(), "a5")).stdout
    assert "set_flag" not in printed
    x = rng.normal(size=(8 * BANDS, 64)).astype(np.float32)
    np.testing.assert_array_equal(ptolab.values(ptolab.write("printed.pto", printed), "y", x=x), 2 * x)


@pytest.mark.parametrize("bare", ["TLOAD", "TVEC", "TSTORE_VEC"])
def test_an_op_outside_its_token_races(ptolab, bare):
    def guard(kind, token, op):
        return op if kind == bare else held(kind, token, op)

    assert "race" in kinds(ptolab, pipeline(guard=guard))


def test_tokens_take_time_and_a_second_one_overlaps_the_pipes(ptolab):
    def time_of(slots, *options):
        return ptolab.json("run", kernel(ptolab, pipeline(slots), "a5"), *options)["time_us"]

    assert time_of(2) < 0.8 * time_of(1)
    assert time_of(1) == pytest.approx(time_of(1, "--sync=minimal"), rel=0.1)


def test_tokens_are_emitted_or_replaced(ptolab):
    path = kernel(ptolab, pipeline() + '\npto.get_buf "PIPE_S", 31\npto.rls_buf "PIPE_S", 31, 0', "a5")
    code = ptolab("compile", path, "--emit=cpp").stdout
    assert all(call in code for call in ("get_buf(PIPE_MTE2, slot, 0);", "rls_buf(PIPE_S, 31, 0);"))
    assert errors_in_kernels(code) == ""
    assert "get_buf" not in ptolab("compile", path, "--sync=minimal").stdout


@pytest.mark.parametrize(
    ("ops", "kind", "message"),
    [
        ("get TLOAD; get TLOAD; rls TLOAD; rls TLOAD", "deadlock", "for buffer token 3"),
        ("get TLOAD; get TVEC; rls TVEC", "deadlock", "for buffer token 3"),
        ("get TLOAD", "flag", "MTE2 gets buffer token 3 and never releases it"),
        ("get TLOAD; rls TLOAD; rls TVEC", "flag", "V releases buffer token 3, which it does not hold"),
        ("get TMATMUL; rls TMATMUL", "illegal", "needs a pipe of a vector core, but names PIPE_M"),
    ],
)
def test_a_misused_token(ptolab, ops, kind, message):
    body = "\n".join("pto.{}_buf [#pto.pipe_event_type<{}>, 3]".format(*op.split()) for op in ops.split("; "))
    assert any(
        f["kind"] == kind and message in f["message"] for f in findings(ptolab, kernel(ptolab, body, "a5"))
    )


def test_a_token_is_from_0_to_31_and_has_mode_0(ptolab):
    assert kinds(ptolab, held("TLOAD", "%c24", "")) == set()
    assert kinds(ptolab, held("TLOAD", "%c32", "")) == {"flag"}
    for op, message in (("32]", "from 0 to 31, but is 32"), ("0, 1]", "unsupported mode 1")):
        assert (
            message in ptolab("compile", kernel(ptolab, f"pto.get_buf [TLOAD, {op}", "a5"), status=2).stderr
        )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (held("TLOAD", "%c0", ""), "only A5 has them"),
        ("pto.set_flag[<PIPE_MTE4>, <PIPE_V>, <EVENT_ID0>]", "names PIPE_MTE4"),
        ("pto.wait_flag_dyn[<PIPE_V>, <VIRTUAL_PIPE_MTE2_L1A>, %c0]", "names VIRTUAL_PIPE_MTE2_L1A"),
        ("pto.set_flag_dyn[<PIPE_ALL>, <PIPE_V>, %c0]", "names PIPE_ALL"),
        ("pto.barrier <PIPE_V2>", "names PIPE_V2"),
        (f"%a = pto.alloc_tile : {TILE} pto.tsync ins(%a : {TILE})", "cannot wait for"),
    ],
)
def test_what_the_core_cannot_run_is_illegal_but_compiles(ptolab, body, message):
    path = kernel(ptolab, body)
    finding = findings(ptolab, path)[0]
    assert (finding["kind"], finding["line"]) == ("illegal", line_of(ptolab, body.splitlines()[0]))
    assert message in finding["message"]
    assert message in ptolab("compile", path, "--emit=cpp", status=2).stderr
    printed = ptolab.write("printed.pto", ptolab("compile", path).stdout)
    assert message in findings(ptolab, printed)[0]["message"]
    assert findings(ptolab, path, "--sync=minimal") == []


@pytest.mark.parametrize(("awaited", "want"), [("%c1", set()), ("%c0", {"deadlock"})])
def test_an_array_holds_event_ids(ptolab, awaited, want):
    ids = "!pto.eventid_array<2>"
    body = f"""%ids = pto.declare_eventid_array -> {ids}
      pto.eventid_array_set %ids[%c0], %c2 : {ids}
      pto.eventid_array_set %ids[%c1], %c5 : {ids}
      %id = pto.eventid_array_get %ids[{awaited}] : {ids}
      pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID5>]
      pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %id]"""
    assert kinds(ptolab, body, "a2a3") == want
    assert errors_in_kernels(ptolab("compile", "k.pto", "--emit=cpp").stdout) == ""
