#include "experiments/tuning/effects.h"

#include <algorithm>

#include "hw/ascend/output_check.h"
#include "hw/simulated/stale_outputs.h"
#include "support/hash.h"

namespace ptolab {
namespace {

using Output = Effects::Output;

/// `written` is null if all of the tensor is.
Output output_of(std::string name, Tensor tensor, const ByteSet* written, std::string_view stale) {
  const size_t size = size_of(tensor.element), count = tensor.bytes.size() / size;
  std::string states =
      written != nullptr ? written->elements(tensor.element, count) : std::string(count, Effects::kWritten);
  states.resize(states.find_last_not_of(Effects::kUnwritten) + 1);
  tensor.bytes.resize(states.size() * size);
  for (size_t i = 0; i < states.size(); ++i) {
    if (i < stale.size() && stale[i] != 0) states[i] = Effects::kStale;
    if (states[i] != Effects::kWritten) std::fill_n(&tensor.bytes[i * size], size, 0);
  }
  return {std::move(name), tensor.element, std::move(states), std::move(tensor.bytes)};
}

char state_at(const Output& output, size_t i) {
  return i < output.states.size() ? output.states[i] : char{Effects::kUnwritten};
}

/// The elements that `fuller` computes and `other` does not, and the first of them. Padding may be cleared by
/// one and left stale by the other.
std::pair<size_t, size_t> lacking(const Output& other, const Output& fuller) {
  const size_t size = size_of(fuller.element);
  size_t count = 0, first = 0;
  for (size_t i = 0; i < fuller.states.size(); ++i) {
    if (fuller.states[i] != Effects::kWritten || state_at(other, i) == Effects::kWritten) continue;
    const bool is_padding = state_at(other, i) == Effects::kStale &&
                            std::string_view(fuller.bytes).substr(i * size, size).find_first_not_of('\0') ==
                                std::string_view::npos;
    if (!is_padding && count++ == 0) first = i;
  }
  return {count, first};
}

std::optional<std::string> conflict(const Output& own, const Output& reference, std::string_view owner,
                                    std::optional<double> tolerance) {
  std::string ignored(std::min(own.states.size(), reference.states.size()), 0);
  for (size_t i = 0; i < ignored.size(); ++i)
    ignored[i] =
        static_cast<char>(own.states[i] != Effects::kWritten || reference.states[i] != Effects::kWritten);
  const size_t bytes = ignored.size() * size_of(own.element);
  return describe_mismatch(own.element, std::string_view(own.bytes).substr(0, bytes),
                           std::string_view(reference.bytes).substr(0, bytes), tolerance, ignored, owner);
}

}  // namespace

std::string Effects::hash() const {
  std::string text;
  for (const auto& [parameter, output] : outputs)
    text += fmt::format("{} {} {}\n", parameter, hash_of(output.states), hash_of(output.bytes));
  for (const ByteSet& read : footprint.read) text += read.hash();
  return hash_of(text);
}

int64_t Effects::bytes() const {
  int64_t total = 0;
  for (const auto& [parameter, output] : outputs)
    total += std::ssize(output.states) + std::ssize(output.bytes);
  return total;
}

Effects effects_of(const Runnable& runnable, const std::set<int>& scratch) {
  const TaskGraph& graph = runnable.build.graph;
  const bool is_kernel = is_bare_kernel(graph);
  Effects effects;
  if (is_kernel) effects.footprint = footprint_of(graph.tasks[0], runnable.chip, runnable.request);
  RunRequest request = runnable.request;
  for (int i = 0; i < std::ssize(graph.parameters); ++i)
    if (!scratch.contains(i) && (is_kernel ? !effects.footprint.written[i].empty()
                                           : graph.parameters[i].role == ParameterRole::Output))
      request.outputs.push_back(i);
  if (request.outputs.empty()) return effects;

  auto [result, stale] = evaluate_with_stale_bytes(graph, runnable.chip, request);
  if (!result.findings.empty())
    fail("{}: {}", kFaultKindNames[result.findings[0].kind], result.findings[0].message);
  for (size_t k = 0; k < request.outputs.size(); ++k) {
    const int i = request.outputs[k];
    result.outputs[k].element = graph.parameters[i].type.element;
    effects.outputs[i] = output_of(graph.parameters[i].name, std::move(result.outputs[k]),
                                   is_kernel ? &effects.footprint.written[i] : nullptr, stale[k]);
  }
  return effects;
}

Difference difference_of(const Effects& effects, const Effects& reference, std::string_view owner,
                         std::optional<double> tolerance) {
  static const Output kNothing;
  const auto output_in = [](const Effects& side, int parameter) -> const Output& {
    return side.outputs.contains(parameter) ? side.outputs.at(parameter) : kNothing;
  };
  std::string omission, wrong, excess;
  for (const auto& [parameter, theirs] : reference.outputs) {
    const Output& own = output_in(effects, parameter);
    if (const auto [count, first] = lacking(own, theirs); count > 0)
      omission =
          fmt::format("it {} {} elements of {} that {} computes, first element {}",
                      state_at(own, first) == Effects::kStale ? "takes from stale memory" : "does not write",
                      count, theirs.name, owner, first);
  }
  for (const auto& [parameter, own] : effects.outputs) {
    const Output& theirs = output_in(reference, parameter);
    if (const std::optional<std::string> mismatch = conflict(own, theirs, owner, tolerance))
      wrong = fmt::format("in {}, {}", own.name, *mismatch);
    if (const auto [count, first] = lacking(theirs, own); count > 0)
      excess = fmt::format("it writes {} elements of {} that {} does not compute, first element {}", count,
                           own.name, owner, first);
  }
  const bool reads_more =
      !std::ranges::equal(reference.footprint.read, effects.footprint.read, &ByteSet::includes);
  return {.text = !excess.empty()  ? excess
                  : !wrong.empty() ? wrong
                                   : omission,
          .only_omits = excess.empty() && wrong.empty(),
          .writes_more = !excess.empty(),
          .does_more = !excess.empty() || reads_more};
}

}  // namespace ptolab
