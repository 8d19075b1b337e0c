// out = gate * sigmoid(gate) * up, for n floats, with its addresses and flags written by hand.
//   ptolab tune swiglu.cc --arg n=4194304 -D TILE=512,2048,4096 -D SLOTS=1,2,3
#include <pto/pto-inst.hpp>

using namespace pto;

#ifndef TILE
#define TILE 1024  // Floats in one tile.
#endif
#ifndef SLOTS
#define SLOTS 1  // Sets of tiles, so that one is loaded while another is computed.
#endif

using Row = Tile<TileType::Vec, float, 1, TILE, BLayout::RowMajor, 1, DYNAMIC>;
using Window = GlobalTensor<float, Shape<1, 1, 1, 1, DYNAMIC>, Stride<TILE, TILE, TILE, TILE, 1>>;

template <pipe_t kFrom, pipe_t kTo>
AICORE inline void hand_over(event_t id) {
  set_flag(kFrom, kTo, id);
  wait_flag(kFrom, kTo, id);
}

AICORE inline void activate(Row& result, Row& gate, Row& up) {
  TNEG(result, gate);
  pipe_barrier(PIPE_V);
  TEXP(result, result);
  TMUL(gate, gate, up);
  pipe_barrier(PIPE_V);
  TADDS(result, result, 1.0f);
  pipe_barrier(PIPE_V);
  TDIV(result, gate, result);
}

extern "C" __global__ AICORE void swiglu(__gm__ float* gate, __gm__ float* up, __gm__ float* out, int64_t n) {
  for (int slot = 0; slot < SLOTS; ++slot) {
    set_flag(PIPE_V, PIPE_MTE2, event_t(slot));
    set_flag(PIPE_MTE3, PIPE_V, event_t(slot));
  }
  int slot = 0;
  for (int64_t at = get_block_idx() * TILE; at < n; at += get_block_num() * TILE) {
    const int64_t count = n - at < TILE ? n - at : TILE;
    const auto id = event_t(slot);
    Row gate_tile(count), up_tile(count), out_tile(count);
    TASSIGN(gate_tile, (3 * slot) * TILE * sizeof(float));
    TASSIGN(up_tile, (3 * slot + 1) * TILE * sizeof(float));
    TASSIGN(out_tile, (3 * slot + 2) * TILE * sizeof(float));
    Window gate_part(gate + at, {count}), up_part(up + at, {count}), out_part(out + at, {count});

    wait_flag(PIPE_V, PIPE_MTE2, id);
    TLOAD(gate_tile, gate_part);
    TLOAD(up_tile, up_part);
    hand_over<PIPE_MTE2, PIPE_V>(id);
    wait_flag(PIPE_MTE3, PIPE_V, id);
    activate(out_tile, gate_tile, up_tile);
    set_flag(PIPE_V, PIPE_MTE2, id);
    hand_over<PIPE_V, PIPE_MTE3>(id);
    TSTORE(out_part, out_tile);
    set_flag(PIPE_MTE3, PIPE_V, id);
    slot = (slot + 1) % SLOTS;
  }
  for (int slot = 0; slot < SLOTS; ++slot) {
    wait_flag(PIPE_V, PIPE_MTE2, event_t(slot));
    wait_flag(PIPE_MTE3, PIPE_V, event_t(slot));
  }
}

#ifndef __CPU_SIM
void launch_swiglu(float* gate, float* up, float* out, int64_t n, void* stream) {
  swiglu<<<8, nullptr, stream>>>(gate, up, out, n);
}
#endif
