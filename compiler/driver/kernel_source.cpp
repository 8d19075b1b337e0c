#include "compiler/driver/kernel_source.h"

#include <boost/algorithm/string/predicate.hpp>
#include <functional>

#include "compiler/cpp/cpp_files.h"
#include "compiler/emit/pto.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/ir/strings.h"
#include "compiler/text/parser.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_text.h"
#include "support/hash.h"

namespace ptolab {
namespace {

template <class Action>
auto blaming_file(const ModuleSource& source, Action&& action) {
  try {
    return action();
  } catch (InputError& error) {
    error.attach(source.path, source.text);
    respell(error);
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

/// A C++ file does not state its architecture.
Chip chip_for_cpp(const SourceOptions& options) {
  return load_chip(options.chip.empty() ? default_chip_name(Arch::A2A3) : options.chip,
                   options.chip_overrides);
}

std::vector<CppKernel> lift_for(const Chip& chip, const Input& file, const SourceOptions& options,
                                bool every_kernel) {
  std::vector<CppKernel> kernels;
  for (CppSource& lifted : read_cpp(
           file,
           {.arch = chip.arch, .settings = options.cpp, .entry = options.entry, .every_kernel = every_kernel},
           options.limits)) {
    const auto cpp = std::make_shared<const CppSource>(std::move(lifted));
    CppKernel& kernel = kernels.emplace_back(CppKernel{
        cpp->kernel.entry.name, cpp->kernel.refusal, {file.path, cpp->files[0].text, chip, {}, cpp}});
    try {
      if (!kernel.refusal) kernel.source.module = cpp->module(options.limits);
    } catch (const InputError& error) {
      kernel.refusal = error;
    }
    if (!kernel.refusal) continue;
    respell(*kernel.refusal);
    kernel.refusal->attach(file.path, kernel.source.text);
  }
  return kernels;
}

ModuleSource lift_one_for(const Chip& chip, const Input& file, const SourceOptions& options) {
  CppKernel kernel = std::move(lift_for(chip, file, options, false).at(0));
  if (kernel.refusal) throw InputError(*kernel.refusal);
  return std::move(kernel.source);
}

}  // namespace

Module KernelSource::module(const Limits& limits) const {
  return cpp ? cpp->module(limits) : parse_module(text, limits);
}

std::string KernelSource::fingerprint() const {
  return cpp ? cpp->fingerprint() : hash_of(text) + kernel.name;
}

bool is_graph_file(const std::string& path) {
  return boost::iends_with(path, ".onnx") || is_graph_text(path);
}
bool is_graph_text(const std::string& path) { return boost::iends_with(path, ".onnxtxt"); }

ModuleSource load_module(const Input& file, const SourceOptions& options) {
  const std::string& path = file.path;
  if (is_graph_file(path)) fail("{} is an ONNX graph, but a .pto kernel is needed here", path);
  if (is_cpp_file(path)) return lift_one_for(chip_for_cpp(options), file, options);
  return parse_source(path, file.text(options.limits.text_bytes, "--max-text-bytes"), options);
}

std::vector<CppKernel> load_cpp_kernels(const Input& file, const SourceOptions& options) {
  return lift_for(chip_for_cpp(options), file, options, options.entry.empty());
}

std::vector<std::string> kernel_names(const ModuleSource& source) {
  if (source.cpp || source.carries_graph()) return {""};
  return blaming_file(source, [&] { return kernel_names(source.module); });
}

KernelSource kernel_of(ModuleSource source, const SourceOptions& options) {
  for (const std::string_view name : {kGraphAttribute, kConstantsAttribute})
    source.module.attributes.erase(name);
  // The lifter has chosen already.
  const std::string entry = source.cpp ? "" : options.entry;
  Kernel kernel = blaming_file(
      source, [&] { return extract_kernel(source.module, source.chip.arch, entry, options.limits); });
  const std::optional<int> blocks = blaming_file(source, [&] { return take_blocks(kernel); });
  return {std::move(source.path), std::move(source.text), std::move(source.chip), std::move(kernel), blocks,
          std::move(source.cpp)};
}

KernelSource parse_kernel(std::string path, std::string text, const SourceOptions& options) {
  return kernel_of(parse_source(std::move(path), std::move(text), options), options);
}

KernelSource load_kernel_for(const Chip& chip, const Input& file, const SourceOptions& options) {
  if (is_cpp_file(file.path)) return kernel_of(lift_one_for(chip, file, options), options);
  return parse_kernel_for(chip, file.path, file.text(options.limits.text_bytes, "--max-text-bytes"), options);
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
