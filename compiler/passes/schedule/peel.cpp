#include "compiler/passes/schedule/peel.h"

#include "compiler/analysis/dependence_graph.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/fifo.h"
#include "compiler/ir/loops.h"

namespace ptolab {
namespace {

struct Peeling {
  size_t inner = 0;  ///< Its place in the outer body.
  bool may_be_empty = false;
};

bool is_defined_in(const Op& loop, Value value) {
  const Block& body = loop.regions[0];
  return std::ranges::count(body.arguments, value) > 0 ||
         any_op(body, [&](const Op& op) { return std::ranges::count(op.results, value) > 0; });
}

std::optional<Peeling> peeling_of(const Scope& outer, const DependenceGraphs& graphs,
                                  const Function& function) {
  const Timeline& timeline = graphs.timeline();
  const std::vector<Op>& body = outer.op->regions[0].ops;
  const auto inner = std::ranges::find_if(body, [](const Op& op) { return is_load(op) || is_loop(op); });
  if (inner == body.end() || inner->code() != OpCode::For ||
      std::ranges::none_of(inner->regions[0].ops, is_load) || any_op(inner->regions[0], is_loop) ||
      any_op(outer.op->regions[0], uses_fifo) || std::ranges::any_of(inner->results, [&](Value value) {
        return function.type_of(value).kind == TypeKind::Tile;
      }))
    return {};
  const Scope& scope = timeline.scopes[graphs.scope_of(*inner)];
  const auto waits_on_s = [](const Node& node) { return node.pipe == Pipe::S && !node.tiles.empty(); };
  if (std::none_of(timeline.nodes.begin() + scope.end, timeline.nodes.begin() + outer.end, waits_on_s))
    return {};
  // The test for a first trip must be made outside the outer loop.
  if (scope.trips.low == 0 && (!outer.op->results.empty() || is_defined_in(*outer.op, inner->operands[0]) ||
                               is_defined_in(*outer.op, inner->operands[1])))
    return {};
  return Peeling{static_cast<size_t>(inner - body.begin()), scope.trips.low == 0};
}

class Peeler {
 public:
  Peeler(Function& function, const std::map<Value, Peeling>& plans)
      : function_(function), plans_(plans), editor_(function) {}

  void rewrite(Block& block) {
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      for (Block& region : op.regions) rewrite(region);
      const auto plan = op.code() == OpCode::For ? plans_.find(op.regions[0].arguments[0]) : plans_.end();
      ops.push_back(plan == plans_.end() ? std::move(op) : peeled(std::move(op), plan->second, ops));
    }
    block.ops = std::move(ops);
  }

 private:
  /// `ahead` receives what must run before it.
  Op peeled(Op outer, const Peeling& plan, std::vector<Op>& ahead) {
    if (!plan.may_be_empty) {
      write_out_first_trip(outer.regions[0].ops, plan.inner);
      return outer;
    }
    const Op& inner = outer.regions[0].ops[plan.inner];
    const Value enters =
        editor_.compare(ahead, Predicate::Slt, inner.operands[0], inner.operands[1], inner.location);
    Op branch = make_if(enters, {}, outer.location);
    ValueMap map;
    branch.regions[1].ops.push_back(clone(outer, function_, function_, map));
    write_out_first_trip(outer.regions[0].ops, plan.inner);
    branch.regions[0].ops.push_back(std::move(outer));
    return branch;
  }

  void write_out_first_trip(std::vector<Op>& body, size_t place) {
    Op& loop = body[place];
    ValueMap map{{loop.regions[0].arguments[0], loop.operands[0]}};
    for (const Carried& value : carried_by(loop)) map[value.argument] = value.initial;
    std::vector<Op> trip;
    for (const Op& op : loop.regions[0].ops) trip.push_back(clone(op, function_, function_, map));
    if (!loop.results.empty()) {
      std::ranges::copy(trip.back().operands, loop.operands.begin() + 3);
      trip.pop_back();
    }
    loop.operands[0] = editor_.binary(trip, "arith.addi", loop.operands[0], loop.operands[2], loop.location);
    body.insert(body.begin() + static_cast<ptrdiff_t>(place), trip.begin(), trip.end());
  }

  Function& function_;
  const std::map<Value, Peeling>& plans_;
  Editor editor_;
};

}  // namespace

std::set<Value> peel_first_trips(Program& program, const Chip& chip) {
  const DependenceGraphs graphs(program, chip);
  std::map<Value, Peeling> plans;
  std::set<Value> indices;
  for (const Scope& scope : graphs.timeline().scopes) {
    if (scope.kind != ScopeKind::Loop || scope.op->code() != OpCode::For || scope.trips.high < 2) continue;
    if (const std::optional<Peeling> plan = peeling_of(scope, graphs, program.function))
      plans[*indices.insert(scope.op->regions[0].arguments[0]).first] = *plan;
  }
  if (!plans.empty()) Peeler(program.function, plans).rewrite(program.function.body);
  return indices;
}

}  // namespace ptolab
