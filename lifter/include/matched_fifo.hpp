// TMPipe, the older FIFO, whose slots take their sizes from the two tiles.
#pragma once

#include <ptolab/fifo.hpp>

namespace pto {

enum class FIFOType : uint8_t { GM_FIFO, VEC_FIFO, MAT_FIFO, CTRL_FIFO };
enum class VecCubeRatio : uint8_t { V1C1_VEC0, V1C1_VEC1, V2C1_VECS };

template <uint8_t kId, FIFOType kType, uint8_t kSlots, uint8_t kPeriod, class Pushed, class Popped,
          bool kUnitFlag = false, uint8_t kLocalSlots = 2, VecCubeRatio = VecCubeRatio::V2C1_VECS>
struct TMPipe {
  static constexpr bool kThroughGm = kType == FIFOType::GM_FIFO, is_c2v = Pushed::Loc == TileType::Acc;
  static_assert(kThroughGm || (ptolab::kOnA5 && kType != FIFOType::CTRL_FIFO),
                "unsupported: a TMPipe goes through GM, or on A5 into UB or L1");
  using T = typename Popped::DType;
  using Signals = TPipe<kId, (is_c2v ? DIR_C2V : DIR_V2C) + (kThroughGm ? DIR_C2V_GM - DIR_C2V : 0), 0, 1>;
  using Base = std::conditional_t<kThroughGm, T*, uint32_t>;
  struct DataFiFo {
    static constexpr int fifoDepth = kSlots, fifoPeriod = kPeriod, localFiFoDepth = kLocalSlots;
    static constexpr FIFOType fifoType = kType;
    Base getBasePtr() const { return fifoBase; }
    Base fifoBase;
    uint32_t localFiFoBase;
  };
  /// The vector core's tile is as wide as several of the cube's, and goes through GM in such strips.
  using Wide = std::conditional_t<is_c2v, Popped, Pushed>;
  using Narrow = std::conditional_t<is_c2v, Pushed, Popped>;

  explicit TMPipe(Base slots, uint32_t ring = 0) : fifo{slots, ring} { cons.free(); }
  ~TMPipe() { prod.allocate(); }

  template <class Entry, class Move>
  void transfer(const ptolab::FifoEnd& end, Entry& entry, Move&& move) {
    constexpr int kStrips = Entry::Loc == TileType::Vec ? Wide::Cols / Narrow::Cols : 1;
    T* slot = reinterpret_cast<T*>(reinterpret_cast<char*>(fifo.fifoBase) + end.entryOffset) +
              end.tileIndex % kSlots * int64_t{Narrow::Rows * Wide::Cols};
    for (int i = 0; i < kStrips; ++i) {
      GlobalTensor<T, Shape<1, 1, 1, Entry::Rows, Narrow::Cols>, Stride<1, 1, 1, Narrow::Cols, 1>> part(
          slot + i * Narrow::Numel);
      if constexpr (Entry::Loc == TileType::Vec) {
        Tile<TileType::Vec, T, Wide::Rows, Wide::Cols, BLayout::RowMajor, Wide::Rows, Narrow::Cols> strip;
        TSUBVIEW(strip, entry, 0, i * Narrow::Cols);
        move(strip, part);
      } else {
        move(entry, part);
      }
    }
  }
  void copy_across(Pushed& entry) {
    constexpr bool kByRows = Pushed::Rows != Popped::Rows, kByCols = !kByRows && Pushed::Cols != Popped::Cols;
    if constexpr (is_c2v) {
      Tile<TileType::Vec, T, Pushed::Rows / (kByRows ? 2 : 1), Pushed::Cols / (kByCols ? 2 : 1)> slot;
      TASSIGN(slot, fifo.fifoBase + prod.tileIndex % kSlots * (slot.Numel * sizeof(T)) + prod.entryOffset);
      TMOV<kByRows   ? AccToVecMode::DualModeSplitM
           : kByCols ? AccToVecMode::DualModeSplitN
                     : AccToVecMode::SingleModeVec0>(slot, entry);
    } else {
      Popped slot;
      TASSIGN(slot, fifo.fifoBase + prod.tileIndex % kSlots * (Popped::Numel * sizeof(T)));
      TINSERT(slot, entry, kByRows ? Popped::Rows / 2 * get_subblockid() : 0,
              kByCols ? Pushed::Cols * get_subblockid() : 0);
    }
  }
  // On A5 the kernel counts the tiles itself.
  void push(Pushed& entry) {
    if (prod.isAllocate) prod.allocate();
    constexpr STPhase kPhase = kUnitFlag && is_c2v ? STPhase::Final : STPhase::Unspecified;
    if constexpr (kThroughGm)
      transfer(prod, entry, [](auto& tile, auto& part) { TSTORE<kPhase>(part, tile); });
    else
      copy_across(entry);
    if constexpr (!ptolab::kOnA5) ++prod.tileIndex;
    if (prod.isRecord) prod.record();
  }
  void pop(Popped& entry) {
    if (cons.isWait) cons.wait();
    if constexpr (kThroughGm) {
      if constexpr (kLocalSlots > 0)
        TASSIGN(entry, fifo.localFiFoBase + cons.tileIndex % kLocalSlots * Popped::Numel * sizeof(T));
      transfer(cons, entry, [](auto& tile, auto& part) { TLOAD(tile, part); });
      if constexpr (!ptolab::kOnA5) ++cons.tileIndex;
      if (cons.isFree) cons.free();
    }
  }

  DataFiFo fifo;
  typename Signals::Producer prod;
  typename Signals::Consumer cons;
};

template <class Entry, class Pipe, class... Events, class = typename Pipe::DataFiFo>
RecordEvent TPUSH(Entry& entry, Pipe& pipe, Events&... events) {
  WaitAllEvents(events...);
  pipe.push(entry);
  return {};
}
template <class Entry, class Pipe, class... Events, class = typename Pipe::DataFiFo>
RecordEvent TPOP(Entry& entry, Pipe& pipe, Events&... events) {
  WaitAllEvents(events...);
  pipe.pop(entry);
  return {};
}
template <class Pipe, class = typename Pipe::DataFiFo>
RecordEvent TFREE(Pipe& pipe) {
  if (ptolab::kOnA5 && pipe.cons.isFree) pipe.cons.free();
  return {};
}

}  // namespace pto
