// Resolves tile handles and GM views to the bytes behind them, as the timeline's builder walks a function.
#pragma once

#include <unordered_map>

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/fifo.h"

namespace ptolab {

class Handles {
 public:
  Handles(const Program& program, const Chip& chip, Timeline& timeline);

  /// Follows an op that defines or changes a handle or a view; ignores others. `loop` encloses it.
  void follow(const Op& op, int loop);
  /// Forgets the shapes and addresses that `op`'s regions change on handles from outside.
  void forget_changed(const Op& op, int loop);
  /// `result` is one of `choices`, as a branch or a loop decides.
  void merge(Value result, std::span<const Value> choices);

  /// Adds the accesses of an op that runs on a pipe.
  void describe(const Op& op, Node& node);

 private:
  struct Tile {
    Value root = kNoValue;
    TileRef storage;
    Linear address;
    Shape<Linear> origin;
    Shape<Linear> valid;
  };

  const Linear& form(Value value) const { return scalars_.of(value); }
  Tile& define_tile(Value result, Value root, Linear address);
  void set_valid(Value tile, Value rows, Value cols);
  void allocate(const Op& op, Space space, int64_t bytes, std::optional<Linear> address);
  void follow_view(const Op& op);
  void describe_tile_op(const Op& op, Node& node);
  void describe_fifo_op(const Op& op, Node& node);
  Shape<Linear> window_shape(Value window, bool flipped);
  void add_access(Node& node, AccessRole role, const Tile& tile, const Shape<Linear>& shape, int index = 0);

  const Function& function_;
  const Chip& chip_;
  Timeline& timeline_;
  Scalars& scalars_;
  FifoTable fifos_;
  std::unordered_map<Value, Tile> tiles_;
  std::unordered_map<Value, GlobalAccess> views_;
  int64_t next_free_address_;
  int loop_ = 0;
};

}  // namespace ptolab
