// From what a user wrote to a kernel's arguments.
#pragma once

#include <set>

#include "compiler/passes/task_graph.h"
#include "hw/workload/npy.h"

namespace ptolab {

struct ArgumentSpecs {
  std::vector<std::string> assignments;  ///< NAME=VALUE, or NAME=FILE.npy. These win over the file.
  std::string file;              ///< A JSON object of numbers and .npy paths, which are relative to it.
  std::optional<uint64_t> seed;  ///< Make up the others.
  std::map<std::string, NumpyArray> arrays;  ///< By name. They count as assignments of .npy files.
  std::map<std::string, std::string>
      defaults;                       ///< By name, as in an assignment. All the others win over these.
  std::optional<Element> rounded_to;  ///< Tensors of this type take any floats, and round them.

  bool gives_any() const {
    return !assignments.empty() || !file.empty() || !arrays.empty() || !defaults.empty();
  }
};

/// What is not named counts as not given. The seed is not applied here.
Arguments bind_arguments(const Kernel& kernel, const ArgumentSpecs& specs, const Limits& limits);
/// `owner` is what messages call the kernel or graph. Inexact float32 is rounded to bf16 only for a caller
/// that takes `warnings`, and is refused otherwise. The `untyped` pointers take an array of any type.
Arguments bind_arguments(const std::vector<GraphParameter>& parameters, std::string_view owner,
                         const ArgumentSpecs& specs, const Limits& limits,
                         std::vector<std::string>* warnings = nullptr,
                         const std::set<std::string>& untyped = {});

/// The place of the parameter `name`. Throws InputError, listing the names, if there is none.
int find_parameter(const Kernel& kernel, std::string_view name);
int find_parameter(const std::vector<GraphParameter>& parameters, std::string_view owner,
                   std::string_view name);

/// Splits the NAME=VALUE of `option`.
std::pair<std::string, std::string> split_assignment(std::string_view option, const std::string& text);
/// The same, after the longest name of a parameter, which may hold '=' too. Gives that parameter's place.
std::pair<int, std::string> split_argument(const std::vector<GraphParameter>& parameters,
                                           std::string_view owner, std::string_view option,
                                           const std::string& text);

}  // namespace ptolab
