"""Reports and findings on a graph refer to the lines of the kernel that `--dump kernel` prints."""

import re

import numpy as np
import pytest
from conftest import ROOT

GEMM = ["--dim=m=256", "--dim=n=512", "--dim=k=512"]
GATHER = """<ir_version: 10, opset_import: ["" : 23]>
g (float[5, 8] x, int32[3] ids) => (float[3, 8] y) <int32 two = {2}> {
    at = Mul(ids, two)  y = Gather(x, at) }"""


def last_task(ptolab, *arguments):
    """Its lines, from number 1 on."""
    dump = ptolab("compile", *arguments, "--dump", "kernel").stdout
    return ["", *re.split(r"// On \d+ block\(s\)\n", dump)[-1].splitlines()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("softmax", ["--dim=rows=64", "--dim=cols=1000"]),
        ("gemm_gelu", [*GEMM, "--set=epilogue=fused", "--set=split_k=1"]),
        ("gemm", [*GEMM, "--set=library=on"]),
    ],
)
def test_the_critical_path_quotes_its_ops(ptolab, name, options):
    arguments = [ROOT / "experiments" / "graphs" / f"{name}.onnxtxt", *options]
    lines = last_task(ptolab, *arguments)
    steps = [step for step in ptolab.json("run", *arguments)["critical_path"] if step["line"] > 0]
    assert len(steps) > 2
    for step in steps:
        assert step["op"] in lines[step["line"]]
    quotes = re.findall(r"line (\d+): (pto\.\w+ ins\([^)\n]*)", ptolab("run", *arguments).stdout)
    assert quotes
    for number, quote in quotes:
        assert lines[int(number)].lstrip().startswith(quote)


def test_a_finding_quotes_the_op_that_met_the_index(ptolab):
    np.save(ptolab.folder / "ids.npy", np.int32([0, 3, 1]))
    graph = ptolab.write("g.onnxtxt", GATHER)
    (finding,) = ptolab.json("run", graph, "--arg=ids=ids.npy", status=1)["findings"]
    line = last_task(ptolab, graph)[finding["line"]]
    assert "ptolab.index" in line
    done = ptolab("run", graph, "--arg=ids=ids.npy", status=1)
    assert line.strip() in done.stdout + done.stderr
