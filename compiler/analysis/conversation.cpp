#include "compiler/analysis/conversation.h"

#include "compiler/ir/across_cores.h"
#include "compiler/ir/loops.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

constexpr size_t kMostSteps = 256;
constexpr int64_t kMostCountedTrips = 1 << 20;

bool holds_fifo_ops(const Op& op) {
  return std::ranges::any_of(op.regions, [](const Block& region) { return any_op(region, uses_fifo); });
}

/// Gives two scalars the same number if they are sure to be equal on all cores of a block.
class ScalarNumbers {
 public:
  static constexpr int kUnknown = -1;

  int of(Value value, const ProgramFacts& facts) {
    const std::pair key(&facts, value);
    if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
    // A long chain of arithmetic must not exhaust the stack.
    constexpr int kDeepest = 64;
    if (depth_ == kDeepest) return kUnknown;
    ++depth_;
    const int number = compute(value, facts);
    --depth_;
    return numbers_[key] = number;
  }

  void equate(Value a, const ProgramFacts& a_facts, Value b, const ProgramFacts& b_facts) {
    numbers_[{&a_facts, a}] = numbers_[{&b_facts, b}] =
        number_of({-2, static_cast<int64_t>(formulas_.size())});
  }

 private:
  int number_of(std::vector<int64_t> formula) {
    return formulas_.try_emplace(std::move(formula), static_cast<int>(formulas_.size())).first->second;
  }

  /// Of a loop that only computes scalars, such as one that counts the trips of another.
  int of_loop_result(const Op& loop, Value result, const ProgramFacts& facts) {
    const Block& body = loop.regions[0];
    if (!only_computes_scalars(loop)) return kUnknown;
    std::vector<int64_t> formula{static_cast<int64_t>(OpCode::For)};
    const auto add = [&](std::span<const Value> values) {
      return std::ranges::all_of(
          values, [&](Value value) { return formula.emplace_back(of(value, facts)) != kUnknown; });
    };
    if (!add(loop.operands)) return kUnknown;
    for (const Value argument : body.arguments) {
      formula.push_back(kUnknown);
      numbers_[{&facts, argument}] = number_of(formula);
    }
    if (!add(body.ops.back().operands)) return kUnknown;
    formula.push_back(std::ranges::find(loop.results, result) - loop.results.begin());
    return number_of(std::move(formula));
  }

  int compute(Value value, const ProgramFacts& facts) {
    const Function& function = facts.program.function;
    const std::vector<Value>& arguments = function.body.arguments;
    const auto argument = static_cast<size_t>(std::ranges::find(arguments, value) - arguments.begin());
    if (argument < facts.program.parameters.size())
      return launch_parameter(function.values[value].name, function.type_of(value)) ==
                     LaunchParameter::SubblockIndex
                 ? kUnknown
                 : number_of({-1, facts.program.parameters[argument]});
    const auto found = facts.definitions.find(value);
    if (found == facts.definitions.end()) return kUnknown;
    const Op& op = *found->second;
    if (op.code() == OpCode::For) return of_loop_result(op, value, facts);
    if (op.code() > OpCode::BlockCount && op.code() != OpCode::AddPointer && !facts.loads_constant(op))
      return kUnknown;
    std::vector<int64_t> formula{static_cast<int64_t>(op.code()),
                                 static_cast<int64_t>(function.type_of(value).element), op.immediates[0]};
    for (const Value operand : op.operands)
      if (formula.emplace_back(of(operand, facts)) == kUnknown) return kUnknown;
    return number_of(std::move(formula));
  }

  std::map<std::vector<int64_t>, int> formulas_;
  std::map<std::pair<const ProgramFacts*, Value>, int> numbers_;
  int depth_ = 0;
};

/// By channel, the tiles pushed less those popped.
using Balance = std::map<int, int64_t>;

bool is_settled(const Balance& balance) {
  return std::ranges::all_of(balance, [](const auto& entry) { return entry.second == 0; });
}

/// Adds what the op pushes and pops, `times` over. Returns whether that is fixed.
bool count_traffic(const Op& op, const ProgramFacts& facts, int64_t times, Balance& balance) {
  spend_work();
  if (op.code() == OpCode::Push || op.code() == OpCode::Pop)
    balance[facts.fifos.of(op).channel()] += op.code() == OpCode::Push ? times : -times;
  if (!holds_fifo_ops(op)) return true;
  const auto count_block = [&](const Block& block, int64_t runs, Balance& into) {
    return std::ranges::all_of(block.ops,
                               [&](const Op& each) { return count_traffic(each, facts, runs, into); });
  };
  if (op.code() == OpCode::If) {
    Balance other = balance;
    return count_block(op.regions[0], times, balance) && count_block(op.regions[1], times, other) &&
           balance == other;
  }
  const Range trips = facts.scope_of(op).trips;
  return trips.low == trips.high && trips.low <= kMostCountedTrips && times <= kMostCountedTrips &&
         count_block(op.regions[0], times * trips.low, balance);
}

class Matcher {
 public:
  Matcher(const ProgramFacts& cube, const ProgramFacts& vector) : facts_{&cube, &vector} {}

