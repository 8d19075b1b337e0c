#include "compiler/analysis/dependence_graph.h"

#include <bitset>

#include "compiler/analysis/aliasing.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/fixpipe.h"
#include "compiler/ir/loops.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

using Vertex = DependenceGraph::Vertex;
using Kinds = std::bitset<6>;

/// After so many ops on pipes comes a fence, which keeps the graph of a long block linear.
constexpr size_t kMostNodesBetweenFences = 256;

void note(Kinds& kinds, bool first_writes, bool second_writes) {
  kinds.set(static_cast<size_t>(kind_of_conflict(first_writes, second_writes)));
}

void compare_nodes(const Timeline& timeline, const Node& first, const Node& second, Relation relation,
                   Kinds& kinds) {
  for (const TileAccess& a : first.tiles)
    for (const TileAccess& b : second.tiles)
      // The library's own scratch holds nothing between calls.
      if ((a.writes || b.writes) && (a.role != b.role || a.role != AccessRole::LibraryScratch) &&
          may_alias(timeline, a, b, relation))
        note(kinds, a.writes, b.writes);
  // S reaches GM through a cache, whose lines hold more than the element that it names.
  const bool cached = first.pipe == Pipe::S || second.pipe == Pipe::S;
  for (const GlobalAccess& a : first.globals) {
    for (const GlobalAccess& b : second.globals) {
      const bool a_writes = a.use != GlobalUse::Read, b_writes = b.use != GlobalUse::Read;
      if (!a_writes && !b_writes) continue;
      if ((cached && a.buffer == b.buffer) || may_alias(timeline, a, b, relation))
        note(kinds, a_writes, b_writes);
      else if (a_writes && b_writes)
        kinds.set(static_cast<size_t>(DependenceKind::Order));  // Another core may be watching them.
    }
  }
}

void add_byte_edges(const Timeline& timeline, int from, int to, Relation relation, DependenceGraph& graph) {
  Kinds kinds;
  for (const int first : graph.vertices[from].nodes) {
    spend_work(std::ssize(graph.vertices[to].nodes));
    for (const int second : graph.vertices[to].nodes)
      compare_nodes(timeline, timeline.nodes[first], timeline.nodes[second], relation, kinds);
  }
  for (size_t kind = 0; kind < kinds.size(); ++kind)
    if (kinds[kind])
      graph.vertices[to].in.push_back(
          {from, to, static_cast<DependenceKind>(kind), relation.carried ? 1 : 0});
}

/// Follows results, and the valid shapes that `set_validshape` changes in place.
class ValueEdges {
 public:
  void add(const Op& op, int place, Vertex& vertex) {
    const auto depend_on = [&](int earlier) {
      if (earlier != place && (vertex.in.empty() || vertex.in.back().from != earlier))
        vertex.in.push_back({earlier, place, DependenceKind::Value});
    };
    for (const Value operand : op.operands) {
      if (operand == kNoValue) continue;
      History& history = values_[operand];
      if (history.set_by >= 0) depend_on(history.set_by);
      history.users.push_back(place);
    }
    if (op.code() == OpCode::SetValidShape) {
      History& history = values_[op.operands[0]];
      std::ranges::for_each(history.users, depend_on);
      history = {place, {}};
    }
    for (const Value result : op.results) values_[result].set_by = place;
  }

 private:
  struct History {
    int set_by = -1;
    std::vector<int> users;
  };
  std::unordered_map<Value, History> values_;
};

DependenceKind kind_of_fence(const Op& op) {
  return op.code() >= OpCode::Push && op.code() <= OpCode::Free ? DependenceKind::Fifo
                                                                : DependenceKind::Order;
}

}  // namespace

bool is_pure(const Op& op) {
  switch (op.code()) {
    case OpCode::AllocTile: return !allocates_argument(op);
    case OpCode::AddPointer:
    case OpCode::CastPointer:
    case OpCode::MakeView:
    case OpCode::ViewDimension:
    case OpCode::Partition:
    case OpCode::AllocMultiTile:
    case OpCode::Slot:
    case OpCode::Subview:
    case OpCode::Reinterpret:
    case OpCode::GetValidShape: return true;
    default: return op.code() <= OpCode::SubblockCount;
  }
}

