"""--device cpu runs a user's own C++ in the PTO library's CPU mode, which owes nothing to the lifter."""

import os
from pathlib import Path

import numpy as np
import pytest
from cpu_agreement import verdict
from macro_kernels import ADD, FUNCTION, HALVES, RUNTIME, TEMPLATE, TENSOR_H, needs_lifter, write_kernel

LIBRARY = os.environ.get("PTO_LIB_PATH")
pytestmark = [needs_lifter, pytest.mark.skipif(not LIBRARY, reason="PTO_LIB_PATH is not set")]


def add_on_cpu(ptolab, rng, file, *options, names="x y z"):
    x, y = rng.normal(size=(2, 2048)).astype(np.float16)
    first, second, result = names.split()
    np.save(ptolab.folder / "x.npy", x)
    np.save(ptolab.folder / "y.npy", y)
    words = ["--arg", f"{first}=x.npy", "--arg", f"{second}=y.npy", "--save", f"{result}=z.npy"]
    report = ptolab.json("run", file, *options, "--device", "cpu", *words)
    return report, x, y, np.load(ptolab.folder / "z.npy")


@pytest.mark.parametrize(
    "text, options, names",
    [
        (TEMPLATE, ["--entry", "rows::add<half, 128>", "--arg", "n=2048"], "x y z"),
        (FUNCTION, ["--entry", "add_part", "-DNO_ADDRESSES", "--arg", "n=2048"], "x y z"),
        (
            RUNTIME,
            ["-Iruntime", "--arg", "arg0_size1=4", "--arg", "arg4=512", "--blocks", 3],
            "arg0 arg1 arg2",
        ),
    ],
    ids=["template", "function in auto mode", "runtime"],
)
def test_each_form_of_entry(ptolab, rng, text, options, names):
    (ptolab.folder / "runtime").mkdir()
    ptolab.write("runtime/tensor.h", TENSOR_H)
    report, x, y, z = add_on_cpu(ptolab, rng, write_kernel(ptolab, text), *options, names=names)
    assert report["built"] == "source" and np.array_equal(z, x + y)


def test_two_halves_run_together(ptolab, rng):
    first, second = [write_kernel(ptolab, text, name) for name, text in HALVES.items()]
    report, x, y, z = add_on_cpu(ptolab, rng, first, second, "--arg", "arg3=2048", names="arg0 arg1 arg2")
    assert report["built"] == "source" and np.array_equal(z, x + y)


def test_it_is_the_source_that_runs_or_else_the_report_says_why_not(ptolab, rng):
    write_kernel(ptolab, "#ifdef __CPU_SIM\n#define OP TSUB\n#endif\n" + ADD)
    report, x, y, z = add_on_cpu(ptolab, rng, "add.cpp", "--arg", "n=2048")
    assert report["built"] == "source" and np.array_equal(z, x - y)

    write_kernel(ptolab, "#ifdef __CPU_SIM\n#error only for a card\n#endif\n" + ADD)
    report, x, y, z = add_on_cpu(ptolab, rng, "add.cpp", "--arg", "n=2048")
    assert report["built"] == "emitted" and np.array_equal(z, x + y)
    assert "add.cpp:2:2: error: only for a card" in report["built_because"]


@pytest.mark.parametrize(
    "name", ["a2a3/tadd", "a2a3/trowsum", "a2a3/tcolexpandsub", "a2a3/tpushpop_cv", "a5/texp", "a5/tconcat"]
)
def test_the_librarys_instruction_tests_agree(name):
    """cpu_agreement.py takes all of them; docs/cpp.md has its figure."""
    arch, op = name.split("/")
    path = Path(LIBRARY, "tests/npu", arch, "src/st/testcase", op, f"{op}_kernel.cpp")
    if not path.exists():
        pytest.skip("PTO_LIB_PATH has no tests")
    kind, details = verdict(path, ["--chip=950pr"] if arch == "a5" else [])
    assert kind in ("identical", "close"), details
