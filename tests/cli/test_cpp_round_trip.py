"""The C++ that we emit reads back to the same values, and to the same time within 1%."""

import re

import pytest
from conftest import ROOT
from cpp_round_trip import TIME_TOLERANCE, compare

ATTENTION = ROOT / "experiments" / "kernels" / "attention.pto"
KERNELS = sorted(set(ATTENTION.parent.glob("*.pto")) - {ATTENTION})
GRAPHS = sorted((ROOT / "experiments" / "graphs").glob("*.onnxtxt"))


def assert_reads_back(path, *options):
    same, ratio = compare(path, options)
    assert same
    assert ratio == pytest.approx(1, abs=TIME_TOLERANCE)


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
@pytest.mark.parametrize("options", [[], ["--auto", "--chip=950pr"]], ids=["as written", "auto on A5"])
def test_example_kernels(path, options):
    sizes = ["--arg=m=256", "--arg=n=512", "--arg=k=1024"] if path.stem.startswith("gemm") else []
    assert_reads_back(path, *options, *sizes)


@pytest.mark.parametrize("options", [[], ["--reorder", "--buffers=auto"]], ids=["as written", "pipelined"])
def test_the_example_of_attention(options):
    assert_reads_back(ATTENTION, *options, "--arg=queries=256", "--arg=keys=2048")


def test_the_example_in_cpp():
    assert_reads_back(ROOT / "experiments" / "cpp" / "swiglu.cc", "-DSLOTS=2")


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_each_kernel_of_the_example_graphs(ptolab, path):
    symbols = set(re.findall(r"[\[,]\s*([a-z]\w*)\s*(?=[,\]])", path.read_text().split("{")[0]))
    ptolab("compile", path, "-o", "graph.pto", *[f"--dim={symbol}=256" for symbol in symbols])
    entries = re.findall(r"func\.func @(\w+)", (ptolab.folder / "graph.pto").read_text())
    assert entries
    for entry in entries:
        assert_reads_back(ptolab.folder / "graph.pto", f"--entry={entry}")
