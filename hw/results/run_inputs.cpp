#include "hw/results/run_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "hw/results/launch_facts.h"
#include "models/hardware.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

using Lengths = std::vector<int64_t>;

std::vector<std::string> pieces_of(const std::string& list, char mark) {
  std::vector<std::string> pieces;
  for (size_t at = 0, end = 0; at < list.size(); at = end + 1) {
    end = std::min(list.find(mark, at), list.size());
    pieces.push_back(list.substr(at, end - at));
  }
  return pieces;
}

double count_of(const Lengths& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

/// Empty unless each is a list of lengths, in a format that pads nothing.
std::vector<Lengths> listed_shapes(LaunchFacts& facts) {
  constexpr std::array kDenseFormats{"", "nd", "ncl", "nchw", "nhwc", "ncdhw", "ndhwc"};
  for (const std::string& format : pieces_of(facts["formats"], ';'))
    if (std::ranges::count(kDenseFormats, format) == 0) return {};
  std::vector<Lengths> shapes;
  for (const std::string& operand : pieces_of(facts["shapes"], ';')) {
    Lengths& shape = shapes.emplace_back();
    for (const std::string& text : pieces_of(operand, ',')) {
      shape.push_back(number_in<int64_t>(text).value_or(0));
      if (shape.back() <= 0) return {};
    }
  }
  return shapes;
}

/// One may be the other transposed, or with axes joined.
bool may_be_one(Lengths a, Lengths b) {
  if (count_of(a) != count_of(b)) return false;
  for (Lengths* shape : {&a, &b}) {
    std::erase(*shape, 1);
    std::ranges::sort(*shape);
  }
  return a.size() != b.size() || a == b;
}

bool has_other_shapes(const std::vector<RunInput>& inputs, const std::vector<Lengths>& listed) {
  std::vector<Lengths> ours;
  for (const RunInput& input : inputs)
    if (input.shape && count_of(*input.shape) > 1) ours.push_back(*input.shape);
  if (ours.empty() || listed.empty()) return false;
  // A kernel may use less of a file than there is, but not more.
  if (inputs[0].is_pointer)
    return ours.size() >= listed.size() &&
           count_of(std::ranges::max(ours, {}, count_of)) < count_of(std::ranges::min(listed, {}, count_of));
  return ours.size() <= listed.size() && std::ranges::any_of(ours, [&](const Lengths& shape) {
           return std::ranges::none_of(listed,
                                       [&](const Lengths& other) { return may_be_one(shape, other); });
         });
}

/// Kernels hold a bool as a byte, and often disregard an integer's sign. Empty if a type is not known.
std::set<std::string> kinds_of(const std::vector<std::string>& types, bool only_floats) {
  std::set<std::string> kinds;
  for (const std::string& type : types) {
    if (type.empty() || type == "undefined") continue;
    const std::optional<Element> element = type == "bool" ? Element::U8 : kElementNames.find(type);
    if (!element) return {};
    if (is_float(*element))
      kinds.insert(type);
    else if (!only_floats)
      kinds.insert(std::to_string(size_of(*element)));
  }
  return kinds;
}

bool has_other_types(const std::vector<RunInput>& inputs, const std::vector<std::string>& listed) {
  std::vector<std::string> types;
  for (const RunInput& input : inputs) {
    // A pointer to bytes may point to anything.
    if (input.is_pointer && (input.dtype == "i8" || input.dtype == "ui8")) return false;
    types.push_back(input.dtype);
  }
  return std::ranges::any_of(std::array{false, true}, [&](bool only_floats) {
    const std::set<std::string> ours = kinds_of(types, only_floats), theirs = kinds_of(listed, only_floats);
    return !ours.empty() && !theirs.empty() && std::ranges::find_first_of(ours, theirs) == ours.end();
  });
}

}  // namespace

bool has_other_inputs(const ResultRecord& run, const ResultRecord& other) {
  if (!other.inputs.empty())
    return !std::ranges::equal(run.inputs, other.inputs, [](const RunInput& a, const RunInput& b) {
      return a.dtype == b.dtype && (a.is_pointer || b.is_pointer || a.shape == b.shape);
    });
  LaunchFacts facts = launch_facts(other);
  return has_other_types(run.inputs, pieces_of(facts["dtypes"], ';')) ||
         has_other_shapes(run.inputs, listed_shapes(facts));
}

std::string describe_inputs(const ResultRecord& record) {
  std::vector<std::string> operands;
  for (const RunInput& input : record.inputs)
    operands.push_back(input.dtype + (input.shape ? fmt::format("[{}]", fmt::join(*input.shape, ",")) : ""));
  if (!operands.empty()) return fmt::to_string(fmt::join(operands, ";"));
  LaunchFacts facts = launch_facts(record);
  return facts["dtypes"] + (facts.contains("shapes") ? fmt::format("[{}]", facts["shapes"]) : "");
}

}  // namespace ptolab
