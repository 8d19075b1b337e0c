#include "compiler/ir/edit.h"
#include "compiler/passes/sync/edge.h"

namespace ptolab {
namespace {

class Inserter {
 public:
  Inserter(const Timeline& timeline, Function& function)
      : timeline_(timeline), function_(function), editor_(function) {}

  void run(const std::vector<Edge>& edges) {
    for (const EdgeEnd& end : ends_of(edges, timeline_)) insert(with_op(end, edges[end.edge]));
    for (auto& [loop, ops] : guards_) {
      std::vector<Op>& front = editor_.front(timeline_.scopes[loop].op->regions[0]);
      front.insert(front.begin(), ops.begin(), ops.end());
    }
    editor_.apply();
  }

 private:
  enum class Guard : uint8_t { FirstIteration, LastIteration };
  struct End {
    Position position;
    int scope;
    Op op;
    bool after_twins = false;
  };

  End with_op(const EdgeEnd& end, const Edge& edge) const {
    const Location where = timeline_.nodes[node_at(end.sets ? edge.set : edge.wait)].op->location;
    Op op = edge.is_barrier() ? make_barrier(edge.to, where)
                              : make_flag(end.sets ? OpCode::SetFlag : OpCode::WaitFlag, edge.from, edge.to,
                                          edge.id, where);
    op.inserted_for = static_cast<int>(end.edge + 1);
    return {end.position, end.scope, std::move(op),
            end.sets && end.role == EdgeEnd::Role::Plain && can_leave_twins(edge)};
  }

  /// Whether one set after a branch with twin sides does as well as one on each side.
  bool can_leave_twins(const Edge& edge) const {
    const std::vector<Node>& nodes = timeline_.nodes;
    const int first = node_at(edge.set);
    const Op* branch = nodes[first].twin_branch;
    if (branch == nullptr || edge.is_reply || edge.set != after(first) || nodes[first].scope != edge.scope)
      return false;
    for (size_t later = first + 1; later < nodes.size() && nodes[later].twin_branch == branch; ++later)
      if (nodes[later].pipe == edge.from || nodes[later].pipe == Pipe::S ||
          static_cast<int>(later) == node_at(edge.wait))
        return false;
    return true;
  }

  Value condition(int loop, Guard guard) {
    const auto [entry, added] = conditions_.try_emplace({loop, guard});
    if (!added) return entry->second;
    const Op& op = *timeline_.scopes[loop].op;
    const Value index = op.regions[0].arguments[0];
    std::vector<Op>& ops = guards_[loop];
    if (guard == Guard::FirstIteration)
      return entry->second = editor_.compare(ops, Predicate::Eq, index, op.operands[0], op.location);
    const Value next = editor_.binary(ops, "arith.addi", index, op.operands[2], op.location);
    return entry->second = editor_.compare(ops, Predicate::Sge, next, op.operands[1], op.location);
  }

  /// The end's op, made to run once in all iterations of the loops from `scope` out to the edge's scope.
  Op guarded(const End& end, int scope) {
    Op op = end.op;
    const Guard guard = end.position % 4 == after(0) ? Guard::LastIteration : Guard::FirstIteration;
    for (; scope != end.scope; scope = timeline_.scopes[scope].parent)
      if (timeline_.scopes[scope].kind == ScopeKind::Loop && timeline_.scopes[scope].trips.high > 1)
        op = make_if(condition(scope, guard), {std::move(op)}, end.op.location);
    return op;
  }

  void insert(const End& end) {
    if (end.position < 0) return editor_.front(function_.body).push_back(end.op);
    if (node_at(end.position) >= static_cast<int>(timeline_.nodes.size()))
      return editor_.back(function_.body).push_back(end.op);

    const Node& node = timeline_.nodes[node_at(end.position)];
    if (end.after_twins) return editor_.after(*node.twin_branch).push_back(end.op);
    for (const Op* op : {node.op, node.twin})
      if (op != nullptr)
        (end.position % 4 == after(0) ? editor_.after(*op) : editor_.before(*op))
            .push_back(guarded(end, node.scope));

    for (int index = node.scope; index != end.scope; index = timeline_.scopes[index].parent) {
      const Scope& scope = timeline_.scopes[index];
      if (scope.kind == ScopeKind::Then) {
        editor_.front(scope.op->regions[1]).push_back(guarded(end, scope.parent));
      } else if (scope.kind == ScopeKind::Else) {
        editor_.back(scope.op->regions[0]).push_back(guarded(end, scope.parent));
      } else if (scope.trips.low == 0) {
        std::vector<Op>& ops = editor_.after(*scope.op);
        const Value skipped = editor_.compare(ops, Predicate::Sge, scope.op->operands[0],
                                              scope.op->operands[1], end.op.location);
        ops.push_back(make_if(skipped, {guarded(end, scope.parent)}, end.op.location));
      }
    }
  }

  const Timeline& timeline_;
  Function& function_;
  Editor editor_;
  std::map<std::pair<int, Guard>, Value> conditions_;
  std::map<int, std::vector<Op>> guards_;
};

}  // namespace

void insert_edges(const std::vector<Edge>& edges, const Timeline& timeline, Function& function) {
  Inserter(timeline, function).run(edges);
}

}  // namespace ptolab
