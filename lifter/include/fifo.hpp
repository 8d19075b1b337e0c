// TPipe, a FIFO between a block's cube core and its vector cores, as loads, stores, copies and signals.
// Kernels may also step through it themselves, so its members are the library's.
#pragma once

#include <initializer_list>
#include <ptolab/calls.hpp>

namespace pto {

enum TileSplitAxis : uint8_t {
  TILE_NO_SPLIT,
  TILE_UP_DOWN,
  TILE_LEFT_RIGHT,
  TILE_UP_DOWN_ODD,
  TILE_LEFT_RIGHT_ODD
};
enum Direction : uint8_t {
  UNDEFINED,
  DIR_C2V,
  DIR_V2C,
  DIR_BOTH,
  DIR_V2C_CTRL,
  DIR_C2V_GM,
  DIR_V2C_GM,
  DIR_BOTH_GM
};
enum TSyncCVMode : uint8_t { CUBE_ALL_CORE_SYNC, VEC_ALL_CORE_SYNC = 0, VEC_SUBCORES_SYNC, CV_CORES_SYNC };
enum class LayoutMode_t : uint8_t { NZ2NZ, NZ2ND, NZ2DN };

template <int kSlotBytes, int kSlots, int kLocalSlots>
struct RingFIFO {
  static constexpr uint32_t SLOT_SIZE = kSlotBytes, SLOT_NUM = kSlots, LOCAL_SLOT_NUM = kLocalSlots;
  void* GM_SLOT_BUFFER;
  uint32_t C2V_CONSUMER_BUF, V2C_CONSUMER_BUF;
};

template <LayoutMode_t kLayout = LayoutMode_t::NZ2ND, QuantMode_t kQuantisation = NoQuant,
          ReluPreMode kRelu = ReluPreMode::NoRelu, STPhase kPhase = STPhase::Unspecified,
          uint8_t kReceiver = 0, AtomicType kAtomic = AtomicType::AtomicNone>
struct FixpipeParams {
  static constexpr LayoutMode_t LayoutMode = kLayout;
  static constexpr QuantMode_t QuantPre = kQuantisation;
  static constexpr ReluPreMode ReluMode = kRelu;
  static constexpr STPhase Phase = kPhase;
  static constexpr uint8_t SubBlockId = kReceiver;
  static constexpr AtomicType AtomicT = kAtomic;
};

}  // namespace pto

namespace ptolab {

/// One signal, or on A5 one for each vector core that the cube core deals with.
inline void send(pipe_t pipe, int id, bool to_both) {
  if constexpr (!kOnA5) return ffts_cross_core_sync(pipe, pto::getFFTSMsg(FFTS_MODE_VAL, id));
  set_intra_block(pipe, id);
  if (to_both && ptolab_on_cube()) set_intra_block(pipe, id + kSecondVectorCore);
}
inline void receive(pipe_t pipe, int id, bool from_both) {
  if constexpr (!kOnA5) return wait_flag_dev(id);
  wait_intra_block(pipe, id);
  if (from_both && ptolab_on_cube()) wait_intra_block(pipe, id + kSecondVectorCore);
}

/// What the two ends of a FIFO have in common.
struct FifoEnd {
  void setTileId(int tile, int part) { tileIndex = tile, subTileIndex = part; }
  int getTileId() const { return tileIndex; }
  int getSubTileId() const { return subTileIndex; }
  void setEntryOffset(int offset) { entryOffset = offset; }

  uint32_t tileIndex = 0, subTileIndex = 0;
  int entryOffset = 0;
};
struct ProducingEnd : FifoEnd {
  void setAllocateStatus(bool on) { isAllocate = on; }
  void setRecordStatus(bool on) { isRecord = on; }
  bool getAllocateStatus() const { return isAllocate; }
  bool getRecordStatus() const { return isRecord; }

  bool isAllocate = true, isRecord = true;
};
struct ConsumingEnd : FifoEnd {
  void setWaitStatus(bool on) { isWait = on; }
  void setFreeStatus(bool on) { isFree = on; }
  bool getWaitStatus() const { return isWait; }
  bool getFreeStatus() const { return isFree; }

