// Events, which are flags whose ids the library counts.
#pragma once

#include <ptolab/types.hpp>

namespace pto {

/// Grouped by pipe.
// clang-format off
enum class Op : uint16_t {
  SCALAR, TRESHAPE, TCI, SETFMATRIX, SET_IMG2COL_RPT, SET_IMG2COL_PADDING,
  TMATMUL, TGEMV,
  TMOV_M2B, TMOV_M2L, TMOV_M2R, TEXTRACT_M2LR, TIMG2COL,
  TLOAD, TPREFETCH, TEXPANDS_MAT, TFILLPAD_MAT, MGATHER_MAT,
  TSTORE_VEC, TSTORE_MAT,
  TSTORE_ACC, TMOV_V2M, TEXTRACT_V2M, TMOV_M2S, TMOV_A2V, TMOV_A2M, TEXTRACT_A2M, TINSERT_A2M,
  VECTOR, MGATHER_VEC, MSCATTER, TABS, TADD, TADDDEQRELU, TADDRELUCONV, TADDS, TAND, TANDS, TAXPY, TCMP, TCMPS,
  TCOLARGMAX, TCOLARGMIN, TCOLEXPAND, TCOLEXPANDADD, TCOLEXPANDDIV, TCOLEXPANDEXPDIF, TCOLEXPANDMAX,
  TCOLEXPANDMIN, TCOLEXPANDMUL, TCOLEXPANDSUB, TCOLMAX, TCOLMIN, TCOLPROD, TCOLSUM, TCONCAT, TCVT,
  TDEINTERLEAVE, TDEQUANT, TDIV, TDIVS, TEXP, TEXPANDS, TFILLPAD_VEC, TFMOD, TFMODS, TFUSEDMULADD,
  TFUSEDMULADDRELU, TGATHER, TGATHERB, THISTOGRAM, TINTERLEAVE, TLOG, TLRELU, TMAX, TMAXS, TMIN, TMINS,
  TMOV_V2V, TMRGSORT, TMUL, TMULADDDST, TMULS, TNEG, TNOT, TOR, TORS, TPAIRREDUCESUM, TPARTADD, TPARTARGMAX,
  TPARTARGMIN, TPARTMAX, TPARTMIN, TPARTMUL, TPOW, TPOWS, TPRELU, TQUANT, TRANDOM, TRECIP, TRELU, TREM, TREMS,
  TROWARGMAX, TROWARGMIN, TROWEXPAND, TROWEXPANDADD, TROWEXPANDDIV, TROWEXPANDEXPDIF, TROWEXPANDMAX,
  TROWEXPANDMIN, TROWEXPANDMUL, TROWEXPANDSUB, TROWMAX, TROWMIN, TROWPROD, TROWSUM, TRSQRT, TSCATTER, TSEL,
  TSELS, TSHL, TSHLS, TSHR, TSHRS, TSORT32, TSQRT, TSUB, TSUBRELU, TSUBRELUCONV, TSUBS, TTRANS, TTRI, TXOR, TXORS
};
// clang-format on

}  // namespace pto

namespace ptolab {

constexpr pipe_t pipe_of(pto::Op op) {
  using pto::Op;
  return op >= Op::VECTOR       ? PIPE_V
         : op >= Op::TSTORE_ACC ? PIPE_FIX
         : op >= Op::TSTORE_VEC ? PIPE_MTE3
         : op >= Op::TLOAD      ? PIPE_MTE2
         : op >= Op::TMOV_M2B   ? PIPE_MTE1
         : op >= Op::TMATMUL    ? PIPE_M
                                : PIPE_S;
}

/// On A5 a cube core addresses its second vector core by an id that is so much higher.
constexpr int kSecondVectorCore = 16;

}  // namespace ptolab

namespace pto {

struct RecordEvent {};
struct EventBaseTag {};

template <pipe_t kFrom, pipe_t kTo>
class EventIdCounter {
 public:
  static event_t GetNextId() {
    const event_t id = PeekNextId();
    next_ = (id + 1) & 7;
    return id;
  }
  static event_t PeekNextId() { return static_cast<event_t>(next_); }
  static void Reset() { next_ = 0; }