  /// Returns whether the two blocks are sure to pop all that they push. If not, the pairs that it has added
  /// hold only if the blocks run once.
  bool match(const Block& cube, const Block& vector, std::vector<LoopPair>& pairs) {
    std::array<std::span<const Op>, 2> rest{cube.ops, vector.ops};
    Balance balance;
    while (true) {
      for (const int side : {0, 1})
        for (; !rest[side].empty() && !holds_fifo_ops(rest[side][0]); rest[side] = rest[side].subspan(1))
          count_traffic(rest[side][0], *facts_[side], 1, balance);
      if (rest[0].empty() && rest[1].empty()) return is_settled(balance);
      if (std::vector<LoopPair> inner;
          !rest[0].empty() && !rest[1].empty() && match_regions(rest[0][0], rest[1][0], inner)) {
        if (is_settled(balance)) pairs.insert(pairs.end(), inner.begin(), inner.end());
        rest = {rest[0].subspan(1), rest[1].subspan(1)};
        continue;
      }
      const auto counts_first = [&](int side) {
        Balance counted = balance;
        if (rest[side].empty() || !count_traffic(rest[side][0], *facts_[side], 1, counted)) return false;
        balance = std::move(counted);
        rest[side] = rest[side].subspan(1);
        return true;
      };
      if (!counts_first(0) && !counts_first(1)) return false;
    }
  }

 private:
  bool have_equal_operands(const Op& cube, const Op& vector, size_t count) {
    for (size_t i = 0; i < count; ++i)
      if (const int number = numbers_.of(cube.operands[i], *facts_[0]);
          number == ScalarNumbers::kUnknown || number != numbers_.of(vector.operands[i], *facts_[1]))
        return false;
    return true;
  }

  bool match_regions(const Op& cube, const Op& vector, std::vector<LoopPair>& pairs) {
    if (cube.code() != vector.code() || cube.code() == OpCode::While) return false;
    if (cube.code() == OpCode::If)
      return have_equal_operands(cube, vector, 1) && match(cube.regions[0], vector.regions[0], pairs) &&
             match(cube.regions[1], vector.regions[1], pairs);
    const Range x = facts_[0]->scope_of(cube).trips, y = facts_[1]->scope_of(vector).trips;
    if (have_equal_operands(cube, vector, 3))
      numbers_.equate(cube.regions[0].arguments[0], *facts_[0], vector.regions[0].arguments[0], *facts_[1]);
    else if (x.low != x.high || y.low != y.high || x.low != y.low)
      return false;
    if (!match(cube.regions[0], vector.regions[0], pairs)) return false;
    pairs.push_back({&cube, &vector});
    return true;
  }

  std::array<const ProgramFacts*, 2> facts_;
  ScalarNumbers numbers_;
};

bool same_steps(std::span<const FifoStep> a, std::span<const FifoStep> b) {
  const auto key = [](const FifoStep& step) { return std::pair(step.op->code(), step.channel); };
  return std::ranges::equal(a, b, {}, key, key);
}

bool add_steps(const Op& op, int part, const ProgramFacts& facts, Arch arch, std::vector<FifoStep>& steps) {
  if (uses_fifo(op)) {
    const Fifo fifo = facts.fifos.of(op);
    const bool pop_frees = arch == Arch::A2A3 && !fifo.carries_views();
    steps.push_back({part, &op, fifo.channel(), fifo.slots,
                     op.code() == (fifo.carries_views() ? OpCode::Claim : OpCode::Push),
                     op.code() == (pop_frees ? OpCode::Pop : OpCode::Free)});
  }
  if (!holds_fifo_ops(op)) return steps.size() <= kMostSteps;
  std::array<std::vector<FifoStep>, 2> sides;
  for (size_t side = 0; side < op.regions.size(); ++side)
    for (const Op& each : op.regions[side].ops)
      if (!add_steps(each, part, facts, arch, sides.at(side))) return false;
  const Range runs = op.code() == OpCode::If ? Range{1, 1} : facts.scope_of(op).trips;
  if (runs.low != runs.high || (op.code() == OpCode::If && !same_steps(sides[0], sides[1]))) return false;
  for (int64_t run = 0; run < runs.low && !sides[0].empty() && steps.size() <= kMostSteps; ++run)
    steps.insert(steps.end(), sides[0].begin(), sides[0].end());
  return steps.size() <= kMostSteps;
}

bool gives_up_slots_in(const Block& block, const ProgramFacts& facts, Arch arch, std::set<int> held) {
  const std::set<int> held_outside = held;
  for (const Op& op : block.ops) {
    for (const Block& region : op.regions)
      if (!gives_up_slots_in(region, facts, arch, held)) return false;
    if (!uses_fifo(op)) continue;
    const Fifo fifo = facts.fifos.of(op);
    if (!fifo.carries_views() && (arch == Arch::A2A3 || op.code() == OpCode::Push)) continue;
    const bool takes = op.code() == OpCode::Claim || op.code() == OpCode::Pop;
    if (held_outside.contains(fifo.channel()) || held.contains(fifo.channel()) == takes) return false;
    if (held.erase(fifo.channel()) == 0) held.insert(fifo.channel());
  }
  return held == held_outside;
}

}  // namespace

std::vector<LoopPair> find_loop_pairs(const ProgramFacts& cube, const ProgramFacts& vector) {
  std::vector<LoopPair> pairs;
  Matcher(cube, vector).match(cube.program.function.body, vector.program.function.body, pairs);
  return pairs;
}

bool gives_up_slots_at_once(const ProgramFacts& facts, Arch arch) {
  return gives_up_slots_in(facts.program.function.body, facts, arch, {});
}

std::optional<std::vector<FifoStep>> fifo_steps_of(const Op& loop, const ProgramFacts& facts, Arch arch) {
  if (!gives_up_slots_at_once(facts, arch)) return {};
  std::vector<FifoStep> steps;
  for (int part = 0; const Op& op : loop.regions[0].ops)
    if (!add_steps(op, part++, facts, arch, steps)) return {};
  return steps;
}

}  // namespace ptolab
