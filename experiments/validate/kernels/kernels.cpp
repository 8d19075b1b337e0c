#include "experiments/validate/kernels/kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "support/error.h"
#include "support/number_in.h"

namespace ptolab::validation {
namespace {

/// Keeps a product of three settings inside 64 bits.
constexpr int64_t kLargestSetting = 1 << 20;

struct Generator {
  std::string_view name;
  void (*write)(ManualKernel&, int, const Settings&);
};

constexpr std::array<Generator, 9> kGenerators{{{"add", add_kernel},
                                                {"copy", copy_kernel},
                                                {"nd_to_nz", nd_to_nz_kernel},
                                                {"gemm", gemm_kernel},
                                                {"transfer", transfer_kernel},
                                                {"cube_step", cube_step_kernel},
                                                {"serial_cube", serial_cube_kernel},
                                                {"vector_step", vector_step_kernel},
                                                {"scalar_chain", scalar_chain_kernel}}};

}  // namespace

Settings::Settings(std::string_view words) {
  std::istringstream stream{std::string(words)};
  for (std::string word; stream >> word;) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) fail("a setting must be name=value, not '{}'", word);
    if (!values_.emplace(word.substr(0, equals), word.substr(equals + 1)).second)
      fail("the setting '{}' is given twice", word.substr(0, equals));
  }
}

const std::string& Settings::text(const std::string& name) const {
  asked_.insert(name);
  const auto found = values_.find(name);
  if (found == values_.end()) fail("the kernel needs the setting '{}'", name);
  return found->second;
}

int64_t Settings::number(const std::string& name, int64_t least) const {
  const std::string_view digits = text(name);
  const int64_t value = number_in<int64_t>(digits).value_or(least - 1);
  if (value < least || value > kLargestSetting)
    fail("the setting '{}' must be a whole number from {} to {}, not '{}'", name, least, kLargestSetting,
         digits);
  return value;
}

int64_t Settings::number_or(const std::string& name, int64_t otherwise) const {
  asked_.insert(name);
  return values_.contains(name) ? number(name, std::min<int64_t>(otherwise, 1)) : otherwise;
}

std::string Settings::choice(const std::string& name, std::initializer_list<std::string_view> choices) const {
  const std::string& value = text(name);
  if (std::ranges::find(choices, value) == choices.end())
    fail("the setting '{}' must be one of {}, not '{}'", name, fmt::join(choices, ", "), value);
  return value;
}

void Settings::require_all_used() const {
  for (const auto& [name, value] : values_)
    if (!asked_.contains(name))
      fail("unknown setting '{}'; this kernel takes: {}", name, fmt::join(asked_, ", "));
}

Module generate_kernel(std::string_view name, Arch arch, int blocks, const Settings& settings) {
  std::string names;
  for (const Generator& generator : kGenerators) {
    names += fmt::format("{}, ", generator.name);
    if (generator.name != name) continue;
    ManualKernel kernel(arch);
    generator.write(kernel, blocks, settings);
    settings.require_all_used();
    return kernel.module();
  }
  fail("unknown kernel '{}'; valid choices: {}or a file of .pto, C++ or ONNX", name, names);
}

}  // namespace ptolab::validation
