// Loads of bytes that are still on chip: from the iteration before, or from earlier in the block.
#include <set>

#include "compiler/analysis/dependence_graph.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/view_layout.h"
#include "compiler/passes/reorder.h"

namespace ptolab {
namespace {

bool lacks_address(const Op& op) { return op.allocates() && op.operands[0] == kNoValue; }

/// The part of a loop's body that is the same in every iteration.
class Slice {
 public:
  explicit Slice(const Op& loop) : body_(loop.regions[0].ops) {
    const std::vector<Value>& arguments = loop.regions[0].arguments;
    varying_.insert(arguments.begin(), arguments.end());
    walk(loop.regions[0], [&](const Op& op) {
      if (op.code() == OpCode::SetValidShape || op.code() == OpCode::Assign) varying_.insert(op.operands[0]);
    });
    std::set<Value> inside;
    for (const Op& op : body_) {
      // A tile without an address is known by its handle, so it leaves the loop as it is or not at all.
      const bool stays = lacks_address(op) && std::ranges::any_of(op.operands, [&](Value operand) {
                           return inside.contains(operand);
                         });
      if (!is_pure(op) || !is_known(op) || stays) varying_.insert(op.results.begin(), op.results.end());
      inside.insert(op.results.begin(), op.results.end());
    }
  }

  /// Whether all its operands can be computed outside the iteration.
  bool is_known(const Op& op) const {
    return std::ranges::none_of(op.operands, [&](Value value) { return varying_.contains(value); });
  }

  /// The loads, with the ops that they need.
  std::set<size_t> places(std::set<size_t> loads) const {
    std::set<Value> needed;
    for (size_t place = *loads.rbegin() + 1; place-- > 0;) {
      const Op& op = body_[place];
      if (std::ranges::any_of(op.results, [&](Value value) { return needed.contains(value); }))
        loads.insert(place);
      if (loads.contains(place)) needed.insert(op.operands.begin(), op.operands.end());
    }
    return loads;
  }

 private:
  const std::vector<Op>& body_;
  std::set<Value> varying_;
};

/// Appends `ops` to `ahead`, under a test for the loop's first trip unless that is certain.
void add_if_entered(const Op& loop, Range trips, std::vector<Op> ops, Editor& editor,
                    std::vector<Op>& ahead) {
  if (trips.low > 0) {
    std::ranges::move(ops, std::back_inserter(ahead));
    return;
  }
  const Value enters =
      editor.compare(ahead, Predicate::Slt, loop.operands[0], loop.operands[1], loop.location);
  ahead.push_back(make_if(enters, std::move(ops), loop.location));
}

void erase_places(std::vector<Op>& ops, const std::set<size_t>& places) {
  for (const size_t place : places) ops[place].info = nullptr;
  std::erase_if(ops, [](const Op& op) { return op.info == nullptr; });
}

/// The loads of a loop's body whose source and tile nothing else in the loop writes, and that precede every
/// read of that tile.
std::set<size_t> invariant_loads(const Op& loop, const Slice& slice, const DependenceGraphs& graphs) {
  const std::vector<Op>& body = loop.regions[0].ops;
  std::set<size_t> loads;
  for (size_t place = 0; place < body.size(); ++place)
    if (is_load(body[place]) && slice.is_known(body[place])) loads.insert(place);
  if (loads.empty()) return loads;
  const DependenceGraph graph = graphs.of_loop(loop);
  for (size_t place = 0; place < body.size(); ++place) {
    if (graph.vertices[place].is_fence && body[place].code() != OpCode::Yield) return {};
    for (const auto& [from, to, kind, distance] : graph.vertices[place].in)
      if (kind != DependenceKind::Value && from != to &&
          (kind != DependenceKind::WriteAfterRead || distance == 0))
        loads.erase(to);
  }
  return loads;
}

class Hoister {
 public:
  Hoister(Program& program, const Chip& chip) : function_(program.function), editor_(function_) {
    const DependenceGraphs graphs(program, chip);
    for (const Scope& scope : graphs.timeline().scopes) {
      if (scope.kind != ScopeKind::Loop || scope.op->code() != OpCode::For || scope.trips.high < 2) continue;
      std::set<size_t> loads = invariant_loads(*scope.op, Slice(*scope.op), graphs);
      if (!loads.empty()) plans_[scope.op->regions[0].arguments[0]] = {scope.trips, std::move(loads)};
    }
  }

