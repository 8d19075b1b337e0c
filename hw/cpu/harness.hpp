// What `--device cpu` compiles ahead of an emitted kernel: the PTO library in its CPU mode, the parts of a
// chip that this mode lacks, and a launcher. ptolab holds this file as text, and links none of it.
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

// Without C++23's <stdfloat> the library lets f16 stand in for bf16, which misreads every bf16 tensor.
#define bfloat16_t placeholder_for_bf16
#include <pto/common/type.hpp>
#undef bfloat16_t
typedef __bf16 bfloat16_t;

// The compiler calls these to round to bf16, and older run-time libraries lack them.
extern "C" __attribute__((weak)) __bf16 __truncsfbf2(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = std::isnan(value) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return std::bit_cast<__bf16>(static_cast<uint16_t>(rounded >> 16));
}
extern "C" __attribute__((weak)) __bf16 __truncdfbf2(double value) {
  return __truncsfbf2(static_cast<float>(value));
}

// Inlining every call takes much longer to compile.
#undef PTO_INLINE
#define PTO_INLINE inline
#define __cce_tinit(data) data
// In auto mode a tile allocates its bytes when first touched, which the threads of one op would do at once.
#if defined(__PTO_AUTO__)
#define PTO_CPU_MAX_THREADS 1u
#endif
#include <pto/pto-inst.hpp>

// The CPU mode has no conversion and no count that takes scratch.
namespace pto {
template <class To, class From, class Scratch>
void TCVT_IMPL(To& to, From& from, Scratch&, RoundMode rounding, SaturationMode saturation, bool sets_mode) {
  TCVT_IMPL(to, from, rounding, saturation, sets_mode);
}
template <class To, class From, class Scratch>
void TCVT_IMPL(To& to, From& from, Scratch&, RoundMode rounding, bool sets_mode) {
  TCVT_IMPL(to, from, rounding, sets_mode);
}
template <class Counted, class Scratch, class Number, int kDescending>
void TCI_IMPL(Counted& to, Number start, Scratch&) {
  TCI_IMPL<Counted, Number, kDescending>(to, start);
}
}  // namespace pto

namespace harness {

using Program = void (*)(const uint64_t* words);
struct Launch {
  Program cube;
  Program vector;
  int vector_cores;
  bool couples_blocks;  // Blocks wait for each other, so they must all run at once.
  pto::NPUArch arch;
};

// A block's core 0 is the cube core, and 1 and 2 are the vector cores.
struct Core {
  int block;
  int place;
  auto operator<=>(const Core&) const = default;
};
inline thread_local Core self;
inline std::vector<Core> running;
inline int subblocks = 1;

enum Mode { kSameKind, kVectorPair, kCubeVector, kIntraBlock, kGrid };
inline constexpr int kSecondVectorIds = 16;
inline constexpr int kBarrierId = 2 * kSecondVectorIds;
inline std::mutex mutex;
inline std::condition_variable changed;
inline std::map<std::tuple<Core, int, int>, int64_t> sent;  // By sender, mode and id.
inline thread_local std::map<std::pair<int, int>, int64_t> received;

inline void send(int mode, int id) {
  const std::lock_guard lock(mutex);
  ++sent[{self, mode, id}];
  changed.notify_all();
}

// How often every sender of a mode has set `id` for this core.
inline int64_t arrived(int mode, int id) {
  if (mode == kIntraBlock)
    return self.place == 0 ? sent[{{self.block, 1 + id / kSecondVectorIds}, mode, id % kSecondVectorIds}]
                           : sent[{{self.block, 0}, mode, id + (self.place - 1) * kSecondVectorIds}];
  int64_t least = -1;
  for (const Core& core : running) {
    const bool same_kind = (core.place == 0) == (self.place == 0);
    const bool sends = mode == kGrid || (mode == kSameKind && same_kind) ||
                       (mode != kSameKind && core.block == self.block && same_kind == (mode == kVectorPair));
    if (const int64_t count = sent[{core, mode, id}]; sends && (least < 0 || count < least)) least = count;
  }
  return least;
}

inline void receive(std::initializer_list<int> modes, int id) {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] {
    for (const int mode : modes)
      if (int64_t& taken = received[{mode, id}]; taken < arrived(mode, id)) return ++taken > 0;
    return false;
  });
}

