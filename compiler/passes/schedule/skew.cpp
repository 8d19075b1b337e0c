#include "compiler/passes/schedule/skew.h"

#include <bit>

#include "compiler/ir/edit.h"
#include "compiler/ir/loops.h"
#include "compiler/passes/unused_results.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Beyond the addresses of unplaced tiles, and of those in auto mode.
constexpr int64_t kFirstSlotAddress = 3 * kUnplaced;
/// No memory asks for more.
constexpr int64_t kSlotAlignment = 1024;

using Values = std::vector<Value>;
using Constants = std::unordered_map<Value, int64_t>;

Op yield(Values values, Location where) {
  return {.info = &op_named("scf.yield"), .operands = std::move(values), .location = where};
}

/// Writes the loops that stand for one.
class Skewer {
 public:
  Skewer(Op loop, const Skew& skew, Function& function, Editor& editor, const Constants& constants,
         std::vector<Op>& out)
      : loop_(std::move(loop)),
        skew_(skew),
        stages_(skew.stages),
        count_(count_of(stages_)),
        function_(function),
        editor_(editor),
        constants_(constants),
        out_(out),
        carried_(carried_by(loop_)),
        lower_(loop_.operands[0]),
        upper_(loop_.operands[1]),
        step_(loop_.operands[2]),
        element_(function.type_of(skew.index).element) {
    if (!carried_.empty()) body().pop_back();
  }

  /// Returns what stands for each of the loop's results.
  ValueMap run(int64_t& free_address) {
    for (const Skew::Crossing& crossing : skew_.crossings) give_slots(crossing, free_address);
    State state(count_);
    for (int stage = 0; stage < count_; ++stage) {
      lags_.push_back(binary(out_, "arith.muli", step_, constant(int64_t{stage} * skew_.lead)));
      for (const Carried& value : carried_in(stage)) state[stage].push_back(value.initial);
    }
    const Value full = binary(out_, "arith.addi", lower_, lags_.back());
    const Value filled =
        binary(out_, "arith.minsi", full, binary(out_, "arith.addi", upper_, lags_[count_ - 2]));
    write_loop(lower_, filled, {0, count_ - 1}, Phase::Filling, state);
    write_loop(full, upper_, {0, count_}, Phase::Steady, state);
    write_loop(binary(out_, "arith.maxsi", full, first_index_beyond()),
               binary(out_, "arith.addi", upper_, lags_.back()), {1, count_}, Phase::Draining, state);
    ValueMap results;
    for (int stage = 0; stage < count_; ++stage)
      for (size_t i = 0; const Carried& value : carried_in(stage)) results[value.result] = state[stage][i++];
    return results;
  }

 private:
  enum class Phase : uint8_t { Filling, Steady, Draining };
  /// For each stage, the values that it carries.
  using State = std::vector<Values>;

  std::vector<Op>& body() { return loop_.regions[0].ops; }
  Value constant(int64_t value) { return editor_.constant(value, element_); }
  Value binary(std::vector<Op>& ops, std::string_view name, Value left, Value right) {
    const bool scales = name == "arith.muli" || name == "arith.divui";
    if ((scales || name == "arith.addi" || name == "arith.subi") && is_constant(right, scales ? 1 : 0))
      return left;
    return editor_.binary(ops, name, left, right, loop_.location);
  }
  bool is_constant(Value value, int64_t number) const {
    const auto found = constants_.find(value);
    return found != constants_.end() && found->second == number;
  }

  /// A step that is not positive is the loop's own fault to report, so it must not be divided by.
  Value first_index_beyond() {
    const Value length = binary(out_, "arith.maxsi", binary(out_, "arith.subi", upper_, lower_), constant(0));
    const Value trips =
        binary(out_, "arith.ceildivsi", length, binary(out_, "arith.maxsi", step_, constant(1)));
    return binary(out_, "arith.addi", lower_, binary(out_, "arith.muli", trips, step_));
  }