 private:
  static inline int next_ = 0;
};

template <Op kSource, Op kTarget, bool kCounted = true, event_t kId = EVENT_ID0>
struct Event : EventBaseTag {
  static constexpr pipe_t srcPipe = ptolab::pipe_of(kSource), dstPipe = ptolab::pipe_of(kTarget);
  static constexpr bool kFromVector = kSource == Op::TMOV_V2M || kSource == Op::TEXTRACT_V2M;
  static constexpr bool IsCrossCore = (kSource == Op::TMOV_A2V && (ptolab::kOnA5 || dstPipe == PIPE_V)) ||
                                      (kFromVector && (ptolab::kOnA5 || dstPipe == PIPE_MTE1));

  Event() = default;
  Event(RecordEvent) { Init(); }
  Event& operator=(RecordEvent) { return Init(); }

  Event& InitAddr(uint64_t address) {
    if constexpr (!ptolab::kOnA5) set_ffts_base_addr(address);
    return *this;
  }
  template <uint8_t kSignal = 0xff>
  Event& Init() {
    static_assert(!IsCrossCore || kSignal != 0xff, "an event between cores needs a signal's id");
    if constexpr (IsCrossCore && ptolab::kOnA5) {
      set_intra_block(srcPipe, kSignal);
      set_intra_block(srcPipe, kSignal + ptolab::kSecondVectorCore);
    } else if constexpr (IsCrossCore) {
      ffts_cross_core_sync(srcPipe, getFFTSMsg(FFTS_MODE_VAL, kSignal));
    } else if constexpr (srcPipe != dstPipe) {
      set_flag(srcPipe, dstPipe, token);
    }
    return *this;
  }
  template <uint8_t kSignal = 0xff>
  Event& Record() {
    return Init<kSignal>();
  }
  template <uint8_t kSignal = 0xff>
  Event& Wait() {
    static_assert(!IsCrossCore || kSignal != 0xff, "an event between cores needs a signal's id");
    if constexpr (IsCrossCore && ptolab::kOnA5)
      wait_intra_block(srcPipe, kSignal);
    else if constexpr (IsCrossCore)
      wait_flag_dev(kSignal);
    else if constexpr (srcPipe != dstPipe)
      wait_flag(srcPipe, dstPipe, token);
    else if constexpr (!ptolab::kOnA5 || srcPipe == PIPE_MTE2 || srcPipe == PIPE_MTE3)
      pipe_barrier(srcPipe);
    return *this;
  }

  const event_t token = kCounted ? EventIdCounter<srcPipe, dstPipe>::GetNextId() : kId;
};

template <Op kOp>
void TSYNC() {
  pipe_barrier(ptolab::pipe_of(kOp));
}
template <class... Events>
void TSYNC(Events&... events) {
  (events.Wait(), ...);
}
template <class... Events>
void WaitAllEvents(Events&... events) {
  (events.Wait(), ...);
}
template <pipe_t kFrom, pipe_t kTo>
void PtoSetWaitFlag(event_t set = EVENT_ID0, event_t awaited = EVENT_ID0) {
  set_flag(kFrom, kTo, set);
  wait_flag(kFrom, kTo, awaited);
}

template <SyncCoreType kCores = SyncCoreType::AIVOnly>
void SYNCALL() {
  ptolab_sync_all(static_cast<int>(kCores));
}
template <SyncAllMode kMode, SyncCoreType kCores = SyncCoreType::AIVOnly, class Workspace>
void SYNCALL(Workspace&, int32_t used_cores = 0) {
  // A barrier among only some of the cores is not simulated.
  const int64_t per_block = kCores == SyncCoreType::Mix ? 3 : get_subblockdim();
  if (used_cores != 0 && used_cores != get_block_num() * per_block) trap();
  SYNCALL<kCores>();
}

}  // namespace pto
