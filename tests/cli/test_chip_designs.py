"""Chips that nobody has built: other ratios of cores, parameters that go together, and bounds that follow."""

import re

import numpy as np
import pytest
from conftest import ROOT

GRAPHS = ROOT / "experiments" / "graphs"
GELU = (GRAPHS / "gemm_gelu.onnxtxt", "--dim", "m=300", "--dim", "n=200", "--dim", "k=64")
RATIOS = [1, 3, 4]
CONVOLUTION = """<ir_version: 10, opset_import: ["" : 23]>
conv (float16[1, 16, 20, 20] x, float16[32, 16, 3, 3] w) => (float16[1, 32, 18, 18] y) {
  product = Conv(x, w)
  y = Sigmoid(product)
}"""


def changed(*settings):
    return [word for setting in settings for word in ("--chip-set", setting)]


def with_ratio(ratio, cubes=3):
    return changed(f"cube_cores={cubes}", f"vector_cores={cubes * ratio}")


def parameters(ptolab, *settings, chip="910b2"):
    listed = ptolab.json("chips", "--chip", chip, *changed(*settings))["parameters"]
    return {key: entry["value"] for key, entry in listed.items()}


def halves(rng, *shape, scale=1):
    return (scale * rng.normal(size=shape)).astype(np.float16)


def used_ratio(ptolab, *words):
    cores = ptolab.json("run", *words)["cores"]
    return cores["vector"]["count"] / cores["cube"]["count"]


@pytest.mark.parametrize("chip", ["910b2", "950pr"])
@pytest.mark.parametrize("ratio", RATIOS)
def test_an_epilogue_is_shared_among_all_vector_cores(ptolab, rng, ratio, chip):
    x, weight, bias = halves(rng, 300, 64), halves(rng, 64, 200, scale=0.2), halves(rng, 200)
    options = ["--chip", chip, *with_ratio(ratio), "--set", "epilogue=fused"]
    got = ptolab.values(GELU[0], "y", *options, x=x, weight=weight, bias=bias)
    z = x.astype(float) @ weight.astype(float) + bias
    wanted = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
    np.testing.assert_allclose(got, wanted, atol=0.01, rtol=0.01)
    assert used_ratio(ptolab, *GELU, *options) == ratio


@pytest.mark.parametrize("ratio", RATIOS)
def test_a_convolution_is_right(ptolab, rng, ratio):
    x, w = halves(rng, 1, 16, 20, 20), halves(rng, 32, 16, 3, 3, scale=0.1)
    got = ptolab.values(ptolab.write("conv.onnxtxt", CONVOLUTION), "y", *with_ratio(ratio), x=x, w=w)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), axis=(2, 3))
    np.testing.assert_allclose(got, 1 / (1 + np.exp(-np.einsum("nchwij,ocij->nohw", windows, w))), atol=3e-3)


@pytest.mark.parametrize(("chip", "split"), [("910b2", 1), ("950pr", 2)])
@pytest.mark.parametrize(("ratio", "rows"), [(1, 64), (3, 96), (4, 128), (8, 128)])
def test_the_softmax_of_attention_is_shared_too(ptolab, rng, ratio, rows, chip, split):
    q, k, v = (halves(rng, 2, 300, 128) for _ in range(3))
    options = ["--chip", chip, *with_ratio(ratio), "--set", f"tile_q={rows} split_keys={split} cores=3"]
    got = ptolab.values(GRAPHS / "attention.onnxtxt", "y", *options, q=q, k=k, v=v)
    weights = np.exp(q.astype(float) @ k.astype(float).swapaxes(1, 2) / np.sqrt(128))
    np.testing.assert_allclose(got, weights / weights.sum(2, keepdims=True) @ v, atol=6e-3)
    sizes = ("--dim", "heads=2", "--dim", "tokens=300")
    assert used_ratio(ptolab, GRAPHS / "attention.onnxtxt", *sizes, *options) == ratio


def test_more_vector_cores_speed_up_what_they_limit(ptolab):
    sizes = ("--dim", "m=2048", "--dim", "n=2048", "--dim", "k=64", "--no-check")
    one, two, four = (ptolab.json("run", GELU[0], *sizes, *with_ratio(r, 4))["time_us"] for r in (1, 2, 4))
    assert one > 1.7 * two > 1.7 * 1.7 * four


def test_the_checker_sees_a_race_of_the_further_cores(ptolab):
    text = ptolab("compile", *GELU, *with_ratio(4), "--set", "epilogue=fused").stdout
    ptolab("check", ptolab.write("four.pto", text))
    # The fourth core now takes the rows of the third.
    wrong, count = re.subn(
        r"(%\w+) = pto.get_subblock_idx.*",
        r"%own = pto.get_subblock_idx\n%third = arith.constant 2 : i64\n\1 = arith.minsi %own, %third : i64",
        text,
    )
    findings = ptolab.json("check", ptolab.write("wrong.pto", wrong), status=1)["findings"]
    assert count and any(each["kind"] == "race" and "vector core 3" in each["message"] for each in findings)


def test_a_card_gets_no_code_for_another_ratio(ptolab):
    refused = ptolab("compile", *GELU, *with_ratio(4), "--set", "epilogue=fused", "--emit", "cpp", status=2)
    assert "written for 4 vector core(s) to a cube core" in refused.stderr and not refused.stdout
    assert "TMATMUL" in ptolab("compile", *GELU, *with_ratio(2), "--emit", "cpp").stdout


