"""Debugging values in Python and on the page."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from test_docs import ROOT, follow

import ptolab

ADD = ptolab.example("add.pto").read_text()
PRINTING = ADD.replace("pto.tstore", "pto.tprint ins(%sum : !tile)\npto.tstore")
X = np.arange(64, dtype=np.float16)


def test_the_values_page(tmp_path):
    shell, python = follow("values.md", tmp_path)
    assert "exit 1" in shell.stdout and "[0]: got 1, wanted 2" in shell.stderr
    assert np.load(tmp_path / "product.npy").shape == (32, 64)
    assert "(1, 7232)" in python.stdout


def test_results_and_their_page():
    y = X.copy()
    y[63] = 65504
    with pytest.warns(ptolab.PtolabWarning, match="begins at pto.tadd"):
        run = ptolab.run(PRINTING, {"x": X, "y": y, "n": 64}, outputs=["line:30", "z"], expect={"x": X})
    np.testing.assert_array_equal(run.outputs["line:30"], [y])
    assert run.prints["values"][0] == [list(2 * X[:16])]
    assert list(run.expected["wrong"]) == [0] and list(run.non_finite["made_by.line"]) == [31]
    page = ptolab.report(run)
    assert "agrees with its reference" in page and "begins at pto.tadd" in page and " 30.0000 ..." in page


def test_a_reference_in_bfloat16():
    graph = '<ir_version: 10, opset_import: ["" : 23]> g (bfloat16[64] x) => (bfloat16[64] y) { y = Neg(x) }'
    x = X.astype(ml_dtypes.bfloat16)
    ptolab.run(graph, {"x": x}, expect={"y": -x}, tolerance=0)
    with pytest.raises(ptolab.FaultError, match=r"63 of 64 elements.*\[1\]: got -1, wanted 1"):
        ptolab.run(graph, {"x": x}, expect={"y": x})


def test_the_command_draws_a_page_for_a_wrong_value(tmp_path):
    np.save(tmp_path / "x.npy", X)
    words = "--arg x=x.npy --arg y=x.npy --arg n=64 --expect z=x.npy".split()
    done = subprocess.run(
        [ROOT / "build/ptolab", "report", ptolab.example("add.pto"), *words], cwd=tmp_path, check=False
    )
    assert done.returncode == 1
    assert "It comes from pto.tstore on line 32" in (tmp_path / "report.html").read_text()