  bool isWait = true, isFree = true;
};

template <class T>
using Rows = pto::GlobalTensor<T, pto::Shape<1, 1, 1, -1, -1>, pto::Stride<1, 1, 1, -1, 1>>;

/// The part of a slot that `half` of the vector cores has, for a tile of this valid shape.
template <class T, pto::TileSplitAxis kSplit>
Rows<T> part_of(char* slot, int64_t rows, int64_t cols, int64_t half) {
  using namespace pto;
  constexpr int64_t kOdd = kSplit >= TILE_UP_DOWN_ODD;
  T* first = reinterpret_cast<T*>(slot);
  if constexpr (kSplit == TILE_NO_SPLIT)
    return {first, {rows, cols}, {cols}};
  else if constexpr (kSplit == TILE_UP_DOWN || kSplit == TILE_UP_DOWN_ODD)
    return {first + half * ((rows + kOdd) * cols), {rows, cols}, {cols}};
  else
    return {first + half * (cols + kOdd), {rows, cols}, {2 * cols + kOdd * (2 * half - 1)}};
}

}  // namespace ptolab

namespace pto {

template <uint8_t kId, uint8_t kDirection, uint32_t kSlotBytes, uint32_t kSlots, uint32_t kLocalSlots = 2,
          bool kWhole = false, bool kUnitFlag = false>
struct TPipe {
  static_assert(kDirection != DIR_V2C_CTRL, "unsupported: a FIFO of control words is not simulated");
  using RingFiFo = RingFIFO<kSlotBytes, kSlots, kLocalSlots>;
  static constexpr bool is_c2v = kDirection == DIR_C2V || kDirection == DIR_C2V_GM;
  static constexpr bool is_v2c = kDirection == DIR_V2C || kDirection == DIR_V2C_GM;
  static constexpr bool is_both = !is_c2v && !is_v2c;
  static constexpr bool kOnChip = ptolab::kOnA5 && kDirection <= DIR_BOTH;
  static constexpr STPhase kPhase = kUnitFlag ? STPhase::Final : STPhase::Unspecified;
  /// One credit stands for so many slots.
  static constexpr uint32_t SyncPeriod = kSlots <= 2 ? kSlots : kSlots / 2;

  static constexpr bool shouldWaitFree(uint32_t tile) { return tile >= kSlots && tile % SyncPeriod == 0; }
  static constexpr bool shouldNotifyFree(uint32_t tile) { return (tile + 1) % SyncPeriod == 0; }
  static constexpr uint32_t countPendingFreeCredits(uint32_t tiles) {
    constexpr uint32_t kFreePeriods = (kSlots + SyncPeriod - 1) / SyncPeriod;
    const uint32_t begun = (tiles + SyncPeriod - 1) / SyncPeriod;
    return tiles / SyncPeriod - (begun > kFreePeriods ? begun - kFreePeriods : 0);
  }

  // Data has the first id and credit the next. In a FIFO of two directions, that to the cube has the two
  // after.
  struct Producer : ptolab::ProducingEnd {
    static int id() { return kId + (is_both && !ptolab_on_cube() ? 2 : 0); }
    static bool runs_here() { return is_both || is_c2v == ptolab_on_cube(); }
    static pipe_t pipe() { return ptolab_on_cube() ? PIPE_FIX : PIPE_MTE3; }
    template <TileSplitAxis kSplit = TILE_UP_DOWN>
    void allocate() const {
      if (runs_here()) ptolab::receive(pipe(), id() + 1, kSplit != TILE_NO_SPLIT);
    }
    template <TileSplitAxis kSplit = TILE_UP_DOWN>
    void record() const {
      if (runs_here()) ptolab::send(pipe(), id(), kSplit != TILE_NO_SPLIT);
    }
  };
  struct Consumer : ptolab::ConsumingEnd {
    static int id() { return kId + (is_both && ptolab_on_cube() ? 2 : 0); }
    static bool runs_here() { return is_both || is_v2c == ptolab_on_cube(); }
    static pipe_t pipe() { return !kOnChip ? PIPE_MTE2 : ptolab_on_cube() ? PIPE_MTE1 : PIPE_V; }
    template <TileSplitAxis kSplit = TILE_UP_DOWN>
    void wait() const {
      ptolab::receive(pipe(), id(), kSplit != TILE_NO_SPLIT);
    }
    template <TileSplitAxis kSplit = TILE_UP_DOWN>
    void free() const {
      if (runs_here())
        ptolab::send(ptolab::kOnA5 && ptolab_on_cube() ? PIPE_MTE1 : pipe(), id() + 1,
                     kSplit != TILE_NO_SPLIT);
    }
  };

