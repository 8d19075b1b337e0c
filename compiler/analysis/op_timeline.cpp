#include "compiler/analysis/op_timeline.h"

#include <algorithm>

#include "compiler/analysis/handles.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/ops/arranging.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

bool are_twins(const Node& a, const Node& b) {
  const auto writes_of = [](const Node& node) {
    std::vector<std::pair<Space, Region>> regions;
    for (const TileAccess& access : node.tiles)
      if (access.writes) regions.emplace_back(access.space(), access.region);
    return regions;
  };
  return a.kind == NodeKind::Work && b.kind == NodeKind::Work && a.twin == nullptr && b.twin == nullptr &&
         a.pipe == b.pipe && a.only_orders == b.only_orders && a.unit_flags == b.unit_flags &&
         writes_of(a) == writes_of(b);
}

/// What S does in a gather from GM, or a scatter to it, whose rows a DMA pipe moves: it reads the indices,
/// writes zeros for rows outside the table, and lays out the elements that are bound for L1.
Node scalar_part_of(const Node& moves) {
  const Op& op = *moves.op;
  Node part = moves;
  part.pipe = Pipe::S;
  part.prepares = true;
  std::erase_if(part.tiles, [&](const TileAccess& access) {
    return access.writes ? access.space() != Space::UB || out_of_range_of(op) != OutOfRange::Skip
                         : access.index + 1 != op.info->source_count();
  });
  if (!indexes_elements(op)) part.globals.erase(part.globals.begin());
  return part;
}

class Builder {
 public:
  Builder(const Program& program, const Chip& chip, bool merge_twins, Timeline& timeline,
          CarriedTiles& carried)
      : function_(program.function),
        core_(program.core),
        chip_(chip),
        merge_twins_(merge_twins),
        scalars_(timeline.scalars),
        nodes_(timeline.nodes),
        scopes_(timeline.scopes),
        handles_(program, chip, timeline, carried) {}

  void build() {
    scopes_.emplace_back();
    add_block(function_.body, 0);
    scopes_[0].end = scopes_[0].op_end = static_cast<int>(nodes_.size());
  }

 private:
  int add_node(NodeKind kind, const Op& op, int scope) {
    nodes_.push_back({kind, scope, &op});
    return static_cast<int>(nodes_.size() - 1);
  }

  int open_scope(ScopeKind kind, const Op& op, int parent, int marker) {
    const int index = static_cast<int>(scopes_.size());
    scopes_.push_back({.kind = kind,
                       .parent = parent,
                       .op = &op,
                       .begin = marker,
                       .op_begin = marker,
                       .loop = kind == ScopeKind::Loop ? index : scopes_[parent].loop,
                       .runs_with = index});
    return index;
  }

  void add_block(const Block& block, int scope) {
    const int loop = scopes_[scope].loop;
    for (const Op& op : block.ops) {
      if (is_loop(op)) {
        add_loop(op, scope);
      } else if (op.code() == OpCode::If) {
        add_branch(op, scope);
      } else {
        scalars_.evaluate(op, loop);
        handles_.follow(op, loop);
        add_plain(op, scope);
      }
    }
  }

  void add_plain(const Op& op, int scope) {
    if (hands_over_tile(op)) return;
    if (op.runs_on_pipe()) {
      Node node{NodeKind::Work, scope, &op};
      handles_.describe(op, node);
      if (op.info->indexes_global() && !node.tiles.empty() && node.pipe != Pipe::S && node.pipe != Pipe::V)
        nodes_.push_back(scalar_part_of(node));
      if (!node.tiles.empty() || !node.globals.empty()) nodes_.push_back(std::move(node));
    } else if (op.allocates() && op.operands[0] == kNoValue) {
      add_node(NodeKind::Allocation, op, scope);
    } else if (op.code() == OpCode::GridBarrier) {
      if (only_core_kind_of(op).value_or(core_) == core_) add_node(NodeKind::GridBarrier, op, scope);
    } else if (op.code() == OpCode::CrossSet || (op.code() == OpCode::CrossWait && chip_.arch == Arch::A5)) {
      // A raw signal hands over GM, without saying which bytes.
      Node& node = nodes_[add_node(NodeKind::Work, op, scope)];
      node.pipe = op.pipe_immediate(0);
      node.only_orders = true;
      node.globals.push_back({GlobalUse::Write});
    }
  }