bool is_load(const Op& op) {
  return op.code() == OpCode::Tile && op.info->call == CallStyle::Transfer &&
         op.info->global_use == GlobalUse::Read && !hands_over_tile(op);
}

DependenceGraphs::DependenceGraphs(const Program& program, const Chip& chip)
    : function_(program.function), timeline_(build_timeline(program, chip)) {
  for (int index = 0; index < std::ssize(timeline_.nodes); ++index)
    if (timeline_.nodes[index].kind == NodeKind::Work) nodes_[timeline_.nodes[index].op].push_back(index);
  for (int index = 1; index < std::ssize(timeline_.scopes); ++index)
    scopes_.emplace(timeline_.scopes[index].op, index);
  walk(function_.body, [&](const Op& op) {
    if (op.code() == OpCode::AllocTile || op.code() == OpCode::Subview || op.code() == OpCode::Reinterpret ||
        op.code() == OpCode::Pop)
      plain_tiles_.insert(op.results[0]);
    if (is_loop(op) || op.code() == OpCode::Yield || op.code() == OpCode::Assign)
      for (const Value operand : op.operands) plain_tiles_.erase(operand);
  });
}

bool DependenceGraphs::is_understood(const Op& op) const {
  if (is_pure(op) || op.code() == OpCode::For || op.code() == OpCode::If) return true;
  if (op.code() == OpCode::SetValidShape) return plain_tiles_.contains(op.operands[0]);
  const auto nodes = nodes_.find(&op);
  if (op.code() < OpCode::LoadScalar || nodes == nodes_.end()) return false;
  if (op.code() != OpCode::Tile) return true;
  return !timeline_.nodes[nodes->second[0]].unit_flags && op.info->call != CallStyle::Debug &&
         op.info->call != CallStyle::Prefetch && !op.attributes.flag(kFusedAttribute) &&
         !crosses_cores(op, function_);
}

DependenceGraph DependenceGraphs::of_block(const Block& block, int loop) const {
  DependenceGraph graph{std::vector<Vertex>(block.ops.size())};
  ValueEdges values;
  int fence = -1;
  size_t nodes_since_fence = 0;
  std::vector<int> working;  // Since the fence.
  for (int place = 0; place < std::ssize(block.ops); ++place) {
    const Op& op = block.ops[place];
    Vertex& vertex = graph.vertices[place];
    const auto take_in = [&](const Op& part) {
      spend_work();
      values.add(part, place, vertex);
      if (const auto nodes = nodes_.find(&part); nodes != nodes_.end())
        vertex.nodes.insert(vertex.nodes.end(), nodes->second.begin(), nodes->second.end());
      if (!is_understood(part) && (part.code() != OpCode::Yield || &part == &op)) vertex.is_fence = true;
    };
    take_in(op);
    for (const Block& region : op.regions) walk(region, take_in);
    if ((nodes_since_fence += vertex.nodes.size()) > kMostNodesBetweenFences) vertex.is_fence = true;

    if (fence >= 0) vertex.in.push_back({fence, place, kind_of_fence(block.ops[fence])});
    if (vertex.is_fence) {
      for (int earlier = fence + 1; earlier < place; ++earlier)
        vertex.in.push_back({earlier, place, kind_of_fence(op)});
      fence = place;
      nodes_since_fence = 0;
      working.clear();
    } else if (!vertex.nodes.empty()) {
      for (const int earlier : working) add_byte_edges(timeline_, earlier, place, {loop, false}, graph);
      working.push_back(place);
    }
  }
  return graph;
}

DependenceGraph DependenceGraphs::of_loop(const Op& loop) const {
  const Block& body = loop.regions[0];
  const int scope = scope_of(loop);
  DependenceGraph graph = of_block(body, scope);
  std::vector<int> working;
  for (int place = 0; place < std::ssize(body.ops); ++place) {
    if (graph.vertices[place].is_fence && body.ops[place].code() != OpCode::Yield) return graph;
    if (!graph.vertices[place].nodes.empty()) working.push_back(place);
  }
  for (const int from : working)
    for (const int to : working) add_byte_edges(timeline_, from, to, {scope, true}, graph);
  return graph;
}

}  // namespace ptolab