def test_a_kernel_for_two_says_what_it_leaves_idle_and_is_refused_on_one(ptolab):
    ptolab.write("two.pto", ptolab("compile", *GELU, "--set", "epilogue=fused").stdout)
    assert (
        "for 2 of them, and leaves the rest idle"
        in ptolab("run", "two.pto", *changed("vector_cores=96")).stdout
    )
    refused = ptolab("run", "two.pto", *changed("vector_cores=24"), status=2)
    assert "written for 2 vector cores to a cube core, but this chip has 1" in refused.stderr


def test_a_parameter_carries_its_partner_along(ptolab):
    assert parameters(ptolab, "cube_cores=30")["vector_cores"] == 60
    assert parameters(ptolab, "vector_cores_per_cube=3", "cube_cores=10")["vector_cores"] == 30
    assert parameters(ptolab, "vector_cores=48", "cube_cores=48")["vector_cores"] == 48
    base = parameters(ptolab)
    for one, other in [("hbm_gb_s", "hbm_peak_gb_s"), ("hbm_peak_gb_s", "hbm_gb_s")]:
        doubled = parameters(ptolab, f"memory.{one}={2 * base[f'memory.{one}']}")
        assert doubled[f"memory.{other}"] == 2 * base[f"memory.{other}"]
    ptolab.write("wide.toml", 'version = 1\nextends = "910b2"\nvector_cores_per_cube = 4\n')
    ptolab.write("small.toml", 'version = 1\nextends = "wide.toml"\ncube_cores = 5\n')
    assert parameters(ptolab, chip="small.toml")["vector_cores"] == 20


def test_a_compiled_file_carries_a_chip_whose_cube_cores_alone_differ(ptolab):
    options = changed("cube_cores=48", "vector_cores=48", "name=square")
    ptolab.write("one.pto", ptolab("compile", *GELU, *options).stdout)
    again, first = ptolab.json("run", "one.pto"), ptolab.json("run", *GELU, *options)
    assert (again["chip"], again["time_us"]) == ("square", first["time_us"])
    assert "48 cube cores with 1 vector core(s) each" in ptolab("run", "one.pto").stdout


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("vector_cores=50", "multiple of cube_cores (24), as 48 is, not 50"),
        ("cube_cores=30 vector_cores=20", "multiple of cube_cores (30)"),
        ("cube_cores=2 vector_cores=64", "from 1 to 16"),
        ("vector_cores_per_cube=1.5", "a whole number from 1 to 16"),
        ("vector_cores_per_cube=3 vector_cores=48", "give one of the two"),
        ("cube_cores=1024 vector_cores_per_cube=4", "vector_cores follows vector_cores_per_cube to 4096"),
        ("memory.hbm_gb_s=3000 memory.hbm_peak_gb_s=2000", "at most memory.hbm_peak_gb_s"),
        ("name=910b4 cube_cores=8", "910b4 is a shipped chip's name"),
        ("memory.l2_bytes=192", "it counts bytes"),
    ],
)
def test_an_inconsistent_chip_is_refused_with_the_cause(ptolab, settings, cause):
    assert cause in ptolab("run", *GELU, *changed(*settings.split()), status=2).stderr


@pytest.mark.parametrize(
    "setting",
    [
        "memory.hbm_gb_s=3200",
        "memory.hbm_peak_gb_s=200",
        "memory.write_back_cost=0.1",
        "effects.shared_bandwidth=false",
        "clock_mhz=5000",
        "vector_cores=192",
    ],
)
def test_no_share_of_a_bound_passes_one(ptolab, setting):
    words = [
        GRAPHS / "add.onnxtxt",
        "--dim",
        "n=8000000",
        "--no-check",
        *changed(setting, "memory.l2_bytes=1048576"),
    ]
    run = ptolab.json("run", *words)
    assert 0 < run["roofline"]["fraction"] <= 1 and run["bound_us"] <= run["time_us"]


def test_no_bound_is_shown_as_zero(ptolab):
    add = ["run", GRAPHS / "add.onnxtxt", "--no-check"]
    text = ptolab(*add, "--dim=n=80000", *changed("effects.shared_bandwidth=false")).stdout
    assert "bound: none" in text and "effects.shared_bandwidth" in text
    assert "bound: below 0.001 us" in ptolab(*add, "--dim=n=8").stdout


@pytest.mark.parametrize("ratio, counts", [(4, (4, 8, 16, 24, 30)), (2, (8, 16, 20, 30))])
def test_a_small_kernel_is_not_spread_over_more_cores_at_a_loss(ptolab, ratio, counts):
    words = [GRAPHS / "gemm_gelu.onnxtxt", "--dim=m=256", "--dim=n=512", "--dim=k=128", "--launch=stream"]
    chips = [changed(f"cube_cores={n}", f"vector_cores_per_cube={ratio}") for n in counts]
    times = np.array([ptolab.json("run", *words, *chip)["time_us"] for chip in chips])
    assert (times[1:] < 1.01 * times[:-1]).all(), times


def test_a_baseline_with_rates_of_its_own_gets_no_share(ptolab):
    words = ["--dim", "n=800000", "--model", "analytic", *changed("memory.hbm_gb_s=10")]
    text = ptolab("run", GRAPHS / "add.onnxtxt", *words).stdout
    assert "does not follow the chip's peak rates" in text and "% of the time" not in text


@pytest.mark.parametrize(
    ("graph", "sizes"), [("gemm_gelu", "m=1024 n=1024 k=512"), ("attention", "heads=16 tokens=1024")]
)
def test_more_cube_cores_are_not_slower(ptolab, graph, sizes):
    words = [GRAPHS / f"{graph}.onnxtxt", "--no-check", *(f"--dim={size}" for size in sizes.split())]
    times = np.array(
        [ptolab.json("run", *words, *changed(f"cube_cores={n}"))["time_us"] for n in (24, 30, 32)]
    )
    assert (times[1:] < 1.01 * times[:-1]).all(), times
