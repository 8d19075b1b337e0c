// TMPipe, the older FIFO, whose slots take their sizes from the two tiles. Only that through GM is read.
#pragma once

#include <ptolab/fifo.hpp>

namespace pto {

enum class FIFOType : uint8_t { GM_FIFO, VEC_FIFO, MAT_FIFO, CTRL_FIFO };
enum class VecCubeRatio : uint8_t { V1C1_VEC0, V1C1_VEC1, V2C1_VECS };

template <uint8_t kId, FIFOType kType, uint8_t kSlots, uint8_t kPeriod, class Pushed, class Popped,
          bool kUnitFlag = false, uint8_t kLocalSlots = 2, VecCubeRatio = VecCubeRatio::V2C1_VECS>
struct TMPipe {
  static_assert(kType == FIFOType::GM_FIFO && !ptolab::kOnA5,
                "unsupported: TMPipe is read only on A2/A3 and through GM; use TPipe");
  using T = typename Popped::DType;
  using Signals = TPipe<kId, Pushed::Loc == TileType::Acc ? DIR_C2V : DIR_V2C, 0, 1>;
  struct DataFiFo {
    static constexpr int fifoDepth = kSlots, fifoPeriod = kPeriod, localFiFoDepth = kLocalSlots;
    T* getBasePtr() const { return fifoBase; }
    T* fifoBase;
    uint32_t localFiFoBase;
  };
  /// The vector core's tile is as wide as several of the cube's, and goes through GM in such strips.
  using Wide = std::conditional_t<Signals::is_c2v, Popped, Pushed>;
  using Narrow = std::conditional_t<Signals::is_c2v, Pushed, Popped>;

  explicit TMPipe(T* slots, uint32_t ring = 0) : fifo{slots, ring} { cons.free(); }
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
  void push(Pushed& entry) {
    if (prod.isAllocate) prod.allocate();
    constexpr STPhase kPhase = kUnitFlag && Signals::is_c2v ? STPhase::Final : STPhase::Unspecified;
    transfer(prod, entry, [](auto& tile, auto& part) { TSTORE<kPhase>(part, tile); });
    ++prod.tileIndex;
    if (prod.isRecord) prod.record();
  }
  void pop(Popped& entry) {
    if (cons.isWait) cons.wait();
    if constexpr (kLocalSlots > 0)
      TASSIGN(entry, fifo.localFiFoBase + cons.tileIndex % kLocalSlots * Popped::Numel * sizeof(T));
    transfer(cons, entry, [](auto& tile, auto& part) { TLOAD(tile, part); });
    ++cons.tileIndex;
    if (cons.isFree) cons.free();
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
RecordEvent TFREE(Pipe&) {
  return {};
}

}  // namespace pto