  void give_slots(const Skew::Crossing& crossing, int64_t& free_address) {
    const Iteration::OwnBuffer& buffer = crossing.buffer;
    const int64_t pitch = round_up(buffer.bytes, kSlotAlignment);
    std::vector<Op> ops;
    const Value trip = binary(ops, "arith.divui", binary(ops, "arith.subi", skew_.index, lower_), step_);
    Value slot = binary(ops, "arith.remui", trip, constant(crossing.slots));
    if (element_ != Element::I64) {
      ops.push_back({.info = &op_named(element_ == Element::Index ? "arith.index_cast" : "arith.extsi"),
                     .operands = {slot},
                     .results = {function_.add_value("slot", Type::scalar(Element::I64))},
                     .location = loop_.location});
      slot = ops.back().results[0];
    }
    const Value start = binary(ops, "arith.muli", slot, editor_.constant(pitch, Element::I64));
    ValueMap addresses, copies;
    for (const auto& [tile, offset] : buffer.offsets)
      addresses[tile] =
          binary(ops, "arith.addi", start, editor_.constant(free_address + offset, Element::I64));
    free_address += pitch * crossing.slots;
    for (Op op : buffer.outer_handles) {
      if (op.allocates()) op.operands[0] = addresses.at(op.results[0]);
      ops.push_back(clone(op, function_, function_, copies));
    }
    walk(loop_.regions[0], [&](Op& op) {
      for (Value& operand : op.operands) operand = mapped(copies, operand);
      if (op.allocates() && addresses.contains(op.results[0])) op.operands[0] = addresses[op.results[0]];
    });
    stages_.insert(stages_.begin(), ops.size(), kEveryStage);
    body().insert(body().begin(), ops.begin(), ops.end());
  }

  std::vector<Carried> carried_in(int stage) const {
    std::vector<Carried> values;
    for (size_t i = 0; i < carried_.size(); ++i)
      if (const int own = stages_[stages_.size() - carried_.size() + i]; own == stage || own == kEveryStage)
        values.push_back(carried_[i]);
    return values;
  }

  /// Appends the stage's ops, with the repeatable ones that they need, and returns what it carries on.
  Values write_stage(int stage, Value index, const Values& carried, std::vector<Op>& ops) {
    ValueMap map{{skew_.index, index}};
    Values yielded;
    for (const Carried& value : carried_in(stage)) {
      map[value.argument] = carried[yielded.size()];
      yielded.push_back(value.yielded);
    }
    std::set<Value> needed(yielded.begin(), yielded.end());
    const auto need_operands = [&](const Op& op) { needed.insert(op.operands.begin(), op.operands.end()); };
    std::vector<const Op*> kept;
    for (size_t part = body().size(); part-- > 0;) {
      const Op& op = body()[part];
      if (stages_[part] != stage &&
          (stages_[part] != kEveryStage ||
           std::ranges::none_of(op.results, [&](Value value) { return needed.contains(value); })))
        continue;
      kept.push_back(&op);
      need_operands(op);
      for (const Block& region : op.regions) walk(region, need_operands);
    }
    for (auto op = kept.rbegin(); op != kept.rend(); ++op)
      ops.push_back(clone(**op, function_, function_, map));
    for (Value& value : yielded) value = mapped(map, value);
    return yielded;
  }

  /// Whether the stage has an iteration at that index; absent if the loop's bounds see to that.
  Value guard_of(int stage, Phase phase, Value index, std::vector<Op>& ops) {
    const bool may_be_early = phase == Phase::Filling && stage > 0;
    const bool may_be_late = phase != Phase::Steady && stage < count_ - (phase == Phase::Filling ? 2 : 1);
    const Value begun =
        may_be_early ? editor_.compare(ops, Predicate::Sge, index, lower_, loop_.location) : kNoValue;
    const Value unfinished =
        may_be_late ? editor_.compare(ops, Predicate::Slt, index, upper_, loop_.location) : kNoValue;
    return may_be_early && may_be_late ? binary(ops, "arith.andi", begun, unfinished)
                                       : std::max(begun, unfinished);
  }

  Values like(const Values& values) {
    Values made;
    for (const Value value : values) made.push_back(function_.add_value("carried", function_.type_of(value)));
    return made;
  }

