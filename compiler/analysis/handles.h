// Resolves tile handles and GM views to the bytes behind them, as the timeline's builder walks a function.
#pragma once

#include <set>
#include <unordered_map>

#include "compiler/analysis/op_timeline.h"
#include "compiler/analysis/pop_counts.h"
#include "compiler/ir/fifo.h"
#include "compiler/ir/loops.h"
#include "compiler/ir/view_layout.h"

namespace ptolab {

/// Where a tile may lie, without formulas, so that it holds in any iteration.
struct TileRanges {
  struct Place {
    Value root = kNoValue;
    TileRef storage;
    Range address;
    Shape<Range> origin;
  };

  std::vector<Place> places;
  Shape<Range> valid;

  /// Returns whether that has made it wider.
  bool add(const TileRanges& more);
};

/// What a loop's tiles may be depends on its body, so the timeline is built again until this stays the same.
struct CarriedTiles {
  std::map<Value, TileRanges> by_argument;
  const Op* grew_at = nullptr;
  std::set<Value> yielded;       ///< The allocations behind any tile that is passed on.
  std::set<Value> born_in_loop;  ///< Those that stand in a loop which carries them.
};

class Handles {
 public:
  Handles(const Program& program, const Chip& chip, Timeline& timeline, CarriedTiles& carried);

  /// Follows an op that defines or changes a handle or a view; ignores others. `loop` encloses it.
  void follow(const Op& op, int loop);
  /// Forgets the shapes and addresses that `op`'s regions change on handles from outside.
  void forget_changed(const Op& op, int loop);
  /// `result` is one of `choices`, as a branch or a loop decides.
  void merge(Value result, std::span<const Value> choices);

  // The same for tiles, in chosen_tiles.cpp. A branch's result is one of those noted on its sides.
  void note_yield(Value result, Value yielded);
  void choose(Value result, int loop);
  void enter_loop(const Carried& tile, int loop);
  /// Defines result number `result`. `argument` is absent unless the loop carries it.
  void leave_loop(const Op& op, size_t result, Value argument, int outer);

  /// Adds the accesses of an op that runs on a pipe.
  void describe(const Op& op, Node& node);

  PopCounts& pops() { return pops_; }

 private:
  struct Tile {
    Value root = kNoValue;
    TileRef storage;
    Linear address;
    Shape<Linear> origin;
    Shape<Linear> valid;
    /// Of a tile that may lie in several places: the rest of them, and for each a symbol of its own that is
    /// 0. Added to the address, it keeps a write to one place from seeming to cover a read of another choice.
    std::vector<Tile> others;
    Linear choice;
    RingSlot ring;
  };

  static std::vector<Tile> places_of(Tile tile);
  static Tile one_of(std::vector<Tile> places);
  TileRanges ranges_of(const Tile& tile) const;
  Linear anywhere_in(Range range, int loop);
  void define_choice(Value result, std::vector<Tile> places, int loop);
  void define_within(Value result, const TileRanges& ranges, int loop);
  void follow_each_place(const Op& op, int loop);

  const Linear& form(Value value) const { return scalars_.of(value); }
  Tile& define_tile(Value result, Value root, Linear address);
  void set_valid(Value tile, Value rows, Value cols);
  void allocate(const Op& op, Space space, int64_t bytes, std::optional<Linear> address);
  void follow_view(const Op& op);
  void follow_cast(const Op& op);
  void describe_tile_op(const Op& op, Node& node);
  void describe_fifo_op(const Op& op, Node& node);
  Shape<Linear> window_shape(const TileOp& op);
  void add_access(Node& node, AccessRole role, const Tile& tile, const Shape<Linear>& shape, int index = 0);

  const Function& function_;
  const Chip& chip_;
  Timeline& timeline_;
  Scalars& scalars_;
  CarriedTiles& carried_;
  std::unordered_map<Value, std::vector<Tile>> yields_;
  FifoTable fifos_;
  PopCounts pops_;
  ViewLayouts layouts_;
  std::unordered_map<Value, Tile> tiles_;
  std::unordered_map<Value, GlobalAccess> views_;
  int64_t next_free_address_;
  int loop_ = 0;
};

}  // namespace ptolab
