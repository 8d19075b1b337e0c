"""Random scalar C++ stores the same values when it is lifted and simulated as when the host runs it.

PTOLAB_CPP_FILES=200 makes a longer search.
"""

import os
import subprocess

import numpy as np
import pytest
from random_cpp import EDGES, INPUTS, PRELUDE, REALS, WORDS, Function

FUNCTIONS, ROWS = 5, 12
FOR_HOST = "#include <cstdint>\n#include <cstdio>\n#define AICORE\n#define __gm__\n#define __global__\n"


def source_of(seeds):
    calls = "\n".join(
        f"f{seed}(in + row * {INPUTS}, out + ({i * ROWS} + row) * {WORDS}, "
        f"reals + ({i * ROWS} + row) * {REALS});"
        for i, seed in enumerate(seeds)
    )
    return f"""{PRELUDE}{"".join(Function(seed).text for seed in seeds)}
__global__ AICORE void all(__gm__ int64_t* in, __gm__ int64_t* out, __gm__ float* reals) {{
for (int row = 0; row < {ROWS}; ++row) {{
{calls}
}}
}}
"""


def on_host(ptolab, source, inputs, calls):
    main = f"""
int64_t in[{inputs.size}], out[{calls * WORDS}];
float reals[{calls * REALS}];
int main() {{
  if (fread(in, sizeof in, 1, stdin) != 1) return 1;
  all(in, out, reals);
  fwrite(out, sizeof out, 1, stdout);
  fwrite(reals, sizeof reals, 1, stdout);
}}
"""
    # Undefined behaviour would be the generator's fault, and traps.
    flags = [
        "-std=c++17",
        "-w",
        "-ffp-contract=off",
        "-fsanitize=undefined",
        "-fsanitize-undefined-trap-on-error",
    ]
    file = ptolab.write("host.cpp", FOR_HOST + source + main)
    subprocess.run(["c++", *flags, file, "-o", "host"], cwd=ptolab.folder, check=True)
    data = subprocess.run(
        [ptolab.folder / "host"], input=inputs.tobytes(), capture_output=True, check=True
    ).stdout
    words = np.frombuffer(data, np.int64, calls * WORDS)
    return words, np.frombuffer(data, np.float32, offset=words.nbytes)


def compare(ptolab, seeds, emitted=False):
    rng = np.random.default_rng(1)
    shape = ROWS // 3, INPUTS
    edges = rng.choice(EDGES, shape) * rng.choice([1, -1], shape)
    inputs = np.concatenate([rng.integers(-4, 9, shape), edges, rng.integers(-(2**63), 2**63 - 1, shape)])
    source = source_of(seeds)
    expected = dict(zip(["out", "reals"], on_host(ptolab, source, inputs, len(seeds) * ROWS), strict=True))
    np.save(ptolab.folder / "in.npy", inputs)
    words = ["--arg", "in=in.npy"]
    for name, values in expected.items():
        np.save(ptolab.folder / f"{name}.npy", np.zeros_like(values))
        words += ["--arg", f"{name}={name}.npy", "--save", f"{name}=saved_{name}.npy"]
    kernel = ptolab.write("kernel.cpp", "#include <pto/pto-inst.hpp>\n" + source)
    if emitted:
        kernel = ptolab.write("emitted.cpp", ptolab("compile", kernel, "--auto", "--emit", "cpp").stdout)
    ptolab("run", kernel, *words)
    for name, values in expected.items():
        saved = np.load(ptolab.folder / f"saved_{name}.npy").reshape(len(seeds), ROWS, -1)
        for seed, ours, hosts in zip(seeds, saved, values.reshape(saved.shape), strict=True):
            np.testing.assert_array_equal(ours, hosts, err_msg=f"{name} of f{seed}")


@pytest.mark.parametrize("file", range(int(os.environ.get("PTOLAB_CPP_FILES", 4))))
def test_random_control_flow_agrees_with_the_host(ptolab, file):
    compare(ptolab, range(file * FUNCTIONS, (file + 1) * FUNCTIONS))


def test_unsigned_arithmetic_still_wraps_round_in_the_emitted_code(ptolab):
    compare(ptolab, [2002, 2036], emitted=True)


@pytest.mark.parametrize("trips", [0, 1])
def test_a_step_of_zero_is_a_fault_only_in_a_loop_that_is_entered(ptolab, trips):
    kernel = """#include <pto/pto-inst.hpp>
__global__ AICORE void k(__gm__ int* out, int n, int step) {
  out[0] = 7;
  for (int i = 0; i < n; i += step) out[i] = i;
}"""
    arguments = ["--arg", f"n={trips}", "--arg", "step=0"]
    findings = ptolab.json("check", ptolab.write("k.cpp", kernel), *arguments, status=trips)["findings"]
    assert [(each["kind"], each["line"]) for each in findings] == [("arithmetic", 4)] * trips