  /// Moves loads out of one level of loops. Returns whether there were any.
  bool run() {
    if (plans_.empty()) return false;
    hoist_within(function_.body);
    remove_unused_ops(function_);
    return true;
  }

 private:
  struct Plan {
    Range trips;
    std::set<size_t> loads;
  };

  /// Outer loops go first, while their ops are still in the places that the plan names.
  void hoist_within(Block& block) {
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      if (op.code() == OpCode::For)
        if (const auto plan = plans_.find(op.regions[0].arguments[0]); plan != plans_.end())
          hoist(op, plan->second, ops);
      for (Block& region : op.regions) hoist_within(region);
      ops.push_back(std::move(op));
    }
    block.ops = std::move(ops);
  }

  void hoist(Op& loop, const Plan& plan, std::vector<Op>& ahead) {
    std::vector<Op>& body = loop.regions[0].ops;
    std::set<size_t> leaving = plan.loads;
    ValueMap map;
    std::vector<Op> copies;
    for (const size_t place : Slice(loop).places(plan.loads)) {
      if (!lacks_address(body[place])) {
        copies.push_back(clone(body[place], function_, function_, map));
        continue;
      }
      ahead.push_back(body[place]);
      leaving.insert(place);
    }
    add_if_entered(loop, plan.trips, std::move(copies), editor_, ahead);
    erase_places(body, leaving);
  }

  Function& function_;
  Editor editor_;
  std::map<Value, Plan> plans_;  ///< By the loop's index.
};

bool same_window(const GlobalAccess& a, const GlobalAccess& b) {
  const auto sides = [](const GlobalAccess::Dimension& d) {
    return std::tie(d.extent, d.stride, d.offset, d.size);
  };
  return a.located && b.located && a.buffer == b.buffer && a.buffer != GlobalAccess::kAnyBuffer &&
         a.element == b.element && a.base == b.base &&
         std::ranges::equal(a.dimensions, b.dimensions, {}, sides, sides);
}

/// Finds the loads whose bytes an earlier load of their block has brought, and that are still there.
class RepeatFinder {
 public:
  RepeatFinder(Program& program, const Chip& chip)
      : function_(program.function), graphs_(program, chip), layouts_(function_), arch_(chip.arch) {
    for (const Node& node : timeline().nodes)
      for (const TileAccess& access : node.tiles) writers_[access.root] += access.writes ? 1 : 0;
    walk(function_.body, [&](const Op& op) {
      if (op.code() == OpCode::SetValidShape || op.code() == OpCode::Assign) reshaped_.insert(op.operands[0]);
    });
  }

  void run() {
    search(function_.body, 0);
    if (dropped_.empty()) return;
    for (Op* op : dropped_) op->info = nullptr;
    erase_ops(function_.body, [](const Op& op) { return op.info == nullptr; });
    walk(function_.body, [&](Op& op) {
      for (Value& operand : op.operands) operand = mapped(stand_ins_, operand);
    });
    remove_unused_ops(function_);
  }

 private:
  const Timeline& timeline() const { return graphs_.timeline(); }

