#include "compiler/driver/kernel_source.h"

#include <strings.h>

#include <functional>

#include "compiler/emit/pto.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/ir/strings.h"
#include "compiler/text/parser.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_text.h"

namespace ptolab {
namespace {

bool has_ending(const std::string& path, std::string_view ending) {
  return path.size() >= ending.size() &&
         strcasecmp(path.c_str() + path.size() - ending.size(), std::string(ending).c_str()) == 0;
}

template <class Action>
auto blaming_file(const ModuleSource& source, Action&& action) {
  try {
    return action();
  } catch (InputError& error) {
    error.attach(source.path, source.text);
    throw;
  }
}

/// `choose_chip` is told whether the text needs A5.
ModuleSource parse_with(std::string path, std::string text, const Limits& limits,
                        const std::function<Chip(const ModuleSource&, bool)>& choose_chip) {
  ModuleSource source{std::move(path), std::move(text)};
  const Module& module = source.module =
      blaming_file(source, [&] { return parse_module(source.text, limits); });
  const bool needs_a5 = blaming_file(source, [&] { return architecture_of(module); }) == Arch::A5;
  source.chip = choose_chip(source, needs_a5);
  source.module.attributes.erase(kChipAttribute);
  blaming_file(source, [&] {
    if (needs_a5 && source.chip.arch != Arch::A5)
      fail_at(module.functions.empty() ? Location{} : module.functions[0].location,
              "this is an A5 kernel, but {} is an A2/A3 chip; use --chip 950pr", source.chip.name);
  });
  return source;
}

ModuleSource parse_source(std::string path, std::string text, const SourceOptions& options) {
  const auto choose_chip = [&](const ModuleSource& source, bool needs_a5) {
    if (!options.chip.empty()) return load_chip(options.chip, options.chip_overrides);
    const std::string* carried = source.module.attributes.find(kChipAttribute);
    if (carried == nullptr)
      return load_chip(default_chip_name(needs_a5 ? Arch::A5 : Arch::A2A3), options.chip_overrides);
    return blaming_file(source,
                        [&] { return chip_from_text(bytes_of_literal(*carried), options.chip_overrides); });
  };
  return parse_with(std::move(path), std::move(text), options.limits, choose_chip);
}

}  // namespace

bool is_graph_file(const std::string& path) { return has_ending(path, ".onnx") || is_graph_text(path); }
bool is_graph_text(const std::string& path) { return has_ending(path, ".onnxtxt"); }

ModuleSource load_module(const Input& file, const SourceOptions& options) {
  const std::string& path = file.path;
  if (is_graph_file(path)) fail("{} is an ONNX graph, but a .pto kernel is needed here", path);
  return parse_source(path, file.text(options.limits.text_bytes, "--max-text-bytes"), options);
}

std::vector<std::string> kernel_names(const ModuleSource& source) {
  if (source.carries_graph()) return {""};
  return blaming_file(source, [&] { return kernel_names(source.module); });
}

KernelSource kernel_of(ModuleSource source, const SourceOptions& options) {
  for (const std::string_view name : {kGraphAttribute, kConstantsAttribute})
    source.module.attributes.erase(name);
  Kernel kernel = blaming_file(
      source, [&] { return extract_kernel(source.module, source.chip.arch, options.entry, options.limits); });
  const std::optional<int> blocks = blaming_file(source, [&] { return take_blocks(kernel); });
  return {std::move(source.path), std::move(source.text), std::move(source.chip), std::move(kernel), blocks};
}

KernelSource parse_kernel(std::string path, std::string text, const SourceOptions& options) {
  return kernel_of(parse_source(std::move(path), std::move(text), options), options);
}

KernelSource parse_kernel_for(const Chip& chip, std::string path, std::string text,
                              const SourceOptions& options) {
  return kernel_of(parse_with(std::move(path), std::move(text), options.limits,
                              [&](const ModuleSource&, bool) { return chip; }),
                   options);
}

KernelSource load_kernel(const std::string& path, const SourceOptions& options) {
  return kernel_of(load_module(path, options), options);
}

}  // namespace ptolab
