#include "experiments/advice/any_arguments.h"

#include <set>

#include "compiler/analysis/aliasing.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/edit.h"
#include "compiler/passes/follow_slots.h"
#include "compiler/passes/unroll.h"
#include "experiments/advice/flag_order.h"
#include "experiments/advice/sync_steps.h"

namespace ptolab::advice {
namespace {

bool reads_launch(const Op& op) { return op.code() == OpCode::BlockIndex || op.code() == OpCode::BlockCount; }

/// Whether no argument and no data can change which ops run, or on which bytes. One run is then all there is.
bool has_one_path(const Program& program) {
  const Function& function = program.function;
  const auto is_integer = [&](Value value) {
    return value != kNoValue && function.type_of(value).is_integer();
  };
  const auto is_argument = [&](Value value) {
    return is_integer(value) && std::ranges::count(function.body.arguments, value) > 0;
  };
  const auto is_data = [&](Value value) {
    const TypeKind kind = value == kNoValue ? TypeKind::Tile : function.type_of(value).kind;
    return kind == TypeKind::Pointer || (kind == TypeKind::Scalar && !is_integer(value));
  };
  return !any_op(function.body, [&](const Op& op) {
    return op.info->indexes_global() || op.code() == OpCode::Call ||
           std::ranges::any_of(op.operands, is_argument) ||
           (std::ranges::any_of(op.results, is_integer) &&
            (op.runs_on_pipe() || std::ranges::any_of(op.operands, is_data)));
  });
}

/// Finds out whether the blocks only deal out the trips of one loop, and no trip hears of another:
///
///   for i = c + k * block_idx to n step k * block_num { ... }
class DealtTrips {
 public:
  DealtTrips(const Program& program, const Chip& chip)
      : function_(program.function), timeline_(build_timeline(program, chip)) {}

  bool suit_any_launch() {
    if (!find_loop()) return false;
    for (int index = 0; index < std::ssize(timeline_.nodes); ++index) {
      const Node& node = timeline_.nodes[index];
      for (const GlobalAccess& access : node.globals)
        if (access.use != GlobalUse::Read && !is_for_its_trip(access, index)) return false;
      for (const TileAccess& access : node.tiles)
        if (!access.writes && is_dealt(index) && !is_from_its_trip(access, index)) return false;
    }
    return true;
  }

 private:
  bool is_dealt(int node) const { return timeline_.scopes[loop_].contains(node); }

  bool find_loop() {
    std::set<Value> of_launch;
    Linear index, count;
    std::vector<const Op*> users;
    bool keeps_state = false;
    const auto is_of_launch = [&](Value value) { return of_launch.contains(value); };
    walk(function_.body, [&](const Op& op) {
      // A scalar store takes a whole cache line, which another trip may share.
      keeps_state = keeps_state || op.code() == OpCode::StoreScalar || reaches_beyond_core(op) ||
                    op.code() == OpCode::ArraySet || op.code() == OpCode::Assign ||
                    op.code() == OpCode::SetValidShape;
      if (reads_launch(op)) (op.code() == OpCode::BlockIndex ? index : count) = form(op.results[0]);
      if (!reads_launch(op) && std::ranges::none_of(op.operands, is_of_launch)) return;
      op.code() <= OpCode::BlockCount ? void(of_launch.insert(op.results[0])) : users.push_back(&op);
    });
    if (keeps_state || users.size() != 1 || index.is_constant() || count.is_constant()) return false;
    const Op& loop = *users[0];
    if (loop.code() != OpCode::For || !loop.results.empty() || is_of_launch(loop.operands[1])) return false;
    loop_ =
        static_cast<int>(std::ranges::find(timeline_.scopes, &loop, &Scope::op) - timeline_.scopes.begin());
    const Linear &first = form(loop.operands[0]), &step = form(loop.operands[2]);
    const int64_t share = step.factor_of(count.terms[0].symbol);
    return timeline_.outer_loop(loop_) == 0 && share > 0 && step.constant == 0 && step.terms.size() == 1 &&
           first.terms.size() == 1 && first.factor_of(index.terms[0].symbol) == share;
  }

  const Linear& form(Value value) const { return timeline_.scalars.of(value); }

  /// Whether no other trip, and nothing outside the loop, may touch what a node writes to GM.
  bool is_for_its_trip(const GlobalAccess& write, int node) const {
    if (!is_dealt(node)) return false;
    for (int other = 0; other < std::ssize(timeline_.nodes); ++other)
      for (const GlobalAccess& access : timeline_.nodes[other].globals)
        if (const Relation relation = is_dealt(other) ? Relation{loop_, true} : Relation{};
            may_alias(timeline_, write, access, relation) || may_alias(timeline_, access, write, relation))
          return false;
    return true;
  }

