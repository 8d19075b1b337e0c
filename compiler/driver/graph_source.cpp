#include "compiler/driver/graph_source.h"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "compiler/driver/record_files.h"
#include "compiler/graph/in_place.h"
#include "compiler/graph/narrow_floats.h"
#include "models/chip/chip_file.h"
#include "support/printable.h"

namespace ptolab {
namespace {

graphs::OnnxFile read_onnx_file(const Input& file, const Limits& limits) {
  const bool is_text = is_graph_text(file.path);
  std::error_code error;
  const uintmax_t size = is_text || file.contents ? 0 : std::filesystem::file_size(file.path, error);
  if (!error && size > 0 && std::cmp_less_equal(size, limits.tensor_bytes))
    return {.path = file.path, .unread_bytes = static_cast<int64_t>(size)};
  return {is_text ? file.text(limits.text_bytes, "--max-text-bytes")
                  : file.bytes(limits.tensor_bytes, "--max-tensor-bytes"),
          is_text, file.path, file.contents.has_value()};
}

void add_as_output(const std::string& name, graphs::OnnxModel& model) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> names;
  for (const graphs::OnnxNode& node : model.nodes)
    std::ranges::copy_if(node.outputs, std::back_inserter(names),
                         [](const auto& each) { return !each.empty(); });
  if (std::ranges::count(names, name) == 0)
    fail("the graph has no value '{}'; its nodes give: {}{}", name,
         printable(
             fmt::format("{}", fmt::join(std::span(names).first(std::min(names.size(), kMostNamed)), ", "))),
         names.size() > kMostNamed ? ", and more" : "");
  model.outputs.push_back({name});
  model.shows_inner_values = true;
}

}  // namespace

std::optional<DimensionValues> LoweredGraph::values_for(const DimensionValues& sizes) const {
  DimensionValues values;
  for (const auto& [symbol, size] : sizes) {
    const Extent& length = lengths.at(symbol);
    if (const std::optional<std::string> kept = length.as_symbol()) values.emplace(*kept, size);
    if (length.evaluate(values) != size) return std::nullopt;
  }
  return values;
}

GraphSource::GraphSource(const Input& input, const WorkloadOptions& options)
    : path_(input.path),
      options_(options),
      chip_(load_chip(options.source.chip.empty() ? default_chip_name(Arch::A2A3) : options.source.chip,
                      options.source.chip_overrides)),
      cache_(chip_, chip_options(chip_).at(kChipProfile), options.cache_folder, options.work_factor,
             options.warn) {
  const graphs::OnnxFile file = read_onnx_file(input, options.source.limits);
  if (file.is_text) text_ = file.bytes;
  try {
    semantic_ = graphs::run_semantic_stage(file, options.source.limits, options.work_factor);
    for (const std::string& name : options.inner_values) add_as_output(name, semantic_.contract.model);
    if (options.dtype) graphs::narrow_signature(semantic_.contract.model, *options.dtype);
    graphs::pair_in_place(semantic_.contract.model, options.in_place);
    declared_ = graphs::declared_parameters(semantic_.contract.model, options.dimensions);
  } catch (InputError& error) {
    error.attach(path_, text_);
    throw;
  }
  open_ = lower_open({});
}

std::shared_ptr<const LoweredGraph> GraphSource::lowered(const DimensionValues& sizes,
                                                         const graphs::Replacements& tensors) const {
  const std::shared_ptr<const LoweredGraph> open = tensors.empty() ? open_ : lower_open(tensors);
  return open && open->values_for(sizes) ? open : lower(sizes, tensors);
}

std::shared_ptr<const LoweredGraph> GraphSource::lower_open(const graphs::Replacements& tensors) const try {
  return lower({}, tensors);
} catch (const InputError&) {
  // Whatever the cause is, sizes may yet lift it.
  return nullptr;
}

std::shared_ptr<const LoweredGraph> GraphSource::lower(const DimensionValues& sizes,
                                                       const graphs::Replacements& tensors) const try {
  DimensionValues fixed = sizes;
  fixed.insert(options_.dimensions.begin(), options_.dimensions.end());
  LoweredGraph graph{graphs::run_front_stages(semantic_, fixed, tensors, options_.work_factor), declared_};
  for (size_t i = 0; i < declared_.size(); ++i) {
    const std::string& name = declared_[i].name;
    const ParameterRole role = declared_[i].role;
    if (role == ParameterRole::Output) graph.parameters[i] = graph.contract.signature[i];
    if (role == ParameterRole::Constant && tensors.contains(name))
      graph.parameters[i] = graphs::constant_parameter(name, tensors.at(name));
    if (role == ParameterRole::Dimension)
      graph.lengths[name] =
          sizes.contains(name) ? sizes.at(name) : graph.contract.tied.resolved(Extent::symbol(name));
  }
  return std::make_shared<LoweredGraph>(std::move(graph));
} catch (InputError& error) {
  error.attach(path_, text_);
  throw;
}

}  // namespace ptolab
