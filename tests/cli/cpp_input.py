"""Small C++ kernels for the tests of how commands take C++."""

import numpy as np

HEAD = """\
#include <pto/pto-inst.hpp>
using namespace pto;

template <class T>
using Row = GlobalTensor<T, Shape<1, 1, 1, 2, 64>, Stride<128, 128, 128, 64, 1>>;

template <class T>
AICORE inline void scale(__gm__ T* x, __gm__ T* y, T factor, bool waits = true) {
  Tile<TileType::Vec, T, 2, 64> tile;
  TASSIGN(tile, 0);
  Row<T> from(x), to(y);
  TLOAD(tile, from);
  if (waits) {
    set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
  }
  TMULS(tile, tile, factor);
  set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  TSTORE(to, tile);
  pipe_barrier(PIPE_ALL);
}
"""
X = np.arange(128, dtype=np.float32)


def kernel(body, name="scaled", parameters="__gm__ float* x, __gm__ float* y"):
    return f'extern "C" __global__ AICORE void {name}({parameters}) {{ {body} }}\n'


# The factor, and how often the work is repeated, come from a header or from -D.
SCALED = (
    '#include "factor.h"\n#ifndef TIMES\n#define TIMES 1\n#endif\n'
    + HEAD
    + kernel("for (int i = 0; i < TIMES; ++i) scale<float>(x, y, FACTOR);")
)
DOUBLED = HEAD + kernel("scale(x, y, 2.0f);")

RUNTIME_HEAD = HEAD + '#include "tensor.h"\n'
WORDS = """\
extern "C" __aicore__ void kernel_entry(__gm__ int64_t* args) {
  auto* from = reinterpret_cast<__gm__ Tensor*>(args[0]);
  auto* to = reinterpret_cast<__gm__ Tensor*>(args[1]);
  auto* x = reinterpret_cast<__gm__ float*>(from->buffer.addr) + from->start_offset;
  auto* y = reinterpret_cast<__gm__ float*>(to->buffer.addr) + to->start_offset;
"""
# Doubles as many pairs of rows as the first tensor has.
BY_SHAPE = (
    RUNTIME_HEAD
    + WORDS
    + "  for (uint32_t i = 0; i < from->shapes[0] / 2; ++i) scale(x + 128 * i, y + 128 * i, 2.0f);\n}\n"
)

# The vector half waits for the cube's signal, so it deadlocks alone.
CUBE_HALF = (
    RUNTIME_HEAD
    + WORDS
    + """\
#ifdef __DAV_CUBE__
  Tile<TileType::Mat, float, 16, 16, BLayout::ColMajor, 16, 16, SLayout::RowMajor> tile;
  TASSIGN(tile, 0);
  GlobalTensor<float, Shape<1, 1, 1, 16, 16>, Stride<256, 256, 256, 16, 1>> window(x);
  TLOAD(tile, window);
  ffts_cross_core_sync(PIPE_MTE2, 1 | 2 << 4 | 3 << 8);
#endif
}
"""
)
VECTOR_HALF = (
    RUNTIME_HEAD
    + WORDS
    + """\
#ifdef __DAV_VEC__
  wait_flag_dev(3);
  scale(x + 128 * get_subblockid(), y + 128 * get_subblockid(), 2.0f);
#endif
}
"""
)


def write(ptolab, name, text):
    (ptolab.folder / name).parent.mkdir(parents=True, exist_ok=True)
    return ptolab.write(name, text)


def write_factor(ptolab, factor, folder="inc"):
    return write(ptolab, f"{folder}/factor.h", f"#ifndef FACTOR\n#define FACTOR {factor}\n#endif\n")


def factor_of(ptolab, file, *options):
    y = ptolab.values(file, "y", *options, x=X)
    np.testing.assert_array_equal(y, X * y[1])
    return y[1]
