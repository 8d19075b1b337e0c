// What `--device cpu` compiles between the harness and a user's own C++. ptolab holds this file as text.

// The user's ops are the library's own, without the harness's corrections.
#undef TLOAD
#undef TRESHAPE
#undef TADD
#undef TABS
#undef TPipe
#undef TPUSH
#undef TPOP
#undef TFREE
#undef TROWSUM
#undef TCOLSUM
#undef TCOLMAX
#undef getFFTSMsg
// The CPU mode defines both, but each kind of core is compiled by itself.
#undef __DAV_CUBE__
#undef __DAV_VEC__

// What the vendor's compiler and CANN's headers give. Host code is compiled, and never called.
#define __fp16 _Float16
inline thread_local int64_t block_idx, block_num;
inline int rtGetC2cCtrlAddr(uint64_t*, uint32_t*) { return 0; }
inline void trap() { __builtin_trap(); }
inline void set_atomic_none() {}

namespace pto {
// A core's ops end in order here. An event between cores does not compile, since its calls are templates.
template <Op, Op, bool = true, event_t = EVENT_ID0>
struct Event {
  Event() = default;
  Event(RecordEvent) {}
  Event& Wait() { return *this; }
  Event& Init() { return *this; }
  Event& Record() { return *this; }
};

inline uint16_t getFFTSMsg(uint16_t ptolab_mode, uint16_t ptolab_id, uint16_t ptolab_count = 1) {
  return (ptolab_count & 15) | (ptolab_mode & 3) << 4 | (ptolab_id & 15) << 8;
}
}  // namespace pto
inline void ffts_cross_core_sync(pipe_t, uint64_t ptolab_message) {
  harness::send(ptolab_message >> 4 & 3, ptolab_message >> 8 & 15);
}

// It takes the place of `kernel<<<...>>>`, so that only the chosen instance of a template is compiled.
template <class... ptolab_types>
void ptolab_no_launch(const ptolab_types&...) {}