  static bool covers(const TileAccess& write, const TileAccess& read) {
    const Region &whole = write.region, &part = read.region;
    if (write.role != AccessRole::Destination || write.chosen || write.space() != read.space()) return false;
    return (write.exact && whole.count == 1 && whole.begin <= part.begin && part.end() <= whole.end()) ||
           (write.largest == read.largest && write.address == read.address && write.origin == read.origin &&
            write.shape == read.shape);
  }

  /// Whether the bytes that a node reads are those from before the loop, or its own trip has written them.
  bool is_from_its_trip(const TileAccess& read, int node) const {
    bool is_written = false;
    for (int other = timeline_.scopes[loop_].begin + 1; is_dealt(other); ++other) {
      const Node& writer = timeline_.nodes[other];
      const bool precedes =
          other < node && timeline_.scopes[timeline_.scopes[writer.scope].runs_with].contains(node);
      for (const TileAccess& access : writer.tiles) {
        if (precedes && covers(access, read)) return true;
        is_written = is_written || (access.writes && may_alias(timeline_, access, read, {loop_, true}));
      }
    }
    return !is_written;
  }

  const Function& function_;
  const Timeline timeline_;
  int loop_ = 0;
};

/// Within a loop up to `n`, `n - i` becomes `max(n - i, 1)`. That is the same, but shows the analysis that
/// the size of a last, short tile keeps its value in an unsigned type.
Program with_positive_rests(Program program) {
  Editor editor(program.function);
  walk(program.function.body, [&](Op& loop) {
    if (loop.code() != OpCode::For) return;
    walk(loop.regions[0], [&](Op& op) {
      if (op.code() != OpCode::SubI ||
          op.operands != std::vector{loop.operands[1], loop.regions[0].arguments[0]})
        return;
      const Value one = editor.constant(1, program.function.type_of(op.results[0]).element);
      std::vector<Op>& ops = editor.after(op);
      const Value rest = editor.binary(ops, "arith.maxsi", op.results[0], one, op.location);
      ops.back().results[0] = std::exchange(op.results[0], rest);
      ops.back().operands[0] = rest;
    });
  });
  editor.apply();
  return program;
}

/// With its slots and flag ids as constants, where they go round a cycle.
Kernel with_slots_followed(Kernel kernel, const Chip& chip) {
  const auto picks_flag = [](const Op& op) { return op.synchronises() && !op.operands.empty(); };
  for (Program& program : kernel.programs) {
    follow_slots(program.function);
    // Such as those that prime and drain one flag for each slot.
    UnrollPlan short_loops;
    for (const Scope& scope : build_timeline(program, chip).scopes)
      if (scope.kind == ScopeKind::Loop && scope.constant_step && scope.trips.low == scope.trips.high &&
          scope.trips.low > 1 && scope.trips.low <= kEventIds && any_op(scope.op->regions[0], picks_flag))
        short_loops[scope.op] = {static_cast<int>(scope.trips.low), scope.trips};
    unroll_loops(program.function, short_loops);
  }
  return kernel;
}

bool holds_for_any_launch(const Variant& variant, const Bench& bench) {
  const Kernel& source = bench.subject().source.kernel;
  const Compiled& compiled = variant.task().compiled;
  const auto is_of_launch = [](const KernelParameter& each) {
    return launch_parameter(each.name, each.type).has_value();
  };
  // Other trips then follow each other on a core, so its own flags must suit any two.
  return source.programs.size() == 1 && std::ranges::none_of(source.parameters, is_of_launch) &&
         DealtTrips(with_positive_rests(source.programs[0]), bench.chip()).suit_any_launch() &&
         (compiled.choices.sync != SyncMode::Keep ||
          orders_everything(with_slots_followed(compiled.kernel, bench.chip()).programs[0], bench.chip()));
}

bool edits_keep_order(const Variant& variant, const Bench& bench) {
  const Kernel original = with_slots_followed(bench.original().task().compiled.kernel, bench.chip());
  Kernel edited = original;
  for (const Change& change : variant.changes)
    if (change.edit && change.topic != Topic::Bypass) change.edit(edited);
  return std::ranges::equal(original.programs, edited.programs, [&](const Program& a, const Program& b) {
    return keeps_order(a, b, bench.chip());
  });
}

}  // namespace

bool holds_for_any_arguments(const Variant& variant, const Bench& bench) try {
  // Only values show that a load is needless, and other contents of a tensor may show that it is not.
  if (variant.has(Topic::Loads)) return false;
  const Kernel& source = bench.subject().source.kernel;
  const bool is_fixed = std::ranges::all_of(source.programs, has_one_path);
  if (variant.has(Topic::Blocks) && !is_fixed && !holds_for_any_launch(variant, bench)) return false;
  return std::ranges::none_of(variant.changes, &Change::edits_sync) ||
         (is_fixed && !any_op(source, reads_launch)) || edits_keep_order(variant, bench);
} catch (const InputError&) {
  return false;
}

}  // namespace ptolab::advice