  // The library for A5 also starts with a period's credits, which lets a producer overtake. That is left out.
  TPipe(void* slots, uint32_t ring_in_ub, uint32_t ring_in_l1) : fifo{slots, ring_in_ub, ring_in_l1} {
    if constexpr (is_both && !ptolab::kOnA5)
      (ptolab_on_cube() ? cons.entryOffset : prod.entryOffset) = kSlots * kSlotBytes;
  }
  ~TPipe() {
    const uint32_t credits = countPendingFreeCredits(prod.tileIndex);
    for (uint32_t i = 0; i < credits; ++i) prod.template allocate<kWhole ? TILE_NO_SPLIT : TILE_UP_DOWN>();
  }

  static uint64_t offset_of(uint32_t tile) { return uint64_t{tile % kSlots} * kSlotBytes; }
  char* slot_of(uint32_t tile) const { return static_cast<char*>(fifo.GM_SLOT_BUFFER) + offset_of(tile); }

  RingFiFo fifo;
  Producer prod;
  Consumer cons;
};

}  // namespace pto

namespace ptolab {

template <pto::TileSplitAxis kSplit, class Pipe, class Move>
void produce(Pipe& pipe, Move&& move) {
  if (pipe.prod.isAllocate && Pipe::shouldWaitFree(pipe.prod.tileIndex))
    pipe.prod.template allocate<kSplit>();
  move(pipe.prod.tileIndex++);
}

template <pto::TileSplitAxis kSplit, class Pipe>
void give_credit(Pipe& pipe) {
  if (pipe.cons.isFree && Pipe::shouldNotifyFree(pipe.cons.tileIndex - 1)) pipe.cons.template free<kSplit>();
}

/// Points a tensor of the kernel's own at this core's part of a slot.
template <pto::TileSplitAxis kSplit, class Pipe, class Tensor>
void point_at_slot(Pipe& pipe, Tensor& tensor, uint32_t tile) {
  const int64_t half = ptolab_on_cube() ? 0 : get_subblockid();
  tensor.ptolab_assign(part_of<typename Tensor::DType, kSplit>(pipe.slot_of(tile), Tensor::staticShape[3],
                                                               Tensor::staticShape[4], half)
                           .data());
}

/// A5 writes straight into the ring of the other core.
template <pto::TileSplitAxis kSplit, class Pipe, class From>
void copy_across(Pipe& pipe, From& from, uint32_t tile, int64_t half) {
  using namespace pto;
  using T = typename From::DType;
  constexpr int kDown = kSplit == TILE_UP_DOWN ? 2 : 1, kAcross = kSplit == TILE_LEFT_RIGHT ? 2 : 1;
  const uint64_t offset = Pipe::offset_of(tile) + pipe.prod.entryOffset;
  const unsigned rows = from.GetValidRow(), cols = from.GetValidCol();
  if constexpr (From::Loc == TileType::Acc) {
    Tile<TileType::Vec, T, From::Rows / kDown, From::Cols / kAcross, BLayout::RowMajor, -1, -1> slot(
        rows / kDown, cols / kAcross);
    TASSIGN(slot, pipe.fifo.C2V_CONSUMER_BUF + offset);
    TMOV<kDown == 2     ? AccToVecMode::DualModeSplitM
         : kAcross == 2 ? AccToVecMode::DualModeSplitN
                        : AccToVecMode::SingleModeVec0>(slot, from);
  } else {
    Tile<TileType::Mat, T, From::Rows * kDown, From::Cols * kAcross, BLayout::ColMajor, -1, -1,
         SLayout::RowMajor>
        slot(rows * kDown, cols * kAcross);
    TASSIGN(slot, pipe.fifo.V2C_CONSUMER_BUF + offset);
    TINSERT(slot, from, (kDown - 1) * half * rows, (kAcross - 1) * half * cols);
  }
}

/// The fix pipe's registers, which every FIFO shares.
inline uint64_t scale_of_all = 0;
inline uint64_t address_of_scales = 0;

constexpr bool is_one_of(QuantMode_t mode, std::initializer_list<QuantMode_t> modes) {
  for (const QuantMode_t each : modes)
    if (each == mode) return true;
  return false;
}

// clang-format off
template <QuantMode_t kMode, class Sum>
using Converted =
    std::conditional_t<is_one_of(kMode, {F322F16, QF322F16_PRE, DEQF16, VDEQF16}), half,
    std::conditional_t<is_one_of(kMode, {F322BF16, QF322BF16_PRE, QS322BF16_PRE, VQS322BF16_PRE}), bfloat16_t,
    std::conditional_t<is_one_of(kMode, {REQ8, VREQ8, QF322B8_PRE, VQF322B8_PRE}), int8_t,
    std::conditional_t<kMode == QF322HIF8_PRE, hifloat8_t,
    std::conditional_t<kMode == QF322FP8_PRE, float8_e4m3_t, Sum>>>>>;
// clang-format on

/// Stores or copies an accumulator as `Epilogue` says.
template <class Epilogue, class Given, class To, class Sum>
void move_sum(const char* function, Given modes, To& to, Sum& sum) {
  if constexpr (is_one_of(Epilogue::QuantPre, {NoQuant, F322F16, F322BF16})) {
    call(function, modes, to, sum);
  } else if constexpr (is_one_of(Epilogue::QuantPre, {VREQ8, VDEQF16, VQF322B8_PRE, VQS322BF16_PRE})) {
    pto::Tile<pto::TileType::Scaling, uint64_t, 1, Sum::Cols> scales;
    scales.ptolab_alias(address_of_scales);
    call(function, modes, to, sum, scales);
  } else {
    call(function, modes, to, sum, scale_of_all);
  }
}

}  // namespace ptolab

