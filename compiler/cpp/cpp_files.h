// What can be said of C++ files, and of their options, without compiling them.
#pragma once

#include "compiler/cpp/lifting.h"
#include "support/input.h"

namespace ptolab {

inline constexpr std::string_view kCppEndingsText = ".cpp, .cc, .cce, .hpp or .h";

/// Whether the name has one of those endings, in any letter case.
bool is_cpp_file(const std::string& path);

/// For a kernel without a name: whether it is C++ and not .pto.
bool is_cpp_text(std::string_view text);

/// Whether a search of a folder takes this file: it is no header, defines a `__global__` function or
/// `kernel_entry`, and uses PTO. Our own output is left out if its source stands beside it.
bool is_cpp_kernel_file(const std::string& path);

/// Throws InputError unless both are C++, and `kernel` is one file so far.
void add_half(Input half, Input& kernel);
/// Makes one input of each NAME_aic.cpp and the NAME_aiv.cpp that is nearest to it, in the earlier one's
/// place.
std::vector<Input> with_halves_joined(std::vector<Input> files);

/// A refusal in one line, for a table. Of clang's report, it has the first error.
std::string reason_of(const InputError& error);

inline bool has_options(const CppSettings& settings) {
  return !settings.include_folders.empty() || !settings.definitions.empty();
}
std::string macro_name(const std::string& definition);
/// Throws InputError unless it is NAME, NAME=VALUE or NAME(PARAMETERS)=VALUE, on one line.
void require_definition(const std::string& definition, Location where = {});
/// The folders of `upper` are searched first, and its macros replace those of the same name.
CppSettings laid_over(const CppSettings& upper, const CppSettings& lower);

}  // namespace ptolab
