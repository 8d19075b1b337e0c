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
# The load of b is still under way after this, unless a barrier follows.
TWO_LOADS = (
    "Place from(x), to(y); TLOAD(a, from); pipe_barrier(PIPE_ALL); TLOAD(b, from); pipe_barrier(PIPE_ALL);"
)
RARE = "n * n % 1009 == 111"  # Of the numbers below 900, only for 101.
# Each has a body, a launch size, and the n to advise on. It must then be right for 101.
CASES = {
    "equal addresses": ("copy(a, x + 64 * n, y); copy(a, x + 64 * (n % 100), y + 256);", 1, 2),
    "a late overlap": ("copy(a, x, y + 64 * 101); copy(b, y + 64 * n, y + 64 * 200);", 1, 2),
    "stores that meet late": (
        "Place from(x), to(y + 6464), late(y + 64 * (n * n % 1009 - 10 + 400 * (n < 4))); TLOAD(a, from);"
        "Place other(x + 256); TLOAD(b, other); pipe_barrier(PIPE_ALL); TSTORE(to, a);\n"
        "pipe_barrier(PIPE_ALL); TSTORE(late, b);",
        1,
        2,
    ),
    "a rare branch": (
        TWO_LOADS + f"\nTSTORE(to, a); if ({RARE}) {{ Place z(y + 256); TSTORE(z, b); }}",
        1,
        2,
    ),
    "a late trip": (
        "Place from(x), to(y), z(y + 256); TLOAD(a, from); pipe_barrier(PIPE_ALL);\n"
        "for (int64_t i = 0; i < n; ++i) { TLOAD(b, from);\n pipe_barrier(PIPE_ALL);\n"
        "TSTORE(to, a); if (i * i % 1009 == 919) TSTORE(z, b);\n pipe_barrier(PIPE_ALL); }",
        1,
        2,
    ),
    "a flag for a rare branch": (
        "Place from(x), to(y); TLOAD(a, from); pipe_barrier(PIPE_ALL); TLOAD(b, from);\n"
        "set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);\n wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);\n"
        f"TSTORE(to, a); if ({RARE}) {{ Place z(y + 256); TSTORE(z, b); }}",
        1,
        2,
    ),
    "a later block": (
        "y += 512 * get_block_idx();" + TWO_LOADS + "\nTSTORE(to, a);"
        "if (get_block_idx() == 5 && n > 50) { Place z(y + 256); TSTORE(z, b); }",
        8,
        2,
    ),
    "a tile that a rare trip overwrites": (
        "Place from(x), other(x + 256);\n"
        "for (int64_t i = 0; i < n; ++i) { TLOAD(a, from);\n"
        "pipe_barrier(PIPE_ALL); Place z(y + 256 * (i % 50)); TSTORE(z, a); pipe_barrier(PIPE_ALL);"
        f"if ({RARE} && i + 2 == n) {{ TLOAD(a, other); pipe_barrier(PIPE_ALL); }} }}",
        1,
        8,
    ),
    "idle blocks": ("int64_t i = get_block_idx(); if (i < n) copy(a, x + 256 * i, y + 256 * i);", 32, 2),
    "a dropped tail": (
        "int64_t share = n / get_block_num(), at = 256 * share * get_block_idx();\n"
        "for (int64_t i = 0; i < share; ++i) copy(a, x + at + 256 * i, y + at + 256 * i);",
        1,
        96,
    ),
    "trips that meet late": (
        "for (int64_t i = get_block_idx(); i < n; i += get_block_num())"
        "copy(a, x + 256 * i, y + 256 * (i * i % 1009 == 919 ? 1 : i));",
        1,
        96,
    ),
    "a tile from the trip before": (
        "for (int64_t i = get_block_idx(); i < n; i += get_block_num()) {"
        "Place from(x + 256 * i), to(y + 256 * i);"
        "if (i * i % 1009 != 919) TLOAD(a, from);"
        "pipe_barrier(PIPE_ALL); TSTORE(to, a); pipe_barrier(PIPE_ALL); }",
        1,
        96,
    ),
}
TENSORS = "--arg=x=x.npy", "--arg=y=y.npy"


def advise(ptolab, body, *options):
    np.save(ptolab.folder / "x.npy", np.arange(1 << 15, dtype=np.float32))
    np.save(ptolab.folder / "y.npy", np.zeros(1 << 15, np.float32))
    source = ptolab.write("k.cc", KERNEL.replace("BODY", body))
    return ptolab.json("advise", source, *TENSORS, *options, "--apply", "-o", "faster.pto")


def require_same_values(ptolab, n, *options):
    ptolab("run", "k.cc", *options, *TENSORS, f"--arg=n={n}", "--save=y=wanted.npy")
    ptolab("run", "faster.pto", *TENSORS, f"--arg=n={n}", "--expect=y=wanted.npy")


@pytest.mark.parametrize(("body", "blocks", "n"), CASES.values(), ids=CASES)
def test_the_written_kernel_is_right_on_other_arguments(ptolab, body, blocks, n):
    report = advise(ptolab, body, "--blocks", blocks, f"--arg=n={n}")
    require_same_values(ptolab, 101, "--blocks", blocks)
    unproved = [row for row in report["advice"] if "not proved" in row["message"]]
    assert unproved and not any(row["combined"] for row in unproved)


def test_a_barrier_that_no_path_needs_is_proved_needless(ptolab):
    body = TWO_LOADS + f"\nTSTORE(to, a); if ({RARE}) {{ Place z(y + 256); TSTORE(z, a); }}"
    rows = [row for row in advise(ptolab, body, "--arg=n=2")["advice"] if row["kind"] == "barrier"]
    assert rows and not any("not proved" in row["message"] for row in rows)
    require_same_values(ptolab, 101)


def test_trips_that_are_dealt_out_get_more_blocks(ptolab):
    body = "for (int64_t i = get_block_idx(); i < n; i += get_block_num()) copy(a, x + 256 * i, y + 256 * i);"
    report = advise(ptolab, body, "--arg=n=96")
    assert [row["combined"] for row in report["advice"] if row["kind"] == "blocks"] == [True]
    require_same_values(ptolab, 101)
