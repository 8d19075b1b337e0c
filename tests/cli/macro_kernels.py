"""C++ kernels for the tests of macros and of devices, which build a user's own source."""

import pytest
from conftest import PROGRAM

needs_lifter = pytest.mark.skipif(not (PROGRAM.parent / "ptolab-lift").exists(), reason="no ptolab-lift")

#: z = x + y over whole tiles. Each macro has a default that makes it right.
ADD_BODY = """\
#pragma once
#include <pto/pto-inst.hpp>
#ifndef TILE
#define TILE 512
#endif
#ifndef OP
#define OP TADD
#endif
#ifndef SAFE
#define SAFE 1
#endif
#ifndef STEP
#define STEP 0x4000
#endif

template <class T, int kCols>
AICORE inline void add_tiles(__gm__ T* x, __gm__ T* y, __gm__ T* z, int n) {
#if defined(__DAV_VEC__)
  using namespace pto;
  static_assert(kCols % 16 == 0, "a tile must be whole blocks");
  using Window = GlobalTensor<T, Shape<1, 1, 1, 1, kCols>, Stride<1, 1, 1, kCols, 1>>;
  Tile<TileType::Vec, T, 1, kCols> a, b, c;
#ifndef NO_ADDRESSES
  TASSIGN(a, 0);
  TASSIGN(b, STEP);
  TASSIGN(c, 2 * STEP);
#endif
  for (int at = get_block_idx() * kCols; at + kCols <= n; at += get_block_num() * kCols) {
    Window from_x(x + at), from_y(y + at), to_z(z + at);
    TLOAD(a, from_x);
    TLOAD(b, from_y);
#ifndef NO_ADDRESSES
    if (SAFE) pipe_barrier(PIPE_ALL);
#endif
    OP(c, a, b);
#ifndef NO_ADDRESSES
    pipe_barrier(PIPE_ALL);
#endif
    TSTORE(to_z, c);
#ifndef NO_ADDRESSES
    pipe_barrier(PIPE_ALL);
#endif
  }
#endif
}
"""

ADD = """\
#include "body.h"
#ifndef BLOCKS
#define BLOCKS 2
#endif

extern "C" __global__ AICORE void add_rows(__gm__ half* x, __gm__ half* y, __gm__ half* z, int n) {
  add_tiles<half, TILE>(x, y, z, n);
}

// The names of the launchers that ptolab emits: add_rows<<<1>>>.
extern "C" void call_kernel(void* stream, half* x, half* y, half* z, int n) {
  add_rows<<<BLOCKS, nullptr, stream>>>(x, y, z, n);
}
extern "C" void call_kernel_packed() {}
"""

TEMPLATE = """\
#include "body.h"
namespace rows {
template <class T, int kCols>
__global__ AICORE void add(__gm__ uint8_t* signals, __gm__ T* x, __gm__ T* y, __gm__ T* z,
                           int16_t n, float unused) {
  set_ffts_base_addr((uint64_t)signals);
  add_tiles<T, kCols>(x, y, z, n);
}
}
#define JOIN(a, b) a##b
void launch(half* h, float* f, void* stream) {
  if (f) rows::JOIN(a, dd)<float, 64><<<3, nullptr, stream>>>(nullptr, f, f, f, 1, 0);
  rows::add<half, 128>
      <<<4, nullptr, stream>>>(nullptr, h, h, h, 1, 0);
}
"""

FUNCTION = """\
#include "body.h"
static AICORE void add_part(__gm__ half* x, __gm__ half* y, __gm__ half* z, int n) {
  add_tiles<half, TILE>(x, y, z, n);
}
"""

#: A runtime's header, whose layout is neither the lifter's nor the real one.
TENSOR_H = """\
#pragma once
#include <stdint.h>
struct ChipTensor {
  uint32_t shapes[5];
  uint64_t start_offset;
  struct { uint64_t size, addr; } buffer;
};
constexpr int SPMD_LOCAL_CONTEXT_INDEX = 11, SPMD_GLOBAL_CONTEXT_INDEX = 12;
struct LocalContext { int32_t block_num, block_idx; };
struct GlobalContext { int32_t sub_block_id; };
"""

RUNTIME = """\
#include "body.h"
#include "tensor.h"
#ifndef __aicore__
#define __aicore__ [aicore]
#endif
static __aicore__ __gm__ half* data_of(int64_t word) {
  __gm__ ChipTensor* tensor = reinterpret_cast<__gm__ ChipTensor*>(word);
  return reinterpret_cast<__gm__ half*>(tensor->buffer.addr) + tensor->start_offset;
}
extern "C" __aicore__ void kernel_entry(__gm__ int64_t* args) {
  const int rows = reinterpret_cast<__gm__ ChipTensor*>(args[0])->shapes[1];
  add_tiles<half, TILE>(data_of(args[0]), data_of(args[1]), reinterpret_cast<__gm__ half*>(args[2]),
                        rows * args[4]);
}
"""

#: The vector cores add once the cube core has signalled.
HALVES = {
    "pair_aiv.cpp": """\
#include "body.h"
extern "C" AICORE void kernel_entry(__gm__ int64_t* args) {
  wait_flag_dev(3);
  if (get_subblockid() == 1)
    add_tiles<half, TILE>((__gm__ half*)args[0], (__gm__ half*)args[1], (__gm__ half*)args[2], args[3]);
}
""",
    "pair_aic.cpp": """\
#include <pto/pto-inst.hpp>
using namespace pto;
extern "C" AICORE void kernel_entry(__gm__ int64_t* args) {
  Tile<TileType::Mat, half, 16, 16> tile;
  TASSIGN(tile, 0);
  GlobalTensor<half, Shape<1, 1, 1, 16, 16>, Stride<1, 1, 1, 16, 1>> from((__gm__ half*)args[0]);
  TLOAD(tile, from);
  ffts_cross_core_sync(PIPE_MTE2, 1 | 2 << 4 | 3 << 8);
}
""",
}


def write_kernel(ptolab, text=ADD, name="add.cpp"):
    ptolab.write("body.h", ADD_BODY)
    return ptolab.write(name, text)
