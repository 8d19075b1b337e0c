"""Real PyPTO kernels, unmodified. PTOAS_DIR is a checkout of hw-native-sys/PTOAS at a56b18c3."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

BF16 = ml_dtypes.bfloat16
PTOAS_DIR = os.environ.get("PTOAS_DIR")
pytestmark = pytest.mark.skipif(not PTOAS_DIR, reason="PTOAS_DIR names no checkout of PTOAS")


def qwen(number):
    return Path(PTOAS_DIR).resolve() / f"test/samples/Qwen3DecodeA3/qwen3_decode_incore_{number}.pto"


@pytest.mark.parametrize("number", range(17))
def test_check_run_and_tune(ptolab, number):
    assert ptolab.json("check", qwen(number))["findings"] == []
    arguments = ["--seed", 1]
    as_written = ptolab.json("run", qwen(number), *arguments)
    assert as_written["tile_ops_executed"] > 0
    tuning = ptolab.json("tune", qwen(number), *arguments)
    assert tuning["candidates"][0]["time_us"] <= as_written["time_us"]
    assert all("do not fit" in candidate["reason"] for candidate in tuning["rejected"])


@pytest.mark.parametrize("options", [[], ["--auto"]])
def test_rmsnorm(ptolab, rng, options):
    x, weight = rng.normal(size=(16, 8192)).astype(BF16), rng.normal(size=8192).astype(np.float32)
    got = ptolab.values(qwen(0), "arg2", *options, arg0=x, arg1=weight, arg3=0).view(BF16).astype(float)
    x = x.astype(float)
    np.testing.assert_allclose(
        got, x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * weight, rtol=2**-8
    )


@pytest.mark.parametrize("options", [[], ["--auto"]])
def test_query_projection(ptolab, rng, options):
    x = rng.normal(size=(16, 8192)).astype(BF16)
    weights = np.zeros((8192, 8192), BF16)
    weights[:, 512:768] = rng.normal(size=(8192, 256))
    got = ptolab.values(qwen(1), "arg1", *options, arg0=x, arg2=weights, arg3=0, arg4=2)
    np.testing.assert_allclose(
        got[:, 512:768], x.astype(float) @ weights[:, 512:768].astype(float), atol=2e-3
    )


@pytest.mark.parametrize("options", [[], ["--auto"]])
def test_swiglu(ptolab, rng, options):
    gate, up = rng.normal(size=(2, 16, 256)).astype(np.float32)
    output = np.zeros((16, 25600), BF16)
    got = ptolab.values(qwen(14), "arg2", *options, arg0=gate, arg1=up, arg2=output).view(BF16)
    got = got[:, :256].astype(float)
    np.testing.assert_allclose(got, gate / (1 + np.exp(-gate.astype(float))) * up, rtol=2**-8)