  /// `result` is one of `choices`; if there are none, it may be anything.
  void merge(Value result, std::span<const Value> choices, int loop) {
    const Type& type = function_.type_of(result);
    if (type.kind == TypeKind::Tile) return handles_.choose(result, loop);
    if (type.kind != TypeKind::Scalar) return handles_.merge(result, choices);
    Range range = choices.empty() ? Range{} : scalars_.range(scalars_.of(choices[0]));
    for (const Value choice : choices) range = range.hull(scalars_.range(scalars_.of(choice)));
    scalars_.set(result, scalars_.unknown(range, loop));
  }

  bool is_tile(Value value) const { return function_.type_of(value).kind == TypeKind::Tile; }

  void count_while(int index) {
    Scope& scope = scopes_[index];
    scope.trips = {1, Range::kUnbounded};
    scope.runs_with = scopes_[scope.parent].runs_with;
    scope.increment = Linear(1);
    scope.counter = scalars_.unknown({0, Range::kUnbounded}, index).terms[0].symbol;
  }

  void count_for(const Op& op, int index) {
    const Linear& lower = scalars_.of(op.operands[0]);
    const Range distance = scalars_.range(scalars_.add(scalars_.of(op.operands[1]), lower, -1));
    const Range step = scalars_.range(scalars_.of(op.operands[2]));
    Scope& scope = scopes_[index];
    const int64_t least_step = std::max<int64_t>(step.low, 1);
    const auto trips = [](int64_t length, int64_t stride) {
      return length == Range::kUnbounded ? length : ceil_div(std::max<int64_t>(length, 0), stride);
    };
    // A step that is not positive is a fault, which the interpreter treats as no trips.
    scope.trips = {step.low > 0 ? trips(distance.low, step.high) : 0, trips(distance.high, least_step)};
    if (scope.trips.low > 0) scope.runs_with = scopes_[scope.parent].runs_with;
    scope.constant_step = step.low == step.high;
    scope.increment = scope.constant_step ? Linear(1) : scalars_.of(op.operands[2]);
    const int64_t end = scope.constant_step ? scope.trips.high : distance.high;
    const Linear counter =
        scalars_.unknown({0, end == Range::kUnbounded ? end : std::max<int64_t>(end - 1, 0)}, index,
                         std::ranges::all_of(scope.increment.terms, [&](const Linear::Term& term) {
                           return scalars_.symbol(term.symbol).is_same_on_both_cores;
                         }));
    scope.trip = scope.counter = counter.terms[0].symbol;
    if (!scope.constant_step) {
      const Linear trip = scalars_.unknown({0, Range::kUnbounded}, index);
      scope.trip = trip.terms[0].symbol;
      scalars_.note_stride(scope.counter, scope.increment, trip);
    }
    scalars_.set(op.regions[0].arguments[0],
                 scalars_.add(lower, counter, scope.constant_step ? least_step : 1));
  }

