#include "sim/explore/trials.h"

#include <map>
#include <set>

#include "compiler/ir/scalar_op.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

constexpr size_t kMostValues = 160;
constexpr size_t kMostLearntValues = 96;
constexpr int64_t kLargestConstant = 1 << 20;
constexpr int64_t kLargestBound = 1 << 28;
/// No single trial may spend more of the budget than this.
constexpr int64_t kStepsPerTrial = 2'000'000;

std::vector<int64_t> values_to_try(const Kernel& kernel) {
  std::set<int64_t> constants;
  for (const Program& program : kernel.programs) {
    std::map<Value, int64_t> defined;
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::Constant && program.function.type_of(op.results[0]).is_integer())
        defined[op.results[0]] = op.immediates[0];
      // A tile's address says nothing about arguments.
      for (size_t i = op.allocates() ? 1 : 0; i < op.operands.size(); ++i)
        if (const auto found = defined.find(op.operands[i]);
            found != defined.end() && found->second > -kLargestConstant && found->second <= kLargestConstant)
          constants.insert(found->second);
    });
  }
  std::vector<int64_t> values{0, 1, 2, 3, 4, -1};
  for (const auto& [factor, offset] : {std::pair(1, 0), {1, 1}, {2, 0}, {3, 0}, {4, 0}, {1, -1}})
    for (const int64_t constant : constants)
      if (const int64_t value = constant * factor + offset;
          values.size() < kMostValues && std::count(values.begin(), values.end(), value) == 0)
        values.push_back(value);
  return values;
}

constexpr std::array kFieldBytes{4, 8};

/// Whether these may be the bytes of a struct, such as a kernel's tiling data.
bool holds_fields(const Executable& executable, size_t parameter) {
  const Type& type = executable.kernel.parameters[parameter].type;
  return type.kind == TypeKind::Pointer && (type.element == Element::U8 || type.element == Element::I8) &&
         std::ranges::any_of(executable.ops,
                             [](const DecodedOp& each) { return each.op().code() == OpCode::CastPointer; });
}

}  // namespace

Trials::Trials(const Executable& executable, ExecuteOptions options, TrialOptions how)
    : executable_(executable),
      options_(std::move(options)),
      values_(values_to_try(executable.kernel)),
      budget_divisor_(how.budget_divisor) {
  if (how.starts_large) values_.insert(values_.begin(), {int64_t{1} << 12, int64_t{1} << 24});
  options_.check = how.looks_for_races;
  options_.outputs.clear();
  options_.limits.steps = std::min(options_.limits.steps, kStepsPerTrial);
}

void Trials::add_value(int64_t value) {
  if (values_.size() < kMostValues + kMostLearntValues && std::ranges::count(values_, value) == 0)
    values_.push_back(value);
}

void Trials::try_only_large_values() {
  constexpr int64_t kLargestValue = int64_t{1} << 40;
  values_.clear();
  for (int64_t value = 64; value <= kLargestValue; value *= 4) values_.push_back(value);
}

std::optional<RunRecord> Trials::run(const Arguments& arguments) {
  if (exhausted()) return std::nullopt;
  ++runs_;
  try {
    RunRecord record = execute(executable_, arguments, options_).record;
    steps_ += record.steps + record.value_steps;
    // If an argument is a loop's bound, these give it 1 to 4 trips.
    for (const auto& [lower, step] : record.open_loops) {
      if (std::max(lower, step) > kLargestBound || lower < 0 || step < 1) continue;
      for (int64_t value = lower + step; value <= lower + kManyTrips * step; value += step) add_value(value);
    }
    for (const int64_t number : record.compared)
      for (const int64_t offset : {0, 1, -1}) add_value(multiply_add(offset, 1, number));
    return record;
  } catch (const StepLimitError& error) {
    steps_ += error.steps_taken;
    return std::nullopt;
  }
}

std::vector<Arguments> Trials::starting_points(const Arguments& arguments) const {
  std::vector<Arguments> points{arguments};
  for (const int64_t value : {1, 64}) {
    Arguments point = arguments;
    bool changed = false;
    for (size_t i = 0; i < point.size(); ++i) {
      const KernelParameter& parameter = executable_.kernel.parameters[i];
      if (point[i].given || !parameter.type.is_integer() || launch_value(parameter.name, {}, 1)) continue;
      point[i].scalar = parameter.type.element == Element::I1 ? 1 : value;
      changed = true;
    }
    if (changed) points.push_back(std::move(point));
  }
  for (const int bytes : kFieldBytes) {
    Arguments point = points.back();
    bool changed = false;
    for (size_t i = 0; i < point.size(); ++i) {
      if (point[i].given || !holds_fields(executable_, i)) continue;
      point[i].fill = {.low = 64, .high = 64, .spacing = bytes};
      changed = true;
    }
    if (changed) points.push_back(std::move(point));
  }
  return points;
}

std::vector<Argument> Trials::variants(size_t parameter, Argument argument, int64_t value) const {
  const Type& type = executable_.kernel.parameters[parameter].type;
  if (!is_float(type.element) && wrap_to(type.element, value) != value) return {};
  if (type.kind == TypeKind::Scalar) {
    argument.scalar = evaluate_cast(OpCode::Cast, Element::I64, type.element, value);
    return {argument};
  }
  // A mixture lets a branch on the tensor's contents go differently from one iteration to the next.
  Argument mixture = argument;
  mixture.fill = {std::min<int64_t>(value, 0), std::max<int64_t>(value, 0), argument.fill.seed};
  argument.fill = {value, value, argument.fill.seed};
  if (value == 0) return {argument};
  if (holds_fields(executable_, parameter)) {
    std::vector variants{mixture, argument};
    for (const int bytes : kFieldBytes) variants.emplace_back(argument).fill.spacing = bytes;
    return variants;
  }
  if (!options_.check || is_float(type.element)) return {mixture, argument};
  // Indices that do not repeat, as a scatter needs.
  Argument counting = mixture;
  counting.fill.counts = true;
  return {mixture, argument, counting};
}

}  // namespace ptolab
