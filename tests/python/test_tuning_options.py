"""`Tuning.options` gives the winner's time again."""

import shutil

import pytest

import ptolab

ADD = ptolab.example("add.pto")
N = {"n": 1 << 18}


def assert_repeats(tuning, kernel, args=None, **beside):
    run = ptolab.run(kernel, args, **beside, **tuning.options)
    best = tuning.report["candidates"][0]
    assert (run.time_us, run.report["record_hash"]) == (best["time_us"], best["record_hash"])


def test_they_carry_the_launch_the_chip_and_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.toml").write_text('version = 1\nextends = "910b3"\nclock_mhz = 900\n')
    given = {
        "blocks": 4,
        "chip": "slow.toml",
        "chip_set": {"launch.fixed_us": 9},
        "l2": "warm",
        "event_ids": 2,
    }
    tuning = ptolab.tune(ADD, N, **given)
    assert_repeats(tuning, ADD, N, **given)
    monkeypatch.chdir("/")
    assert_repeats(tuning, ADD, N)
    assert ptolab.compile(ADD, **tuning.options).report["chip"] == "slow"
    assert ptolab.check(ADD, N, **tuning.options).ok
    assert ptolab.run(ADD, N, blocks=1, **tuning.options).report["blocks"] == 1
    assert_repeats(ptolab.tune(ADD, N, model="analytic"), ADD, N)


def test_they_carry_the_entry():
    head, function = ADD.read_text().rstrip()[:-1].split("  func.func")
    both = f"{head}func.func{function}func.func{function.replace('@add', '@other').replace('tadd', 'tdiv')}}}"
    assert_repeats(ptolab.tune(both, N, entry="other"), both, N)


@pytest.mark.parametrize(
    ("name", "dim"), [("attention", {"heads": 2, "tokens": 256}), ("gemm", {"m": 256, "n": 256, "k": 512})]
)
def test_they_carry_a_graphs_dimensions_and_each_kernels_buffers(name, dim):
    graph = ptolab.example(f"{name}.onnxtxt")
    tuning = ptolab.tune(graph, dim=dim, budget=6)
    assert_repeats(tuning, graph)
    assert_repeats(tuning, graph, dim=dim)


def test_they_are_those_of_the_point_or_the_rival_that_won():
    def add(width):
        return ADD.read_text().replace("16384", str(width))

    tuning = ptolab.tune(add, N, parameters={"width": [512, 8192], "blocks": [1, 4]})
    assert_repeats(tuning, add(tuning.best["width"]), N)
    tuning = ptolab.tune(add(256), N, rivals=[add(512), add(16384)], blocks=2, event_ids=2)
    assert tuning.rival == 2
    assert_repeats(tuning, add(16384), N)


@pytest.mark.parametrize("name", ["softmax.onnxtxt", "add.pto"])
def test_they_carry_the_seed(name):
    kernel = ptolab.example(name)
    assert_repeats(ptolab.tune(kernel, seed=3, budget=2), kernel)


@pytest.mark.skipif(not shutil.which("clang++-19"), reason="no clang")
def test_they_carry_the_winners_macros():
    kernel = """#include <pto/pto-inst.hpp>
    using namespace pto;
    constexpr int pick(int a, int b) { return a * b; }
    __global__ AICORE void copy(__gm__ float* x, __gm__ float* y) {
      Tile<TileType::Vec, float, 1, COLS> tile;
      for (int at = 0; at < TOTAL; at += COLS) {
        GlobalTensor<float, Shape<1, 1, 1, 1, COLS>, Stride<1, 1, 1, COLS, 1>> from(x + at), to(y + at);
        TLOAD(tile, from);
        TSTORE(to, tile);
      }
    }"""
    tuning = ptolab.tune(kernel, define={"COLS": [64, "pick(2, 256)"], "TOTAL": 1024}, budget=2)
    assert tuning.best["COLS"] == "pick(2, 256)" and set(tuning.candidates["COLS"].astype(str)) >= {"64"}
    assert_repeats(tuning, kernel)