template <pto::SyncCoreType kCores>
void sync_all() {
  const int mode = kCores == pto::SyncCoreType::Mix ? kGrid : kSameKind;
  send(mode, kBarrierId);
  receive({mode}, kBarrierId);
}

// The library's CPU mode clears a tile's whole capacity on a load. A chip does not, and for a subview those
// bytes belong to its neighbours.
template <class Tile, class Global>
void load(Tile& tile, Global& global) {
  std::vector<typename Tile::DType> bytes(Tile::Numel);
  auto* const home = std::exchange(tile.data(), bytes.data());
  pto::TLOAD(tile, global);
  tile.data() = home;
  for (size_t row = 0; row < tile.GetValidRow(); ++row)
    for (size_t col = 0; col < tile.GetValidCol(); ++col) {
      const size_t offset = pto::GetTileElementOffset<Tile>(row, col);
      home[offset] = bytes[offset];
    }
}

// Unlike a chip's, its reshape refuses to turn integers into floats.
template <class To, class From>
void reshape(To& to, From& from) {
  if constexpr (std::is_same_v<typename To::DType, typename From::DType>)
    pto::TRESHAPE(to, from);
  else
    to.data() = reinterpret_cast<typename To::DType*>(from.data());
}

// Its TADD and TABS, unlike a chip's, want one type for all operands.
template <class Tile>
struct CopyLike {
  template <class Source>
  CopyLike(const Tile& result, Source& source) {
    tile.RowMaskInternal = result.GetValidRow();
    tile.ColMaskInternal = result.GetValidCol();
    tile.data() = elements.data();
    for (size_t row = 0; row < tile.GetValidRow(); ++row)
      for (size_t col = 0; col < tile.GetValidCol(); ++col) tile.SetElement(row, col, source.GetElement(row, col));
  }
  std::vector<typename Tile::DType> elements = std::vector<typename Tile::DType>(Tile::Numel);
  Tile tile;
};

template <class Tile, class A, class B>
void add(Tile& result, A& a, B& b) {
  if constexpr (std::is_same_v<Tile, A> && std::is_same_v<Tile, B>) {
    pto::TADD(result, a, b);
  } else {
    CopyLike first(result, a), second(result, b);
    pto::TADD(result, first.tile, second.tile);
  }
}

template <class Tile, class A>
void absolute(Tile& result, A& a) {
  CopyLike first(result, a);
  pto::TABS(result, first.tile);
}

// Some of its reductions want a result whose capacity is the source's.
template <class Tile, class Source, class Reduce>
void reduce(Tile& result, Source& source, bool by_row, Reduce call) {
  CopyLike wide(source, source);
  call(wide.tile);
  for (size_t row = 0; row < (by_row ? source.GetValidRow() : 1); ++row)
    for (size_t col = 0; col < (by_row ? 1 : source.GetValidCol()); ++col)
      result.SetElement(row, col, wide.tile.GetElement(row, col));
}

// The CPU mode hands over only tiles. These are one core's ends of the rings that hand over views of GM.
class ViewRings {
 public:
  ViewRings(uint8_t* start, int id, bool has_both_ways, size_t bytes, size_t slots)
      : start_(start), id_(id), has_both_ways_(has_both_ways), bytes_(bytes), slots_(slots) {}

  template <pto::TileSplitAxis kSplit, class View>
  void claim(View& view) {
    if (claimed_ >= slots_) receive({kCubeVector}, filled_id(true) + 1);
    point<kSplit>(view, claimed_++, true);
  }
  void push() { send(kCubeVector, filled_id(true)); }

  template <pto::TileSplitAxis kSplit, class View>
  void pop(View& view) {
    receive({kCubeVector}, filled_id(false));
    point<kSplit>(view, popped_++, false);
  }
  void free() { send(kCubeVector, filled_id(false) + 1); }

 private:
  bool is_second_ring(bool produces) const { return has_both_ways_ && produces == (self.place != 0); }
  int filled_id(bool produces) const { return id_ + (is_second_ring(produces) ? 2 : 0); }

