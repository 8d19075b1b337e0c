#include <fmt/format.h>

#include "compiler/ir/edit.h"
#include "experiments/advice/candidates.h"

namespace ptolab::advice {
namespace {

/// A flag or a barrier as the source has it. In a helper of C++, it may stand for one call or for all.
struct Statement {
  Location where;
  OpCode code = OpCode::Barrier;
  Pipe from = Pipe::S, to = Pipe::S;

  explicit Statement(const Op& op)
      : where(as_reported(op.location)),
        code(op.code()),
        from(op.pipe_immediate(0)),
        to(code == OpCode::Barrier ? from : op.pipe_immediate(1)) {}
  auto operator<=>(const Statement&) const = default;

  auto in_any_call() const { return std::tuple(file_of(where), where.line, where.column, code); }
};
using Statements = std::vector<Statement>;

std::function<bool(Kernel&)> removal_of(const Statements& statements) {
  return [removed = std::set(statements.begin(), statements.end())](Kernel& kernel) {
    const auto matches = [&](const Op& op) { return op.synchronises() && removed.contains(Statement(op)); };
    const bool found = any_op(kernel, matches);
    for (Program& program : kernel.programs) erase_ops(program.function.body, matches);
    return found;
  };
}

std::string flag_name(const Statement& flag) {
  return fmt::format("the flag from {} to {}", kPipeNames[flag.from], kPipeNames[flag.to]);
}

class SyncChanges {
 public:
  SyncChanges(const Bench& bench, const LineUses& uses) : bench_(bench), uses_(uses) {
    for (const Program& program : bench.subject().source.kernel.programs) gather(program);
  }

  std::vector<Change> all() const {
    std::vector<std::pair<int64_t, Change>> weighed;
    const auto add = [&](const Statements& statements, Change change) {
      int64_t count = 0;
      for (const Statement& statement : statements) count += runs_of(statement);
      // A full barrier stops all overlap, and one on a pipe only that pipe's.
      const Statement& first = statements[0];
      if (count > 0)
        weighed.emplace_back(count * (first.from == Pipe::All  ? 16
                                      : first.from != first.to ? 2
                                                               : 1),
                             std::move(change));
    };
    std::map<std::tuple<std::string_view, int, int, OpCode>, std::vector<Statements>> by_text;
    for (const Statements& unit : units_) by_text[unit[0].in_any_call()].push_back(unit);
    for (const auto& [text, calls] : by_text) {
      Statements whole;
      for (const Statements& call : calls) whole.insert(whole.end(), call.begin(), call.end());
      add(whole, calls.size() == 1 ? without(calls[0]) : without_all(calls, whole));
    }
    for (const Statements& channel : channels_)
      add(channel,
          {.topic = Topic::Flag,
           .message =
               fmt::format("remove {} with all its sets and waits, at {}; the checker finds it needless",
                           flag_name(channel[0]), lines_of(channel)),
           .where = std::ranges::max(channel, {}, [&](const Statement& each) { return runs_of(each); }).where,
           .edit = removal_of(channel)});
    std::ranges::stable_sort(weighed, std::greater(), &std::pair<int64_t, Change>::first);
    std::vector<Change> changes;
    for (auto& [weight, change] : weighed) changes.push_back(std::move(change));
    return changes;
  }

