"""What ptoas 0.60's verifier wants of the files that we print, and a card of a kernel that signals."""

import re

import numpy as np
import pytest
from graphs import HEADER, example
from test_commands import copy


def compiled(ptolab, signature, body, *options):
    path = ptolab.write("g.onnxtxt", f"{HEADER}g {signature} {{ {body} }}")
    return ptolab("compile", path, *options).stdout


def capacities(op):
    return re.findall(r"rows=(\d+), cols=(\d+)", op)


def test_a_subview_has_its_constant_valid_sides_in_its_type(ptolab):
    text = compiled(ptolab, "(float[64, 1000] x) => (float[64, 1000] y)", "y = Softmax(x)")
    constants = dict(re.findall(r"(%\w+) = arith.constant (\d+) : index", text))
    subviews = re.findall(
        r"pto.subview .* valid \[(%\w+), (%\w+)\].* -> .*v_row=([\d?]+), v_col=([\d?]+)", text
    )
    assert any(row in constants or col in constants for row, col, *_ in subviews)
    for row, col, *stated in subviews:
        assert stated == [constants.get(row, "?"), constants.get(col, "?")]


def test_functions_that_signal_set_the_address_and_still_run_as_their_source(ptolab):
    source = example("gemm_gelu")
    sizes = ["--dim=m=256", "--dim=k=128", "--dim=n=256"]
    ptolab("compile", source, *sizes, "-o", "out.pto")
    functions = (ptolab.folder / "out.pto").read_text().split("func.func")
    signalling = [function for function in functions if "pto.sync.set" in function]
    assert len(signalling) == 2
    assert all(function.count("pto.set_ffts") == 1 for function in signalling)
    assert ptolab.json("run", "out.pto")["time_us"] == ptolab.json("run", source, *sizes)["time_us"]
    assert "pto.set_ffts" not in ptolab("compile", source, "--chip", "950pr").stdout


@pytest.mark.parametrize(
    ("source", "target"), [("float", "int16"), ("float16", "int16"), ("float16", "int8")]
)
def test_a_wrapping_conversion_has_its_scratch(ptolab, source, target):
    number = {"int16": 5, "int8": 3}[target]
    text = compiled(ptolab, f"({source}[8, 200] x) => ({target}[8, 200] y)", f"y = Cast<to = {number}>(x)")
    conversion = [line for line in text.splitlines() if "pto.tcvt" in line][-1]
    assert len(capacities(conversion)) == 3


@pytest.mark.parametrize("cols", [8, 200])
def test_a_comparison_on_a5_has_three_tiles_of_one_capacity(ptolab, rng, cols):
    shape = f"[5, {cols}]"
    text = compiled(
        ptolab, f"(float{shape} a, float{shape} b) => (bool{shape} y)", "y = Less(a, b)", "--chip=950pr"
    )
    (comparison,) = [line for line in text.splitlines() if "pto.tcmp " in line]
    assert len(set(capacities(comparison))) == 1
    a, b = rng.choice([-np.inf, -1, 0, 2, np.inf, np.nan], (2, 5, cols)).astype(np.float32)
    np.testing.assert_array_equal(ptolab.values("g.onnxtxt", "y", "--chip=950pr", a=a, b=b), a < b)


def barrier_among(cores):
    return f"pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<{cores}>"


def test_vector_cores_alone_are_launched_so_that_they_can_signal(ptolab):
    code = ptolab("compile", copy(ptolab, between=barrier_among("aiv_only")), "--emit", "cpp").stdout
    assert "PTO_SYNCALL_AIV_KERNEL_META(copy_kernel_mix_aiv);" in code
    assert "copy_kernel_mix_aiv<<<" in code
    assert "META" not in ptolab("compile", copy(ptolab), "--emit", "cpp").stdout


@pytest.mark.parametrize(("between", "cores"), [("", "cube"), (barrier_among("aic_only"), "mixed")])
def test_cube_cores_alone_are_built_as_a_mixed_kernel_if_they_signal(ptolab, between, cores):
    path = copy(ptolab, between=between)
    ptolab.write(path, (ptolab.folder / path).read_text().replace("vec,", "mat,"))
    ptolab("compile", path, "--emit", "pgo", "-o", "search")
    assert set(re.findall(r'"cores": "(\w+)"', (ptolab.folder / "search/manifest.json").read_text())) == {
        cores
    }
