// What the vendor's compiler knows without any header.
#pragma once

#include <ptolab/markers.hpp>

#define __global__ __attribute__((annotate("global")))
#define __aicore__
#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __biasbuf__
#define __ssbuf__
#define __tf__
#define __in__
#define __out__
#define __simt_vf__
#define __simd_vf__
#define __simt_callee__
#define __simd_callee__
#define __vector__
#define __cube__
#define __mix__(...)
#define __cce_get_tile_ptr(data) (data)
#define __VEC_SCOPE__ ptolab_refuse("__VEC_SCOPE__", "only the library's tile instructions are simulated");

using half = _Float16;
using float16_t = _Float16;
using bfloat16_t = __bf16;
using float32_t = float;

namespace ptolab {
/// A format that the host has no arithmetic for. `kElement` is its number in tile IR.
template <int kElement>
struct ByteFloat {
  ByteFloat() = default;
  ByteFloat(float number) : bits(0) {
    if (number != 0) ptolab_refuse("a scalar of 8 or 4 bits", "only 0 is converted to those formats");
  }
  uint8_t bits;
};
}  // namespace ptolab
using float8_e4m3_t = ptolab::ByteFloat<13>;
using float8_e5m2_t = ptolab::ByteFloat<14>;
using hifloat8_t = ptolab::ByteFloat<15>;
using float8_e8m0_t = ptolab::ByteFloat<16>;
using float4_e2m1x2_t = ptolab::ByteFloat<17>;
using float4_e1m2x2_t = ptolab::ByteFloat<18>;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
enum atomic_type_t { ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 };
enum atomic_op_t { ATOMIC_SUM };
enum QuantMode_t {
  NoQuant,
  F322F16,
  F322BF16,
  REQ8,
  VREQ8,
  DEQF16,
  VDEQF16,
  QF322B8_PRE,
  VQF322B8_PRE,
  QF322F16_PRE,
  QF322BF16_PRE,
  QS322BF16_PRE,
  VQS322BF16_PRE,
  QF322HIF8_PRE,
  QF322FP8_PRE
};

extern "C" const int64_t block_idx;
extern "C" const int64_t block_num;
inline int64_t get_block_idx() { return ptolab_number("pto.get_block_idx"); }
inline int64_t get_block_num() { return ptolab_number("pto.get_block_num"); }
inline int64_t get_subblockid() { return ptolab_number("pto.get_subblock_idx"); }
inline int64_t get_subblockdim() { return ptolab_number("pto.get_subblock_num"); }

inline void set_flag(pipe_t from, pipe_t to, int id) { ptolab_flag("pto.set_flag", from, to, id); }
inline void wait_flag(pipe_t from, pipe_t to, int id) { ptolab_flag("pto.wait_flag", from, to, id); }
inline void pipe_barrier(pipe_t pipe) { ptolab_barrier(pipe); }
inline void get_buf(pipe_t pipe, int64_t id, int mode) { ptolab_token("pto.get_buf", pipe, id, mode); }
inline void rls_buf(pipe_t pipe, int64_t id, int mode) { ptolab_token("pto.rls_buf", pipe, id, mode); }

inline void set_ffts_base_addr(uint64_t address) { ptolab_sync_address(address); }
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t word) {
  ptolab_signal("pto.sync.set", pipe, word >> 4 & 3, word >> 8 & 15);
}
inline void wait_flag_dev(pipe_t pipe, int64_t id) { ptolab_signal("pto.sync.wait", pipe, -1, id); }
inline void wait_flag_dev(int64_t id) { wait_flag_dev(PIPE_S, id); }
inline void set_intra_block(pipe_t pipe, int64_t id) { ptolab_signal("pto.set_intra_block", pipe, -1, id); }
inline void wait_intra_block(pipe_t pipe, int64_t id) { ptolab_signal("pto.wait_intra_block", pipe, -1, id); }

inline void dcci(const volatile void* line, int extent, int = CACHELINE_ALL) {
  ptolab_clean_cache(line, extent);
}
// These two pass by the cache.
template <class T>
T ld_dev(T* place, int16_t bytes) {
  auto* shifted = reinterpret_cast<volatile T*>(reinterpret_cast<uintptr_t>(place) + bytes);
  dcci(shifted, SINGLE_CACHE_LINE);
  return *shifted;
}
template <class Value, class T>
void st_dev(Value value, T* place, int16_t bytes) {
  auto* shifted = reinterpret_cast<volatile T*>(reinterpret_cast<uintptr_t>(place) + bytes);
  *shifted = value;
  dcci(shifted, SINGLE_CACHE_LINE);
}
inline void trap() { __builtin_trap(); }

// Each tile instruction sets these registers for itself.
inline void set_mask_norm() {}
inline void set_mask_count() {}
inline void set_vector_mask(uint64_t, uint64_t) {}
inline void set_atomic_none() {}
inline void dsb(int) {}

// Kernels that time themselves see a clock that stands still, and their code is in the cache already.
inline int64_t get_sys_cnt() { return 0; }
inline void preload(const void*, int64_t) {}
inline int64_t get_icache_prl_st() { return 0; }

template <class A, class B>
constexpr auto min(A a, B b) -> decltype(a + b) {
  return b < a ? b : a;
}
template <class A, class B>
constexpr auto max(A a, B b) -> decltype(a + b) {
  return a < b ? b : a;
}

namespace cce {
template <class... Values>
void printf(const char*, Values...) {}
}  // namespace cce

// Declared, so that only a kernel that reaches one of them is refused.
#define PTOLAB_INTRINSIC(name)                                                                   \
  template <class... Types, class... Operands>                                                   \
  int64_t name(Operands&&...) {                                                                  \
    ptolab_refuse("the intrinsic " #name, "only the library's tile instructions are simulated"); \
    return 0;                                                                                    \
  }
#include <ptolab/intrinsics.hpp>
