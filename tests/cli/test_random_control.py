"""Every strategy on generated kernels that pass tiles through loops and branches.

PTOLAB_KERNELS=500 makes a longer search.
"""

import os

import numpy as np
import pytest
from control_kernel import BANDS, ControlKernel

STRATEGIES = [
    ["--sync=barrier", "--memory=compact"],
    ["--sync=pairwise", "--memory=spread"],
    ["--sync=minimal", "--memory=compact"],
    ["--sync=minimal", "--memory=keep", "--event-ids=1"],
    ["--sync=minimal", "--memory=spread", "--buffers=2"],
    ["--auto"],
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PTOLAB_KERNELS", 12))))
def test_every_strategy_is_safe_and_gives_the_values_of_numpy(ptolab, rng, seed):
    kernel = ControlKernel(seed, placed=seed % 2 == 1)
    ptolab.write("k.pto", kernel.text("a5" if seed % 3 == 2 else "a2a3"))
    x = rng.normal(size=(8 * BANDS, 64)).astype(np.float32)
    for number, options in enumerate(STRATEGIES):
        # What is printed must read back as the same kernel, and `run` checks it.
        ptolab("compile", "k.pto", *options, "-o", "compiled.pto")
        assert "warning" not in ptolab("run", "compiled.pto", "--arg=n=5").stderr
        for n in (number % 3, 3 + number % 2):
            got = ptolab.values("compiled.pto", "y", x=x, y=np.zeros_like(x), n=n)
            np.testing.assert_array_equal(got, kernel.expected(x, n), f"{options}, n = {n}")
