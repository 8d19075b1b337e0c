"""What the examples compile to and how long they take, held still. PTOLAB_RENEW=1 stores today's outputs."""

import json
import os
import shutil

import pytest
from conftest import ROOT
from declared import errors_in_kernels

STORED = ROOT / "tests" / "stored"
GEMM = "--blocks 4 --arg m=512 --arg n=512 --arg k=1024"
EXAMPLES = {
    "kernels/add.pto": "--blocks 2 --arg n=262144",
    "kernels/add_manual.pto": "--blocks 2 --arg n=262144",
    "kernels/attention.pto": "--blocks 2 --arg queries=256 --arg keys=1024",
    "kernels/gemm.pto": GEMM,
    "kernels/gemm_manual.pto": GEMM,
    "kernels/rmsnorm.pto": "--blocks 2 --arg rows=64",
    "kernels/softmax.pto": "--blocks 2 --arg rows=64",
    "graphs/add.onnxtxt": "--dim n=1000000",
    "graphs/attention.onnxtxt": "--dim heads=2 --dim tokens=256",
    "graphs/cross_entropy.onnxtxt": "--dim tokens=64 --dim words=5003",
    "graphs/gemm.onnxtxt": "--dim m=512 --dim n=512 --dim k=1024",
    "graphs/gemm_gelu.onnxtxt": "--dim m=512 --dim n=512 --dim k=256",
    "graphs/rmsnorm.onnxtxt": "--dim rows=256 --dim cols=1024",
    "graphs/softmax.onnxtxt": "--dim rows=256 --dim cols=1024",
    "graphs/swiglu.onnxtxt": "--dim rows=256 --dim cols=1024",
}


def test_every_example_is_listed():
    examples = [*ROOT.glob("experiments/kernels/*"), *ROOT.glob("experiments/graphs/*")]
    assert {f"{path.parent.name}/{path.name}" for path in examples} == set(EXAMPLES)


# A5's FIFOs need other layouts.
ON_CHIPS = [
    (e, chip) for e in EXAMPLES for chip in ["910b2", "950pr"][: 1 if e == "kernels/attention.pto" else 2]
]


@pytest.mark.parametrize(("example", "chip"), ON_CHIPS)
def test_the_outputs_are_the_stored_ones(ptolab, example, chip):
    source = ROOT / "experiments" / example
    shutil.copy(source, ptolab.folder)
    launch = EXAMPLES[example].split()
    common = [source.name, "--chip", chip]
    shapes = launch if source.suffix == ".onnxtxt" else []
    outputs = {
        "pto": ptolab("compile", *common, *shapes).stdout,
        "cpp.txt": ptolab("compile", *common, *shapes, "--emit", "cpp").stdout,
        "json": json.dumps(ptolab.json("run", *common, *launch, "--seed", 1), indent=1) + "\n",
    }
    assert errors_in_kernels(outputs["cpp.txt"]) == ""
    for suffix, text in outputs.items():
        path = STORED / source.parent.name / f"{source.stem}.{chip}.{suffix}"
        if os.environ.get("PTOLAB_RENEW"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        assert text == path.read_text(), path