 private:
  /// A unit is a barrier, or a set with the next wait for it. A channel is all that use one flag.
  void gather(const Program& program) {
    constexpr int64_t kAnyId = -1;
    std::map<std::tuple<Pipe, Pipe, int64_t>, Statement> pending;
    std::map<std::tuple<Pipe, Pipe, int64_t>, std::set<Statement>> channels;
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::Barrier) units_.insert({Statement(op)});
      if (op.code() != OpCode::SetFlag && op.code() != OpCode::WaitFlag) return;
      const Statement flag(op);
      const std::tuple key(flag.from, flag.to, op.operands.empty() ? op.immediates[2] : kAnyId);
      channels[key].insert(flag);
      channels[{flag.from, flag.to, kAnyId}].insert(flag);
      if (flag.code == OpCode::SetFlag)
        pending.insert_or_assign(key, flag);
      else if (const auto set = pending.extract(key))
        units_.insert({set.mapped(), flag});
    });
    for (const auto& [key, flags] : channels)
      if (flags.size() > 2) channels_.emplace(flags.begin(), flags.end());
  }

  int64_t runs_of(const Statement& statement) const {
    const LineUse* use =
        uses_.find(statement.where, statement.code == OpCode::Barrier   ? InstructionKind::Barrier
                                    : statement.code == OpCode::SetFlag ? InstructionKind::SetFlag
                                                                        : InstructionKind::WaitFlag);
    return use == nullptr ? 0 : use->count;
  }

  static std::string lines_of(const Statements& statements) {
    std::vector<std::string> names;
    for (const Statement& statement : statements)
      if (const std::string name = line_name(statement.where); names.empty() || names.back() != name)
        names.push_back(name);
    return fmt::format("{}", fmt::join(names, ", "));
  }

  Change without(const Statements& unit) const {
    const Statement& last = unit.back();
    const bool is_barrier = last.code == OpCode::Barrier;
    const std::string callers = callers_of(last.where);
    const std::string in_call = callers.empty() ? "" : fmt::format(", in the call from {}", callers);
    Change change{
        .topic = is_barrier ? Topic::Barrier : Topic::Flag,
        .message =
            is_barrier
                ? fmt::format("remove this barrier on PIPE_{}{}; the checker finds it needless",
                              kPipeNames[last.from], in_call)
                : fmt::format("remove this wait for {}{}, and its set at {}; the checker finds them needless",
                              flag_name(last), in_call, line_name(unit[0].where, last.where)),
        .where = last.where,
        .edit = removal_of(unit)};
    if (last.from == Pipe::All) change.otherwise = weakened(last, in_call);
    return change;
  }

  Change without_all(const std::vector<Statements>& calls, const Statements& whole) const {
    const Statement& last = calls[0].back();
    const bool is_barrier = last.code == OpCode::Barrier;
    Change change{.topic = is_barrier ? Topic::Barrier : Topic::Flag,
                  .message = is_barrier ? "remove this barrier; the checker finds it needless in every call"
                                        : "remove this set of a flag, and the wait that follows it; the "
                                          "checker finds them needless in every call",
                  .where = whole[0].where,
                  .edit = removal_of(whole)};
    for (const Statements& call : calls)
      if (runs_of(call.back()) > 0) change.otherwise.push_back(without(call));
    return change;
  }

  /// A full barrier as what the work just before it and just after it needs.
  std::vector<Change> weakened(const Statement& barrier, const std::string& in_call) const {
    const LineUse* use = uses_.find(barrier.where, InstructionKind::Barrier);
    if (use == nullptr || use->between.empty()) return {};
    const auto pipes =
        std::ranges::max_element(use->between, {}, [](const auto& entry) { return entry.second; })->first;
    const Pipe from = pipes.first, to = pipes.second;
    int id = bench_.chip().usable_event_ids - 1;
    while (id > 0 && uses_.flags.contains({from, to, id})) --id;
    const auto edit = [=](Kernel& kernel) {
      bool found = false;
      const auto matches = [&](const Op& op) {
        return op.code() == OpCode::Barrier && Statement(op) == barrier;
      };
      for (Program& program : kernel.programs) {
        if (!any_op(program.function.body, matches)) continue;
        if (from != to && !has_flags(program.core, from, to)) return false;
        Editor editor(program.function);
        walk(program.function.body, [&](Op& op) {
          if (!matches(op)) return;
          if (from != to) editor.before(op).push_back(make_flag(OpCode::SetFlag, from, to, id, op.location));
          op = from != to ? make_flag(OpCode::WaitFlag, from, to, id, op.location)
                          : make_barrier(from, op.location);
        });
        editor.apply();
        found = true;
      }
      return found;
    };
    return {
        {.topic = Topic::Barrier,
         .message = fmt::format("replace this full barrier{} with {}; the checker finds that enough", in_call,
                                from == to ? fmt::format("one on PIPE_{}", kPipeNames[from])
                                           : fmt::format("a set and a wait of flag {} from {} to {}", id,
                                                         kPipeNames[from], kPipeNames[to])),
         .where = barrier.where,
         .edit = edit}};
  }

  const Bench& bench_;
  const LineUses& uses_;
  std::set<Statements> units_, channels_;
};

}  // namespace

std::vector<Change> sync_changes(const Bench& bench, const LineUses& uses) {
  if (bench.original().task().compiled.choices.sync != SyncMode::Keep) return {};
  return SyncChanges(bench, uses).all();
}

}  // namespace ptolab::advice
