"""Our passes on C++: auto mode, and --auto on a file that is synchronised by hand."""

import numpy as np
import pytest

HEAD = """
#include <pto/pto-inst.hpp>
using namespace pto;
constexpr int kWidth = 4096;
using Row = Tile<TileType::Vec, float, 1, kWidth>;
using RowInGm = GlobalTensor<float, Shape<1, 1, 1, 1, kWidth>, Stride<1, 1, 1, kWidth, 1>>;
extern "C" __global__ AICORE void k(__gm__ float* x, __gm__ float* y, int n) {
"""

PLAIN = """
  Row a, b;
  for (int i = 0; i < n; ++i) {
    RowInGm from(x + i * kWidth), to(y + i * kWidth);
    TLOAD(a, from);
    TMULS(b, a, 2.0f);
    TSTORE(to, b);
  }
"""

# Its rows are picked at run time, and its tiles together are larger than UB.
PARTS = """
  using Rows = Tile<TileType::Vec, float, 4, kWidth>;
  Rows first, second, third, fourth;
  auto pass = [&](Rows& rows, int begin) {
    for (int i = begin; i < n; i += 4) {
      Row part;
      TSUBVIEW(part, rows, (i * n) % 3, 0);
      RowInGm from(x + i * kWidth), to(y + i * kWidth);
      TLOAD(part, from);
      TMULS(part, part, 2.0f);
      TSTORE(to, part);
    }
  };
  pass(first, 0), pass(second, 1), pass(third, 2), pass(fourth, 3);
"""

# A panel of four rows is loaded every fourth step, so the slots come round after eight.
PANELS = """
  using Panel = Tile<TileType::Vec, float, 4, kWidth>;
  using PanelInGm = GlobalTensor<float, Shape<1, 1, 1, 4, kWidth>, Stride<1, 1, 1, kWidth, 1>>;
  Panel panels[2];
  Row results[2];
  for (int s = 0; s < 2; ++s) {
    TASSIGN(panels[s], s * 0x10000);
    TASSIGN(results[s], 0x20000 + s * 0x4000);
    set_flag(PIPE_V, PIPE_MTE2, event_t(s));
    set_flag(PIPE_MTE3, PIPE_V, event_t(s));
  }
  uint8_t filling = 0, slot = 0;
  for (int outer = 0; outer < n / 8; ++outer) {
    for (uint32_t step = 0; step < 8; ++step) {
      const int i = outer * 8 + step;
      if (step % 4 == 0) {
        PanelInGm from(x + i * kWidth);
        wait_flag(PIPE_V, PIPE_MTE2, event_t(filling));
        TLOAD(panels[filling], from);
        set_flag(PIPE_MTE2, PIPE_V, event_t(filling));
        wait_flag(PIPE_MTE2, PIPE_V, event_t(filling));
        filling = filling == 0 ? 1 : 0;
      }
      Row row;
      TASSIGN(row, !filling * 0x10000 + step % 4 * 0x4000);
      wait_flag(PIPE_MTE3, PIPE_V, event_t(slot));
      TMULS(results[slot], row, 2.0f);
      if (step % 4 == 3) set_flag(PIPE_V, PIPE_MTE2, event_t(!filling));
      set_flag(PIPE_V, PIPE_MTE3, event_t(slot));
      wait_flag(PIPE_V, PIPE_MTE3, event_t(slot));
      RowInGm to(y + i * kWidth);
      TSTORE(to, results[slot]);
      set_flag(PIPE_MTE3, PIPE_V, event_t(slot));
      slot ^= 1;
    }
  }
  for (int s = 0; s < 2; ++s) {
    wait_flag(PIPE_V, PIPE_MTE2, event_t(s));
    wait_flag(PIPE_MTE3, PIPE_V, event_t(s));
  }
"""


def source(ptolab, body):
    return ptolab.write("k.cpp", f"{HEAD}{body}}}\n")


def time_of(ptolab, path, *options):
    return ptolab.json("run", path, "--arg=n=64", *options)["time_us"]


def assert_doubles(ptolab, rng, path, *options):
    x = rng.standard_normal(16 * 4096, np.float32)
    np.testing.assert_array_equal(ptolab.values(path, "y", *options, x=x, y=0 * x, n=16), 2 * x)


