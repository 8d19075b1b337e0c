"""The example kernels against NumPy, and automatic mode against the hand-synchronised ones."""

import numpy as np
import pytest

MODES = [[], ["--auto"], ["--buffers", "3", "--memory", "compact"], ["--sync", "ideal"], ["--chip", "950pr"]]


@pytest.mark.parametrize(
    ("name", "options"), [("add_manual", []), ("add", []), ("add", ["--auto"]), ("add_manual", ["--auto"])]
)
def test_add(ptolab, rng, name, options):
    n = 16384 * 7 + 5
    x, y = rng.normal(size=(2, n)).astype(np.float16)
    z = ptolab.values(ptolab.example(name), "z", "--blocks", 2, *options, x=x, y=y, n=n)
    np.testing.assert_array_equal(z, x + y)


@pytest.mark.parametrize("options", MODES)
def test_softmax(ptolab, rng, options):
    x = rng.normal(scale=4, size=(53, 1024)).astype(np.float32)
    y = ptolab.values(ptolab.example("softmax"), "y", "--blocks", 2, *options, x=x, rows=53)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("options", MODES)
def test_rmsnorm(ptolab, rng, options):
    x = rng.normal(size=(53, 1024)).astype(np.float32)
    weight = rng.normal(size=1024).astype(np.float32)
    y = ptolab.values(ptolab.example("rmsnorm"), "y", "--blocks", 3, *options, x=x, weight=weight, rows=53)
    root = np.sqrt(np.square(x, dtype=np.float64).mean(axis=1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(y, x / root * weight, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [("gemm_manual", []), ("gemm", []), ("gemm", ["--auto"]), ("gemm", ["--chip", "950pr"])],
)
def test_gemm(ptolab, rng, name, options):
    m, n, k = 640, 512, 768
    a = rng.normal(size=(m, k)).astype(np.float16)
    b = rng.normal(size=(n, k)).astype(np.float16)
    c = ptolab.values(ptolab.example(name), "c", "--blocks", 4, *options, a=a, b=b, m=m, n=n, k=k)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.T.astype(np.float64), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("add", "--blocks 48 --arg n=67108864"),
        ("add", "--blocks 1 --arg n=4194304"),
        ("gemm", "--blocks 24 --arg m=3072 --arg n=3072 --arg k=3072"),
    ],
)
def test_auto_mode_is_within_two_percent_of_the_expert(ptolab, name, arguments):
    def time(kernel, *options):
        return ptolab.json("run", ptolab.example(kernel), *arguments.split(), *options)["time_us"]

    assert time(name, "--auto") <= 1.02 * time(f"{name}_manual")
