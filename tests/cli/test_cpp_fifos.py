"""Mixed kernels in C++, whose cube core hands products to the vector cores."""

import numpy as np
import pytest

TRIPS = 7
PRODUCTS = """\
#include <pto/pto-inst.hpp>
using namespace pto;
template <class T, int kRows>
using Matrix = GlobalTensor<T, TileShape2D<T, kRows, 32>, BaseShape2D<T, 32, 32>>;
template <pipe_t kFrom, pipe_t kTo>
AICORE void order() { PtoSetWaitFlag<kFrom, kTo>(); }
using Sum = TileAcc<float, 32, 32>;
using Half = Tile<TileType::Vec, float, 16, 32>;

extern "C" __global__ AICORE void products(__gm__ half* a, __gm__ half* b, __gm__ float* c,
                                           __gm__ float* slots, int n) {
  FIFO;
  for (int i = 0; i < n; ++i) {
#ifdef __DAV_CUBE__
    Tile<TileType::Mat, half, 32, 32, BLayout::ColMajor, 32, 32, SLayout::RowMajor> a1, b1;
    TileLeft<half, 32, 32> left; TileRight<half, 32, 32> right; Sum sum;
    TASSIGN(a1, 0); TASSIGN(b1, 2048); TASSIGN(left, 0); TASSIGN(right, 0); TASSIGN(sum, 0);
    Matrix<half, 32> from_a(a + i * 1024), from_b(b);
    TLOAD(a1, from_a); TLOAD(b1, from_b); order<PIPE_MTE2, PIPE_MTE1>();
    TMOV(left, a1); TMOV(right, b1); order<PIPE_MTE1, PIPE_M>();
    TMATMUL(sum, left, right); order<PIPE_M, PIPE_FIX>();
    PUSH;
#else
    Half part, result; TASSIGN(result, 65536);
    POP; order<PIPE_MTE2, PIPE_V>();
    TADDS(result, part, 1.0f); order<PIPE_V, PIPE_MTE3>();
    FREE;
    Matrix<float, 16> to(c + i * 1024 + get_subblockid() * 512);
    TSTORE(to, result);
#endif
    pipe_barrier(PIPE_ALL);
  }
}
"""
RING = {
    "FIFO": "using Fifo = TPipe<2, DIRECTION, 4096, SLOTS>; Fifo fifo(slots, 0, 0)",
    "PUSH": "TPUSH<Fifo, Sum, TILE_UP_DOWN>(fifo, sum)",
    "POP": "TPOP<Fifo, Half, TILE_UP_DOWN>(fifo, part)",
    "FREE": "TFREE<Fifo, TILE_UP_DOWN>(fifo)",
}
MATCHED = {
    "FIFO": "TMPipe<2, FIFOType::GM_FIFO, 1, 1, Sum, Half> fifo(slots, 0);"
    "fifo.cons.setEntryOffset(get_subblockid() * 2048)",
    "PUSH": "TPUSH(sum, fifo)",
    "POP": "TPOP(part, fifo)",
    "FREE": "TFREE(fifo)",
}


def options(macros):
    return [f"-D{name}={text}" for name, text in macros.items()]


@pytest.mark.parametrize(
    ("chip", "macros"),
    [("910b2", RING | {"DIRECTION": "DIR_C2V", "SLOTS": slots}) for slots in (1, 2, 3, 4)]
    + [("950pr", RING | {"DIRECTION": "DIR_C2V", "SLOTS": 2})]
    + [("950pr", RING | {"DIRECTION": "DIR_C2V_GM", "SLOTS": 2, "FREE": ""})]
    + [("910b2", MATCHED)],
)
def test_every_product_arrives_and_every_credit_is_taken(ptolab, rng, chip, macros):
    a, b = (
        rng.integers(-4, 5, (TRIPS, 32, 32)).astype(np.float16),
        rng.integers(-4, 5, (32, 32)).astype(np.float16),
    )
    got = ptolab.values(
        ptolab.write("k.cpp", PRODUCTS), "c", f"--chip={chip}", *options(macros), a=a, b=b, n=TRIPS
    )
    np.testing.assert_array_equal(got.reshape(a.shape), a.astype(float) @ b + 1)


def test_a_consumer_that_keeps_its_slots_stops_the_producer(ptolab):
    macros = RING | {"DIRECTION": "DIR_C2V", "SLOTS": 2, "FREE": "fifo.cons.setFreeStatus(false)"}
    report = ptolab.json(
        "check", ptolab.write("k.cpp", PRODUCTS), f"--arg=n={TRIPS}", *options(macros), status=1
    )
    assert {finding["kind"] for finding in report["findings"]} == {"deadlock"}