@pytest.mark.parametrize("body", [PLAIN, PARTS], ids=["plain", "parts"])
def test_auto_mode_comes_back_in_manual_mode(ptolab, rng, body):
    path = source(ptolab, body)
    assert_doubles(ptolab, rng, path)
    ptolab("compile", path, "--emit=cpp", "-o", "manual.cpp")
    assert "sync=keep memory=keep" in ptolab("run", "manual.cpp", "--arg=n=4").stdout
    assert_doubles(ptolab, rng, "manual.cpp")
    assert time_of(ptolab, "manual.cpp") == pytest.approx(time_of(ptolab, path), rel=0.01)


def test_tiles_ahead_of_a_loop_are_multi_buffered(ptolab):
    path = source(ptolab, PLAIN)
    assert time_of(ptolab, path) < 0.8 * time_of(ptolab, path, "--buffers=1")


def test_tune_keeps_nothing_of_auto_mode(ptolab):
    candidates = ptolab.json("tune", source(ptolab, PLAIN), "--arg=n=8")["candidates"]
    assert candidates
    assert not any("keep" in candidate["choices"].values() for candidate in candidates)


@pytest.mark.parametrize("option", ["--auto", "--sync=minimal"])
def test_flags_toggled_under_a_condition_are_followed(ptolab, rng, option):
    path = source(ptolab, PANELS)
    assert time_of(ptolab, path, option) < 1.02 * time_of(ptolab, path)
    assert_doubles(ptolab, rng, path, option)


@pytest.mark.parametrize("body", [PLAIN, PANELS], ids=["plain", "panels"])
def test_our_text_for_the_vendors_auto_mode_keeps_the_values(ptolab, rng, body):
    ptolab("compile", source(ptolab, body), "--auto", "--emit=cpp-auto", "-o", "again.cpp")
    assert_doubles(ptolab, rng, "again.cpp", "-D__PTO_AUTO__")


# The cube core squares a matrix straight into UB. No signal stands on a pipe that touches that tile.
SHARED = """
#include <pto/pto-inst.hpp>
using namespace pto;
using InGm = GlobalTensor<float, Shape<1, 1, 1, 16, 16>, Stride<1, 1, 1, 16, 1>>;
extern "C" __global__ AICORE void k(__gm__ float* x, __gm__ float* y, int n) {
  Tile<TileType::Vec, float, 16, 16> shared, doubled;
  TASSIGN(shared, 0), TASSIGN(doubled, 4096);
  for (int i = 0; i < n; ++i) {
#ifdef __DAV_CUBE__
    Tile<TileType::Mat, float, 16, 16, BLayout::ColMajor, 16, 16, SLayout::RowMajor> mat;
    TileLeft<float, 16, 16> left;
    TileRight<float, 16, 16> right;
    TileAcc<float, 16, 16> sum;
    TASSIGN(mat, 0), TASSIGN(left, 0), TASSIGN(right, 0), TASSIGN(sum, 0);
    InGm from(x + i * 256);
    TLOAD(mat, from), TMOV(left, mat), TMOV(right, mat), TMATMUL(sum, left, right);
    if (i > 0) wait_intra_block(PIPE_MTE1, 1);
    TMOV(shared, sum);
    set_intra_block(PIPE_MTE1, 0);
#else
    if (get_subblockid() != 0) return;
    wait_intra_block(PIPE_MTE2, 0);
    TMULS(doubled, shared, 2.0f);
    if (i + 1 < n) set_intra_block(PIPE_MTE2, 1);
    InGm to(y + i * 256);
    TSTORE(to, doubled);
#endif
  }
}
"""


def test_signals_guard_the_tiles_that_cores_share(ptolab, rng):
    x = rng.integers(-4, 4, (3, 16, 16)).astype(np.float32)
    path = ptolab.write("k.cpp", SHARED)
    ptolab("run", path, "--chip=950pr", "--arg=n=3", status=1)
    y = ptolab.values(path, "y", "--chip=950pr", "--sync=minimal", x=x, y=0 * x, n=3)
    np.testing.assert_array_equal(y, 2 * x @ x)
