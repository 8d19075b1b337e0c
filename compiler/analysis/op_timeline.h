// A program laid out in a line, with the bytes that each op may touch. Placement and synchronisation both
// start from it.
#pragma once

#include "compiler/analysis/scalars.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/tile_op.h"
#include "models/chip.h"

namespace ptolab {

/// Where the addresses of tiles that the file does not place begin.
inline constexpr int64_t kUnplaced = int64_t{1} << 40;

enum class AccessRole : uint8_t { Source, Destination, Scratch, LibraryScratch };

inline constexpr int kNoChannel = -1;

/// Where a popped tile lies in its FIFO's ring.
struct RingSlot {
  int channel = kNoChannel;
  int slots = 0;
  Linear position;  ///< How many tiles were popped before it.
};

struct TileAccess {
  AccessRole role = AccessRole::Source;
  bool writes = false;
  /// The op that allocated the storage, by its result. Absent for the library's scratch.
  Value root = kNoValue;
  Region region;       ///< Every byte that it may touch.
  bool exact = false;  ///< It touches just those.
  TileRef largest;     ///< Its geometry, with the lowest address and the largest shape.
  Linear address;
  Shape<Linear> origin;
  Shape<Linear> shape;
  int index = 0;  ///< Among the op's sources, or among its destinations.
  /// It is one of several, of which a branch or a loop decides one to happen.
  bool chosen = false;
  RingSlot ring;
  /// How many slots the ring needs for the tile to be still there.
  int64_t slots_held = Range::kUnbounded;

  Space space() const { return largest.space; }
};

struct GlobalAccess {
  static constexpr int kAnyBuffer = -1;
  struct Dimension {
    Linear extent;  ///< Of the view.
    Linear stride;  ///< In elements.
    Linear offset;
    Linear size;
  };

  GlobalUse use = GlobalUse::None;
  int buffer = kAnyBuffer;
  bool located = false;  ///< Whether the rest is known.
  Element element = Element::F32;
  Linear base;  ///< In elements.
  std::vector<Dimension> dimensions;
  /// Of a view that a FIFO hands over. It lies somewhere in the `slots_bytes` from `base` on.
  int channel = kNoChannel;
  int64_t slots_bytes = 0;
};

enum class NodeKind : uint8_t { Work, Allocation, GridBarrier, Marker };

/// An op that runs on a pipe or allocates, or the edge of a scope.
struct Node {
  NodeKind kind = NodeKind::Marker;
  int scope = 0;  ///< For a marker, the scope around its loop or branch.
  const Op* op = nullptr;
  const Op* twin = nullptr;  ///< The same step on the else side, where twin branches have been merged.
  const Op* twin_branch = nullptr;
  Pipe pipe = Pipe::S;
  bool only_orders = false;  ///< It moves no data, so its own pipe needs no barrier around it.
  bool prepares = false;     ///< It is the part on S of the next node's op, whose call orders the two.
  bool large_multiply = false;
  bool unit_flags = false;
  std::vector<TileAccess> tiles;
  std::vector<GlobalAccess> globals;
};

enum class ScopeKind : uint8_t { Function, Loop, Then, Else };

struct Scope {
  ScopeKind kind = ScopeKind::Function;
  int parent = 0;
  const Op* op = nullptr;
  int begin = -1;  ///< The markers around its nodes.
  int end = 0;
  int op_begin = -1;  ///< The markers around its whole op.
  int op_end = 0;
  int loop = 0;  ///< The nearest loop, itself included; 0 for none.
  /// The outermost scope that cannot run without running this one.
  int runs_with = 0;

  Range trips;
  /// A loop's index is its lower bound plus a multiple of this symbol, which each iteration raises by
  /// `increment`: 1 if the step is constant, and else the step.
  int counter = -1;
  Linear increment;
  bool constant_step = false;
  int trip = -1;  ///< A symbol that counts the iterations of an `scf.for`. It is the counter if the step is
                  ///< constant.
  /// By FIFO channel, a number of which the tiles that an iteration pops are a multiple.
  std::map<int, int64_t> pops;

  bool contains(int node) const { return begin < node && node < end; }
};

/// On-chip storage that an op brings into being.
struct Allocation {
  const Op* op = nullptr;
  Space space = Space::UB;
  /// Whether the file gives the address. Otherwise it has one far beyond the memory, and all its own.
  bool placed = false;
  Range address;
  int64_t bytes = 0;
  bool yielded = false;  ///< A branch or a loop passes on a handle to it.
  bool carried = false;  ///< A loop passes such a handle to an iteration.
};

struct Timeline {
  explicit Timeline(const Function& function) : scalars(function) {}

  /// The innermost scope that holds both nodes.
  int common_scope(int a, int b) const {
    int scope = nodes[a].scope;
    while (!scopes[scope].contains(b)) scope = scopes[scope].parent;
    return scope;
  }
  /// The first and last node of the op that stands in `scope` and holds `node`.
  std::pair<int, int> item_of(int node, int scope) const {
    std::pair item(node, node);
    for (int inner = nodes[node].scope; inner != scope; inner = scopes[inner].parent)
      item = {scopes[inner].op_begin, scopes[inner].op_end};
    return item;
  }
  /// The loop around the loop `loop`; 0 for none.
  int outer_loop(int loop) const { return scopes[scopes[loop].parent].loop; }
  /// Whether `scope` is `outer` or lies inside it.
  bool within(int scope, int outer) const {
    return scope == outer || scopes[outer].contains(scopes[scope].begin);
  }

  Scalars scalars;
  std::vector<Node> nodes;
  std::vector<Scope> scopes;  ///< Numbered in the order that they begin; 0 is the function.
  std::map<Value, Allocation> allocations;
};

/// With `merge_twins`, a branch whose sides run the same pipes over the same tiles becomes one run of nodes.
Timeline build_timeline(const Program& program, const Chip& chip, bool merge_twins = false);

}  // namespace ptolab