  void add_loop(const Op& op, int parent) {
    const int index = open_scope(ScopeKind::Loop, op, parent, add_node(NodeKind::Marker, op, parent));
    op.code() == OpCode::For ? count_for(op, index) : count_while(index);
    const std::vector<Carried> carried = carried_by(op);
    const auto if_unchanged = [](const Carried& value) {
      return std::span(&value.initial, value.yielded == value.argument ? 1 : 0);
    };
    for (const Carried& value : carried)
      is_tile(value.argument) ? handles_.enter_loop(value, index)
                              : merge(value.argument, if_unchanged(value), index);
    handles_.forget_changed(op, index);
    handles_.pops().through_loop(index, [&] { add_block(op.regions[0], index); });
    scopes_[index].end = scopes_[index].op_end = add_node(NodeKind::Marker, op, parent);
    const int outer = scopes_[parent].loop;
    const size_t first_carried = op.results.size() - carried.size();
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Carried* value = i < first_carried ? nullptr : &carried[i - first_carried];
      if (is_tile(op.results[i]))
        handles_.leave_loop(op, i, value != nullptr ? value->argument : kNoValue, outer);
      else
        merge(op.results[i], value != nullptr ? if_unchanged(*value) : std::span<const Value>(), outer);
    }
    handles_.forget_changed(op, outer);
  }

  void add_side(const Op& op, size_t side, int scope) {
    add_block(op.regions[side], scope);
    for (size_t i = 0; i < op.results.size(); ++i)
      if (is_tile(op.results[i])) handles_.note_yield(op.results[i], op.regions[side].ops.back().operands[i]);
    handles_.forget_changed(op, scopes_[scope].loop);
  }

  void add_branch(const Op& op, int parent) {
    const int loop = scopes_[parent].loop;
    const int first = add_node(NodeKind::Marker, op, parent);
    const int then_scope = open_scope(ScopeKind::Then, op, parent, first);
    int middle = 0, else_scope = 0;
    handles_.pops().through_branch(
        op, loop, [&] { add_side(op, 0, then_scope); },
        [&] {
          middle = scopes_[then_scope].end = add_node(NodeKind::Marker, op, parent);
          else_scope = open_scope(ScopeKind::Else, op, parent, middle);
          add_side(op, 1, else_scope);
        });
    for (size_t i = 0; i < op.results.size(); ++i) {
      const std::array sides{op.regions[0].ops.back().operands[i], op.regions[1].ops.back().operands[i]};
      if (function_.type_of(op.results[i]).is_integer())
        scalars_.set(op.results[i], scalars_.select(op.operands[0], sides[0], sides[1], loop));
      else
        merge(op.results[i], sides, loop);
    }

    if (merge_twins_ && std::equal(nodes_.begin() + first + 1, nodes_.begin() + middle,
                                   nodes_.begin() + middle + 1, nodes_.end(), are_twins)) {
      merge_sides(first, middle, parent);
      scopes_.resize(then_scope);
      return;
    }
    scopes_[else_scope].op_begin = first;
    scopes_[then_scope].op_end = scopes_[else_scope].op_end = scopes_[else_scope].end =
        add_node(NodeKind::Marker, op, parent);
  }

  void merge_sides(int first, int middle, int parent) {
    for (int i = first + 1; i < middle; ++i) {
      Node& node = nodes_[i];
      const Node& twin = nodes_[middle + i - first];
      node.scope = parent;
      node.twin = twin.op;
      node.twin_branch = nodes_[first].op;
      node.large_multiply = node.large_multiply && twin.large_multiply;
      node.tiles.insert(node.tiles.end(), twin.tiles.begin(), twin.tiles.end());
      node.globals.insert(node.globals.end(), twin.globals.begin(), twin.globals.end());
    }
    nodes_.resize(middle);
    nodes_.erase(nodes_.begin() + first);
  }

  const Function& function_;
  CoreKind core_;
  const Chip& chip_;
  bool merge_twins_;
  Scalars& scalars_;
  std::vector<Node>& nodes_;
  std::vector<Scope>& scopes_;
  Handles handles_;
};

}  // namespace

Timeline build_timeline(const Program& program, const Chip& chip, bool merge_twins) {
  constexpr int kMostRounds = 64;
  CarriedTiles carried;
  for (int round = 1;; ++round) {
    Timeline timeline(program.function);
    Builder(program, chip, merge_twins, timeline, carried).build();
    if (const Op* loop = std::exchange(carried.grew_at, nullptr)) {
      if (round == kMostRounds)
        fail_at(
            loop->location,
            "unsupported: this loop's tiles lie somewhere new in each of {} iterations; carry an offset, and "
            "take the subview inside the loop",
            kMostRounds);
      continue;
    }
    for (auto& [root, allocation] : timeline.allocations) {
      allocation.yielded = carried.yielded.contains(root);
      allocation.carried = carried.born_in_loop.contains(root);
    }
    return timeline;
  }
}

}  // namespace ptolab