  void search(Block& block, int loop) {
    for (Op& op : block.ops)
      for (Block& region : op.regions) search(region, timeline().scopes[graphs_.scope_of(op)].loop);
    if (std::ranges::count_if(block.ops, is_load) < 2) return;
    const DependenceGraph graph = graphs_.of_block(block, loop);
    std::vector<std::pair<int, const Node*>> kept;
    std::set<Value> unread;  // Tiles that this block has allocated, and that nothing has named yet.
    for (int place = 0; place < std::ssize(block.ops); ++place) {
      Op& op = block.ops[place];
      const DependenceGraph::Vertex& vertex = graph.vertices[place];
      if (vertex.is_fence) kept.clear();
      if (is_load(op) && !vertex.is_fence && vertex.nodes.size() == 1) {
        const Node& load = timeline().nodes[vertex.nodes[0]];
        if (std::ranges::any_of(kept, [&](const auto& earlier) {
              return serves(*earlier.second, earlier.first, load, vertex, unread);
            }))
          dropped_.push_back(&op);
        else
          kept.emplace_back(place, &load);
      }
      const auto name = [&](const Op& user) {
        for (const Value operand : user.operands) unread.erase(operand);
      };
      name(op);
      for (const Block& region : op.regions) walk(region, name);
      if (op.code() == OpCode::AllocTile) unread.insert(op.results[0]);
    }
  }

  /// Whether `first`, at `place`, makes `second` needless. If it has another tile, that is noted.
  bool serves(const Node& first, int place, const Node& second, const DependenceGraph::Vertex& vertex,
              const std::set<Value>& unread) {
    if (first.tiles.size() != 1 || second.tiles.size() != 1 || !is_same_copy(first, second)) return false;
    for (const DependenceGraph::Edge& edge : vertex.in)
      if (edge.from > place &&
          (edge.kind == DependenceKind::ReadAfterWrite || edge.kind == DependenceKind::WriteAfterWrite))
        return false;
    const TileAccess &a = first.tiles[0], &b = second.tiles[0];
    const Value from = first.op->operands.back(), to = second.op->operands.back();
    if (a.address == b.address) return true;
    if (!is_written_once(from) || !is_written_once(to) || !unread.contains(to) ||
        timeline().allocations.at(from).op->operands != timeline().allocations.at(to).op->operands)
      return false;
    stand_ins_[to] = from;
    return true;
  }

  bool is_same_copy(const Node& first, const Node& second) const {
    const Op &x = *first.op, &y = *second.op;
    const TileAccess &a = first.tiles[0], &b = second.tiles[0];
    const auto type = [&](Value value) { return function_.type_of(value); };
    return x.info == y.info && x.attributes == y.attributes &&
           same_window(first.globals[0], second.globals[0]) &&
           std::ranges::equal(x.operands, y.operands, {}, type, type) && a.origin == b.origin &&
           a.shape == b.shape && a.largest.leading == b.largest.leading &&
           a.largest.layout == b.largest.layout && layout_of(x) == layout_of(y);
  }

  GlobalLayout layout_of(const Op& load) const {
    return layouts_.form_for(TileOp(load, function_, arch_)).layout;
  }

  /// Whether it is a whole tile with bytes of its own, which only one op writes.
  bool is_written_once(Value tile) const {
    const auto allocation = timeline().allocations.find(tile);
    return allocation != timeline().allocations.end() && lacks_address(*allocation->second.op) &&
           !allocates_argument(*allocation->second.op) && !allocation->second.yielded &&
           !reshaped_.contains(tile) && writers_.at(tile) == 1;
  }

  Function& function_;
  DependenceGraphs graphs_;
  ViewLayouts layouts_;
  Arch arch_;
  std::map<Value, int> writers_;
  std::set<Value> reshaped_;
  std::vector<Op*> dropped_;
  ValueMap stand_ins_;
};

}  // namespace

void drop_repeated_loads(Program& program, const Chip& chip) {
  constexpr int kMostLevels = 4;
  for (int level = 0; level < kMostLevels && Hoister(program, chip).run();) ++level;
  RepeatFinder(program, chip).run();
}

}  // namespace ptolab