namespace pto {

template <class Pipe, class Entry, TileSplitAxis kSplit, class... Events>
RecordEvent TPUSH(Pipe& pipe, Entry& entry, int32_t half) {
  ptolab::produce<kSplit>(pipe, [&](uint32_t tile) {
    if constexpr (Pipe::kOnChip) {
      ptolab::copy_across<kSplit>(pipe, entry, tile, half);
    } else {
      constexpr bool kFromCube = Entry::Loc == TileType::Acc;
      auto slot = ptolab::part_of<typename Entry::DType, kFromCube ? TILE_NO_SPLIT : kSplit>(
          pipe.slot_of(tile) + pipe.prod.entryOffset, entry.GetValidRow(), entry.GetValidCol(), half);
      TSTORE<kFromCube ? Pipe::kPhase : STPhase::Unspecified>(slot, entry);
    }
  });
  if (pipe.prod.isRecord) pipe.prod.template record<kSplit>();
  return {};
}
template <class Pipe, class Entry, TileSplitAxis kSplit, class... Events,
          std::enable_if_t<ptolab::kOperands<Events...> == 0, int> = 0>
RecordEvent TPUSH(Pipe& pipe, Entry& entry, Events&... events) {
  WaitAllEvents(events...);
  if constexpr (is_global_data_v<Entry>)
    pipe.prod.template record<kSplit>();
  else
    TPUSH<Pipe, Entry, kSplit>(pipe, entry, get_subblockid());
  return {};
}
template <class Pipe, class Sum, class Epilogue, class... Events>
RecordEvent TPUSH(Pipe& pipe, Sum& sum, Events&... events) {
  using T = ptolab::Converted<Epilogue::QuantPre, typename Sum::DType>;
  WaitAllEvents(events...);
  constexpr LayoutMode_t kLayout = Epilogue::LayoutMode;
  static_assert(Pipe::kOnChip || kLayout == LayoutMode_t::NZ2ND,
                "unsupported: a TPUSH that rearranges, through GM");
  ptolab::produce<TILE_NO_SPLIT>(pipe, [&](uint32_t tile) {
    if constexpr (Pipe::kOnChip) {
      Tile<TileType::Vec, T, Sum::Rows, Sum::Cols,
           kLayout == LayoutMode_t::NZ2ND ? BLayout::RowMajor : BLayout::ColMajor, Sum::Rows, Sum::Cols,
           kLayout == LayoutMode_t::NZ2NZ ? SLayout::RowMajor : SLayout::NoneBox>
          slot;
      TASSIGN(slot, pipe.fifo.C2V_CONSUMER_BUF + Pipe::offset_of(tile) + pipe.prod.entryOffset);
      constexpr auto kReceiver = static_cast<AccToVecMode>(Epilogue::SubBlockId);
      ptolab::move_sum<Epilogue>("TMOV", ptolab::Modes<kReceiver, Epilogue::ReluMode, Epilogue::Phase>{},
                                 slot, sum);
    } else {
      auto slot = ptolab::part_of<T, TILE_NO_SPLIT>(pipe.slot_of(tile) + pipe.prod.entryOffset,
                                                    sum.GetValidRow(), sum.GetValidCol(), 0);
      ptolab::move_sum<Epilogue>(
          "TSTORE", ptolab::Modes<Epilogue::AtomicT, Epilogue::ReluMode, Epilogue::Phase>{}, slot, sum);
    }
  });
  if (pipe.prod.isRecord) pipe.prod.template record<TILE_NO_SPLIT>();
  return {};
}

template <class Pipe, class Entry, TileSplitAxis kSplit, class... Events>
RecordEvent TPOP(Pipe& pipe, Entry& entry, int32_t half) {
  using T = typename Entry::DType;
  constexpr bool kToCube = Entry::Loc == TileType::Mat;
  if (pipe.cons.isWait) pipe.cons.template wait<kSplit>();
  const uint32_t tile = pipe.cons.tileIndex++;
  const uint64_t ring = kToCube ? pipe.fifo.V2C_CONSUMER_BUF : pipe.fifo.C2V_CONSUMER_BUF;
  if constexpr (Pipe::kOnChip) {
    TASSIGN(entry, ring + Pipe::offset_of(tile) + pipe.cons.entryOffset);
  } else {
    constexpr uint64_t kLocalBytes = ptolab::kOnA5 ? Entry::Numel * sizeof(T) : Pipe::RingFiFo::SLOT_SIZE;
    if constexpr (Pipe::RingFiFo::LOCAL_SLOT_NUM > 0)
      TASSIGN(entry, ring + tile % Pipe::RingFiFo::LOCAL_SLOT_NUM * kLocalBytes);
    TLOAD(entry,
          ptolab::part_of<T, kToCube ? TILE_NO_SPLIT : kSplit>(
              pipe.slot_of(tile) + pipe.cons.entryOffset, entry.GetValidRow(), entry.GetValidCol(), half));
    ptolab::give_credit<kSplit>(pipe);
  }
  return {};
}
template <class Pipe, class Entry, TileSplitAxis kSplit, class... Events,
          std::enable_if_t<ptolab::kOperands<Events...> == 0, int> = 0>
RecordEvent TPOP(Pipe& pipe, Entry& entry, Events&... events) {
  WaitAllEvents(events...);
  if constexpr (is_global_data_v<Entry>) {
    pipe.cons.template wait<kSplit>();
    ptolab::point_at_slot<kSplit>(pipe, entry, pipe.cons.tileIndex++);
  } else {
    TPOP<Pipe, Entry, kSplit>(pipe, entry, get_subblockid());
  }
  return {};
}

template <class Pipe, class Tensor, TileSplitAxis kSplit, class... Events>
RecordEvent TALLOC(Pipe& pipe, Tensor& tensor, Events&... events) {
  WaitAllEvents(events...);
  ptolab::produce<kSplit>(pipe, [&](uint32_t tile) { ptolab::point_at_slot<kSplit>(pipe, tensor, tile); });
  return {};
}

/// On A2/A3 the pop has given the slot back already.
template <class Pipe, TileSplitAxis kSplit, class... Events>
RecordEvent TFREE(Pipe& pipe, Events&... events) {
  WaitAllEvents(events...);
  if constexpr (ptolab::kOnA5) ptolab::give_credit<kSplit>(pipe);
  return {};
}
template <class Pipe, class Tensor, TileSplitAxis kSplit, class... Events>
RecordEvent TFREE(Pipe& pipe, Tensor&, Events&... events) {
  WaitAllEvents(events...);
  ptolab::give_credit<kSplit>(pipe);
  return {};
}

/// Bit 46 says whether bytes have a sign.
template <class Result>
void SET_QUANT_SCALAR(float scale) {
  constexpr uint64_t kSigned = uint64_t{1} << 46;
  const uint64_t bits = int64_t{__builtin_bit_cast(int32_t, scale)};
  ptolab::scale_of_all = std::is_same_v<Result, int8_t> ? bits | kSigned : bits & ~kSigned;
}
template <class Scales>
void SET_QUANT_VECTOR(Scales& scales) {
  ptolab::address_of_scales = reinterpret_cast<uint64_t>(scales.data());
}

}  // namespace pto

#define TPUSH_IMPL TPUSH
#define TPOP_IMPL TPOP
#define TALLOC_IMPL TALLOC
#define TFREE_IMPL TFREE
