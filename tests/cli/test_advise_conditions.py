"""`advise --apply` leaves out what is safe only on the arguments that it was given."""

import numpy as np
import pytest

KERNEL = """#include <pto/pto-inst.hpp>
using namespace pto;
using Rows = Tile<TileType::Vec, float, 4, 64>;
using Place = GlobalTensor<float, Shape<1, 1, 1, 4, 64>, Stride<256, 256, 256, 64, 1>>;
static AICORE void copy(Rows& tile, __gm__ float* from, __gm__ float* to) {
  Place source(from), target(to);
  TLOAD(tile, source);
  pipe_barrier(PIPE_ALL);
  TSTORE(target, tile);
  pipe_barrier(PIPE_ALL);
}
extern "C" __global__ AICORE void k(__gm__ float* x, __gm__ float* y, int64_t n) {
  Rows a, b;
  TASSIGN(a, 0);
  TASSIGN(b, 1024);
  BODY
}
"""
CASES = {
    "equal addresses": ("copy(a, x + 64 * n, y); copy(a, x + 64 * (n % 100), y + 256);", 1),
    "a late overlap": ("copy(a, x, y + 64 * 101); copy(b, y + 64 * n, y + 64 * 200);", 1),
    "idle blocks": ("int64_t i = get_block_idx(); if (i < n) copy(a, x + 256 * i, y + 256 * i);", 32),
}


@pytest.mark.parametrize(("body", "blocks"), CASES.values(), ids=CASES)
def test_the_written_kernel_is_right_on_other_arguments(ptolab, body, blocks):
    np.save(ptolab.folder / "x.npy", np.arange(1 << 14, dtype=np.float32))
    np.save(ptolab.folder / "y.npy", np.zeros(1 << 14, np.float32))
    tensors = ["--arg=x=x.npy", "--arg=y=y.npy"]
    source = [ptolab.write("k.cc", KERNEL.replace("BODY", body)), "--blocks", blocks]
    report = ptolab.json("advise", *source, *tensors, "--arg=n=2", "--apply", "-o", "faster.pto")
    assert any("arguments" in row["message"] and not row["combined"] for row in report["advice"])
    ptolab("run", *source, *tensors, "--arg=n=101", "--save=y=wanted.npy")
    ptolab("run", "faster.pto", *tensors, "--arg=n=101", "--expect=y=wanted.npy")