  void write_loop(Value from, Value to, std::pair<int, int> stages, Phase phase, State& state) {
    Op loop{.info = loop_.info,
            .operands = {from, to, step_},
            .attributes = loop_.attributes,
            .location = loop_.location};
    Block& block = loop.regions.emplace_back();
    block.arguments = {function_.add_value(function_.values[skew_.index].name, Type::scalar(element_))};
    Values all_yielded;
    for (int stage = stages.first; stage < stages.second; ++stage) {
      const Values arguments = like(state[stage]);
      std::ranges::copy(arguments, std::back_inserter(block.arguments));
      std::ranges::copy(state[stage], std::back_inserter(loop.operands));
      std::ranges::copy(state[stage] = like(arguments), std::back_inserter(loop.results));
      const Value index =
          stage == 0 ? block.arguments[0] : binary(block.ops, "arith.subi", block.arguments[0], lags_[stage]);
      const Value guard = guard_of(stage, phase, index, block.ops);
      std::vector<Op>& ops = guard == kNoValue
                                 ? block.ops
                                 : block.ops.emplace_back(make_if(guard, {}, loop_.location)).regions[0].ops;
      Values yielded = write_stage(stage, index, arguments, ops);
      if (guard != kNoValue && !yielded.empty()) {
        Op& branch = block.ops.back();
        ops.push_back(yield(yielded, loop_.location));
        branch.regions[1].ops.push_back(yield(arguments, loop_.location));
        yielded = branch.results = like(arguments);
      }
      std::ranges::copy(yielded, std::back_inserter(all_yielded));
    }
    if (!all_yielded.empty()) block.ops.push_back(yield(all_yielded, loop_.location));
    out_.push_back(std::move(loop));
  }

  Op loop_;
  const Skew& skew_;
  Stages stages_;
  int count_;
  Function& function_;
  Editor& editor_;
  const Constants& constants_;
  std::vector<Op>& out_;
  std::vector<Carried> carried_;
  Value lower_, upper_, step_;
  Element element_;
  Values lags_;  ///< For each stage, how far its index is behind.
};

/// The slots that the buffer needs. It needs one if each stage that uses it begins by filling it.
int slots_for(const Iteration::OwnBuffer& buffer, const Stages& stages, int lead) {
  std::map<int, const Iteration::OwnBuffer::Use*> firsts;
  for (const Iteration::OwnBuffer::Use& use : buffer.uses) firsts.try_emplace(stages[use.part], &use);
  if (std::all_of(std::next(firsts.begin()), firsts.end(),
                  [](const auto& first) { return first.second->overwrites; }))
    return 1;
  return (firsts.rbegin()->first - firsts.begin()->first) * lead + 1;
}

class Rewriter {
 public:
  Rewriter(Function& function, std::span<const Skew> skews)
      : function_(function), skews_(skews), editor_(function) {}

  void run() {
    rewrite(function_.body);
    walk(function_.body, [&](Op& op) {
      for (Value& operand : op.operands) operand = mapped(results_, operand);
    });
    editor_.apply();
    remove_unused_results(function_);
  }

 private:
  void rewrite(Block& block) {
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      if (op.code() == OpCode::Constant) constants_[op.results[0]] = op.immediates[0];
      for (Block& region : op.regions) rewrite(region);
      const auto skew = op.code() == OpCode::For
                            ? std::ranges::find(skews_, op.regions[0].arguments[0], &Skew::index)
                            : skews_.end();
      if (skew == skews_.end())
        ops.push_back(std::move(op));
      else
        results_.merge(Skewer(std::move(op), *skew, function_, editor_, constants_, ops).run(free_address_));
    }
    block.ops = std::move(ops);
  }

  Function& function_;
  std::span<const Skew> skews_;
  Editor editor_;
  Constants constants_;
  ValueMap results_;
  int64_t free_address_ = kFirstSlotAddress;
};

}  // namespace

Skew::Skew(const Iteration& iteration, Stages of_parts, int lead_in_trips, int spare_slots)
    : index(iteration.loop->regions[0].arguments[0]), stages(std::move(of_parts)), lead(lead_in_trips) {
  for (const Iteration::OwnBuffer& buffer : iteration.own_buffers)
    if (const int slots = slots_for(buffer, stages, lead); slots > 1)
      crossings.push_back({buffer, slots + (std::has_single_bit(buffer.pipes) ? 0 : spare_slots)});
}

void skew_loops(Function& function, std::span<const Skew> skews) {
  if (!skews.empty()) Rewriter(function, skews).run();
}

}  // namespace ptolab