  template <pto::TileSplitAxis kSplit, class View>
  void point(View& view, size_t count, bool produces) {
    constexpr int64_t kCols = View::staticShape[pto::GlobalTensorDim::DIM_4];
    constexpr int64_t kHalf = kSplit == pto::TileSplitAxis::TILE_NO_SPLIT ? 0
                              : kSplit == pto::TileSplitAxis::TILE_UP_DOWN
                                  ? View::staticShape[pto::GlobalTensorDim::DIM_3] * kCols
                                  : kCols;
    uint8_t* const slot = start_ + (count % slots_ + (is_second_ring(produces) ? slots_ : 0)) * bytes_;
    pto::TASSIGN(view, reinterpret_cast<typename View::DType*>(slot) + (self.place == 2 ? kHalf : 0));
  }

  uint8_t* start_;
  int id_;
  bool has_both_ways_;
  size_t bytes_, slots_, claimed_ = 0, popped_ = 0;
};

// Its FIFO shares one ring between both directions, which can deadlock. A chip has a ring for each.
template <uint8_t kId, uint8_t kDirections, uint32_t kBytes, uint32_t kSlots, uint32_t kLocal, bool kWhole>
struct Fifo {
  Fifo(uint8_t* slots, uint32_t in_ub, uint32_t in_l1)
      : to_vector(slots, in_ub, in_l1),
        to_cube(slots != nullptr && kDirections == pto::DIR_BOTH ? slots + kBytes * kSlots : slots, in_ub, in_l1),
        views(slots, kId, kDirections == pto::DIR_BOTH, kBytes, kSlots) {}
  template <class T>
  Fifo(T* slots, uint32_t in_ub, uint32_t in_l1) : Fifo(reinterpret_cast<uint8_t*>(slots), in_ub, in_l1) {}

  pto::TPipe<kId, pto::DIR_C2V, kBytes, kSlots, kLocal, kWhole> to_vector;
  pto::TPipe<kId, pto::DIR_V2C, kBytes, kSlots, kLocal, kWhole> to_cube;
  ViewRings views;
};

template <class Rings, class View, pto::TileSplitAxis kSplit>
void claim(Rings& fifo, View& view) {
  fifo.views.template claim<kSplit>(view);
}

template <class Rings, class Tile, pto::TileSplitAxis kSplit>
void push(Rings& fifo, Tile& tile) {
  if constexpr (pto::is_global_data_v<Tile>)
    fifo.views.push();
  else if constexpr (Tile::Loc == pto::TileType::Vec)
    pto::TPUSH<decltype(fifo.to_cube), Tile, kSplit>(fifo.to_cube, tile);
  else
    pto::TPUSH<decltype(fifo.to_vector), Tile, kSplit>(fifo.to_vector, tile);
}

template <class Rings, class Tile, pto::TileSplitAxis kSplit>
void pop(Rings& fifo, Tile& tile) {
  if constexpr (pto::is_global_data_v<Tile>)
    fifo.views.template pop<kSplit>(tile);
  else if constexpr (Tile::Loc == pto::TileType::Vec)
    pto::TPOP<decltype(fifo.to_vector), Tile, kSplit>(fifo.to_vector, tile);
  else
    pto::TPOP<decltype(fifo.to_cube), Tile, kSplit>(fifo.to_cube, tile);
}

template <class Rings, pto::TileSplitAxis kSplit>
void free_slot(Rings& fifo) {
  if (self.place == 0)
    pto::TFREE<decltype(fifo.to_cube), kSplit>(fifo.to_cube);
  else
    pto::TFREE<decltype(fifo.to_vector), kSplit>(fifo.to_vector);
}

template <class Rings, class View, pto::TileSplitAxis kSplit>
void free_slot(Rings& fifo, View&) {
  fifo.views.free();
}

// Each block has FIFOs of its own.
inline void* fifo_state(uint64_t key, size_t size) {
  static std::map<std::pair<int, uint64_t>, std::vector<max_align_t>> states;
  const std::lock_guard lock(mutex);
  std::vector<max_align_t>& state = states[{self.block, key}];
  state.resize(size / sizeof(max_align_t) + 1);
  return state.data();
}

