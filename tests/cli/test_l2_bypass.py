"""Loads that pass by L2: in the simulator, in C++, and on the stand-in for a card."""

import numpy as np
import pytest
from conftest import ROOT
from declared import errors_in_kernels
from op_kernel import data
from window_kernel import WindowKernel

BYPASS = "{cache_policy = #pto.load_cache_policy<l2_bypass>}"
ADD = ROOT / "experiments/graphs/add.onnxtxt"


def copy(ptolab, load=BYPASS, store="", to="y", arch="a2a3"):
    k = WindowKernel(ptolab, arch)
    k.op("tload", k.tile("t", (16, 32), "float32"), k.whole("x", "float32", (16, 32)), outer=load)
    k.op("tstore", k.whole(to, "float32", (16, 32)), "t", outer=store)
    k.pointers += ["%offset: i64"] * ("offset" in load)
    return k.file()


def test_a_cache_offset_changes_no_value_and_is_no_guess(ptolab, rng):
    x = data(rng, np.float32)
    path = copy(ptolab, BYPASS + " offset = %offset : i64")
    assert "l2_bypass>} offset = %offset : i64" in ptolab("compile", path).stdout
    np.testing.assert_array_equal(ptolab.values(path, "y", x=x), x)


@pytest.mark.parametrize("load", [BYPASS, "{ptolab.l2_bypass}", "offset = %offset : i64"])
def test_the_plain_launchers_keep_their_parameters(ptolab, load):
    code = ptolab("compile", copy(ptolab, load), "--emit", "cpp").stdout
    assert errors_in_kernels(code) == ""
    assert code.count("+ cache_offset)") == 1
    assert "call_kernel(uint32_t blocks, void* stream, void* x, void* y" in code
    assert (
        "call_kernel_past_l2(uint32_t blocks, void* stream, uint64_t cache_offset, void* x, void* y" in code
    )


@pytest.mark.parametrize(
    "change, verdict, refusal",
    [
        (dict(to="x"), "also writes that tensor", "may see old bytes of x"),
        (dict(arch="a5"), "no way to do that", "no way to bypass L2 on A5"),
        (dict(load="", store="{ptolab.l2_bypass}"), "no faults found", "no way to bypass L2 in a store"),
    ],
)
def test_what_cannot_bypass_is_simulated_but_not_emitted(ptolab, change, verdict, refusal):
    done = ptolab("check", copy(ptolab, **change))
    assert verdict in done.stdout + done.stderr
    assert refusal in ptolab("compile", "k.pto", "--emit", "cpp", status=2).stderr


def test_a_graph_bypasses_only_for_what_no_kernel_writes(ptolab):
    graph = ptolab.write(
        "g.onnxtxt",
        '<ir_version: 10, opset_import: ["" : 23]>\n'
        "g (float16[64, 64] x, float16[64, 64] w) => (float16[64, 64] y) "
        "{ t = MatMul(x, w)\n y = MatMul(t, w) }",
    )
    code = ptolab("compile", graph, "--set", "l2_bypass=a", "--emit", "cpp").stdout
    first, second = code.split("static PTO_INTERNAL void ")[1:]
    assert "+ cache_offset)" in first and "+ cache_offset)" not in second
    assert "call_graph(void* stream, void* x," in code
    assert "call_graph_past_l2(void* stream, uint64_t cache_offset, void* x," in code


def test_a_card_gives_the_offset(ptolab, card, rng):
    x, path = data(rng, np.float32), copy(ptolab)
    card.compute_with(ptolab.folder / path)
    np.testing.assert_array_equal(ptolab.values(path, "y", "--device", "ascend", x=x), x)
    launch = next(call for call in card.take_calls() if call.startswith("launch"))
    assert launch.split("blocks=1 ")[1].split()[0] == "cac4e00000000"


def test_a_library_does_not_take_the_bypass_from_a_table(ptolab):
    graph = (ADD, "--dim", "n=4096", "--tuning-table", "table.csv")
    ptolab("tune", *graph, "--budget", 2, "--set", "l2_bypass=on")
    assert "cache_offset" in ptolab("compile", *graph, "--emit", "cpp").stdout
    for options, wanted in (((), "off"), (("--set", "l2_bypass=on"), "on")):
        report = ptolab.json("compile", *graph, *options, "--emit", "lib", "-o", "add.so")
        assert report["choices"]["k0.l2_bypass"] == wanted
