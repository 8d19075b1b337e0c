#include "hw/kernel_source.h"

#include <functional>

#include "compiler/text/parser.h"
#include "support/files.h"

namespace ptolab {
namespace {

template <class Action>
auto blaming_file(const KernelSource& source, Action&& action) {
  try {
    return action();
  } catch (InputError& error) {
    error.attach(source.path, source.text);
    throw;
  }
}

/// `choose_chip` is told whether the text needs A5.
KernelSource parse_with(std::string path, std::string text, const SourceOptions& options,
                        const std::function<Chip(bool)>& choose_chip) {
  KernelSource source{std::move(path), std::move(text)};
  const Module module = blaming_file(source, [&] { return parse_module(source.text, options.limits); });
  const bool needs_a5 = blaming_file(source, [&] { return architecture_of(module); }) == Arch::A5;
  source.chip = choose_chip(needs_a5);
  source.kernel = blaming_file(source, [&] {
    if (needs_a5 && source.chip.arch != Arch::A5)
      fail_at(module.functions.empty() ? Location{} : module.functions[0].location,
              "this is an A5 kernel, but {} is an A2/A3 chip; use --chip 950pr", source.chip.name);
    return extract_kernel(module, source.chip.arch, options.entry, options.limits);
  });
  return source;
}

}  // namespace

KernelSource parse_kernel(std::string path, std::string text, const SourceOptions& options) {
  return parse_with(std::move(path), std::move(text), options, [&](bool needs_a5) {
    return load_chip(!options.chip.empty() ? options.chip
                     : needs_a5            ? "950pr"
                                           : "910b2",
                     options.chip_overrides);
  });
}

KernelSource parse_kernel_for(const Chip& chip, std::string path, std::string text,
                              const SourceOptions& options) {
  return parse_with(std::move(path), std::move(text), options, [&](bool) { return chip; });
}

KernelSource load_kernel(const std::string& path, const SourceOptions& options) {
  if (path.ends_with(".onnx") || path.ends_with(".onnxtxt"))
    fail("{} is an ONNX graph, but a .pto kernel is needed here", path);
  return parse_kernel(path, read_text_file(path, options.limits.text_bytes, "--max-text-bytes"), options);
}

}  // namespace ptolab