template <class T>
T argument(uint64_t bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Maps a tensor's file between pages that cannot be touched, so that a stray access stops the run.
inline uint64_t map_tensor(const char* path) {
  constexpr size_t kGuard = 1 << 24;
  struct stat file{};
  const int descriptor = open(path, O_RDWR);
  void* area = descriptor < 0 || fstat(descriptor, &file) != 0
                   ? MAP_FAILED
                   : mmap(nullptr, file.st_size + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* const start = static_cast<char*>(area) + kGuard;
  if (area == MAP_FAILED || (file.st_size > 0 && mmap(start, file.st_size, PROT_READ | PROT_WRITE,
                                                      MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED)) {
    perror(path);
    exit(1);
  }
  close(descriptor);
  return reinterpret_cast<uint64_t>(start);
}

// The arguments are the number of blocks, then for each parameter a tensor's file or a scalar's bits.
inline int run(int argc, char** argv, const Launch& launch) {
  std::vector<uint64_t> words;
  for (int i = 2; i < argc; ++i)
    words.push_back(isdigit(argv[i][0]) ? strtoull(argv[i], nullptr, 10) : map_tensor(argv[i]));
  const int blocks = atoi(argv[1]);
  pto::cpu_sim::InitializeRuntime();
  pto::cpu_sim::runtime_config().num_cores = blocks;
  pto::cpu_sim::register_hooks(nullptr, reinterpret_cast<void*>(fifo_state));
  pto::NPUMemoryModel::SetDefaultArch(launch.arch);
  subblocks = launch.cube != nullptr ? 2 : 1;

  const int together = launch.couples_blocks ? blocks : 1;
  for (int first = 0; first < blocks; first += together) {
    running.clear();
    for (int block = first; block < first + together; ++block)
      for (int place = launch.cube != nullptr ? 0 : 1; place <= launch.vector_cores; ++place)
        running.push_back({block, place});
    std::vector<std::thread> threads;
    for (const Core core : running)
      threads.emplace_back([&, core] {
        self = core;
        pto::cpu_sim::set_execution_context(core.block, std::max(core.place - 1, 0),
                                            core.place == 0 ? 1 : launch.vector_cores);
        (core.place == 0 ? launch.cube : launch.vector)(words.data());
      });
    for (std::thread& thread : threads) thread.join();
  }
  return 0;
}

}  // namespace harness

#define TLOAD harness::load
#define TRESHAPE harness::reshape
#define TADD harness::add
#define TABS harness::absolute
#define TPipe harness::Fifo
#define TALLOC harness::claim
#define TPUSH harness::push
#define TPOP harness::pop
#define TFREE harness::free_slot
#define TROWSUM(result, source, scratch) harness::reduce(result, source, true, [&](auto& Wide) { pto::TROWSUM(Wide, source, scratch); })
#define TCOLSUM(result, source, ...) harness::reduce(result, source, false, [&](auto& Wide) { pto::TCOLSUM(Wide, source __VA_OPT__(,) __VA_ARGS__); })
#define TCOLMAX(result, source) harness::reduce(result, source, false, [&](auto& Wide) { pto::TCOLMAX(Wide, source); })
#define SYNCALL harness::sync_all
#define get_subblockdim() (harness::self.place == 0 ? 1 : harness::subblocks)
#define getFFTSMsg(mode, id) std::pair<int, int>(mode, (id) % harness::kSecondVectorIds)
#define set_ffts_base_addr(address)

inline void ffts_cross_core_sync(pipe_t, std::pair<int, int> message) {
  harness::send(message.first, message.second);
}
inline void wait_flag_dev(int id) {
  harness::receive({harness::kSameKind, harness::kVectorPair, harness::kCubeVector},
                   id % harness::kSecondVectorIds);
}
inline void wait_flag_dev(pipe_t, int id) { wait_flag_dev(id); }
inline void set_intra_block(pipe_t, int id) { harness::send(harness::kIntraBlock, id); }
inline void wait_intra_block(pipe_t, int id) { harness::receive({harness::kIntraBlock}, id); }
